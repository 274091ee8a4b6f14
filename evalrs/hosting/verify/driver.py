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

import numpy as np

from evalrs.challenge.dataset import StandIn
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER, ItemVectors, Tables
from evalrs.hosting.verify.checklist import SCRIPT
from evalrs.hosting.verify.handover import read_frame, write_lists
from evalrs.ingest.lists.answers import align
from evalrs.models.copying import is_builder
from evalrs.splits.split import Fold
from evalrs.splits.trained_vectors import train_item_vectors


def main() -> None:
    common, fold, lists = map(Path, sys.argv[1:])
    tables = train_tables(common, fold)
    data = Dataset(tables)

    def answer(model: Any, options: Mapping[str, Any]) -> NoReturn:
        model = model() if is_builder(model) else model
        model.train(data.events(), **options)
        users = read_frame(fold / "test_users")
        write_lists(align(model.predict(users.copy()), users[USER].to_numpy(), tables.item_ids), lists)
        os._exit(0)  # the rest of the script expects a result, and there is none

    StandIn.current = StandIn(tables, answer)
    import_module("evalrs.compat.launch").run_script(Path(SCRIPT))


def train_tables(common: Path, fold: Path) -> Tables:
    tables = Tables.of(
        read_frame(fold / "train"),
        name="one fold's train rows",
        users=read_frame(fold / "test_users")[USER],
        items=read_frame(common / "catalogue")["id"],
        load_users=partial(_table, common / "users"),
        load_items=partial(_table, common / "tracks"),
    )
    tables = replace(tables, content_hash=secrets.token_hex(32))
    return replace(tables, load_vectors=partial(_vectors, tables))


def _table(path: Path) -> Any:
    frame = read_frame(path)
    return frame.set_index(frame.columns[0])


def _vectors(tables: Tables) -> ItemVectors:
    rows = np.arange(len(tables.user_codes))
    return train_item_vectors(Fold(Dataset(tables), 0, rows, rows[:0]))
