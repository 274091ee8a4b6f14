"""What is worked out once all folds are in."""

from evalrs.data.dataset import Dataset
from evalrs.results.record import Record


def finish(record: Record, dataset: Dataset | None) -> Record:
    return record
