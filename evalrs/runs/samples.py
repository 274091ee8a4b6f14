"""A few users of each fold, by name, so that a report needs no data."""

from typing import Any

import numpy as np
import pandas as pd

from evalrs.seeds import generator
from evalrs.suites.evidence import Evidence

USERS_PER_FOLD = 4
SHOWN_ITEMS = 10

_TITLE_COLUMNS = ("track", "title", "name", "item_name", "movie_title")


def sample_users(evidence: Evidence) -> list[dict[str, Any]]:
    """The draw does not depend on the model, so that runs on the same folds show the same users."""
    fold, truth = evidence.fold, evidence.truth
    drawn = generator(evidence.seed, "samples", fold.number).permutation(len(truth.users))[:USERS_PER_FOLD]
    samples = []
    for user in np.sort(drawn):
        rows = np.flatnonzero(fold.train_user_codes == evidence.user_codes[user])
        telling = evidence.dataset.columns.weight or evidence.dataset.columns.time
        if telling:
            rows = rows[
                np.argsort(evidence.dataset.column(telling, fold.train_rows[rows]), kind="stable")[::-1]
            ]
        picks = evidence.lists[user, :SHOWN_ITEMS]
        samples.append(
            {
                "user": str(truth.users[user]),
                "history_length": len(rows),
                "history": _names(evidence, fold.train_item_codes[rows[:SHOWN_ITEMS]]),
                "targets": _names(
                    evidence, truth.items[truth.starts[user] : truth.starts[user + 1]][:SHOWN_ITEMS]
                ),
                "picks": _names(evidence, picks[picks >= 0]),
                "rank": int(evidence.outcomes.first_rank[user]),
            }
        )
    return samples


def _names(evidence: Evidence, codes: np.ndarray) -> list[str]:
    catalogue, items = evidence.catalogue, evidence.dataset.shared_items
    columns = [next((name for name in _TITLE_COLUMNS if name in items.columns), None), "artist"]
    names = []
    for code in codes:
        if code >= len(catalogue):
            names.append(f"{evidence.predictions.unknown_ids[code - len(catalogue)]} (not in the catalogue)")
            continue
        row = items.index.get_indexer([catalogue[code]])[0]
        title, artist = (
            items[name].iloc[row] if row >= 0 and name in items.columns else None for name in columns
        )
        names.append(
            f"{catalogue[code] if pd.isna(title) else title}{'' if pd.isna(artist) else f' — {artist}'}"
        )
    return names
