"""A fold as files, for a model that runs elsewhere."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import SESSION
from evalrs.data.tables import CANDIDATES, IS_TEST, ITEM, ITEMS, NO_VECTOR, QUERY, ROUND, USER
from evalrs.errors import InputError
from evalrs.io.files import atomic_path, check_output, plain
from evalrs.io.wording import count, say, say_warnings
from evalrs.lists.outcomes import owners_of
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.notes import infos_among, warnings_among
from evalrs.runs.fold import truth_of
from evalrs.runs.provenance import what_was_read
from evalrs.splits.built_in import fold_of
from evalrs.splits.choice import choose_split
from evalrs.splits.context import named_columns
from evalrs.splits.split import Fold, Split, describe_dropped

FORMS = ("parquet", "csv")
MAX_CANDIDATES = 500_000_000
_REPEATS = {"repeats": "the user had in train", "shown_repeats": "the query shows"}
_ROUNDS = (
    "A longer prefix shows a shorter one's target. So answer the rows of round 0 before the model reads those of "
    "round 1, and so on; or answer each row on its own."
)


def told_fold(
    dataset: Dataset, named: Any, number: int, seed: int, *, one_fold: bool = False
) -> tuple[Split, Fold]:
    """The split that was `named` and a fold of it, with a line on what was read and left out."""
    choice = choose_split(named, dataset, one_fold=one_fold)
    split = choice.split
    if not 0 <= number < split.n_folds:
        raise InputError(f"There is no fold {number + 1}. {split} has {count(split.n_folds, 'fold')}.")
    fold = fold_of(split, dataset, number, seed)
    truth = fold.test_truth
    dropped = describe_dropped(
        fold.dropped, len(truth.items), new_users=fold.new_users, test_users=len(truth.ids)
    )
    notes = [*choice.notes, *fold.notes, *dropped]
    for line in (*what_was_read(dataset, split, choice.reason), *infos_among(notes)):
        say(line)
    if split.n_folds > 1:
        say(f"This is fold {number + 1} of {split.n_folds}. Choose another with --fold.")
    say_warnings(warnings_among(notes))
    return split, fold


def export_fold(
    split: Split, fold: Fold, folder: Path, form: str, inputs: Iterable[Any] = (), keep: Sequence[str] = ()
) -> str:
    """Write all that a model and `evalrs score` need. Returns what to tell the user.

    `keep` names columns of the events for the truth to have, such as the one that `Revenue` sums.
    """
    dataset = fold.dataset
    truth = truth_of(fold)
    queries = fold.test_queries.only(truth.ids)
    tables = {
        "train": train_table(fold),
        "queries": queries_table(queries, dataset),
        "truth": _truth_table(truth, queries, dataset, keep),
        **_side_tables(dataset),
    }
    paths = {name: folder / f"{name}.{form}" for name in tables}
    ours = any((folder / f"queries.{suffix}").exists() for suffix in FORMS)
    for path in paths.values():
        check_output(path, inputs=inputs)
        if os.path.exists(path) and not ours:
            raise InputError(f"{path} exists, and is not from an earlier export. Name another folder.")
    write_tables({paths[name]: table for name, table in tables.items()})
    flags = {
        "truth": paths.pop("truth"),
        "predictions": f"lists.{form}",
        **paths,
        "suite": split._suite or "ranking",
    }
    if queries.plain:
        del flags["queries"]
    command = shlex.join(word for name, value in flags.items() for word in (f"--{name}", str(value)))
    key = USER if queries.plain else QUERY
    rounds = len(np.unique(queries.rounds))
    kind = "synthetic " if dataset.synthetic else ""
    return "\n".join(
        [
            f"Wrote {count(len(fold.train_rows), f'{kind}train row')}, {count(len(queries), 'query')} in "
            f"{count(rounds, 'round')} and {count(len(truth.items), 'target')} to {folder}",
            *([_ROUNDS] if rounds > 1 else []),
            *[
                f"An item that {who} can be a target."
                for setting, who in _REPEATS.items()
                if queries.attrs.get(setting) and queries.unit != "item"
            ],
            f"Keep the truth from the model. Save a list for each {key} as lists.{form}, and run:",
            f"evalrs score {command}",
        ]
    )


def train_table(fold: Fold) -> pd.DataFrame:
    return fold.train().drop(columns=IS_TEST, errors="ignore")


def queries_table(queries: Queries, dataset: Dataset) -> pa.Table:
    """The frames of all calls of `predict`, in their order."""
    if ROUND in queries.columns:
        raise InputError(f"The context column {ROUND!r} has the name of a column of the export. Rename it.")
    if queries.candidates and (cells := int(queries.candidates.lengths.sum())) > MAX_CANDIDATES:
        raise InputError(
            f"The queries have {cells:,} candidates in all, and a file takes {MAX_CANDIDATES:,}. "
            "Give fewer, or choose a shorter test period."
        )
    queries = queries[np.argsort(queries.rounds, kind="stable")]
    tables = dataset.tables
    user, item = (pa.array(ids.values[:1]).type for ids in (tables.user_ids, tables.item_ids))
    types = {
        USER: user,
        ITEMS: pa.list_(item),
        CANDIDATES: pa.list_(item),
    }  # which empty cells would not show
    frame = queries.frame(tables).assign(**{ROUND: queries.rounds})
    columns = {name: pa.array(frame[name], types.get(name), from_pandas=True) for name in frame}
    return pa.table(
        columns, metadata={"PANDAS_ATTRS": json.dumps(dict(queries.attrs))}
    )  # pandas reads them back


def _truth_table(truth: Truth, queries: Queries, dataset: Dataset, keep: Sequence[str]) -> pd.DataFrame:
    """Return a row for each target, with whoever asks, so that intervals resample them.

    With columns to `keep`, or of impressions, it has every held-out row instead.
    """
    owners = owners_of(truth.starts)
    values: dict[str, Any] = {ITEM: dataset.tables.item_ids.values[truth.items], "relevance": truth.gains}
    if keep or truth.skips_empty:
        if truth.rows is None or truth.row_owners is None:
            raise InputError(
                "The targets of this split are no events, so they have no columns. Leave out --keep."
            )
        order = np.argsort(truth.row_owners, kind="stable")
        owners = truth.row_owners[order]
        names = {ITEM: dataset.columns.item, "relevance": dataset.columns.relevance}
        names |= {named.name: named.column for named in named_columns(dataset, "--keep", keep, None)}
        values = {name: dataset.column(column, truth.rows[order]) for name, column in names.items() if column}
    columns: dict[str, Any] = {USER if queries.plain else QUERY: truth.ids[owners]}
    if queries.unit == "item":
        columns[USER] = None  # nobody asks about similar items
    else:
        columns[USER if queries.unit == "user" else SESSION] = queries.units[owners]
    return pd.DataFrame(columns | {name: cells for name, cells in values.items() if cells is not None})


def _side_tables(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """The items are the whole catalogue, which tests such as Coverage count."""
    items = dataset.tables.item_ids.values
    tables = {"items": rows_for(dataset.shared_items, items)}
    if dataset.tables.load_users:
        tables["users"] = dataset.users().reset_index()
    if vectors := dataset.shared_vectors:
        known = vectors.rows != NO_VECTOR
        tables["vectors"] = pd.DataFrame(
            {ITEM: items[known], "vector": list(vectors.matrix[vectors.rows[known]])}
        )
    return tables


def rows_for(table: pd.DataFrame, ids: np.ndarray) -> pd.DataFrame:
    """Return a side table's rows for `ids`, with the ids as the first column and blanks for those that it lacks."""
    whole = {name: "Int64" for name, column in table.items() if column.dtype == np.int64}
    lacks = not pd.Index(ids).isin(table.index).all()
    return table.astype(whole if lacks else {}).reindex(pd.Index(ids, name=table.index.name)).reset_index()


def write_tables(tables: Mapping[Path, pd.DataFrame | pa.Table]) -> None:
    """Write tables as CSV or Parquet, by each path's suffix. No file is replaced until all are written."""
    with ExitStack() as files:
        for path, table in tables.items():
            scratch = files.enter_context(atomic_path(path))
            if path.suffix == ".csv":
                frame = table.to_pandas() if isinstance(table, pa.Table) else table
                frame.apply(_lists_as_json).to_csv(scratch, index=False)
            elif isinstance(table, pa.Table):
                pq.write_table(table, scratch)
            else:
                table.to_parquet(scratch, index=False)


def _lists_as_json(column: pd.Series) -> pd.Series:
    if column.dtype != object or not any(map(pd.api.types.is_list_like, column.dropna()[:1])):
        return column
    return column.map(lambda cell: json.dumps(plain(cell), ensure_ascii=False), na_action="ignore")
