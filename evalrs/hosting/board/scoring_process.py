"""Scoring in a child process, so that a slow or crashing task cannot hold up or take down the server."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import cloudpickle

from evalrs.errors import InputError
from evalrs.executors.children import kill_tree


class ScoringCrashed(Exception):
    """The task raised something other than `InputError`, or its process died."""


class ScoringTimedOut(Exception):
    """The task ran past its time limit. A busy machine can cause that as well as a slow entry."""


class ScoringProcess:
    """One child, kept between jobs so that a task's libraries and reference load once."""

    def __init__(self) -> None:
        self._child: tuple[BaseProcess, Connection] | None = None

    def __call__(self, job: Callable[[], Any], seconds: float) -> Any:
        if self._child is None or not self._child[0].is_alive():
            self._child = _start()
        process, pipe = self._child
        try:
            pipe.send_bytes(cloudpickle.dumps(job))
            if not pipe.poll(seconds):
                self.close()
                raise ScoringTimedOut(
                    f"Scoring took over the limit of {seconds / 60:g} minutes and was stopped."
                )
            outcome, value = pipe.recv()
        except (EOFError, OSError) as error:
            self.close()
            raise ScoringCrashed(f"The scoring process ended with code {process.exitcode}.") from error
        if outcome != "done":
            raise InputError(value) if outcome == "refused" else ScoringCrashed(value)
        return value

    def close(self) -> None:
        child = self._child
        self._child = None
        if child is not None:
            if child[0].pid and child[0].is_alive():
                kill_tree(child[0].pid)
            child[0].join()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), name="evalrs-scoring")
    process.start()
    theirs.close()
    return process, ours


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        kill_tree(os.getpid())
        os._exit(1)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the server ends us
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            job = pipe.recv_bytes()
            try:
                pipe.send(("done", cloudpickle.loads(job)()))
            except InputError as error:
                pipe.send(("refused", str(error)))
            except Exception:
                pipe.send(("crashed", traceback.format_exc()))
