"""The worker's side of a task, for local processes and for Ray."""

import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from evalrs.errors import InputError
from evalrs.executors.executor import Raised, Returned, Shared
from evalrs.executors.packing import Packed, pack
from evalrs.executors.user_code import declare_packages

_opened: dict[Shared, Any] = {}


def perform(call: Packed, fetch: Callable[[Shared], Packed], alive: Collection[Shared]) -> Packed:
    """Run a packed function on its arguments, and pack how that ended. `alive` is all that is still shared."""
    began = time.monotonic()
    for shared in set(_opened).difference(alive):
        del _opened[shared]
    try:
        function, arguments = call.copy()
        for shared in arguments:
            if isinstance(shared, Shared) and shared not in _opened:
                _opened[shared] = fetch(shared).view()
        value = function(
            *(_opened[argument] if isinstance(argument, Shared) else argument for argument in arguments)
        )
        return pack(Returned(value, time.monotonic() - began))
    except BaseException as error:  # sys.exit() in a task is its own error too, and not a death
        return pack(Raised(_sendable(error), traceback.format_exc()))
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()


def pack_for_workers(value: Any, what: str, *, same_machine: bool = False) -> Packed:
    try:
        return pack(value, same_machine=same_machine)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{what} cannot be sent to a worker ({error}). Open files, connections and locks inside the task, "
            "or use the serial executor."
        ) from error


def serve() -> None:
    """A local worker's program. Requests come on stdin, and answers go to stdout."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    # What tasks read or print must not touch those two.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            call, files, packages, folder, sys.argv = pickle.load(requests)
            declare_packages(packages)
            with suppress(OSError):
                os.chdir(folder)
            answer = perform(call, lambda shared: Packed.mapped(*files[shared]), files)  # noqa: B023
            pickle.dump(answer, answers, protocol=5)
            answers.flush()
            del call, answer


def _sendable(error: BaseException) -> BaseException:
    try:
        copy = pack(error).copy()
        if type(copy) is type(error) and str(copy) == str(error):
            return error
    except Exception:  # its constructor takes other arguments than it passes on, or it holds a connection
        pass
    return RuntimeError(f"{type(error).__name__}: {error}")
