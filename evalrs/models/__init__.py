"""Baselines. Each is a short file, meant to be copied and changed."""

from evalrs.models.als import ALS
from evalrs.models.base import RecModel
from evalrs.models.baseline import Baseline
from evalrs.models.bpr import BPR
from evalrs.models.cbow import CBOW
from evalrs.models.implicit_model import Implicit
from evalrs.models.item_knn import ItemKNN
from evalrs.models.popular import Popular
from evalrs.models.random_lists import Random
from evalrs.models.two_tower import TwoTower

__all__ = [
    "ALS",
    "BPR",
    "CBOW",
    "Baseline",
    "Implicit",
    "ItemKNN",
    "Popular",
    "Random",
    "RecModel",
    "TwoTower",
]
