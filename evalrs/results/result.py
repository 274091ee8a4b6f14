"""`Result`, which `evaluate` returns, and from which every table, interval, comparison and page is made.

The modules that make those read a `Result`, so its methods import them when they are called.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.io.files import StrPath, write_output
from evalrs.io.wording import count
from evalrs.metrics.catalogue import look_up
from evalrs.metrics.measures import Measure, Weighted
from evalrs.metrics.rectest import STATS, RecTestInfo
from evalrs.metrics.suite import BUILT_IN_SUITES, Suite, SuiteInfo
from evalrs.notes import Note
from evalrs.results.estimates import CodedSuite, Resampled, StoredScore, SuiteScore
from evalrs.results.record import DataInfo, FoldRecord
from evalrs.splits.split import Split

Entry = TypeVar("Entry")

SNIPS = "snips"  # the tests of an off-policy estimate
RIPS = "rips"


def _score_named(name: str) -> Any:
    def get(result: "Result") -> Any:
        if name not in (scores := result.scores):
            raise AttributeError(
                f"A result of the suite {result.suite.name} has no {name}. Name a suite that has."
            )
        return scores[name]

    return property(get, doc=f'`result["{name}"]`, which the suite `challenge` has.')


@dataclass(eq=False, repr=False)
class Result:
    """A run's tests, scores and lists. `print(result)` is its table.

    `result[name]` is a test's value over all folds, or a score, under any spelling of its name. It is None where
    there was nothing to measure. A test that failed or was skipped is not `in` the result: asking for it raises
    KeyError, with the reason.

    Examples:
        >>> result = evalrs.evaluate(evalrs.models.Popular(), data, suite="ranking", verbose=False)
        >>> evalrs.Result.load(result.save("popular.json"))["ndcg_cut_10"] == result["nDCG@10"]
        True
    """

    model: str
    data: DataInfo
    seed: int | None
    split: dict[str, Any]
    tests: dict[str, RecTestInfo]
    folds: list[FoldRecord]
    suite: SuiteInfo
    limit: int = 0
    catalogue: np.ndarray | None = None  # the id of each item code
    versions: dict[str, str] = field(default_factory=dict)
    created: float = 0.0  # Unix time
    seconds: float = 0.0
    notes: list[Note] = field(default_factory=list)
    estimates: dict[str, Any] = field(default_factory=dict)  # intervals and chance levels, as JSON
    stored_scores: list[StoredScore] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)  # what was read, and how it was split
    training_seed: int | None = None  # what an experiment gave the model; `seed` fixes the folds
    titles: dict[int, str] = field(default_factory=dict)  # by item code; see results/titles.py
    dates_and_ids: list[str] = field(default_factory=list)  # columns that slice it only where they are named
    trained_models: list[Any] = field(
        default_factory=list
    )  # one for each fold, under `keep_models`; not stored
    _dataset: Dataset | None = None  # these two are for `with_tests`, and are not stored
    _split: Split | None = None

    @classmethod
    def load(cls, path: StrPath) -> "Result":
        """Open a saved result, or a file of the 2022 kit."""
        from evalrs.results.loading import load_result

        return load_result(path)

    def save(self, path: StrPath) -> Path:
        """Write one JSON file, whole or not at all. It holds user ids and lists."""
        from evalrs.results.saving import encode_result

        return write_output(path, encode_result(self))

    def __getitem__(self, test: str) -> float | None:
        values = self.values
        name = name_in(self, test)
        if name not in values and name not in (values := values | self.scores):
            why = self.failed.get(name) or self.skipped.get(name) or f"the tests are {', '.join(values)}"
            raise KeyError(f"{test} has no value: {why}")
        return values[name]

    def __contains__(self, test: object) -> bool:
        name = name_in(self, test)
        return isinstance(name, str) and (name in self.values or name in self.scores)

    def __repr__(self) -> str:
        from evalrs.reports.terminal import result_text

        return result_text(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "trained_models": [], "_dataset": None, "_split": None}

    @property
    def failed(self) -> dict[str, str]:
        """The tests that raised in any fold, with the first error."""
        return {name: error for fold in reversed(self.folds) for name, error in fold.failed.items()}

    @property
    def skipped(self) -> dict[str, str]:
        """The tests whose input was absent in any fold, with the reason."""
        return {name: reason for fold in reversed(self.folds) for name, reason in fold.skipped.items()}

    def measures(self, test: str) -> list[Measure]:
        """The test's measure in each fold; none unless it ran in all of them."""
        ran = all(test in fold.measures for fold in self.folds)
        return [fold.measures[test] for fold in self.folds] if ran else []

    @property
    def values(self) -> dict[str, float | None]:
        """Each test's value over all folds. Failed and skipped tests are left out."""
        values = resampled(self).values if self.folds else {}
        return {name: values[name] for name in self.tests if name in values}

    @property
    def scores(self) -> dict[str, float | None]:
        """The value of each of the suite's scores."""
        run = resampled(self)
        return {score.name: score.value(run) for score in run.scores}

    @property
    def over_budget(self) -> bool:
        """Whether the run took longer than its suite allows."""
        return any(self.seconds > suite.budget_seconds for suite in suites_of(self))

    @property
    def remarks(self) -> list[Note]:
        """What to know before trusting the numbers, such as faults in the lists. Each is a `Note`."""
        from evalrs.results.remarks import remarks

        return remarks(self)

    rounded_score = _score_named("rounded score")
    phase_one_score = _score_named("phase-one score")
    phase_two_score = _score_named("phase-two score")

    def intervals(self) -> pd.DataFrame:
        """A row for each test and score: its 95% interval and, for a test of slices, its chance level."""
        from evalrs.results.frames import interval_frame

        return interval_frame(self)

    def slices(self, test: str | None = None, by: str | None = None) -> pd.DataFrame:
        """A row for each slice of each test of slices: its hit rate over all folds, its interval and its chance range.

        Args:
            test: Any with a value for each user, such as nDCG@10. The rows then have its `value` in each slice, and
                `per` says whether that is a mean over users, queries or targets.
            by: With `test`, a user, query or item column. By default, what the tests of slices slice by.
        """
        from evalrs.results.frames import slice_frame
        from evalrs.results.per_query import slice_table

        if test is None and by is None:
            return slice_frame(self)
        return slice_table(self, test or self.suite.headline, by)

    def weak_slices(
        self, test: str | None = None, *, fdr: float = 0.05, min_users: int = 20, top: int | None = 20
    ) -> pd.DataFrame:
        """The groups served worst, by user, query and item columns alone and in pairs, with size, gap and interval.

        A group with an item column is judged on its own targets, each scored as if it were its user's only one.
        A test of whole lists, or of your own, has no value by target. Where users have several, it is searched by
        user columns alone, and the table's `attrs["left_out"]` names the others.

        Args:
            test: Any with a value for each user. By default HIT_RATE if the challenge's tests ran, else the headline.
            fdr: At most this share of the findings is expected to be false.
            min_users: Smaller groups are not tried.
            top: The most rows, widest gap first; None for all.
        """
        from evalrs.results.weak_slices import weak_slices

        return weak_slices(self, test, fdr=fdr, min_users=min_users, top=top)

    def outcomes(self) -> pd.DataFrame:
        """A row for each test user of each fold: the rank of the first hit, each test's value or slice.

        Under a split that asks queries, a row is a query: it has the `query_id`, and the id of its user or session.
        A weighted test also has the column `NAME weight`. Its value in the result is the mean under those weights.
        """
        from evalrs.results.frames import outcome_frame

        return outcome_frame(self)

    def lists(self, fold: int) -> pd.DataFrame:
        """The model's lists in one fold (counted from 0), in the data's own ids, by user or by `query_id`."""
        from evalrs.results.further_tests import context_of

        context = context_of(self, self.folds[fold], None, None)
        ids = context.predictions.ids(context.catalogue)
        return pd.DataFrame(ids, index=context.index).rename(columns=str)

    def with_tests(
        self, tests: Any, *, data: Dataset | None = None, split: Split | str | None = None
    ) -> "Result":
        """Return this result with further tests, run on its saved lists with no retraining.

        Args:
            tests: As for `evaluate`. One that needs the model is skipped.
            data: The run's data. A loaded result needs it for the tests that read more than lists and targets.
            split: The run's split. A loaded result needs it only if it is a class of your own.
        """
        from evalrs.results.further_tests import with_tests

        return with_tests(self, tests, self._dataset if data is None else data, split or self._split)

    def report(self, path: StrPath, *, users: bool | Sequence[str | int] | None = None) -> Path:
        """Write one self-contained HTML page.

        Args:
            users: By default the examples are "User A" and so on, and the page has no user ids. True shows their ids.
                A list of ids also shows those users or sessions. False leaves out all examples and histories.
        """
        from evalrs.reports.page import write_report

        return write_report([self], path, users=users)

    def to_mlflow(self, *, step: int = 0, report: bool = True) -> str:
        """Log the values, their 95% bounds and the report to MLflow's active run, or to a new one. Returns its id.

        MLflow refuses `@` in a name, so `nDCG@10` is `nDCG_at_10`, with `nDCG_at_10_low` and `nDCG_at_10_high`.

        Args:
            step: MLflow's step, for several results in one run.
            report: False leaves out the report. It has no users' ids, histories or lists either way.
        """
        from evalrs.reports.tracking import log_to_mlflow

        return log_to_mlflow(self, step, report)

    def to_reclist(self, **options: Any) -> Any:
        """Return this result as a suite of the RecList library, for its loggers and stores."""
        from evalrs.reports.reclist_export import as_reclist

        return as_reclist(self, **options)

    def _repr_html_(self) -> str:
        from evalrs.reports.page import notebook_html

        return notebook_html(self)


