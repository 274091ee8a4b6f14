"""Where tasks run: in this process, in local processes, or on Ray."""

from evalrs.executors.executor import Executor, Serial
from evalrs.executors.selection import Processes, Ray

__all__ = ["Executor", "Processes", "Ray", "Serial"]
