"""Letting the stages of a conversion share the cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")


def read_ahead(parts: Iterable[Part]) -> Iterator[Part]:
    """`parts`, none of them None, with the next one made on a thread while this one is used."""
    source = iter(parts)
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(next, source, None)
        while (part := following.result()) is not None:
            following = thread.submit(next, source, None)
            yield part
