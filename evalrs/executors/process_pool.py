"""Worker processes on this machine. One that dies costs only its own task."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalrs.executors.children import Children
from evalrs.executors.executor import Died, Ending, Pool, Shared, Task
from evalrs.executors.packing import Packed
from evalrs.executors.resources import Resources, gpus_of_slot, local_slots, thread_environment
from evalrs.executors.user_code import bare_packages
from evalrs.executors.worker import pack_for_workers
from evalrs.io.files import explained

_POLL_SECONDS = 0.25


class ProcessPool(Pool):
    """A pool of worker processes on this machine."""

    def __init__(self, needs: Resources, workers: int | None) -> None:
        self.slots = local_slots(needs, workers)
        self._needs = needs
        self._children = Children()
        self._files: dict[Shared, tuple[Path, list[tuple[int, int]]]] = {}
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._tasks: dict[int, Task] = {}
        self._answers: queue.SimpleQueue[tuple[int, Any, Packed | None]] = queue.SimpleQueue()

    def put(self, shared: Shared, value: Any) -> None:
        packed = pack_for_workers(value, "What the tasks share", same_machine=True)
        path = self._children.folder / shared.key
        with explained(
            f"write the workers' data to {path.parent}", "Free some space, or set TMPDIR to another folder."
        ):
            self._files[shared] = path, packed.write(path)

    def drop(self, shared: Shared) -> None:
        with suppress(KeyError, OSError):
            self._files.pop(shared)[0].unlink()

    def start(self, task: Task) -> None:
        call = pack_for_workers((task.function, task.arguments), task.label, same_machine=True)
        slot = min(set(range(self.slots)).difference(self._tasks))
        if slot in self._workers and self._workers[slot].poll() is not None:
            self._end(slot)  # it died while idle, which is no fault of this task
        if slot not in self._workers:
            self._workers[slot] = self._new_worker(slot)
        self._tasks[slot] = task
        request = (call, dict(self._files), bare_packages(), os.getcwd(), sys.argv)
        threading.Thread(
            target=self._exchange, args=(slot, self._workers[slot], request), daemon=True
        ).start()

    def wait(self) -> tuple[Task, Ending]:
        while True:
            try:
                slot, worker, answer = self._answers.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                # A dead worker's pipe stays open while processes that it forked are alive.
                for slot in self._tasks:
                    if self._workers[slot].poll() is not None:
                        self._children.end(self._workers[slot])
                continue
            if worker not in self._workers.values():
                continue  # its task was cancelled
            task = self._tasks.pop(slot)
            if answer is not None:
                return task, answer.copy()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(1)
            self._end(slot)
            return task, Died(_how(worker.returncode))

    def cancel(self) -> None:
        while self._tasks:
            self._end(self._tasks.popitem()[0])

    def close(self) -> None:
        try:
            self.cancel()
            for slot in list(self._workers):
                self._end(slot)
        finally:
            self._children.close()

    def _new_worker(self, slot: int) -> "subprocess.Popen[bytes]":
        env = thread_environment(self._needs.cpus)
        if self._needs.gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpus_of_slot(slot, self._needs))
        return self._children.start(
            "evalrs.executors.worker:serve", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def _exchange(self, slot: int, worker: Any, request: Any) -> None:
        answer = None
        try:
            with suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
                pickle.dump(request, worker.stdin, protocol=5)
                worker.stdin.flush()
                answer = pickle.load(worker.stdout)
        finally:
            self._answers.put((slot, worker, answer))

    def _end(self, slot: int) -> None:
        worker = self._workers.pop(slot)
        self._children.end(worker)
        for pipe in (worker.stdin, worker.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()


def _how(status: int) -> str:
    with suppress(ValueError):
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}"
