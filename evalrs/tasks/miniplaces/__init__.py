"""MiniPlaces (MIT CSAIL): scene classification into 100 categories."""

from evalrs.tasks.miniplaces.task import MiniPlaces

TASKS = [MiniPlaces()]
