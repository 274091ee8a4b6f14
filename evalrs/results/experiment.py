"""`Experiment`: the results of many models and trainings, with their tables and verdicts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from evalrs.io.files import StrPath
from evalrs.io.markup import markdown_html
from evalrs.io.text_table import to_csv, to_latex, to_markdown, to_terminal
from evalrs.notes import Note
from evalrs.results import experiment_text
from evalrs.results.differences import Differences, with_others
from evalrs.results.recipe import Recipe
from evalrs.results.remarks import remarks_on
from evalrs.results.result import Result
from evalrs.results.standings import Agreement, Standing, agreement, standings

Row = dict[str, Any]

TABLE = ("data", "split", "model", "test", "value", "low", "high", "seeds")
TABLE_DETAILS = ("best", "close", "steady", "trials", "train_seconds", "predict_seconds", "note")
PAIRS = ("data", "split", "test", "model", "against", "difference", "low", "high", "verdict")
PAIRS_DETAILS = ("lift", "p_value", "p_adjusted", "detectable", "noise")
ORDERS = (
    "test",
    "data",
    "split",
    "other_data",
    "other_split",
    "models",
    "tau",
    "reversed",
    "clearly_reversed",
)
_FLOATS = {"value", "low", "high", "difference", "lift", "p_value", "p_adjusted", "detectable", "tau"}


@dataclass(eq=False)
class Setting:
    """One data set under one split. All its models and their trainings share the folds."""

    data: str
    split: str
    trainings: dict[str, list[Result]]  # by the model's name, a record for each seed
    failed: dict[str, str] = field(default_factory=dict)  # the model -> its error; it has no trainings
    tuned: dict[str, int] = field(default_factory=dict)  # the model -> its trials
    steady: set[str] = field(default_factory=set)  # models whose lists did not change with the seed

    # Of an experiment's models, those that were not picked for this page. Verdicts still allow for their pairs.
    others: list[list[Result]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._compared: dict[str, list[Result]] = {}
        self._differences: Differences | None = None
        self._standings: dict[str, Standing] = {}

    @property
    def title(self) -> str:
        return f"{self.data}, {self.split}"

    @property
    def models(self) -> list[str]:
        """The models' names, with those that failed last."""
        return [*dict.fromkeys([*(name for name, own in self.trainings.items() if own), *self.failed])]

    @property
    def records(self) -> list[Result]:
        return [record for own in self.trainings.values() for record in own]

    @property
    def remarks(self) -> list[Note]:
        """The notes on all its results, each once."""
        return remarks_on({name: own for name, own in self.trainings.items() if own})

    @property
    def counted(self) -> dict[str, list[Result]]:
        """Each model's trainings. One that does not vary counts once."""
        return {name: own[:1] if name in self.steady else own for name, own in self.trainings.items() if own}

    @property
    def differences(self) -> Differences:
        self._compare()
        assert self._differences is not None
        return self._differences

    @property
    def standings(self) -> dict[str, Standing]:
        """The order of the models in each test, the headline first."""
        if not self.counted:
            return {}
        self._compare()
        return self._standings

    def _compare(self) -> None:
        """Judge all pairs once, and again only if the trainings have changed."""
        counted = self.counted
        if self._differences is None or counted != self._compared:  # results compare by identity
            self._compared = counted
            self._differences = Differences(with_others(counted, self.others))
            self._standings = standings(self._differences, list(counted))

    def seeds(self, model: str, test: str) -> int:
        """How many of the model's trainings have a value for the test."""
        trained = self.standings[test].models.get(model)
        return (
            0 if trained is None else len(self.trainings[model] if model in self.steady else trained.values)
        )

    def seconds(self, model: str) -> tuple[float | None, float | None]:
        """Return the seconds to train and to predict over all folds, averaged over the trainings."""
        if not (own := self.trainings.get(model)):
            return None, None
        folds = [fold for record in own for fold in record.folds]
        return sum(fold.train_seconds for fold in folds) / len(own), sum(
            fold.predict_seconds for fold in folds
        ) / len(own)

    def note(self, model: str, test: str) -> str:
        """Why a value is missing or rests on fewer trainings, else what its interval needs said."""
        if model in self.failed:
            return f"failed: {self.failed[model]}"
        own = self.trainings[model]
        reasons = [f"failed: {setting.failed[test]}" for setting in own if test in setting.failed]
        reasons += [f"skipped: {setting.skipped[test]}" for setting in own if test in setting.skipped]
        if not (seeds := self.seeds(model, test)):
            return reasons[0] if reasons else "no value"
        if seeds < len(own):
            return "; ".join([f"only {seeds} of {len(own)} trainings have a value", *reasons[:1]])
        return self.standings[test].estimate(model).note


