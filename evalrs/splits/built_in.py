"""The settings that each of our splits has: which events are targets, and what else a model is told."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.event_order import moments_of
from evalrs.data.event_roles import with_roles, with_targets
from evalrs.data.negative_rows import negative_rows, only_rows
from evalrs.data.role_columns import EVENT, column_of
from evalrs.errors import InputError
from evalrs.lists.queries import Queries
from evalrs.notes import warning
from evalrs.seeds import generator
from evalrs.splits.context import NamedColumn, context_at, named_columns, refuse_leaking_context
from evalrs.splits.query_candidates import drawn_candidates
from evalrs.splits.split import Fold, Split, check_count, holds_out_repeats, is_relevant, places

_OPTIONS = ("targets", "context", "negatives", "trust")
_MUTUAL = warning(
    "mutual_candidates",
    "Two items that go together are among each other's candidates, as negatives seldom are. A model that reads "
    "other queries' rows can find its targets so.",
)


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Split):
    """A split of evalrs, with the settings that all of them have."""

    targets: str | Sequence[str] | None = None
    context: str | Sequence[str] | None = None
    negatives: int | None = None
    trust: str | Sequence[str] | None = None

    _short_name = ""  # what `--split` calls it
    _roles = tuple[str, ...]()  # those that it cannot do without
    _is_random = False  # whether it draws its targets
    _baskets = False  # whether a basket's column is the session, where there is also a visit's
    _has_candidates = False  # whether it says which items each query ranks

    def __init_subclass__(cls) -> None:
        if "__repr__" not in vars(cls):  # a dataclass's own would list the options that are not set
            cls.__repr__ = BuiltIn.__repr__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        for name in ("targets", "context", "trust"):
            check_names(self, name)
        if self.negatives is not None:
            check_count(self, "negatives")
            if self._has_candidates:
                raise InputError(f"{type(self).__name__} has candidates of its own. Leave out negatives.")

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in super().describe().items() if value or name not in _OPTIONS}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._given_settings().items())
        return f"{type(self).__name__}({settings})"

    def __str__(self) -> str:
        """Return the split as `--split` takes it. A user's subclass has no such name, and prints as its class."""
        if "_short_name" not in vars(type(self)):
            return repr(self)
        settings = [
            f"{name}={'+'.join(value) if isinstance(value, list | tuple) else value}"
            for name, value in self._given_settings().items()
        ]
        return f"{self._short_name}:{','.join(settings)}" if settings else self._short_name

    def _given_settings(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults."""
        settings = self.describe()
        if "_short_name" in vars(type(self)) and settings == type(self)().describe():
            return {}  # it may have filled in a default of None
        defaults = {setting.name: setting.default for setting in fields(self)}
        return {name: value for name, value in settings.items() if value != defaults.get(name, value)}

    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        negative, notes = negative_rows(dataset, self.targets)
        wants_events = self.targets or EVENT in map(str, self.context or ())
        if roles := [
            *self._roles,
            *(["event"] if wants_events or (self._roles and _has_events(dataset)) else []),
        ]:
            dataset = with_roles(dataset, *roles, baskets=self._baskets)
        if len(negative) == len(dataset) > 0:
            raise InputError(f"Every event of {dataset.name} is a negative one. {' '.join(notes)}")
        fold = self._fold_without(negative, dataset, number, seed)
        kinds = {"targets": list(self.targets)} if self.targets else {}
        fold = replace(fold, attrs={**fold.attrs, **kinds}, notes=[*notes, *fold.notes])
        if fold.queries is None:
            fold = replace(fold, queries=self._user_queries(fold))
        if fold.queries is not None and self.negatives:
            random = generator(seed, "negatives", number)
            drawn, notes = drawn_candidates(
                dataset, fold.train_rows, fold.queries, fold.test_truth, self.negatives, random
            )
            if fold.queries.unit == "item":
                notes.append(_MUTUAL)
            fold = replace(fold, queries=replace(fold.queries, candidates=drawn), notes=[*fold.notes, *notes])
        return fold

    def _fold_without(self, negative: np.ndarray, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make the fold as if the `negative` rows were not there."""
        if not len(negative):
            return replace(self._fold_with_held_out_rows(dataset, number, seed), dataset=dataset)
        kept = np.delete(np.arange(len(dataset)), negative)
        fold = self._fold_with_held_out_rows(only_rows(dataset, kept), number, seed)
        truth = fold.truth
        if truth is not None and truth.rows is not None:
            truth = replace(truth, rows=kept[truth.rows])
        return replace(
            fold,
            dataset=dataset,
            train_rows=kept[fold.train_rows],
            test_rows=kept[fold.test_rows],
            held_out_rows=None if fold.held_out_rows is None else kept[fold.held_out_rows],
            truth=truth,
        )

    def _fold_with_held_out_rows(self, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make the fold. Unless it says otherwise, every relevant row that does not train is held out."""
        graded = self._graded(dataset)
        fold = self._fold_of(graded, number, seed)
        if fold.truth is not None or dataset.columns.totals:
            return fold
        rows = fold.held_out_rows
        if rows is None:
            rows = np.delete(np.arange(len(dataset)), fold.train_rows)
        return replace(fold, held_out_rows=rows[is_relevant(graded, rows)])

    def _graded(self, dataset: Dataset) -> Dataset:
        return with_targets(dataset, tuple(self.targets)) if self.targets else dataset

    @abstractmethod
    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make one fold. In this `dataset`, rows of other kinds than `targets` are of no relevance: see
        `with_targets`.
        """

    @property
    def _draws(self) -> bool:
        """Whether the seed changes its folds."""
        return self._is_random or bool(self.negatives)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def _context(self, dataset: Dataset) -> list[NamedColumn]:
        return named_columns(dataset, "context", self.context, self.trust)

    def _user_queries(self, fold: Fold) -> Queries | None:
        """Return the queries of a split by user, or None if the default ones will do."""
        if not (self.context or self.negatives or self._has_candidates):
            return None
        queries = fold._timed_user_queries()
        if not self.context:
            return queries
        dataset = fold.dataset
        truth = fold.test_truth
        assert truth.rows is not None and truth.row_owners is not None
        moments = moments_of(dataset)
        moments = truth.rows if moments is None else moments[truth.rows]
        context = self._context(dataset)
        noun, visits = _visits_of(dataset, truth.rows, moments)
        requests = pd.MultiIndex.from_arrays([truth.row_owners, visits]).factorize()[0]
        refuse_leaking_context(dataset, context, truth.rows, requests, noun)
        order = np.lexsort((truth.rows, moments, truth.row_owners))
        first_rows = truth.rows[order[places(truth.row_owners[order]) == 0]]
        return replace(queries, columns=context_at(dataset, context, first_rows))


def _visits_of(dataset: Dataset, rows: np.ndarray, moments: np.ndarray) -> tuple[str, np.ndarray]:
    """Return what sets one user's requests apart, and its value in each of `rows`."""
    with suppress(InputError):  # several columns could be the session
        if (session := column_of("session", dataset.tables)) in dataset.tables.values:
            return "session", pd.factorize(dataset.column(str(session), rows))[0]
    return "moment", moments


def check_names(split: Split, setting: str) -> None:
    """Turn a setting that holds a name, or several, into a tuple."""
    given = getattr(split, setting)
    # On the command line a comma ends the setting, so + joins its values.
    names = str(given).split("+") if isinstance(given, str | int) else given or ()
    if not isinstance(names, Sequence) or not all(isinstance(name, str | int) for name in names):
        raise InputError(f"{setting} is {given!r}. Give a name, or a list of names.")
    object.__setattr__(split, setting, tuple(str(name).strip() for name in names) or None)


def _has_events(dataset: Dataset) -> bool:
    return column_of("event", dataset.tables) is not None


def fold_of(split: Split, dataset: Dataset, number: int, seed: int) -> Fold:
    """Return a fold as a run uses it. That of a user's split gets what ours have by themselves."""
    fold = split.fold(dataset, number, seed)
    if isinstance(split, BuiltIn) or fold.queries is not None:
        return fold
    negative, notes = negative_rows(fold.dataset, fold.attrs.get("targets"))
    if len(negative):
        fold = replace(
            fold,
            train_rows=fold.train_rows[~np.isin(fold.train_rows, negative)],
            test_rows=fold.test_rows[~np.isin(fold.test_rows, negative)],
            notes=list(dict.fromkeys([*fold.notes, *notes])),
        )
    return replace(fold, attrs={**fold.attrs, "repeats": True}) if holds_out_repeats(fold) else fold
