"""Fetching a large file over a connection that may be slow, may break, or may lead nowhere."""

import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from concurrent.futures import TimeoutError as StillWaiting
from pathlib import Path
from urllib.parse import urlsplit

import filelock
import requests

from evalrs.errors import EvalRSError, InputError
from evalrs.io.files import StrPath, explained, read_record, write_record
from evalrs.io.wording import byte_progress

MAX_BYTES = 16 << 30
ANSWER_SECONDS = 30.0
STALL_SECONDS = 30.0
RETRY_PAUSES = (0.25, 0.5, 1.0)

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class DownloadError(EvalRSError):
    """A file could not be fetched whole."""


class Unreachable(DownloadError):
    """The host gave no part of the file: no answer, an error status or a web page."""


class _TryAgain(Exception):
    """A download failed in a way that another attempt may fix."""


def public_url(url: str) -> str:
    """The address without its password and query, which may hold keys."""
    return re.sub(r"//[^/]*@", "//", re.split(r"[?#]", url)[0], count=1)


def download(url: str, destination: StrPath) -> Path:
    """Fetch `url`. `destination` is replaced only by a whole file; a broken download resumes next time."""
    target = Path(destination)
    part = target.with_name(f".{target.name}.part")
    with explained(f"write {target}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{part}.lock"):
            transfer = Transfer(url, part)
            transfer.run()
            part.replace(target)
            transfer.discard()
    return target


