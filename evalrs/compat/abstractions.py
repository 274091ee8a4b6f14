"""`reclist.abstractions` of 2022."""

from evalrs.models.base import RecModel
from evalrs.suites.reclist import RecDataset, RecList
from evalrs.suites.rectest import rec_test

__all__ = ["RecDataset", "RecList", "RecModel", "rec_test"]
