"""Limits on rate and size, applied before any work is done for a request."""

import ipaddress
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evalrs.hosting.board.entities import Refused, TooLarge, TooOften

MAX_CLIENTS = 100_000


class Rate:
    """A token bucket for each key: a burst of `allowed`, refilled evenly over `seconds`."""

    def __init__(self, what: str, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.what = what
        self.seconds = seconds
        self.clock = clock
        self._spent: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def spend(self, key: str, allowed: int) -> None:
        """Count one use by `key`, or refuse it if the limit is reached."""
        if not allowed:
            return
        with self._lock:
            now = self.clock()
            refill = allowed / self.seconds
            spent, then = self._spent.pop(key, (0.0, now))
            spent = max(0.0, spent - (now - then) * refill)
            over = spent + 1 - allowed
            self._spent[key] = (spent if over > 0 else spent + 1, now)
            if len(self._spent) > MAX_CLIENTS:
                self._spent.popitem(last=False)
        if over > 0:
            wait = math.ceil(over / refill)
            raise TooOften(f"Over the limit of {allowed} {self.what}. Wait {wait} s.", retry_after=wait)


def client_of(request: Request) -> str:
    """An IPv6 user has a whole /64 to send from."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or int(address) >> 64)


class Guard:
    """Middleware. `admit` raises `Refused`, or returns how many bytes the request's body may have."""

    def __init__(
        self,
        app: ASGIApp,
        admit: Callable[[Request], int | None],
        refuse: Callable[[Request, Refused], Response],
        headers: dict[str, str],
    ) -> None:
        self.app = app
        self.admit = admit
        self.refuse = refuse
        self.headers = [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *self.headers]
            await send(message)

        request = Request(scope)
        try:
            limit = self.admit(request)
            if limit is not None and declared_size(request) > limit:
                raise TooLarge(limit)
        except Refused as refusal:
            return await self.refuse(request, refusal)(scope, receive, send_with_headers)
        return await self.app(
            scope, receive if limit is None else _counting(receive, limit), send_with_headers
        )


def declared_size(request: Request) -> int:
    length = request.headers.get("content-length", "")
    return int(length[:20]) if length.isascii() and length.isdigit() else 0


def _counting(receive: Receive, limit: int) -> Receive:
    """A chunked body declares no length."""
    seen = 0

    async def counted() -> Message:
        nonlocal seen
        message = await receive()
        seen += len(message.get("body", b""))
        if seen > limit:
            raise HTTPException(
                413, str(TooLarge(limit))
            )  # FastAPI's body parser lets only this kind through
        return message

    return counted
