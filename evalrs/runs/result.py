"""What `evaluate` returns."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from evalrs.analysis.estimates import SCORE_TITLES, SliceEstimate
from evalrs.analysis.intervals import estimates_of
from evalrs.analysis.weak_slices import weak_slices
from evalrs.data.columns import USER
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.files import StrPath, write_atomic
from evalrs.metrics.measures import Mean, Sliced
from evalrs.reports.terminal import result_text
from evalrs.results.reading import load_record
from evalrs.results.record import FoldRecord, Record
from evalrs.results.remarks import remarks
from evalrs.results.writing import encode_record
from evalrs.runs.finish import finish
from evalrs.runs.provenance import describe_tests
from evalrs.scoring.rounded import rounded_score
from evalrs.suites.evidence import Evidence
from evalrs.suites.running import run_tests
from evalrs.suites.selection import RESERVED_NAMES, select_tests


class Result(Record):
    """A run's tests, scores and lists. `result["HIT_RATE"]` is a test's value, and `print(result)` the table."""

    _dataset: Dataset | None = None

    @classmethod
    def of(cls, record: Record, dataset: Dataset | None = None) -> "Result":
        result = cls(**{field.name: getattr(record, field.name) for field in fields(Record)})
        result._dataset = dataset
        return result

    @classmethod
    def load(cls, path: StrPath) -> "Result":
        """Open a saved result, or a file of the 2022 kit."""
        return cls.of(load_record(path))

    def save(self, path: StrPath) -> Path:
        return write_atomic(path, encode_record(self))

    def __getitem__(self, test: str) -> float | None:
        values = self.values
        if test not in values:
            why = self.failed.get(test) or self.skipped.get(test) or f"the tests are {', '.join(values)}"
            raise KeyError(f"{test} has no value: {why}")
        return values[test]

    def __repr__(self) -> str:
        return result_text(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_dataset": None}

    @property
    def remarks(self) -> list[str]:
        """What to know before trusting the numbers: skipped tests, faults in the lists, and so on."""
        return remarks(self)

    @property
    def rounded_score(self) -> float:
        """Accuracy, equity and behaviour in one number from 0 to 1. A lost hit never raises it."""
        return rounded_score([fold.measures for fold in self.folds])

    def intervals(self) -> pd.DataFrame:
        """A row for each test and score: its 95% interval and, for a test of slices, its chance level."""
        found = estimates_of(self)
        rows = {**found.tests, **{SCORE_TITLES[key]: score for key, score in found.scores.items()}}
        numbers = ["value", "low", "high", "chance", "p_value"]
        table = pd.DataFrame(map(vars, rows.values()), index=pd.Index(list(rows), name="test"))
        return table[[*numbers, "note"]].astype(dict.fromkeys(numbers, float))

    def slices(self) -> pd.DataFrame:
        """A row for each slice of each test: its hit rate over all folds, its interval and its chance range."""
        tests = estimates_of(self).tests
        rows = [{"test": name, **asdict(part)} for name, test in tests.items() for part in test.slices]
        columns = ["test", *(field.name for field in fields(SliceEstimate))]
        return pd.DataFrame(rows, columns=columns).rename(columns={"name": "slice"})

    def weak_slices(
        self, test: str = "HIT_RATE", *, fdr: float = 0.05, min_users: int = 20, top: int | None = 20
    ) -> pd.DataFrame:
        """The groups served worst, by user and item columns alone and in pairs, with size, gap and interval.

        `test` is any with a value for each user. At most `fdr` of the findings are expected to be false.
        """
        return weak_slices(self, test, fdr=fdr, min_users=min_users, top=top)

    def outcomes(self) -> pd.DataFrame:
        """A row for each test user of each fold: the rank of the first hit, each test's value or slice."""
        return pd.concat([_outcome_table(self._with_users(fold)) for fold in self.folds], ignore_index=True)

    def lists(self, fold: int) -> pd.DataFrame:
        """The model's lists in one fold (counted from 0), in the data's own ids."""
        evidence = self._evidence(self.folds[fold], None)
        ids = evidence.predictions.ids(evidence.catalogue)
        return pd.DataFrame(ids, index=pd.Index(evidence.truth.users, name=USER)).rename(columns=str)

    def with_tests(self, tests: Any, *, data: Dataset | None = None) -> "Result":
        """This result with further tests, run on its saved lists with no retraining.

        A loaded result needs `data` for the tests that read more than lists and targets.
        """
        data = self._dataset if data is None else data
        if data is not None and data.content_hash != self.data.hash:
            raise InputError(
                f"This result is from {self.data.name}, and {data.name} has other content. Pass the same."
            )
        added = [test for test in select_tests(tests) if test.name not in RESERVED_NAMES]
        folds = []
        for fold in self.folds:
            names = ("measures", "failed", "skipped")
            parts: dict[str, Any] = dict(
                zip(names, run_tests(added, self._evidence(fold, data)), strict=True)
            )
            for name, part in parts.items():
                kept = {
                    key: value
                    for key, value in getattr(fold, name).items()
                    if key not in describe_tests(added)
                }
                parts[name] = {**kept, **part}
            folds.append(replace(fold, **parts))
        record = replace(self, tests={**self.tests, **describe_tests(added)}, folds=folds, estimates={})
        return self.of(finish(record, data), data)

    def report(self, path: StrPath) -> Path:
        """Write one self-contained HTML page."""
        from evalrs.reports.page import write_report

        return write_report([self], path)

    def to_reclist(self, **options: Any) -> Any:
        """This result as a suite of the RecList library, for its loggers and stores."""
        from evalrs.reports.reclist_bridge import as_reclist

        return as_reclist(self, **options)

    def _repr_html_(self) -> str:
        from evalrs.reports.page import notebook_html

        return notebook_html(self)

    def _with_users(self, fold: FoldRecord) -> FoldRecord:
        if fold.users is None:
            raise InputError(
                "This result is from a 2022 file, which keeps nothing by user. Evaluate the model again."
            )
        return fold

    def _evidence(self, fold: FoldRecord, data: Dataset | None) -> Evidence:
        if fold.truth is None or fold.predictions is None or self.catalogue is None or self.seed is None:
            raise InputError(
                "This result has no lists: uploads and 2022 files keep none. Use the file the run saved."
            )
        source = None
        if data is not None:
            from evalrs.splits.registry import split_from_description

            source = split_from_description(self.split).fold(data, fold.number, self.seed)
        return Evidence(fold.truth, fold.predictions, self.catalogue, self.seed, source)


def _outcome_table(fold: FoldRecord) -> pd.DataFrame:
    table = pd.DataFrame({"fold": fold.number, USER: fold.users})
    if fold.outcomes is not None:
        table["rank"] = fold.outcomes.first_rank
    for name, measure in fold.measures.items():
        if isinstance(measure, Mean):
            table[name] = measure.values
        elif isinstance(measure, Sliced) and measure.starts is None:
            table[name] = pd.Series([*measure.labels.names, None], dtype=object).to_numpy()[
                measure.labels.codes
            ]
    return table
