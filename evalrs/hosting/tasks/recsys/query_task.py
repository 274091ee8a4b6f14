"""The task `evalrs/hidden` on a split that asks queries: its columns, its rule and its scores."""

from dataclasses import replace
from pathlib import Path

from evalrs.challenge.nine import K
from evalrs.errors import InputError
from evalrs.hosting.tasks.base import Column, Recipe, Sample, Scored, Task
from evalrs.hosting.tasks.recsys.parts import both_parts
from evalrs.hosting.tasks.recsys.rules import SCORE, Options
from evalrs.hosting.tasks.recsys.summary import slice_rows
from evalrs.io.wording import plural
from evalrs.metrics.accuracy import find_metric
from evalrs.metrics.catalogue import accuracy_test, find_test
from evalrs.metrics.evidence import Evidence
from evalrs.metrics.rectest import RecTest, run_tests
from evalrs.results.intervals import estimate
from evalrs.results.scores import Resampled

# For the suite of each split, the cut-off and the columns. The first ranks by default.
_COLUMNS = {
    "session": (20, "MRR HR nDCG RepeatRecall ExploreRecall Coverage"),
    "basket": (10, "R HR nDCG MRR RepeatRecall ExploreRecall Coverage"),
    "similar": (10, "nDCG HR R MRR Coverage"),
}
_TASKS = {
    "session": "Each query shows the start of a session. Predict the item that comes next.",
    "basket": "Each query names a shopper, and may show part of a basket. Predict the basket's other items.",
    "similar": "Each query shows an item. List the items that go with it.",
}
# Only by what teams know. A slice by the target, such as its popularity, would tell them of the truth.
_SLICINGS = {
    "items shown": "length:2/4/8",
    "the user's train rows": "activity:q4",
    "popularity of the last item shown": "query_popularity:q4",
}
_SLICE_TITLES = {
    "<2": "under 2 items",
    "[2, 4)": "2–3 items",
    "[4, 8)": "4–7 items",
    ">=8": "8+ items",
    "Q1": "lowest quarter",
    "Q2": "second quarter",
    "Q3": "third quarter",
    "Q4": "highest quarter",
}


class HiddenQueries(Task):
    def __init__(self, offered: Task, suite: str, unit: str) -> None:
        self.name, self.summary, self.max_bytes = offered.name, offered.summary, offered.max_bytes
        self._offered = offered
        self.k, families = _COLUMNS[suite]
        self.unit, self.tests = unit, [f"{family}@{self.k}" for family in families.split()]
        self.plot_axes = (self.tests[0], self.tests[-1])
        self.plot_labels = (f"Accuracy ({self.tests[0]})", f"Share of the catalogue used ({self.tests[-1]})")
        self.task_help = f"{_TASKS[suite]} You get the events to train on; the board keeps the answers."
        self.file_help = (
            f"One table, as Parquet or CSV, with up to {K} picks for each query, best first. Give `query_id` and a "
            "column of lists, or a row for each pick with `query_id`, `item_id` and `rank`. No list is a miss."
        )
        cut = f"Only the first {self.k} picks count."
        self.metric_help = {name: f"{find_test(name).info.description} {cut}" for name in self.tests}
        self.metric_help[SCORE] = "What ranks, by the phase's rule."
        self.board_defaults = {**offered.board_defaults, "options": {"rule": self.tests[0]}}
        self.option_help = {"rule": 'a column of the board, or any accuracy metric, such as "nDCG@5"'}

    def columns(self) -> list[Column]:
        return [Column(name) for name in (SCORE, *self.tests)]

    def resolve_options(self, options: Options, folder: Path) -> Options:
        if unknown := options.keys() - self.option_help.keys():
            raise InputError(
                f"There is no option {min(unknown)!r} for a split that asks queries. There is: rule."
            )
        self._rule(options)
        return {"rule": self.tests[0], **options}

    def _rule(self, options: Options) -> RecTest:
        rule = str(options.get("rule", self.tests[0]))
        if (metric := find_metric(rule)) and (metric.k or K) <= K:
            return accuracy_test(replace(metric, k=metric.k or K))
        if rule not in self.tests:
            raise InputError(
                f"rule is {rule!r}, but this split asks queries. Use one of {', '.join(self.tests)}, or another "
                f"accuracy metric with a cut-off of {K} at most."
            )
        return find_test(rule)

    def describe(self, options: Options) -> list[str]:
        asked = (
            "Every item is asked about, and only those with targets are scored."
            if self.unit == "item"
            else "No session is asked about twice."
        )
        return [
            f"SCORE is {self._rule(options).name}. Send a list for each query_id of queries.parquet. {asked}",
            f"Teams first see scores on the public part of the {plural(self.unit)}. The private part ranks in the end.",
        ]

    def sample_submission(self, options: Options, public: Path) -> Sample | None:
        return self._offered.sample_submission(options, public)

    def _recipe(self, options: Options, public: Path, source: str) -> Recipe | None:
        return self._offered._recipe(options, public, source)

    def check(self, submission: Path, options: Options) -> None:
        self._offered.check(submission, options)

    def score(self, reference: Path, submission: Path, options: Options) -> Scored:
        return both_parts(reference, submission, lambda evidence: self._scored(evidence, options))

    def _scored(self, evidence: Evidence, options: Options) -> Scored:
        columns = [replace(self._rule(options), name=SCORE), *map(find_test, self.tests)]
        slices = {title: find_test(f"WorstSlice({it})@{self.k}") for title, it in _SLICINGS.items()}
        tests = [*columns, *slices.values()]
        measures, failed, _ = run_tests(tests, evidence)
        if failed:
            raise RuntimeError(failed)  # for the organizer to read, since it may quote the truth
        infos = {test.name: test.info for test in tests}
        run = Resampled([(evidence.units, measures)], infos=infos, unit=self.unit)
        found = estimate(run)
        shown = {it.name: found.tests[it.name] for it in columns}
        return Scored(
            {name: it.value for name, it in shown.items() if it.value is not None},
            {
                name: (it.low, it.high)
                for name, it in shown.items()
                if it.low is not None and it.high is not None
            },
            {name: "There was no query to measure it on." for name, it in shown.items() if it.value is None},
            [found.covers],
            {
                f"Hit rate at {self.k} by {title}": slice_rows(
                    found.tests[test.name], _SLICE_TITLES, self.unit
                )
                for title, test in slices.items()
                if test.name in found.tests and len(found.tests[test.name].slices) > 1
            },
            draws=run.tests[SCORE].plausible.tolist() if SCORE in run.tests else [],
        )
