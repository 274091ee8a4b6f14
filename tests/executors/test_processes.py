import copy
import os
import pickle
import signal
import sys
import threading
import time
import types
from pathlib import Path

import numpy as np
import psutil
import pytest

from evalrs.errors import EvalRSError, InputError
from evalrs.executors import Processes, Ray, Serial
from evalrs.executors.resources import usable_cpus
from tests.support.executors import alive, first_time, stop_a_driver, wait_until


@pytest.fixture(scope="module")
def pool():
    with Processes(2) as executor:
        yield executor


def test_results_come_in_the_order_of_the_items(pool):
    def slow_first(scale, item):
        time.sleep(0.3 * (item == 0))
        return scale * item

    assert list(pool.map(slow_first, range(5), shared=(10,))) == [0, 10, 20, 30, 40]
    assert list(Serial().map(slow_first, range(5), shared=(10,))) == [0, 10, 20, 30, 40]
    assert list(pool.map(slow_first, [], shared=(10,))) == []


def test_shared_arrays_are_mapped_and_opened_once_for_each_worker(pool):
    def look(scale, held, item):
        root = held["numbers"]
        while isinstance(root.base, np.ndarray | memoryview):
            root = root.base.obj if isinstance(root.base, memoryview) else root.base
        held["seen"].append(item)
        return os.getpid(), len(held["seen"]), isinstance(root, np.memmap), scale * held["numbers"][item]

    handle = pool.share({"numbers": np.arange(100_000), "seen": []})
    rows = [row for _ in range(2) for row in pool.map(look, range(4), shared=(2, handle))]
    assert [row[2:] for row in rows] == [(True, 0), (True, 2), (True, 4), (True, 6)] * 2
    assert sum({pid: seen for pid, seen, *_ in rows}.values()) == 8
    with pytest.raises(ValueError, match="read-only"):
        list(pool.map(lambda held, item: held["numbers"].fill(0), [0], shared=(handle,)))


def test_a_dead_workers_task_is_tried_again_and_no_other_is(pool, tmp_path, capsys):
    def task(item):
        (tmp_path / f"{item}-{time.time_ns()}").touch()
        if item == 1 and first_time(tmp_path, "died"):
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert list(pool.map(task, range(3), label="Item {}".format)) == [0, 1, 2]
    assert [len(list(tmp_path.glob(f"{item}-*"))) for item in range(3)] == [1, 2, 1]
    assert "Item 1: its worker died (killed by SIGKILL)" in capsys.readouterr().err


def test_tries_are_bounded_even_if_a_fork_keeps_the_pipe_open(tmp_path):
    def task(item):
        if not (child := os.fork()):
            time.sleep(600)
        (tmp_path / str(child)).touch()
        os._exit(7)

    with pytest.raises(EvalRSError, match=r"Task 1: its worker died on each of 2 tries \(exit status 7\)"):
        list(Processes(1, retries=1).map(task, [0]))
    assert [alive(int(path.name)) for path in tmp_path.iterdir()] == [False, False]


def test_a_tasks_own_error_is_raised_as_itself_once_and_stops_the_others(pool, tmp_path):
    def task(item):
        (tmp_path / f"{item}-{os.getpid()}-{time.time_ns()}").touch()
        if item == "slow":
            time.sleep(600)
        wait_until(lambda: list(tmp_path.glob("slow-*")))
        return {}["absent"]

    with pytest.raises(KeyError, match="absent") as caught:
        list(pool.map(task, ["slow", "bad"]))
    assert 'return {}["absent"]' in str(caught.value.__cause__)
    assert len(list(tmp_path.glob("bad-*"))) == 1
    assert not alive(int(next(tmp_path.glob("slow-*")).name.split("-")[1]))
    assert list(pool.map(abs, [-1])) == [1]


def test_an_error_that_cannot_be_pickled_keeps_its_message_and_an_exit_is_no_death(pool):
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def task(item):
        raise Odd(1, 2)

    with pytest.raises(RuntimeError, match="Odd: 1 and 2"):
        list(pool.map(task, [0]))
    with pytest.raises(SystemExit, match="enough"):
        list(pool.map(sys.exit, ["enough"]))


def test_what_cannot_be_sent_is_refused(pool):
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        list(pool.map(print, [0], shared=(threading.Lock(),)))


def test_a_task_may_print_and_read_stdin(pool):
    assert list(pool.map(lambda item: (print("noise"), os.write(1, b"x"), sys.stdin.read())[2], [0])) == [""]


def test_a_worker_has_one_thread_and_starts_no_pool_of_its_own(pool):
    def task(inner, item):
        import threadpoolctl

        threads = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
        pids = set(inner.map(lambda _: os.getpid(), range(3)))
        return threads | {usable_cpus(), inner.slots}, pids == {os.getpid()}, psutil.Process().children()

    for inner in (pool, Ray()):
        assert list(pool.map(task, [0], shared=(inner,))) == [({1}, True, [])]


def test_each_worker_gets_its_cpus_and_its_own_gpu(monkeypatch, tmp_path):
    def task(item):
        Path(tmp_path, str(item)).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        return os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr("evalrs.executors.resources.usable_cpus", lambda: 16)
    assert list(Processes(cpus=2, gpus=1).map(task, range(2))) == [("3", "2"), ("5", "2")]


def test_copies_of_a_running_executor(pool):
    assert copy.deepcopy(pool) is pool
    again = pickle.loads(pickle.dumps(pool))
    assert (again.workers, again._pool) == (2, None)


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    family, scratch = stop_a_driver(tmp_path, "processes", signal.SIGINT)
    assert len(family) == 3  # the keeper, the worker, and what the task started
    assert not any(map(alive, family)) and not scratch.exists()


def test_a_killed_driver_leaves_nothing_behind(tmp_path):
    family, scratch = stop_a_driver(tmp_path, "processes", signal.SIGKILL)
    wait_until(lambda: not any(map(alive, family)), 30)
    assert not scratch.exists()


def test_a_library_that_the_worker_lacks_is_named(pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    with pytest.raises(InputError, match="needs only_here, which cannot be imported"):
        list(pool.map(print, [0], shared=(module,)))
