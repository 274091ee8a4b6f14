"""A task, and what a pool of workers must do with one."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Shared:
    """Among a task's arguments, it stands for a value that was sent to the workers once."""

    key: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(eq=False)
class Task:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    label: str
    tag: Any = None  # the caller's own; it stays in this process
    deaths: int = 0
    seconds: float = 0.0  # that it ran for, once it has

    @property
    def shared(self) -> list[Shared]:
        return [argument for argument in self.arguments if isinstance(argument, Shared)]


@dataclass(frozen=True)
class Returned:
    value: Any
    seconds: float


@dataclass(frozen=True)
class Raised:
    error: BaseException
    traceback: str


@dataclass(frozen=True)
class Died:
    how: str


Ending = Returned | Raised | Died


class Pool(ABC):
    slots: int  # tasks that run at once

    @property
    def capacity(self) -> int:
        """Tasks that may be handed over at once."""
        return self.slots

    @abstractmethod
    def put(self, shared: Shared, value: Any) -> None: ...

    @abstractmethod
    def drop(self, shared: Shared) -> None: ...

    @abstractmethod
    def start(self, task: Task) -> None: ...

    @abstractmethod
    def wait(self) -> tuple[Task, Ending]:
        """The next started task to end."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop every started task."""

    @abstractmethod
    def close(self) -> None: ...
