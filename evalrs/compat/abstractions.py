"""`reclist.abstractions` of 2022."""

from evalrs.metrics.reclist import RecDataset, RecList
from evalrs.metrics.rectest import rec_test
from evalrs.models.model import RecModel

__all__ = ["RecDataset", "RecList", "RecModel", "rec_test"]