def is_estimate(result: Result) -> bool:
    """Return whether it is an off-policy estimate, whose queries are the rows of a log."""
    return any(isinstance(measure, Weighted) for fold in result.folds for measure in fold.measures.values())


def ranked_among(result: Result) -> str:
    """Such as "among 101 candidates". Empty for a ranking of all items."""
    if not (sizes := [size for fold in result.folds for size in fold.candidates or ()]):
        return ""
    fewest = min((size for size in sizes if size), default=0)
    most = max(sizes)
    return f"among {f'{fewest:,} to ' if fewest < most else ''}{count(most, 'candidate')}"


def suites_of(result: Result, *, only_shown: bool = False) -> list[CodedSuite]:
    names = [result.suite.name, *([result.suite.also] if not only_shown else [])]
    suites = [Suite.named(name) for name in dict.fromkeys(names) if name in BUILT_IN_SUITES]
    return [suite for suite in suites if isinstance(suite, CodedSuite)]


def scores_of(result: Result, *, only_shown: bool = False) -> list[SuiteScore]:
    return [
        *(score for suite in suites_of(result, only_shown=only_shown) for score in suite.coded_scores),
        *result.stored_scores,
    ]


def resampled(result: Result, pooled: Collection[str] = ()) -> Resampled:
    folds = [(fold.units, fold.measures) for fold in result.folds]
    return Resampled(folds, scores_of(result), result.tests, pooled, result.folds[0].unit)


def shown(result: Result, by_test: Mapping[str, Entry]) -> dict[str, Entry]:
    return {
        name: entry for name, entry in by_test.items() if name != STATS and name not in result.suite.hidden
    }


def name_in(result: Result, name: Any) -> Any:
    """The record's own name for a test or a score; `name` itself if it has none such."""
    keys = {test: info.key for test, info in result.tests.items()} | {
        score.name: "" for score in scores_of(result)
    }
    return look_up(name, keys) or name
