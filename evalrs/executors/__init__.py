"""Where tasks run: in this process, in local processes, or on Ray."""

from evalrs.executors.base import Executor, Serial
from evalrs.executors.choice import Processes, Ray

__all__ = ["Executor", "Processes", "Ray", "Serial"]
