"""Making the next fold on a spare core while this one is scored."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from evalrs.data.dataset import Dataset
from evalrs.splits.fold import Fold, Split


class FoldsAhead:
    """The thread works only from `start_next` until that fold is taken, so never beside a model that is timed."""

    def __init__(self, split: Split, dataset: Dataset, seed: int, numbers: list[int]) -> None:
        self._split, self._dataset, self._seed, self._numbers = split, dataset, seed, numbers
        self._thread = ThreadPoolExecutor(1)
        self._next: Future[Fold] | None = None

    def __enter__(self) -> "FoldsAhead":
        return self

    def __exit__(self, *error: object) -> None:
        self._thread.shutdown()

    def __iter__(self) -> Iterator[Fold]:
        if self._numbers:
            self.start_next()
            _load_what_the_tests_need(self._dataset)
        while self._next:
            started, self._next = self._next, None
            yield started.result()
            self.start_next()

    def start_next(self) -> None:
        if self._numbers and not self._next:
            self._next = self._thread.submit(self._make, self._numbers.pop(0))

    def _make(self, number: int) -> Fold:
        fold = self._split.fold(self._dataset, number, self._seed)
        fold._make_train_ahead()
        return fold


def _load_what_the_tests_need(dataset: Dataset) -> None:
    import scipy.special  # noqa: F401 (for the intervals)

    _ = dataset.shared_users, dataset.shared_vectors, dataset.shared_items.index.is_unique
