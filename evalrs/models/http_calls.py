"""One call of a service over HTTP: a deadline, a limit on the reply's size, and retries.

This uses `http.client`, since only the socket itself can be cut off when a reply trickles in for ever. It follows no
redirect, so a key goes to no other address. No message quotes the request or the reply, which may hold a key.
"""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

LONGEST_WAIT = 60.0  # seconds; a service that asks for more fails the call
_FIRST_WAIT = 0.25


class CallFailed(Exception):
    """An attempt gave no usable reply."""

    def __init__(self, reason: str, *, may_pass: bool = False, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.may_pass = may_pass
        self.retry_after = retry_after


@dataclass(frozen=True, repr=False)
class Request:
    """An HTTP request that is ready to be sent."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


@dataclass(frozen=True)
class Reply:
    """The parsed JSON, or why there is none. `seconds` covers all attempts, without the waits between them."""

    seconds: float
    document: Any = None
    failure: str = ""


class Client:
    """Calls one service from several threads. Each keeps its connection, and all pause when the service asks."""

    def __init__(self, *, timeout: float, retries: int, max_bytes: int) -> None:
        self._timeout = timeout
        self._retries = retries
        self._max_bytes = max_bytes
        self._connections: dict[int, http.client.HTTPConnection] = {}
        self._paused_until = 0.0
        self.stopped = threading.Event()

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def call(self, request: Request) -> Reply:
        """Call the service, retrying where that may help, and return its reply with the time taken."""
        seconds = 0.0
        attempts = 0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0 and not self.stopped.is_set():
                self.stopped.wait(pause)
            started = time.perf_counter()
            attempts += 1
            try:
                content = self._attempt(request)
                return _parsed(content, seconds + time.perf_counter() - started)
            except CallFailed as failure:
                seconds += time.perf_counter() - started
                if not failure.may_pass or attempts > self._retries or self.stopped.is_set():
                    return Reply(seconds, failure=str(failure))
                if failure.retry_after is None:
                    self.stopped.wait(_FIRST_WAIT * 2 ** (attempts - 1))
                else:
                    self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)

    def _attempt(self, request: Request) -> bytes:
        """Send the request once, on a kept connection if there is one."""
        connection = self._connection(request.url)
        was_open = connection.sock is not None
        try:
            return self._exchange(connection, request)
        except CallFailed:
            connection.close()
            raise
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if was_open and isinstance(error, ConnectionError):  # the service had closed an idle connection
                return self._attempt(request)
            if isinstance(error, TimeoutError):
                raise CallFailed(f"the reply did not end within {self._timeout:g} s", may_pass=True) from None
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise CallFailed(
                f"the connection failed ({reason})", may_pass=not isinstance(error, ssl.SSLError)
            ) from None

    def _connection(self, url: str) -> http.client.HTTPConnection:
        thread = threading.get_ident()
        if thread not in self._connections:
            parts = urlsplit(url)
            kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
            self._connections[thread] = kind(parts.netloc, timeout=self._timeout)
        return self._connections[thread]

    def _exchange(self, connection: http.client.HTTPConnection, request: Request) -> bytes:
        """Send a request and read its reply, within the deadline and the size limit."""
        deadline = time.monotonic() + self._timeout
        if connection.sock is None:
            connection.connect()
        timer = threading.Timer(deadline - time.monotonic(), _cut_off, [connection.sock])
        timer.start()
        try:
            parts = urlsplit(request.url)
            path = parts._replace(scheme="", netloc="", fragment="").geturl()
            connection.request(request.method, path, request.body, request.headers)
            with connection.getresponse() as response:
                _check_status(response)
                content = response.read(self._max_bytes + 1)
        finally:
            timer.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError
        if len(content) > self._max_bytes:
            raise CallFailed(f"the reply is over the limit of {self._max_bytes:,} bytes (max_bytes)")
        return content


def _cut_off(connection: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below TLS, whose own state is the reader's


def _check_status(response: http.client.HTTPResponse) -> None:
    status = response.status
    if 200 <= status < 300:
        return
    reason = f"the service answered with the status {status}"
    if 300 <= status < 400:
        raise CallFailed(f"{reason}, a redirect, which is not followed. Give the final address")
    if status not in (408, 429) and status < 500:
        raise CallFailed(reason)
    wait = _seconds_to_wait(response.getheader("Retry-After"))
    if wait is not None and wait > LONGEST_WAIT:
        raise CallFailed(f"{reason}, and asked for a wait of over {LONGEST_WAIT:g} s")
    raise CallFailed(reason, may_pass=True, retry_after=wait)


def _seconds_to_wait(retry_after: str | None) -> float | None:
    """Read a Retry-After header, which holds seconds or a date."""
    with suppress(TypeError, ValueError):
        return max(0.0, float(retry_after or ""))
    with suppress(TypeError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after or "").timestamp() - time.time())
    return None


def _parsed(content: bytes, seconds: float) -> Reply:
    try:
        return Reply(seconds, json.loads(content))
    except (ValueError, RecursionError):
        return Reply(seconds, failure="the reply is not JSON")
