"""Ways to divide a dataset's events into train rows and targets."""

from evalrs.splits.baskets import CompleteBasket, NextBasket
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.by_time import LeaveLastN, RollingWindows, TimeCut
from evalrs.splits.by_user import RandomHoldout, UserKFold
from evalrs.splits.cold_items import ColdItems
from evalrs.splits.given import Given
from evalrs.splits.impressions import Impressions
from evalrs.splits.sessions import NextItem
from evalrs.splits.similar_items import SimilarItems
from evalrs.splits.split import Fold, Split

__all__ = [
    "Bootstrap",
    "ColdItems",
    "CompleteBasket",
    "Fold",
    "Given",
    "Impressions",
    "LeaveLastN",
    "NextBasket",
    "NextItem",
    "RandomHoldout",
    "RollingWindows",
    "SimilarItems",
    "Split",
    "TimeCut",
    "UserKFold",
]
