"""A task, and what every executor does: hand tasks to a pool, and retry those whose worker died."""

import secrets
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evalrs.errors import EvalRSError
from evalrs.executors.resources import in_worker


@dataclass(frozen=True)
class Shared:
    """An argument of a task that stands for a value which was sent to the workers once."""

    key: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(eq=False)
class Task:
    """One call of a function, to be run by a worker."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    label: str
    tag: Any = None  # the caller's own; it stays in this process
    may_die: bool = False  # its value is then the `WorkerDied`, and the other tasks go on
    deaths: int = 0
    seconds: float = 0.0  # that it ran for, once it has

    @property
    def shared(self) -> list[Shared]:
        return [argument for argument in self.arguments if isinstance(argument, Shared)]


@dataclass(frozen=True)
class Returned:
    """The outcome of a task that finished."""

    value: Any
    seconds: float


@dataclass(frozen=True)
class Raised:
    """The outcome of a task that raised an exception."""

    error: BaseException
    traceback: str


@dataclass(frozen=True)
class Died:
    """The outcome of a task whose worker died."""

    how: str


Ending = Returned | Raised | Died


class Pool(ABC):
    """A set of workers that can hold shared values and run tasks."""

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


_Self = TypeVar("_Self", bound="Executor")


class WorkerDied(EvalRSError):
    """A task lost its worker on every try."""


class WorkerTraceback(Exception):
    """The cause of an error that was raised in a worker: its traceback there."""


class Executor:
    """Runs tasks. Use it in a `with` block to keep its workers from one call to the next."""

    retries = 0
    _pool: Pool | None = None
    _depth = 0
    _busy = False

    @property
    def inline(self) -> bool:
        """Whether tasks run in this process. Inside a worker they do, so that pools never nest."""
        return in_worker()

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        with self:
            return self._open.slots

    def __enter__(self: _Self) -> _Self:
        if not self._depth:
            self._pool = _InlinePool() if self.inline else self._new_pool()
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            pool = self._open
            self._pool = None
            pool.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __deepcopy__(self: _Self, memo: Any) -> _Self:
        return self  # copies of a model that holds an executor share its workers

    def share(self, value: Any) -> Shared:
        """Send `value` to the workers once, for the rest of the `with` block. Its arrays are read-only there."""
        shared = Shared()
        self._open.put(shared, value)
        return shared

    def release(self, shared: Shared) -> None:
        if self._pool:
            self._pool.drop(shared)

    def map(
        self,
        function: Callable[..., Any],
        items: Iterable[Any],
        *,
        shared: Iterable[Any] = (),
        label: Callable[[Any], str] | None = None,
    ) -> Generator[Any, None, None]:
        """Yield `function(*shared, item)` for each item, in order. `label` names an item in messages."""
        with self, ExitStack() as stack:
            values = [function, *shared]
            # Packed as one, values that hold the same object still do in a worker.
            own = self.share([None if isinstance(value, Shared) else value for value in values])
            stack.callback(self.release, own)
            given = {place: value for place, value in enumerate(values) if isinstance(value, Shared)}
            tasks = deque(
                Task(
                    _call,
                    (own, item, list(given), *given.values()),
                    label(item) if label else f"Task {number + 1}",
                    tag=number,
                )
                for number, item in enumerate(items)
            )
            early = {}
            due = 0
            for task, value in stack.enter_context(closing(self.run(tasks))):
                early[task.tag] = value
                while due in early:
                    yield early.pop(due)
                    due += 1

    def run(self, tasks: deque[Task]) -> Generator[tuple[Task, Any], None, None]:
        """Each task with its value, as it ends. The caller may add to `tasks` meanwhile."""
        if self._busy and not self.inline:
            raise RuntimeError("This executor is still running other tasks. Finish those, or use another.")
        with self:
            pool = self._open
            running = 0
            self._busy = True
            try:
                while tasks or running:
                    while tasks and running < pool.capacity:
                        pool.start(tasks.popleft())
                        running += 1
                    task, ending = pool.wait()
                    running -= 1
                    if isinstance(ending, Raised):
                        raise ending.error from WorkerTraceback(f"\n{ending.traceback}")
                    if isinstance(ending, Died):
                        try:
                            self._count_death(task, ending)
                            tasks.appendleft(task)
                        except WorkerDied as error:
                            if not task.may_die:
                                raise
                            yield task, error
                    else:
                        task.seconds = ending.seconds
                        yield task, ending.value
            finally:
                self._busy = False
                pool.cancel()

    def _count_death(self, task: Task, death: Died) -> None:
        task.deaths += 1
        if task.deaths > self.retries:
            raise WorkerDied(
                f"{task.label}: its worker died on each of {task.deaths} tries ({death.how}). If memory ran out, "
                "use fewer workers or ask for memory per task. To see a crash, run with the serial executor."
            )
        print(f"{task.label}: its worker died ({death.how}). Trying again.", file=sys.stderr, flush=True)

    @property
    def _open(self) -> Pool:
        if self._pool is None:
            raise RuntimeError("This needs a running executor. Call it inside `with executor:`.")
        return self._pool

    def _new_pool(self) -> Pool:
        raise NotImplementedError


class Serial(Executor):
    """One task after another, in this process."""

    @property
    def inline(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "Serial()"


class _InlinePool(Pool):
    """A pool that runs each task in this process."""

    slots = 1

    def __init__(self) -> None:
        self._values: dict[Shared, Any] = {}
        self._started: list[Task] = []

    def put(self, shared: Shared, value: Any) -> None:
        self._values[shared] = value

    def drop(self, shared: Shared) -> None:
        self._values.pop(shared, None)

    def start(self, task: Task) -> None:
        self._started.append(task)

    def wait(self) -> tuple[Task, Ending]:
        task = self._started.pop()
        began = time.monotonic()
        value = task.function(
            *(
                self._values[argument] if isinstance(argument, Shared) else argument
                for argument in task.arguments
            )
        )
        return task, Returned(value, time.monotonic() - began)

    def cancel(self) -> None:
        self._started.clear()

    def close(self) -> None:
        self._values.clear()


def _call(own: list[Any], item: Any, places: list[int], *given: Any) -> Any:
    others = dict(zip(places, given, strict=True))
    function, *shared = (others.get(place, value) for place, value in enumerate(own))
    return function(*shared, item)