class Transfer:
    """One download into the file `part`, whose lock the caller holds.

    A host has `patience` seconds for its first answer, name look-up and retries included.
    """

    def __init__(self, url: str, part: Path, *, patience: float | None = None) -> None:
        self.url = url
        self.part = part
        self.name = public_url(url)
        self.patience = patience or ANSWER_SECONDS
        self.version: dict[str, str] = {}  # the host's ETag and Last-Modified
        self._state = part.with_name(f"{part.name}.json")
        self._served = False

    def run(self, *, unless: Mapping[str, str] | None = None) -> bool:
        """Complete `part` and return True, or return False if the host still has the version `unless`."""
        deadline = time.monotonic() + self.patience
        failures = 0
        furthest = 0
        while True:
            wait = STALL_SECONDS if self._served else deadline - time.monotonic()
            try:
                return self._attempt(unless or {}, wait)
            except (_TryAgain, requests.RequestException) as error:
                if self._size() > furthest:
                    failures = 0
                    furthest = self._size()
                late = not self._served and time.monotonic() + RETRY_PAUSES[-1] >= deadline
                if late or failures == len(RETRY_PAUSES):
                    raise self._failure(_reason(error)) from None  # the cause would show the whole URL
                time.sleep(RETRY_PAUSES[failures])
                failures += 1

    def discard(self) -> None:
        self.part.unlink(missing_ok=True)
        self._state.unlink(missing_ok=True)

    def _attempt(self, unless: Mapping[str, str], wait: float) -> bool:
        """Make one attempt at the download, resuming where the server allows it."""
        begun = read_record(self._state) or {}
        # Without a version to hold the host to, the two halves could be of different files.
        # A range of an encoded file counts the bytes as sent, and `part` holds them decoded.
        resumable = begun.get("name") == self.name and _strong(begun["version"]) and not begun.get("encoded")
        start = self._size() if resumable else 0
        headers = {"Accept-Encoding": "identity"}
        if start:
            headers |= {"Range": f"bytes={start}-", "If-Range": _strong(begun["version"])}
        elif "ETag" in unless:
            headers["If-None-Match"] = unless["ETag"]
        with _answer(self.url, headers, wait) as response:
            status = response.status_code
            self.version = _version(response)
            if status == 304 and "If-None-Match" in headers:
                return False
            if status == 416 and start and begun["version"].get("Length") == str(start):
                self.version = begun["version"]  # an earlier run had all of it, and stopped later on
                return True
            if status == 416 or (status == 206 and not self._continues(response, start, begun)):
                self.discard()
                raise _TryAgain("it could not resume the download")
            self._check_status(status)
            start = start if status == 206 else 0
            total = _total(response, start)
            if total is not None:
                self.version["Length"] = str(total)
            if _strong(self.version) and self.version == unless:
                return False
            self._receive(response, start, total)
        return True

    def _continues(self, response: requests.Response, start: int, begun: dict) -> bool:
        same = all(begun.get("version", {}).get(key) == value for key, value in self.version.items())
        from_there = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        return same and from_there and not _is_encoded(response)

    def _check_status(self, status: int) -> None:
        if status in _PASSING_STATUSES:
            raise _TryAgain(f"it answered with HTTP status {status}")
        if status not in (200, 206):
            raise self._failure(f"it answered with HTTP status {status}")

    def _receive(self, response: requests.Response, start: int, total: int | None) -> None:
        """Write a response's body to the partial file."""
        self._check_size(total or 0)
        blocks = response.iter_content(1 << 16)
        block = next(blocks, b"")
        if not start and re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", block, re.I):
            raise self._failure("it sent a web page, not the file")
        self._served = True
        if not start:
            self.discard()
            write_record(
                self._state, {"name": self.name, "version": self.version, "encoded": _is_encoded(response)}
            )
        label = f"Downloading {urlsplit(self.name).path.rpartition('/')[2]}"
        with self.part.open("ab") as file, byte_progress(label, total, done=start) as advance:
            while block:
                file.write(block)
                advance(len(block))
                self._check_size(file.tell())
                block = next(blocks, b"")
        if response.raw.length_remaining or (total is not None and self._size() != total):
            raise _TryAgain("the connection broke")

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            self.discard()
            raise DownloadError(
                f"{self.name} is over the limit of {MAX_BYTES / 2**30:g} GiB. "
                "Download it by other means, and set EVALRS_DATASET to the file."
            )

    def _size(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    def _failure(self, reason: str) -> DownloadError:
        if self._served:
            return DownloadError(
                f"The download of {self.name} stopped: {reason}. Run again to go on with it."
            )
        return Unreachable(
            f"Cannot reach {self.name}: {reason}. Check the address and your connection, "
            "or set EVALRS_DATASET to a folder or a zip of the data."
        )


def _answer(url: str, headers: dict[str, str], wait: float) -> requests.Response:
    """Send a request from a thread that can be left behind, since no socket timeout covers a name look-up that hangs."""
    future: Future[requests.Response] = Future()

    def ask() -> None:
        try:
            future.set_result(requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return future.result(max(wait, 0))
    except StillWaiting:
        future.add_done_callback(lambda late: None if late.exception() else late.result().close())
        raise _TryAgain("it did not answer in time") from None
    except ValueError:
        raise InputError(f"{public_url(url)!r} is not a valid address. Correct it.") from None


def _version(response: requests.Response) -> dict[str, str]:
    headers = response.headers
    # A file written in this very second could change again under the same date.
    names = ["ETag"] if headers.get("Last-Modified") == headers.get("Date") else ["ETag", "Last-Modified"]
    return {name: headers[name] for name in names if name in headers}


def _strong(version: Mapping[str, str]) -> str:
    tag = version.get("ETag", "")
    return version.get("Last-Modified", "") if not tag or tag.startswith("W/") else tag


def _is_encoded(response: requests.Response) -> bool:
    return response.headers.get("Content-Encoding", "identity") != "identity"


def _total(response: requests.Response, start: int) -> int | None:
    if _is_encoded(response):
        return None
    whole = response.headers.get("Content-Range", "").rpartition("/")[2]
    length = response.headers.get("Content-Length", "")
    return int(whole) if whole.isdecimal() else start + int(length) if length.isdecimal() else None


def _reason(error: Exception) -> str:
    if isinstance(error, _TryAgain):
        return str(error)
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection could be made"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "it did not answer in time"
    return "the connection failed"