@dataclass(eq=False, repr=False)
class Experiment:
    """What `experiment` returns. `print` shows the models by the tests, and which do not differ significantly.

    Examples:
        >>> study = evalrs.experiment([evalrs.models.Popular(), evalrs.models.Random()], data, verbose=False)
        >>> [(result.model, result.training_seed) for result in study.results]
        [('Popular', 0), ('Popular', 1), ('Random', 0), ('Random', 1), ('Random', 2)]
    """

    settings: list[Setting]
    _recipe: Recipe | None = None

    @property
    def results(self) -> list[Result]:
        """Each training's `Result`, by data, split, model and seed."""
        return [result for setting in self.settings for result in setting.records]

    @classmethod
    def load(cls, folder: StrPath) -> "Experiment":
        """Open the folder that `save`, `folder=` or the command wrote. No code in it is run."""
        from evalrs.results.experiment_folder import load_experiment

        return load_experiment(folder)

    def save(self, folder: StrPath) -> Path:
        """Write each result, and the recipe that repeats the experiment. They hold user ids and lists."""
        from evalrs.results.experiment_folder import claimed, write_experiment

        path = Path(folder).expanduser()
        with claimed(path):
            write_experiment(self, path)
        return path

    def report(self, path: StrPath, *, users: bool | Sequence[str | int] | None = None) -> Path:
        """Write one self-contained HTML page.

        Args:
            users: By default the examples are "User A" and so on, and the page has no user ids. True shows their ids.
                A list of ids also shows those users or sessions. False leaves out all examples and histories.
        """
        from evalrs.reports.page import write_report

        return write_report(self, path, users=users)

    def table(self, *, details: bool = False) -> pd.DataFrame:
        """Each model's mean over its trainings, for each test and score, with its 95% interval.

        What failed or was skipped has no value, and 0 `seeds`.

        Args:
            details: Add `best`, `close` (is not significantly worse than the best), `steady` (the lists did not change
                with the seed), `trials` of tuning, `train_seconds`, `predict_seconds` and `note`.
        """
        return _frame(self._table(), TABLE + TABLE_DETAILS * details)

    def pairs(self, *, details: bool = False) -> pd.DataFrame:
        """Return the difference `model` less `against`, for each pair of models once.

        A verdict is `better`, `worse` or `unclear`; `differs` for a test where neither way is better; or `untested`
        for one with no interval. It is the same in `compare`, the gate and the report.

        Args:
            details: Add `lift` (the difference as a share of `against`'s value), `p_value`, `p_adjusted`, and for an
                unclear verdict `detectable` (the minimum detectable difference at 80% power)
                and `noise` (the larger source, `users` or `seeds`).
        """
        return _frame(self._pairs(details), PAIRS + PAIRS_DETAILS * details)

    def orders(self) -> pd.DataFrame:
        """Whether the order of the models holds, for each test and each two data sets or splits.

        `tau` is Kendall's. `reversed` lists the pairs that change places, with the first setting's higher value
        first, and `clearly_reversed` those of them whose differences are both beyond noise.
        """
        tests = dict.fromkeys(test for setting in self.settings for test in setting.standings)
        rows = []
        for test in tests:
            for first, second, found in self.agreements(test):
                turned = [
                    [
                        (reversal.model, reversal.against)
                        for reversal in found.reversals
                        if reversal.clear >= clear
                    ]
                    for clear in (0, 1)
                ]
                cells = (
                    test,
                    first.data,
                    first.split,
                    second.data,
                    second.split,
                    found.models,
                    found.tau,
                    *turned,
                )
                rows.append(dict(zip(ORDERS, cells, strict=True)))
        return _frame(iter(rows), ORDERS)

    def agreements(self, test: str) -> Iterator[tuple[Setting, Setting, Agreement]]:
        """Yield how well each two settings agree, if they have the test for two or more of the same models."""
        for first, second in combinations(
            [setting for setting in self.settings if test in setting.standings], 2
        ):
            if (found := agreement(first.standings[test], second.standings[test])).models > 1:
                yield first, second, found

    def as_json(self, *, details: bool = False) -> dict[str, list[Row]]:
        """The rows of `table` and `pairs`, with None for what is missing."""
        parts = {"table": self.table(details=details), "pairs": self.pairs(details=details)}
        return {
            name: [{key: _plain(cell) for key, cell in row.items()} for row in frame.to_dict("records")]
            for name, frame in parts.items()
        }

    def to_text(self, tests: str | Sequence[str] = ()) -> str:
        """What `print` shows: models by tests, with a table for each data set and split.

        Args:
            tests: Those to show, each with its intervals; or "all". By default the headline with its interval, the
                next three tests, and those that were asked for beside the suite.
        """
        return to_terminal(*experiment_text.tables(self, tests))

    def to_markdown(self, tests: str | Sequence[str] = "all") -> str:
        """Models by tests. `tests` is as for `to_text`."""
        return to_markdown(*experiment_text.tables(self, tests))

    def to_latex(self, tests: str | Sequence[str] = (), *, intervals: bool = True, times: bool = True) -> str:
        """One table, with a group of columns for each data set and split. It needs the booktabs package.

        With the graphicx package, a table that is wider than the text is scaled to fit.

        Args:
            tests: As for `to_text`.
            intervals: Whether to show them.
            times: Whether to show the time to train and to predict.
        """
        return to_latex([experiment_text.joint_table(self, tests, intervals=intervals, times=times)])

    def to_csv(self) -> str:
        """The rows of `table(details=True)`."""
        return to_csv(self.table(details=True))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading the dollars in a name as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{markdown_html(self.to_markdown(()))}</div>'

    def _table(self) -> Iterator[Row]:
        for setting in self.settings:
            marks = {test: (standing.best, standing.close) for test, standing in setting.standings.items()}
            for model in setting.models:
                own = model in setting.steady, setting.tuned.get(model, 0), *setting.seconds(model)
                for test, (best, close) in marks.items():
                    found = setting.standings[test].estimate(model)
                    cells = setting.data, setting.split, model, test, found.value, found.low, found.high
                    more = (
                        setting.seeds(model, test),
                        model in best,
                        model in close,
                        *own,
                        setting.note(model, test),
                    )
                    yield dict(zip(TABLE + TABLE_DETAILS, cells + more, strict=True))

    def _pairs(self, details: bool) -> Iterator[Row]:
        for setting in self.settings:
            for standing in setting.standings.values():
                for pair in standing.pairs.values():
                    row = {"data": setting.data, "split": setting.split, **vars(pair)}
                    row |= {"difference": pair.difference, "lift": pair.lift}
                    asked = details and pair.verdict == "unclear"
                    yield row | ({"detectable": pair.detectable, "noise": pair.noise} if asked else {})


def _frame(rows: Iterator[Row], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows), columns=list(columns))
    return table.astype(dict.fromkeys(_FLOATS.intersection(columns), float))


def _plain(cell: object) -> object:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
