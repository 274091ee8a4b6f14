"""`reclist.metrics.standard_metrics` of 2022: metrics on wide frames, where -1 is padding."""

import numpy as np
import pandas as pd

from evalrs.errors import InputError


def hits_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> np.ndarray:
    """users × targets × k: whether that recommendation is that target."""
    recommended = _in_order_of(y_pred, y_test).to_numpy()[:, :k]
    targets = pd.DataFrame(y_test).to_numpy()
    return (targets[:, :, None] == recommended[:, None, :]) & (pd.notna(targets) & (targets != -1))[
        :, :, None
    ]


def misses_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> np.ndarray:
    """users × targets × k: 1 where that recommendation is not that target."""
    return 1 - hits_at_k(y_pred, y_test, k)


def ranks_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> np.ndarray:
    """users × targets: the target's first place, from 1; 0 for a miss."""
    hits = hits_at_k(y_pred, y_test, k)
    return np.where(hits.any(axis=2), hits.argmax(axis=2) + 1, 0)


def rr_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> np.ndarray:
    """Return each user's reciprocal rank, which is 0 for a miss."""
    ranks = ranks_at_k(y_pred, y_test, k)
    return ((ranks > 0) / np.maximum(ranks, 1)).max(axis=1)


def hit_rate_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> float:
    return float(hits_at_k(y_pred, y_test, k).any(axis=(1, 2)).mean())


def mrr_at_k(y_pred: pd.DataFrame, y_test: pd.DataFrame, k: int) -> float:
    return float(rr_at_k(y_pred, y_test, k).mean())


def _in_order_of(y_pred: pd.DataFrame, y_test: pd.DataFrame) -> pd.DataFrame:
    """Align the lists with the truth, by user where both frames are indexed by user and otherwise by position."""
    if y_pred.index.is_unique and not y_pred.index.equals(y_test.index):
        same_users = len(y_pred) == len(y_test) and y_pred.index.isin(y_test.index).all()
        named = y_test.index.name == "user_id" and y_pred.index.name == "user_id"
        if same_users or named:
            return y_pred.reindex(y_test.index, fill_value=-1)
    if len(y_pred) != len(y_test):
        raise InputError(f"y_pred has {len(y_pred)} rows and y_test {len(y_test)}. Index both by user_id.")
    return y_pred
