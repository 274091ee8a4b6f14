"""Tests that any model should pass, for its author to inherit."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER
from evalrs.executors.packing import pack
from evalrs.ingest.lists.asking import lists_for
from evalrs.lists.outcomes import PAD
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists
from evalrs.models.copying import deep_copy
from evalrs.models.model import Model
from evalrs.seeds import generator
from evalrs.splits.split import Split


class ModelContract:
    """Subclass it in a file of pytest's, and say how to build your model. Override a test that you mean to break.

    Examples:
        >>> class TestMyModel(evalrs.ModelContract):
        ...     def make_model(self):
        ...         return evalrs.models.Popular()
        >>> TestMyModel().test_it_lists_catalogue_items_once_each()
    """

    def make_model(self) -> Model:
        """A new, untrained model, with its seed fixed."""
        raise NotImplementedError(f"{type(self).__name__} needs a make_model() method.")

    def make_split(self) -> Split | None:
        """Return the split whose queries a model of sessions or baskets answers, such as `NextItem()`."""
        return None

    def make_data(self) -> Dataset:
        """Synthetic events with sparse ids, times and, for a split, sessions. Override it for other columns."""
        random = generator(1, "model contract")
        users = np.repeat(np.arange(60), 12)
        items = users % 3 * 50 + (60 * random.random(len(users)) ** 2).astype(int)
        times = 1_700_000_000 + 60 * random.permutation(len(users))
        events = pd.DataFrame({USER: 1000 + 7 * users, "item_id": 5 + 3 * items, "timestamp": times})
        if self.make_split() is not None:
            visits = np.arange(len(users)) // 4
            events = events.assign(session_id=visits, timestamp=times[4 * visits] + np.arange(len(users)) % 4)
        return Dataset.read(events, name="synthetic events", train_vectors=False)

    def test_it_lists_catalogue_items_once_each(self) -> None:
        lists = self._lists(self._trained())
        assert (lists.codes != PAD).any(), "every list is empty"
        assert not len(lists.unknown_ids), (
            f"it lists {lists.unknown_ids[:3]}, which are not items. Are they positions?"
        )
        ordered = np.sort(lists.codes, axis=1)
        assert not ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != PAD)).any(), (
            "a list repeats an item"
        )

    def test_a_list_does_not_depend_on_who_else_is_asked(self) -> None:
        model = self._trained()
        some = _rows_of(self._lists(model, every_other=True))
        among_all = _rows_of(self._lists(model))[1::2]
        same = [a == b for pair in zip(some, among_all, strict=True) for a, b in zip_longest(*pair)]
        # A matrix product of another shape rounds otherwise, and so swaps a few recommendations that all but tie.
        assert np.mean(same) > 0.95, "its lists follow the order or the number of users"

    def test_it_answers_when_a_user_has_no_train_rows(self) -> None:
        events, queries = self._posed()
        first = self.make_data().tables.user_ids.values[queries.users[0]]
        model = self._trained(events[events[USER] != first].reset_index(drop=True))
        assert (self._lists(model).codes[1:] != PAD).any(), "one unknown user left the others with no lists"

    def test_a_copy_of_it_gives_the_same_lists(self) -> None:
        """Each fold trains a copy, and shards and workers get copies of the trained model."""
        lists = _rows_of(self._lists(self._trained()))
        copy = deep_copy(self.make_model())
        copy.train(self._posed()[0])
        assert _rows_of(self._lists(pack(copy).copy())) == lists, (
            "a copy gives other lists. Is its seed fixed?"
        )

    def _trained(self, events: pd.DataFrame | None = None) -> Model:
        model = self.make_model()
        assert isinstance(model, Model), "it needs train(train_df) and predict(user_ids)"
        model.train(self._posed()[0] if events is None else events)
        return model

    def _posed(self) -> tuple[pd.DataFrame, Queries]:
        """The train rows and the queries."""
        data = self.make_data()
        split = self.make_split()
        if split is None:
            return data.events(), Queries.of_users(data.tables, data.tables.user_ids.values)
        fold = split.fold(data, 0, seed=1)
        return fold.train(), fold.test_queries.only(fold.test_truth.ids)

    def _lists(self, model: Model, *, every_other: bool = False) -> Lists:
        queries = self._posed()[1][slice(1, None, 2) if every_other else slice(None)]
        order = np.arange(len(queries))[::-1] if every_other else None
        return lists_for(model.predict, queries, self.make_data().tables, order=order)


def _rows_of(lists: Lists) -> list[Any]:
    return [row[row != PAD].tolist() for row in lists.codes]
