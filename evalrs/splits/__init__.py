"""Ways to divide a dataset's events into train rows and targets."""

from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.by_time import RollingWindows, TimeCut
from evalrs.splits.by_user import RandomHoldout, UserKFold
from evalrs.splits.fold import Fold, Split
from evalrs.splits.given import Given
from evalrs.splits.leave_last import LeaveLastN

__all__ = [
    "Bootstrap",
    "Fold",
    "Given",
    "LeaveLastN",
    "RandomHoldout",
    "RollingWindows",
    "Split",
    "TimeCut",
    "UserKFold",
]
