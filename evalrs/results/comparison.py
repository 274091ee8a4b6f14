"""Comparing runs, user by user."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from evalrs.errors import InputError
from evalrs.io.text_table import TextTable, to_csv, to_latex, to_markdown, to_terminal
from evalrs.io.wording import listed, printable
from evalrs.notes import Note
from evalrs.results import comparison_text
from evalrs.results.differences import Difference, depends_on_size
from evalrs.results.model_runs import ModelRuns, Source, differences_of, model_runs_of, unpicked
from evalrs.results.pairing import (
    HitChanges,
    hit_changes,
    hit_depth,
    moved_users,
    moved_values,
    require_comparable,
)
from evalrs.results.per_query import named_slices, per_query_test
from evalrs.results.remarks import warnings_on
from evalrs.results.result import Result, is_estimate, ranked_among, scores_of, shown
from evalrs.results.weak_slices import WeakGroups, hurt_groups, searchable_test
from evalrs.results.words import row_of, unit_of

COLUMNS = (
    "model",
    "test",
    "slice",
    "baseline",
    "value",
    "difference",
    "low",
    "high",
    "p_value",
    "p_adjusted",
    "verdict",
    "lift",
)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` returns: each later run against the first. `print` it, or take a table.

    `records` has the first training of each, and `hit_changes` counts in those.
    Text shows what the results show. `table`, `to_csv` and `differences` also have the tests that are only stored.
    """

    names: list[str]
    records: list[Result]
    differences: list[Difference]
    hit_changes: dict[str, HitChanges]
    notes: list[str]
    _hidden: frozenset[str] = frozenset()
    paired: bool = True
    _trainings: Sequence[list[Result]] = ()
    _test: str | None = None
    _searched: dict[Any, WeakGroups] = field(default_factory=dict)

    @property
    def warnings(self) -> list[Note]:
        """What may make the numbers of any of the results wrong."""
        return warnings_on(dict(zip(self.names, self._trainings, strict=True)))

    def table(self) -> pd.DataFrame:
        """A row for each model and each test, slice and score."""
        table = pd.DataFrame([{name: getattr(row, name) for name in COLUMNS} for row in self.differences])
        among = ranked_among(self.records[0])
        return table.assign(ranked=among) if among else table

    def users(self, test: str | None = None) -> pd.DataFrame:
        """The users or queries that gained or lost a hit, with the rank before and after (0: not in the list).

        A hit counts as far down as the suite looks, or within 100 recommendations if the challenge's tests ran.

        Args:
            test: Any with a value for each user. The rows are then those whose value changed, with `baseline`,
                `value` and `difference`, each the mean over the trainings. By default the one that `compare` was
                given; with several trainings, which have no one rank, the headline.
        """
        self._require_pairs("who gained and lost")
        (first, *rest) = self._trainings
        test = test or self._test
        if test is None and any(len(trainings) > 1 for trainings in self._trainings):
            test = (
                searchable_test([result for side in self._trainings for result in side])
                or first[0].suite.headline
            )
        tables = [
            moved_values(first, each_test, test)
            if test
            else moved_users(first[0], each_test[0], hit_depth(self.records))
            for each_test in rest
        ]
        return _by_model(self.names[1:], tables)

    def weak_slices(
        self,
        test: str | None = None,
        *,
        model: str | None = None,
        fdr: float = 0.05,
        min_users: int = 20,
        top: int | None = 20,
    ) -> pd.DataFrame:
        """The groups that the change hurt: the search of `Result.weak_slices`, over the paired differences.

        A group is hurt if its difference is worse than 0 and than the rest's. `value` and `rest` are those two
        differences, and `low` and `high` bound the `gap` between them. The clearest group comes first.

        Args:
            test: Any with a value for each user. By default the one that `compare` was given, else the headline.
            model: One of the later results. If there are several and none is named, a first column names them.
            fdr: The share of the findings, over all models, that is expected to be false at most.
            min_users: Smaller groups are not tried.
            top: How many groups to give for each model; None for all.
        """
        self._require_pairs("who was hurt")
        names = self.names[1:] if model is None else [model]
        tables = [self._hurt(name, test, fdr, min_users).table(top) for name in names]
        return tables[0] if len(tables) == 1 else _by_model(names, tables)

    def who_was_hurt(self, model: str | None = None, test: str | None = None) -> str:
        """What `weak_slices` finds for one model, the last by default, in plain words. Empty if it cannot search."""
        name = self.names[-1] if model is None else model
        usable = self.paired and searchable_test([*self._trainings[0], *self._side(name)], test or self._test)
        if not usable:
            return ""
        overall = (
            row for row in self.differences if (row.model, row.test, row.slice) == (name, usable, None)
        )
        return comparison_text.hurt(self._hurt(name, usable), name, next(overall, None))

    def to_text(self, *, all_slices: bool = False) -> str:
        """Return the comparison as text. Without `all_slices`, only the slices that clearly differ are shown, as in
        Markdown and LaTeX.
        """
        return to_terminal(self._tables(all_slices), self.notes)

    def to_markdown(self, *, all_slices: bool = False) -> str:
        return to_markdown(self._tables(all_slices), self.notes)

    def to_latex(self, *, all_slices: bool = False) -> str:
        """Needs the booktabs package."""
        return to_latex(self._tables(all_slices), self.notes)

    def to_csv(self) -> str:
        return to_csv(self.table())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _side(self, name: str) -> list[Result]:
        if name not in self.names[1:]:
            known = listed(self.names[1:], 12)
            raise InputError(printable(f"{name!r} is not set against the baseline. Name one of {known}."))
        return self._trainings[self.names.index(name)]

    def _hurt(self, name: str, test: str | None, fdr: float = 0.05, min_users: int = 20) -> WeakGroups:
        sides = self._trainings[0], self._side(name)
        test = test or self._test or searchable_test([*sides[0], *sides[1]]) or self.records[0].suite.headline
        if (key := (name, test, fdr, min_users)) not in self._searched:
            models = len(self.names) - 1
            self._searched[key] = hurt_groups(*sides, test, fdr=fdr, min_users=min_users, models=models)
        return self._searched[key]

    def _require_pairs(self, question: str) -> None:
        if is_estimate(self.records[0]):
            raise InputError(f"Off-policy estimates cannot say {question}, only what each slice would earn.")
        if not self.paired:
            raise InputError(
                f"An unpaired comparison cannot say {question}. Evaluate both models on the same test period."
            )

    def _tables(self, all_slices: bool) -> list[TextTable]:
        tables = []
        for name in self.names[1:]:
            rows = [row for row in self.differences if row.model == name and row.test not in self._hidden]
            title = f"{name} (new) against {self.names[0]} (base)"
            summary = self._summary(name)
            tables.append(
                comparison_text.table(rows, title, summary, all_slices=all_slices, sliced=self._test)
            )
        return [replace(tables[0], warnings=self.warnings), *tables[1:]]

    def _summary(self, name: str) -> list[str]:
        if not self.paired or is_estimate(self.records[0]):
            return [""]
        several = max(len(self._trainings[0]), len(self._side(name))) > 1
        moved = comparison_text.moved(*self._shown_hit_changes(name), row_of(self.records[0]), several)
        return [moved, self.who_was_hurt(name)]

    def _shown_hit_changes(self, name: str) -> tuple[HitChanges, int]:
        """Return the users who gained or lost a hit, and the cutoff, which is that of the tests beside them."""
        k = hit_depth(self.records, only_shown=True)
        return hit_changes(self.records[0], self._side(name)[0], k), k


