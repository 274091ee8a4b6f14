"""The recommender challenge as two tasks: teams send their own results, or lists for a hidden split."""

from evalrs.hosting.tasks.recsys.hidden import HiddenLists
from evalrs.hosting.tasks.recsys.offered import ResultFiles

TASKS = [ResultFiles(), HiddenLists()]
