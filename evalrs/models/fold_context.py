"""What a run tells the models of evalrs about the fold that they train on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from evalrs.data.dataset import Dataset
from evalrs.splits.split import Split


@dataclass(frozen=True)
class FoldContext:
    """What a model may know of the fold that it trains on. It is set while a model trains, and so reaches one of ours
    however deep in the user's own model that is.

    Attributes:
        content: The data whose item table and vectors `Content` reads.
        inner_split: Gives a split with which `Tuned` can set the same task within the train rows.
        test_start: Gives the time at which the test period starts, or None if the fold is no cut in time.
        n_queries: Gives the number of queries that will be asked.
    """

    content: Dataset
    inner_split: Callable[[], Split]
    test_start: Callable[[], float | None]
    n_queries: Callable[[], int]


_CURRENT: ContextVar[FoldContext | None] = ContextVar("fold_context", default=None)


def current_fold() -> FoldContext | None:
    """Return None unless a run is training a model."""
    return _CURRENT.get()


@contextmanager
def training_on(context: FoldContext) -> Iterator[None]:
    token = _CURRENT.set(context)
    try:
        yield
    finally:
        _CURRENT.reset(token)
