"""The recommender challenge as two tasks: teams send their own results, or lists for a hidden split."""

from evalrs.tasks.recsys.hidden import HiddenLists
from evalrs.tasks.recsys.results import ResultFiles

TASKS = [ResultFiles(), HiddenLists()]
