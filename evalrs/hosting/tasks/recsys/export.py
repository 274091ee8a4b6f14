"""Making a hidden split: what the teams get, and what the board keeps."""

import json
import os
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.challenge.dataset import open_data
from evalrs.challenge.nine import K
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.facts import held_out, possible_tests
from evalrs.hosting.tasks.recsys.hidden_queries import as_arrays, publishable
from evalrs.hosting.tasks.recsys.hidden_split import FORMAT_VERSION
from evalrs.hosting.tasks.recsys.leaks import files_without_leaks
from evalrs.io.files import atomic_path
from evalrs.io.wording import count, say_warnings
from evalrs.runs.fold_files import told_fold, write_tables
from evalrs.seeds import MAX_SEED, generator, resolve_seed
from evalrs.splits.registry import as_split
from evalrs.splits.sessions import NextItem

FEW_TO_RANK = 100  # with fewer users, a hit rate is known to ±10 points at worst


def export_split(
    source: str,
    public: Path,
    reference: Path,
    *,
    recipe: str | None,
    public_share: float,
    seed: int | None,
    new_ids: bool = False,
) -> str:
    """Write the teams' files into `public` and the truth to `reference`. Returns what to tell the organizer.

    Nothing is written if a trick beats the split.
    """
    if reference.exists():
        raise InputError(
            f"{reference} exists, and teams may have its split. To start again, delete it first."
        )
    if getattr(named := as_split(recipe or None), "negatives", None):
        raise InputError(
            "A hidden split takes no negatives=: published beside them, many targets could be told by being new or "
            "popular. Leave that out, or give the data the candidates that users really saw."
        )
    seed = resolve_seed(seed or 1 + secrets.randbelow(MAX_SEED))  # never EVALRS_SEED, which is no secret
    dataset = open_data(source, seed=seed)
    # A longer prefix would show a shorter one's target.
    if isinstance(named, NextItem) and named.prefixes == "all":
        named = replace(named, prefixes="random")
    split, fold = told_fold(dataset, named, 0, seed, one_fold=True)
    about = {
        "format": FORMAT_VERSION,
        "data": _place_of(source, reference),
        "data_hash": dataset.content_hash,
        "seed": seed,
    }
    rows: dict[str, Any] = {"train": fold.train_rows}
    if fold.truth is None:
        queries = fold.test_queries
        owners = dataset.tables.user_codes.take(fold.test_rows)
        is_public, told = _public_part(owners, "user", public_share, seed)
        rows |= {"public": fold.test_rows[is_public], "private": fold.test_rows[~is_public]}
        asked = count(len(queries), "test user")
    else:
        fold = publishable(fold)
        queries = fold.test_queries
        arrays = as_arrays(fold, queries)
        is_public, told = _public_part(queries.units[arrays["owners"]], queries.unit, public_share, seed)
        about |= {"suite": split._suite, "unit": queries.unit}
        rows |= {"is_public": is_public, **arrays}
        asked = count(len(queries), "query")
    tables, key = files_without_leaks(fold, queries, seed, new_ids=new_ids)
    about["held_out"] = held_out(split, fold)
    if fold.truth is None:
        about["tests"] = possible_tests(fold, seed)
    if key:
        rows |= key.as_arrays(dataset)
    about["picks"] = max(K * len(queries), int(queries.candidates.lengths.sum()) if queries.candidates else 0)
    write_tables({public / name: table for name, table in tables.items()})
    with atomic_path(reference) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, about=json.dumps(about), **rows)
    kind = "synthetic " if dataset.synthetic else ""
    return (
        f"Wrote {len(fold.train_rows):,} {kind}train rows and {asked} to {public}\n"
        f"{told} The truth{', with the key to the new ids,' * new_ids} is {reference}\n"
        f"Scoring reads {source}, so keep it where it is."
    )


def _public_part(owners: np.ndarray, unit: str, share: float, seed: int) -> tuple[np.ndarray, str]:
    """Which targets are public, given the user, session or item of each; and a line on that."""
    units, owners = np.unique(owners, return_inverse=True)
    n_public, all_units = round(share * len(units)) if 0 < share < 1 else 0, count(len(units), f"test {unit}")
    if not 0 < n_public < len(units):
        raise InputError(f"--public-share {share:g} of {all_units} leaves a part empty.")
    if n_public < FEW_TO_RANK:
        text = (
            f"The public part has only {count(n_public, unit)}, so chance will decide much of the ranking. "
            "More data, or a split such as --split last, gives more."
        )
        say_warnings([text])
    drawn = generator(seed, "public part").choice(len(units), n_public, replace=False)
    return np.isin(owners, drawn), f"{n_public:,} of the {all_units} are the public part."


def _place_of(source: str, reference: Path) -> str:
    """Data inside the board's folder moves with it, and so is in its backups."""
    if not os.path.exists(os.path.expanduser(source)):
        return source
    path, folder = Path(source).expanduser().resolve(), reference.parent.resolve()
    return f"./{path.relative_to(folder).as_posix()}" if path.is_relative_to(folder) else str(path)
