"""Making the next fold on a spare core while this one is scored."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from evalrs.data.dataset import Dataset
from evalrs.splits.fold import Fold, Split


class FoldsAhead:
    """The thread works only from `start_next` until that fold is taken, so never beside a model that is timed."""

    def __init__(self, split: Split, dataset: Dataset, seed: int, numbers: list[int]) -> None:
        self._make = lambda number: split.fold(dataset, number, seed)
        self._numbers = numbers
        self._thread = ThreadPoolExecutor(1)
        self._next: Future[Fold] | None = None

    def __enter__(self) -> "FoldsAhead":
        return self

    def __exit__(self, *error: object) -> None:
        self._thread.shutdown()

    def __iter__(self) -> Iterator[Fold]:
        while self._numbers or self._next:
            started, self._next = self._next, None
            yield started.result() if started else self._make(self._numbers.pop(0))

    def start_next(self) -> None:
        if self._numbers:
            self._next = self._thread.submit(self._make, self._numbers.pop(0))
