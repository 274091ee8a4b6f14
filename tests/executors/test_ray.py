# ruff: noqa: F811
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest

import evalrs
from evalrs.errors import InputError, ModelError
from evalrs.executors import Ray
from tests.support import free_port, need_module
from tests.support.executors import (
    Seeded,
    alive,
    content,
    first_time,
    hang,
    hanging_pids,
    stop_a_driver,
    wait_until,
    write_files,
)
from tests.support.ray_cluster import ray_cluster  # noqa: F401
from tests.support.runs import tiny_data

pytestmark = pytest.mark.slow


def test_a_wrong_address_is_refused():
    need_module("ray")
    with pytest.raises(InputError, match=r"Cannot connect to Ray at 127\.0\.0\.1"):
        list(Ray(f"127.0.0.1:{free_port()}").map(abs, [1]))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_private_ray_goes_with_its_driver(tmp_path, stop):
    need_module("ray")
    family, scratch = stop_a_driver(tmp_path, "ray", stop)
    assert len(family) > 5
    wait_until(lambda: not any(map(alive, family)), 0 if stop == signal.SIGINT else 30)
    assert not scratch.exists()


@pytest.fixture(scope="class")
def executor(ray_cluster):
    with Ray(ray_cluster.address) as connected:
        yield connected


class TestOnTwoNodes:
    def test_a_worker_is_killed_in_mid_run_and_the_result_is_the_serial_one(
        self,
        executor,
        ray_cluster,
        tmp_path,
        monkeypatch,
        capsys,
    ):
        class Victim(Seeded):
            def predict(self, user_ids):
                if self.hangs and first_time(tmp_path, "hung"):
                    hang(tmp_path)
                return super().predict(user_ids)

        def kill_the_worker():
            [pid] = hanging_pids(tmp_path, 1)
            on_second_node = pid in ray_cluster.second_node_pids()
            os.kill(pid, signal.SIGKILL)
            return on_second_node

        monkeypatch.setenv("EVALRS_CACHE", str(tmp_path / "cache"))
        data, model = tiny_data(), Victim()
        serial = evalrs.evaluate(Seeded(), data, name="Victim", verbose=False)
        model.hangs, share = True, executor.share

        def share_then_remove_the_cache(value):
            shared = share(value)
            shutil.rmtree(tmp_path / "cache", ignore_errors=True)
            return shared

        monkeypatch.setattr(executor, "share", share_then_remove_the_cache)
        with ThreadPoolExecutor() as threads:
            killed = threads.submit(kill_the_worker)
            result = evalrs.evaluate(model, data, executor=executor, verbose=False)
        assert killed.result() and not data.tables.folder.exists()
        assert capsys.readouterr().err.count("its worker died") == 1
        assert content(result) == content(serial)

    def test_queries_in_shards(self, executor):
        steps = np.arange(600)
        events = pd.DataFrame(
            {"user": steps // 5 % 20, "session_id": steps // 5, "item": steps**2 % 31, "time": steps}
        )
        data, options = (
            evalrs.Dataset.read(events),
            {"split": "next-item:folds=2", "seed": 1, "verbose": False},
        )
        spread = evalrs.evaluate(evalrs.models.Markov(), data, executor=executor, shards=2, **options)
        assert content(spread) == content(evalrs.evaluate(evalrs.models.Markov(), data, **options))

    def test_shards_and_a_models_own_error(self, executor, tmp_path):
        class Broken(Seeded):
            def train(self, train_df):
                assert first_time(tmp_path, "tried"), "tried twice"
                raise ValueError("no such layer")

        data = tiny_data(num_folds=1)
        serial = evalrs.evaluate(Seeded(), data, verbose=False)
        assert content(
            evalrs.evaluate(Seeded(), data, executor=executor, shards=2, verbose=False)
        ) == content(serial)
        with pytest.raises(ModelError, match=r"(?s)Fold 1 of 1.*raise ValueError.*no such layer"):
            evalrs.evaluate(Broken(), data, executor=executor, verbose=False)

    def test_a_worker_has_the_users_modules_and_not_their_folder(self, executor, tmp_path, monkeypatch):
        task = "def task(item):\n    from travelling.late import VALUE\n    return VALUE + item"
        write_files(tmp_path, {"work/travelling/early.py": task, "work/travelling/late.py": "VALUE = 40"})
        monkeypatch.syspath_prepend(tmp_path / "work")
        try:
            from travelling.early import task

            with Ray() as joined:
                shutil.rmtree(tmp_path / "work")
                assert list(joined.map(task, [2])) == [42]
        finally:
            del sys.modules["travelling"], sys.modules["travelling.early"]

    def test_a_task_has_its_resources_and_reads_the_object_store_in_place(self, executor):
        def task(numbers, item):
            import ray
            import threadpoolctl

            threads = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
            return ray.get_runtime_context().get_assigned_resources(), threads, numbers.flags.writeable

        shared = (np.arange(10**6),)
        assert executor.slots == 2
        assert list(executor.map(task, [0], shared=shared)) == [({"CPU": 1}, {1}, False)]
        [(assigned, _, _)] = Ray(cpus=2, memory="50MB").map(task, [0], shared=shared)
        assert assigned == {"CPU": 2, "memory": 50e6}

    def test_a_request_that_no_node_meets_does_not_wait_for_ever(self, executor, monkeypatch):
        monkeypatch.setattr("evalrs.executors.ray_pool.NODE_WAIT_SECONDS", 0)
        with pytest.raises(InputError, match=r"No Ray node has 1 CPU\(s\), 1 GPU"):
            list(Ray(gpus=1).map(abs, [1]))

    def test_another_cluster_than_the_connected_one_is_refused(self, executor):
        with pytest.raises(InputError, match="is connected to Ray at"):
            list(Ray(f"127.0.0.1:{free_port()}").map(abs, [1]))

    def test_the_nodes_keep_to_loopback_and_have_no_api_server(self, executor, ray_cluster):
        addresses = set()
        for process in psutil.Process(ray_cluster.second_raylet).parent().children(recursive=True):
            if alive(process):
                assert "dashboard.py" not in " ".join(process.cmdline())
                connections = getattr(process, "net_connections", None) or process.connections
                addresses |= {end.ip for link in connections() for end in (link.laddr, link.raddr) if end}
        assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