def _by_model(names: Sequence[str], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    named = [
        table.assign(model=name)[["model", *table.columns]] for name, table in zip(names, tables, strict=True)
    ]
    return pd.concat([name for name in named if len(name)] or named[:1], ignore_index=True)


def compare(
    *results: Source,
    names: Sequence[str] | None = None,
    paired: bool = True,
    test: str | None = None,
    by: str | Sequence[str] = (),
) -> Comparison:
    """The difference of each later result from the first, for every test, slice and score.

    The headline is corrected only for the number of pairs of models. The other tests and the slices are corrected
    as a family each. Where a model has several trainings, the intervals also allow for seed variance.

    Args:
        results: Two or more, each a `Result`, an `Experiment`, or the path of a saved one. One model of an
            experiment is `(experiment, "MODEL")` or `"FOLDER:MODEL"`. An experiment alone gives all its models.
        names: One for each. By default the models' names, else the files'.
        paired: False takes results of different test periods, as independent samples.
        test: One with a value for each user. It is also compared in each slice, and `users` and `weak_slices` use it.
        by: The user, query or item columns to slice `test`, or else the headline, by. By default, what the tests of
            slices slice by.

    Raises:
        EvalRSError: If they are to be paired, and do not share their data and folds.

    Examples:
        >>> models = [evalrs.models.Random(), evalrs.models.Popular()]
        >>> table = evalrs.compare(*evalrs.evaluate_many(models, data, verbose=False)).table()
        >>> table.set_index("test").verdict["HIT_RATE"]
        'better'
    """
    sides = [
        side
        for place, source in enumerate(results)
        for side in model_runs_of(source, several=place > 0 or len(results) == 1)
    ]
    if len(sides) < 2:
        raise InputError("Give two results or more to compare: the baseline, and then the others.")
    names = _names(sides, names)
    records = [side.record for side in sides]
    for name, record in zip(names[1:], records[1:], strict=True):
        require_comparable(records[0], record, f"{names[0]} and {name}", paired=paired)
    slices = {}
    if test or by or is_estimate(records[0]):
        test = per_query_test(records[0], test or records[0].suite.headline)
        slices[test] = named_slices(records[0], test, [by] if isinstance(by, str) else by)
    hidden = frozenset({name for run in records for name in (*run.tests, *run.scores)}) - {
        name
        for run in records
        for name in (
            *shown(run, run.tests),
            *(score.name for score in scores_of(run, only_shown=True)),
            *slices,
        )
    }
    trainings = [side.trainings for side in sides]
    named = dict(zip(names, sides, strict=True))
    differences = differences_of(named, paired=paired)
    of_slices = differences.in_slices(names[1:], names[0], slices)
    rows = []
    for name in names[1:]:
        for row in differences.between(name, names[0]):
            rows += [row, *(part for part in of_slices if (part.model, part.test) == (name, row.test))]
    others = zip(names[1:], records[1:], strict=True) if paired and not is_estimate(records[0]) else ()
    moved = {name: hit_changes(records[0], record, hit_depth(records)) for name, record in others}
    notes = _notes(named, [row for row in rows if row.test not in hidden], paired)
    return Comparison(names, records, rows, moved, notes, hidden, paired, trainings, test)


def _names(sides: Sequence[ModelRuns], given: Sequence[str] | None) -> list[str]:
    if given is not None:
        if isinstance(given, str) or not len(given) == len(set(map(str, given))) == len(sides):
            raise InputError(f"names is {given!r}. Give {len(sides)} different names, one for each result.")
        return list(map(str, given))
    models = [side.model for side in sides]
    places = [side.place for side in sides]
    both = [(f"{side.place}:{side.model}" if side.place and side.model else "") for side in sides]
    numbered = [f"{model} ({place})" for place, model in enumerate(models, start=1)]
    return next(
        option
        for option in (models, places, both, numbered)
        if all(option) and len(set(option)) == len(option)
    )


def method_notes(sides: dict[str, ModelRuns], *, paired: bool) -> list[str]:
    """What the intervals come from, and what they leave out."""
    records = [side.record for side in sides.values()]
    once = [name for name, side in sides.items() if not side.shows_seed_variance]
    unit = unit_of(records[0])
    coverage = "leave out seed variance"
    if len(once) < len(sides):
        counts = [
            f"{name} does not change with its seed"
            if side.steady
            else f"{name} has {len(side.trainings)} trainings"
            for name, side in sides.items()
            if side.shows_seed_variance
        ]
        coverage = f"allow for seed variance: {listed(counts)}"
        coverage += f". They leave it out for {listed(once)}, trained once" if once else ""
    notes = [f"They come from resampling {unit}s, and {coverage}."]
    if is_estimate(records[0]):
        notes = [f"They allow for rare rewards and heavy weights, and take each {unit} as independent."]
    if not paired:
        notes.append(
            f"Unpaired: each result is taken as its own sample of {unit}s. A difference holds whatever changed "
            "between the test periods, and not only the model."
        )
        if len({str(run.split.get("kind")) for run in records}) > 1:
            notes.append("Their splits are of different kinds, which alone can make a difference.")
    return notes


def _notes(sides: dict[str, ModelRuns], rows: Sequence[Difference], paired: bool) -> list[str]:
    """Return the notes on how a comparison was made."""
    baseline = next(iter(sides.values())).record
    n_models = len(sides) + len(unpicked(list(sides.values())))
    source, *notes = method_notes(sides, paired=paired)
    pairs = f", and allow for all pairs of {n_models} models" if n_models > 2 else ""
    notes.append(
        f"The 95% intervals and the p-values judge {baseline.suite.headline} alone, the other tests together and "
        f"the slices together{pairs}. {source}"
    )
    failed = dict.fromkeys(model for side in sides.values() for model in side.beside_failed)
    notes += [f"{model} failed in the experiment, and is left out." for model in failed]
    scores = scores_of(baseline, only_shown=True)
    notes += [f"The {score.name} is {caveat}." for score in scores if (caveat := score.caveat(baseline))]
    reasons = {}
    for row in rows:
        if row.verdict == "untested" and row.slice is not None:
            reasons[f"A slice of {row.test}"] = (
                "it has no interval" if is_estimate(baseline) else f"it has too few {unit_of(baseline)}s"
            )
        elif row.verdict == "untested" and row.difference is None:
            reasons[row.test] = "one of the runs has no value for it"
        elif row.verdict == "untested" and depends_on_size(row.test, baseline, sides[row.model].record):
            reasons[row.test] = "it depends on the number of lists, which differs"
        elif row.verdict == "untested":
            gated = ", or a run is under its gate" if any(row.test == score.name for score in scores) else ""
            reasons[row.test] = f"it has no interval{gated}"
    return notes + [f"{test} is untested: {reason}." for test, reason in reasons.items()]
