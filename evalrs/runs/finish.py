"""What is worked out once all folds are in."""

from evalrs.analysis.intervals import estimates_of
from evalrs.analysis.traits import add_traits
from evalrs.data.dataset import Dataset
from evalrs.results.record import Record


def finish(record: Record, dataset: Dataset | None) -> Record:
    add_traits(record, dataset)
    record.estimates = estimates_of(record).as_json()
    return record
