"""The settings that each of our splits has: which events are targets, and what else a model is told."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import EVENT, SESSION, column_of, with_roles, with_targets
from evalrs.data.negative_rows import negative_rows, only_rows
from evalrs.data.tables import IS_TEST
from evalrs.errors import InputError
from evalrs.io.roles import name_key, plain_name
from evalrs.io.wording import listed
from evalrs.notes import warning
from evalrs.seeds import generator
from evalrs.splits.candidates import drawn_candidates
from evalrs.splits.queries import ITEMS, QUERY, TIME, Queries
from evalrs.splits.split import Fold, Split, check_count, holds_out_repeats, values_at

_OPTIONS = ("targets", "context", "negatives")
_MUTUAL = warning(
    "mutual_candidates",
    "Two items that go together are among each other's candidates, as negatives seldom are. A model that reads "
    "other queries' rows can find its targets so.",
)


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Split):
    targets: str | Sequence[str] | None = None
    context: str | Sequence[str] | None = None
    negatives: int | None = None

    _roles = tuple[str, ...]()  # those that it cannot do without
    _is_random = False  # whether it draws its targets
    _baskets = False  # whether a basket's column is the session, where there is also a visit's

    def __init_subclass__(cls) -> None:
        if "__repr__" not in vars(cls):  # a dataclass's own would list the options that are not set
            cls.__repr__ = Split.__repr__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        for name in ("targets", "context"):
            given = getattr(self, name)
            # On the command line a comma ends the setting, so + joins its values.
            words = str(given).split("+") if isinstance(given, str | int) else given or ()
            if not isinstance(words, Sequence) or not all(isinstance(word, str | int) for word in words):
                raise InputError(f"{name} is {given!r}. Give a name, or a list of names.")
            object.__setattr__(self, name, tuple(str(word).strip() for word in words) or None)
        if self.negatives is not None:
            check_count(self, "negatives")

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in super().describe().items() if value or name not in _OPTIONS}

    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        negative, notes = negative_rows(dataset, self.targets)
        wants_events = self.targets or EVENT in map(str, self.context or ())
        if roles := [*self._roles, *["event"] * bool(wants_events or (self._roles and _has_events(dataset)))]:
            dataset = with_roles(dataset, *roles, baskets=self._baskets)
        if len(negative) == len(dataset) > 0:
            raise InputError(f"Every event of {dataset.name} is a negative one. {' '.join(notes)}")
        fold = self._fold_without(negative, dataset, number, seed)
        kinds = {"targets": list(self.targets)} if self.targets else {}
        fold = replace(fold, attrs={**fold.attrs, **kinds}, notes=[*notes, *fold.notes])
        if fold.queries is None and (self.context or self.negatives):
            fold = replace(fold, queries=self._of_users(fold))
        if fold.queries is not None and self.negatives:
            random = generator(seed, "negatives", number)
            drawn, notes = drawn_candidates(
                dataset, fold.train_rows, fold.queries, fold._targets(), self.negatives, random
            )
            if fold.queries.unit == "item":
                notes.append(_MUTUAL)
            fold = replace(fold, queries=replace(fold.queries, candidates=drawn), notes=[*fold.notes, *notes])
        return fold

    def _fold_without(self, negative: np.ndarray, dataset: Dataset, number: int, seed: int) -> Fold:
        """Make the fold as if the `negative` rows were not there."""
        if not len(negative):
            return replace(self._fold_of(self._graded(dataset), number, seed), dataset=dataset)
        kept = np.delete(np.arange(len(dataset)), negative)
        fold = self._fold_of(self._graded(only_rows(dataset, kept)), number, seed)
        return replace(
            fold, dataset=dataset, train_rows=kept[fold.train_rows], test_rows=kept[fold.test_rows]
        )

    def _graded(self, dataset: Dataset) -> Dataset:
        return with_targets(dataset, tuple(self.targets)) if self.targets else dataset

    @abstractmethod
    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        """In this `dataset`, rows of other kinds than `targets` are of no relevance: see `with_targets`."""

    @property
    def _draws(self) -> bool:
        """Whether the seed changes its folds."""
        return self._is_random or bool(self.negatives)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def _of_users(self, fold: Fold) -> Queries:
        queries = fold._of_users()
        context = self._context_at(fold.dataset, fold._last_train_rows(queries.users)) if self.context else {}
        return replace(queries, columns={**queries.columns, **context})

    def _context_at(self, dataset: Dataset, rows: np.ndarray) -> dict[str, np.ndarray]:
        values = dataset.tables.values
        names = {name_key(name): name for name in values if name not in (IS_TEST, QUERY, ITEMS, "candidates")}
        renamed = {
            name_key(str(dataset.tables.roles.get(role))): own
            for role, own in (("session", SESSION), ("event", EVENT))
            if own in values
        }
        names = renamed | names
        if absent := [name for name in self.context or () if name_key(name) not in names]:
            raise InputError(
                f"context names {absent[0]!r}, but the other columns of {dataset.name} are "
                f"{listed([*dict.fromkeys(names.values())]) or 'none'}. Use those."
            )
        wanted = {plain_name(name): names[name_key(name)] for name in self.context or ()}
        return {
            own if name_key(own) == name_key(name) else name: values_at(values[own], rows)
            for name, own in wanted.items()
            if own != TIME
        }


def _has_events(dataset: Dataset) -> bool:
    return column_of("event", dataset) is not None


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
