"""A deployed model, asked over HTTP."""

import datetime
import json
import math
import numbers
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pandas as pd

from evalrs.data.tables import QUERY, USER
from evalrs.errors import InputError, ModelError
from evalrs.io.files import StrPath, plain, read_toml
from evalrs.io.progress import query_counter
from evalrs.io.settings import is_secret
from evalrs.io.wording import time_text
from evalrs.lists.ranked import MAX_K, TimedLists
from evalrs.models.fold_context import current_fold
from evalrs.models.http_calls import CallFailed, Client, Request
from evalrs.models.templates import as_text, filled, list_at
from evalrs.splits.by_time import to_seconds

MOST_FAILURES = 0.01  # of a fold's calls
_LIMITS = {"k": (1, MAX_K), "concurrency": (1, 256), "retries": (0, 10), "max_bytes": (1, 1 << 30)}
_SEVENTIES = 1e8  # seconds; 20240601 is less
_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"


@dataclass(eq=False)
class Endpoint:
    """A model that a service answers for, with one HTTP call for each query.

    In the address and the request, `{user_id}` stands for that column of the query, and `{k}` for the length of a
    list. There and in the headers, `${NAME}` stands for an environment variable, which is never stored or shown.

    Args:
        url: The address.
        trained_until: The moment at which the service's knowledge ends, as a date or in seconds. A run is refused
            if that is past the start of the test period, or if its split is no cut in time.
        request: The JSON body; or, under GET, the parameters. By default, the query's columns and `k`.
        path: Where the reply has the list, such as "items" or "data.items[].id". By default, the reply is the list.
        scores: Where it has the items' scores, if it does, such as "data.items[].score".
        method: "POST" or "GET".
        headers: Such as `{"Authorization": "Bearer ${TOKEN}"}`.
        k: The length of list to ask for.
        timeout: The seconds within which an attempt must have ended.
        concurrency: The calls that are under way at once.
        retries: Further attempts after a timeout, a lost connection, or the status 408, 429 or 5xx. They honour
            `Retry-After`. If more than 1% of a fold's calls fail even so, the run fails.
        max_bytes: A longer reply fails its call.

    Examples:
        >>> model = evalrs.Endpoint("http://localhost:8080/recommend", trained_until="2024-06-01", path="items")
        >>> model.concurrency
        8
    """

    url: str
    _: KW_ONLY
    trained_until: str | float | datetime.date
    request: Any = None
    path: str = ""
    scores: str = ""
    method: str = "POST"
    headers: Mapping[str, str] = field(default_factory=dict)
    k: int = 100
    timeout: float = 10.0
    concurrency: int = 8
    retries: int = 3
    max_bytes: int = 8 << 20

    def __post_init__(self) -> None:
        self._trained_until = to_seconds(self.trained_until, "trained_until")
        self._n_queries: int | None = None
        self._n_failed = 0
        self._check_settings()
        self._check_keys()

    @classmethod
    def read(cls, file: StrPath) -> "Endpoint":
        """Return the endpoint that a TOML file describes. Its keys are the arguments of `Endpoint`."""
        settings = dict(read_toml(file))
        if (version := settings.pop("version", 1)) != 1:
            raise InputError(f"{file} has version {version!r}; this evalrs reads 1. Upgrade evalrs.")
        known = [setting.name for setting in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"{file}: there is no key {unknown[0]!r}. The keys are {', '.join(known)}.")
        for name, example in (("url", '"https://..."'), ("trained_until", '"2024-06-01"')):
            if name not in settings:
                raise InputError(f"{file} has no {name}. Add a line such as {name} = {example} at the top.")
        try:
            endpoint = cls(**settings)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        endpoint.__name__ = Path(file).stem  # type: ignore[attr-defined]  # what results call it
        return endpoint

    def train(self, train_df: pd.DataFrame, **options: Any) -> None:
        """Check that the service cannot have seen the answers. Nothing is sent."""
        fold = current_fold()
        if fold is None:
            return
        test_start = fold.test_start()
        if test_start is None:
            raise InputError(
                "A service knows all events up to some moment, and this split holds out events from before the end "
                "of train, or has no times. Use a cut in time, such as time, next-item, next-basket or impressions."
            )
        if self._trained_until < _SEVENTIES < test_start:
            raise InputError(
                f"trained_until is {self.trained_until!r}, which as seconds is in the 1970s. "
                'Give a date in quotes, such as "2024-06-01".'
            )
        if self._trained_until > test_start:
            raise InputError(
                f"The service was trained until {time_text(self._trained_until)}, and the test period starts at "
                f"{time_text(test_start)}, so it has seen the answers. Start the period later, with at=."
            )
        self._n_queries = fold.n_queries()
        self._n_failed = 0

    def predict(self, queries: pd.DataFrame) -> TimedLists:
        """Return each query's list by its id. A query whose call failed has none."""
        key = QUERY if QUERY in queries else USER
        rows = queries.to_dict("records")
        answer = TimedLists()
        if self._n_queries is None:
            self._n_failed = 0
        count_queries = query_counter()
        client = Client(timeout=self.timeout, retries=self.retries, max_bytes=self.max_bytes)
        with closing(client), ThreadPoolExecutor(self.concurrency) as threads:
            try:
                for row, (seconds, items) in zip(
                    rows, threads.map(partial(self._ask, client), rows), strict=True
                ):
                    answer.seconds[row[key]] = seconds
                    if isinstance(items, CallFailed):
                        self._n_failed += 1
                        refuse_many_failures(self._n_failed, self._n_queries or len(rows), str(items))
                    else:
                        answer[row[key]], answer.scores[row[key]] = items
                    count_queries(1)
            finally:
                client.stopped.set()
                threads.shutdown(cancel_futures=True)
        return answer

    def _ask(self, client: Client, query: Mapping[str, Any]) -> tuple[float, Any]:
        """Return the seconds that a call took, and its list or its failure."""
        reply = client.call(self._request({**_as_json(query), "k": self.k}))
        if reply.failure:
            return reply.seconds, CallFailed(reply.failure)
        try:
            return reply.seconds, self._list_in(reply.document)
        except CallFailed as failure:
            return reply.seconds, failure

    def _request(self, query: Mapping[str, Any]) -> Request:
        url = quote(filled(self.url, query, partial(quote, safe="")), safe=_URL_CHARACTERS)
        _check_address(url)
        headers = {"Accept": "application/json", **filled(self.headers, {})}
        content = query if self.request is None else filled(self.request, query)
        if self.method == "POST":
            return Request(
                "POST", url, {"Content-Type": "application/json", **headers}, json.dumps(content).encode()
            )
        if content and (self.request is not None or "{" not in self.url.replace("${", "")):
            url += "&" if "?" in url else "?"
            url += urlencode({name: as_text(value) for name, value in content.items()})
        return Request("GET", url, headers, None)

    def _list_in(self, document: Any) -> tuple[list[str], list[float]]:
        """Return the ids in a reply, and their scores if it has any."""
        items = list_at(document, self.path)
        if not all(type(item) in (int, str) for item in items):
            raise CallFailed(
                f"the list at {self.path!r} holds something other than ids. Give the path to those"
            )
        ids = [str(item) for item in items[:MAX_K]]
        if not self.scores:
            return ids, []
        scores = list_at(document, self.scores)
        if len(scores) != len(items) or not all(
            type(score) in (int, float) and abs(score) < 1e300 for score in scores
        ):
            raise CallFailed(f"the reply does not have a number for each item at {self.scores!r}")
        return ids, [float(score) for score in scores[:MAX_K]]

    def _check_settings(self) -> None:
        for name in ("url", "path", "scores", "method"):
            if not isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be text.")
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, numbers.Integral)
                or not low <= int(value) <= high
            ):
                raise InputError(f"{name} is {value!r}. Give a whole number from {low} to {high:,}.")
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout <= 3600:
            raise InputError(f"timeout is {self.timeout!r}. Give the seconds, above 0 and at most 3600.")
        self.method = self.method.upper()
        if self.method not in ("GET", "POST"):
            raise InputError(f"method is {self.method!r}. Give GET or POST.")
        if self.method == "GET" and not isinstance(self.request, Mapping | None):
            raise InputError("Under GET, request must be a table of parameters.")
        texts = [*self.headers, *self.headers.values()] if isinstance(self.headers, Mapping) else [None]
        if not all(isinstance(text, str) and text.isascii() and text.isprintable() for text in texts):
            raise InputError(
                'headers must be a table of plain text, such as {"Authorization": "Bearer ${TOKEN}"}.'
            )
        if not self.url.startswith("${"):
            _check_address(self.url)

    def _check_keys(self) -> None:
        """Refuse a key that is written out, since the settings are saved in recipes and kept under version control."""
        for name, value in (
            *self.headers.items(),
            *parse_qsl(urlsplit(self.url).query),
            *_fields_of(self.request),
        ):
            if isinstance(value, str) and "{" not in value and is_secret(str(name), ""):
                raise InputError(
                    f"{name} looks like a key. Put it in an environment variable, and write ${{VARIABLE}} here."
                )


