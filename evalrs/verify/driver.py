"""The program inside the sandbox: it runs the entry's script until that hands over a model.

Nothing here is trusted. The entry shares this process and can change any of it, which gains it nothing: the
held-out rows and the scorer are outside.
"""

import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np

from evalrs.data.arrays import Tables
from evalrs.data.columns import USER
from evalrs.data.dataset import Dataset
from evalrs.data.ids import Ids
from evalrs.data.vectors import ItemVectors
from evalrs.metrics.predictions import align
from evalrs.runs.fresh import ModelSource
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.fold import Fold
from evalrs.splits.trained_vectors import train_item_vectors
from evalrs.verify.checklist import SCRIPT
from evalrs.verify.handover import read_frame, write_lists


def main() -> None:
    common, fold, lists = map(Path, sys.argv[1:])
    tables = train_tables(common, fold)
    data = Dataset(tables)

    def answer(model: Any, options: Mapping[str, Any]) -> NoReturn:
        model = ModelSource(model, data).for_last_fold(keep_untrained=False)
        model.train(data.events(), **options)
        users = read_frame(fold / "test_users")
        write_lists(align(model.predict(users.copy()), users[USER].to_numpy(), tables.item_ids), lists)
        os._exit(0)  # the rest of the script expects a result, and there is none

    def submit(model: Any, *_: Any, train_options: Mapping[str, Any] | None = None, **__: Any) -> NoReturn:
        answer(model, train_options or {})

    def evaluate_as_in_2022(
        runner: Any,
        model: Any,
        seed: Any = None,
        upload: Any = True,
        limit: Any = 0,
        custom_RecList: Any = None,
        debug: Any = True,
        **options: Any,
    ) -> NoReturn:
        answer(model, options)

    with (
        patch("evalrs.splits.challenge.open_challenge", lambda *_, **__: tables),
        # These rows are a fold already. A quarter of them would have no 10-core to try a model on.
        patch("evalrs.splits.challenge.Bootstrap", partial(Bootstrap, fraction=1.0, core=2)),
        patch("evalrs.submit", submit),
        patch("evalrs.compat.runner.EvalRSRunner.evaluate", evaluate_as_in_2022),
    ):
        import_module("evalrs.compat.launch").run_script(Path(SCRIPT))


def train_tables(common: Path, fold: Path) -> Tables:
    train = read_frame(fold / "train")
    users = Ids.of(train[USER], read_frame(fold / "test_users")[USER])
    items = Ids(read_frame(common / "catalogue")["id"].to_numpy())
    tables = Tables(
        column_names=tuple(train.columns),
        user_ids=users,
        item_ids=items,
        user_codes=users.codes(train[USER].to_numpy()),
        item_codes=items.codes(train["track_id"].to_numpy()),
        values={name: train[name].to_numpy() for name in train.columns.difference([USER, "track_id"])},
        content_hash=secrets.token_hex(32),
        name="one fold's train rows",
        load_users=partial(_table, common / "users"),
        load_items=partial(_table, common / "tracks"),
    )
    return replace(tables, load_vectors=partial(_vectors, tables))


def _table(path: Path) -> Any:
    frame = read_frame(path)
    return frame.set_index(frame.columns[0])


def _vectors(tables: Tables) -> ItemVectors:
    rows = np.arange(len(tables.user_codes))
    return train_item_vectors(Fold(Dataset(tables), 0, rows, rows[:0]))
