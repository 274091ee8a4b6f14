"""A hidden split as the board keeps it, and the reading of its file."""

import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.challenge.dataset import open_data
from evalrs.challenge.nine import K
from evalrs.errors import EvalRSError
from evalrs.hosting.tasks.recsys.hidden_queries import from_arrays
from evalrs.hosting.tasks.recsys.new_ids import Key
from evalrs.lists.queries import Queries
from evalrs.splits.split import Fold

FORMAT_VERSION = 4
_FORMATS = range(1, FORMAT_VERSION + 1)
_UNREADABLE = (OSError, ValueError, KeyError, zipfile.BadZipFile)


@dataclass(frozen=True)
class HiddenSplit:
    """Two folds with the same train rows, and test users, sessions or items that are in one or the other."""

    public: Fold
    private: Fold
    seed: int
    asked: Queries  # of both parts
    key: Key | None  # if teams got new ids


def about_split(reference: Path) -> dict[str, Any]:
    """What a split says of itself. A fault in the file is left for scoring to report."""
    with suppress(*_UNREADABLE), zipfile.ZipFile(reference) as archive:
        about = json.loads(np.load(archive.open("about.npy")).item())
        if about["format"] in _FORMATS:
            return about | {"new_ids": "new_users.npy" in archive.namelist()}
    return {}


def picks_asked(reference: Path) -> int | None:
    """How many a full answer holds, without reading the data. For an older split, an upper bound."""
    with suppress(*_UNREADABLE), zipfile.ZipFile(reference), np.load(reference) as stored:
        asked = ["ids"] if "ids" in stored else ["public", "private"]
        return json.loads(stored["about"].item()).get("picks") or K * sum(len(stored[it]) for it in asked)
    return None


def open_split(reference: Path) -> HiddenSplit:
    """A fault here is the organizer's, so it is never an `InputError`, which a team would be shown."""
    try:
        return _open(reference, reference.stat().st_ctime_ns)
    except (OSError, ValueError, KeyError) as error:
        raise EvalRSError(f"Cannot open the hidden split {reference}: {error}") from error


@lru_cache(maxsize=1)
def _open(reference: Path, changed: int) -> HiddenSplit:
    if not zipfile.is_zipfile(reference):
        raise ValueError("it is not a file that `evalrs board split` wrote.")
    with np.load(reference) as archive:
        stored = dict(archive)
    about = json.loads(stored["about"].item())
    if about["format"] not in _FORMATS:
        raise ValueError("it was written by a newer evalrs. Upgrade this one.")
    place = about["data"]
    dataset = open_data(reference.parent / place if place.startswith("./") else place, seed=about["seed"])
    if dataset.content_hash != about["data_hash"]:
        raise ValueError(f"{place} has changed since the split was made. Put the old data back.")
    key = Key.stored_in(stored) if "new_users" in stored else None
    if "unit" not in about:
        public, private = (Fold(dataset, 0, stored["train"], stored[part]) for part in ("public", "private"))
        whole = replace(public, test_rows=np.append(public.test_rows, private.test_rows))
        return HiddenSplit(public, private, about["seed"], whole.test_queries, key)
    whole = from_arrays(stored, about["unit"], dataset)
    truth = whole.test_truth
    is_public = np.isin(truth.ids, whole.test_queries.ids[stored["owners"][stored["is_public"]]])
    public, private = (replace(whole, truth=truth.where(part)) for part in (is_public, ~is_public))
    return HiddenSplit(public, private, about["seed"], whole.test_queries, key)