def refuse_many_failures(n_failed: int, n_calls: int, reason: str = "") -> None:
    if n_failed > MOST_FAILURES * n_calls:
        cause = f" In the last, {reason}." if reason else ""
        raise ModelError(
            f"Over {MOST_FAILURES:.0%} of the {n_calls:,} calls failed, even after retries ({n_failed:,} so far)."
            f"{cause} Check the service and the endpoint's settings."
        )


def _check_address(url: str) -> None:
    """The message leaves the address out, since it may hold a key."""
    try:
        parts = urlsplit(url)
        host = parts.netloc.replace("${", "")
        is_usable = parts.scheme in ("http", "https") and parts.hostname and not {"@", "{"} & set(host)
        if "${" not in parts.netloc:
            _ = parts.port
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            "url must be an address such as https://host/recommend, with a fixed host and no password."
        )


def _fields_of(template: Any) -> Iterator[tuple[str, Any]]:
    """Yield each name and value of a request, however deep."""
    if isinstance(template, Mapping):
        yield from template.items()
        template = list(template.values())
    if isinstance(template, list | tuple):
        for entry in template:
            yield from _fields_of(entry)


def _as_json(value: Any) -> Any:
    """Return plain values, with null for one that is missing."""
    if isinstance(value, Mapping):
        return {name: _as_json(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [_as_json(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else plain(value)
