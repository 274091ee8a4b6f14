"""Saved lists as a `Result`, by the steps of a run's fold that come after `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.data.candidates import Candidates
from evalrs.data.codes import Ids
from evalrs.data.dataset import Dataset
from evalrs.data.tables import IS_TEST, ITEM, USER
from evalrs.errors import InputError
from evalrs.ingest.inputs import Inputs, as_source
from evalrs.ingest.lists.coding import coded_lists
from evalrs.ingest.lists.parts import ListSource
from evalrs.ingest.reader import read_tables
from evalrs.io.hints import option
from evalrs.lists.blocks import ListBlock, RowBlock
from evalrs.lists.comparable_ids import joined
from evalrs.lists.faults import count_candidate_faults
from evalrs.lists.matching import outcomes_of
from evalrs.lists.outcomes import Outcomes, owners_of
from evalrs.lists.ranked import MAX_K, MAX_RECOMMENDATIONS, Lists, blank_lists, codes_of
from evalrs.lists.targets import Targets
from evalrs.lists.truth import Truth
from evalrs.metrics.accuracy import Metric
from evalrs.metrics.catalogue import accuracy_test
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.suite import Suite, select, tests_of
from evalrs.notes import Note, info
from evalrs.results.finishing import finish
from evalrs.results.result import Result
from evalrs.runs.fold import Plan, assess, truth_of
from evalrs.runs.provenance import new_result
from evalrs.runs.saved_queries import SavedQueries, with_queries
from evalrs.runs.saved_truth import SavedTruth, as_candidates, items_outside
from evalrs.splits.given import Given
from evalrs.splits.split import Fold, Split

_ABOUT_USERS = ("cold_users", "outsized_user", "look_alike_ids", "text_ids", "ids_without_row")
_OF_THE_TRUTH = ("test_without_times",)  # as it was handed on, in a frame of our own
_SPLIT = Given(overlap="keep")


class GivenQueries(Split):
    """The split of saved lists whose queries came from a file. No recipe makes these queries again, so a result keeps
    their fold for `with_tests`.
    """

    n_folds = 1

    def __init__(self, fold: Fold) -> None:
        self._fold = fold

    def fold(self, dataset: Dataset, number: int, seed: int) -> Fold:
        return self._fold


@dataclass(frozen=True)
class SavedLists:
    """What `score` has read and matched. `tests` holds a `Metric` for each accuracy metric."""

    truth: Targets
    ranks: np.ndarray  # of its targets
    lists: Sequence[ListBlock] | None  # None if they were not kept
    part: ListSource  # one of the lists, for the options of reading
    tests: list[Any]
    suite: Suite | str | None
    tables: dict[str, Any]  # train, users, items and vectors
    name: str
    truth_name: str
    notes: list[Note]
    reading: list[str]
    queries: SavedQueries | None
    query_owners: dict[str, str]  # the truth's column of users or sessions, where its rows are queries
    rows: SavedTruth
    shown: RowBlock | None  # the truth's rows, where those are the candidates
    of_impressions: bool  # then a query with no target is asked, and left out of the means of accuracy

    def result(self) -> Result:
        """Run the suite on the saved lists, and return a one-fold result."""
        has_train = self.tables["train"] is not None
        more = self.truth.items[:0]
        data = self._dataset(more)
        offered = [self.shown.items] if self.shown else []
        if self.queries and self.truth.unit:
            offered.append(self.queries.items)
        if offered and len(more := items_outside(joined(offered), data.tables.item_ids)):
            data = self._dataset(more)
        named = [accuracy_test(test) if isinstance(test, Metric) else test for test in self.tests]
        suite, suite_info, tests = select(
            self.suite or Suite(named, name="saved lists"), named if self.suite else (), data
        )
        fold = self._fold(data, len(more))
        split = GivenQueries(fold) if fold.queries is not None else _SPLIT
        truth = truth_of(fold)
        among = fold.test_queries.candidates
        lists = self._coded(truth, data, among)
        whole = has_train or self.tables["items"] is not None
        context = MetricContext.of(fold, truth, lists, 1, tables=data, whole_catalogue=whole)
        context.source = fold if has_train else None
        context.read_test = partial(self.rows.held_out, truth.ids, data.tables.item_ids)
        if not among:
            context.outcomes = self._outcomes(truth, data)
        record = new_result(Plan(split, 1, tests, 0, {}), suite_info, data, model=self.name)
        record.folds = [assess(context, tests, suite_info.depth)]
        record.seed = None
        if self.truth.unit and not has_train:
            record.folds[0].query_facts = {}
        if among and not has_train:
            record.folds[0].candidates = among.extremes
            record.folds[0].candidates_hash = among.digest
            missing = lists.faults["missing_users"]
            record.folds[0].faults |= count_candidate_faults(
                lists.codes, truth, among, depth=suite_info.depth, missing=missing
            )
        if self.lists is None:
            record.folds[0] = replace(record.folds[0], predictions=None, samples=[], faults={})
        for noted in ("missing_users", "surplus_users"):
            record.folds[0].faults.pop(noted, None)
        record.data = replace(record.data, whole_catalogue=whole)
        record.split = record.split if has_train else {}
        record.notes = [
            *self.notes,
            *(note for note in record.notes if note.code not in _OF_THE_TRUTH),
        ]
        if self.suite and fold.queries and fold.queries.unseen:
            record.notes.append(
                info(
                    "no_queries",
                    f"Tests that need what each query shows are left out. For those, pass {option('queries', 'FILE')}.",
                )
            )
        others = list(data.tables.reading)
        del others[
            [schema.part for schema in data.schemas].index("test" if has_train else "events")
        ]  # the truth
        record.reading = [*self.reading, *others]
        if self.truth.unit == "item":  # the queries stood in for the test rows' users
            record.notes = [
                note for note in record.notes if note in self.notes or note.code not in _ABOUT_USERS
            ]
        for name in tests_of(named, data).keys() & record.skipped.keys():
            raise InputError(f"{name} cannot be computed: {record.skipped[name]}.")
        return finish(record, data, split if has_train else None, suite)

    def _fold(self, data: Dataset, n_more: int) -> Fold:
        """Return the fold of `_dataset`, whose last `n_more` rows only add items to the catalogue."""
        is_test = (
            np.ones(len(data), dtype=bool)
            if self.tables["train"] is None
            else data.tables.values[IS_TEST] == 1
        )
        fold = Fold(data, 0, ~is_test, np.flatnonzero(is_test)[: is_test.sum() - n_more])
        if self.truth.unit:
            fold = with_queries(fold, self.truth, self.queries)
            truth = fold.test_truth
        else:
            truth = Truth.of(data, fold.test_rows, data.column(USER, fold.test_rows), keep_empty=True)
        fold = replace(fold, truth=replace(truth, skips_empty=self.of_impressions))
        if self.shown is None:
            return fold
        candidates = as_candidates(self.shown, truth.ids, data.tables.item_ids)
        return replace(
            fold, queries=replace(fold.test_queries, candidates=candidates, attrs={"repeats": True})
        )

    def _coded(self, truth: Truth, data: Dataset, among: Candidates | None) -> Lists:
        catalogue = data.tables.item_ids
        if self.lists is None:
            return blank_lists(len(truth.ids), catalogue)
        depth = max([MAX_K, *(test.depth for test in self.tests if isinstance(test, Metric))])
        return coded_lists(
            self.lists,
            truth.ids,
            catalogue,
            self.name,
            depth=depth,
            max_recommendations=MAX_RECOMMENDATIONS,
            among=among,
        )

    def _outcomes(self, truth: Truth, data: Dataset) -> Outcomes:
        """Return the ranks that scoring found, in the order of `truth`."""
        owners = codes_of(self.truth.users, Ids(truth.ids))[owners_of(self.truth.starts)]
        order = np.lexsort((codes_of(self.truth.items, data.tables.item_ids), owners))
        return Outcomes(truth.starts, self.ranks[order], truth.gains, truth.skips_empty)

    def _dataset(self, more: pa.Array) -> Dataset:
        """The truth is in a set order, so that its hash is the same whatever form it came in.

        `more` items join the catalogue, by test rows after the truth's.
        """
        truth = self.truth
        columns = self.part.columns
        counts = np.diff(truth.starts)
        owners = np.append(owners_of(truth.starts), np.flatnonzero(counts == 0))
        spare = len(owners) - len(truth.items)  # a user with no target has a row of no relevance
        gains = np.append(np.ones(len(truth.items)) if truth.gains is None else truth.gains, np.zeros(spare))
        # Where sessions ask, they are the users of the train rows too.
        columns = (
            {**columns, "user": self.query_owners["session"]} if "session" in self.query_owners else columns
        )
        user = columns.get("user") or USER
        item = columns.get("item") or ITEM
        items = pa.concat_arrays([truth.items, pa.repeat(pc.min(truth.items), spare)])
        users = truth.users if truth.units is None else truth.units
        rows = pa.table({user: users.take(owners), item: items, "relevance": gains})
        rows = rows.sort_by([(name, "ascending") for name in rows.column_names])
        if len(more):
            whose = rows[user].combine_chunks().take(np.arange(len(more)) % len(rows))
            added = {user: whose, item: more, "relevance": pa.repeat(0.0, len(more))}
            rows = pa.table({name: joined([*rows[name].chunks, new]) for name, new in added.items()})
        rows = rows if (gains != 1).any() else rows.select([user, item])
        tables = {name: as_source(table) for name, table in self.tables.items()}
        train = tables.pop("train")
        inputs = Inputs(
            events=rows if train is None else train,
            test=None if train is None else rows,
            **tables,
            columns={role: name for role, name in columns.items() if role in ("user", "item")},
            options=self.part.options,
            as_saved=True,
        )
        try:
            return Dataset(read_tables(inputs, name=self.truth_name, train_vectors=True))
        except InputError as error:
            error.args = (
                f"{error.message} Scoring takes only its own options, so for any other, correct the file.",
            )
            raise


def ranks_in(result: Result, truth: Targets) -> np.ndarray:
    """Return the rank of each target, in the lists as the result has them."""
    fold = result.folds[0]
    assert fold.users is not None and fold.predictions is not None and result.catalogue is not None
    rows = codes_of(truth.users, Ids(fold.users))
    items = codes_of(truth.items, Ids(result.catalogue))
    return outcomes_of(Truth(rows, truth.starts, items), fold.predictions.codes[rows]).ranks
