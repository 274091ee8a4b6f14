"""A real Ray cluster on loopback. Import the fixture into a test file, and use `Ray(ray_cluster.address)`."""

from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from evalrs.executors.ray_node import LocalRay
from tests.support import need_module

_STORE = {"object_store_memory": 100 << 20}


@dataclass
class Cluster:
    """The head has no CPUs, so every task runs on the second node, which has its own folder and cache."""

    address: str
    folder: Path
    second_raylet: int

    def second_node_pids(self):
        return {process.pid for process in psutil.Process(self.second_raylet).children(recursive=True)}


@pytest.fixture(scope="module")
def ray_cluster(tmp_path_factory):
    need_module("ray")
    folder = tmp_path_factory.mktemp("node")
    nodes = [{"num_cpus": 0, **_STORE}, {"num_cpus": 2, **_STORE}]
    local = LocalRay(nodes, env={"EVALRS_CACHE": str(folder / "cache")}, cwd=folder)
    try:
        yield Cluster(local.address, folder, local.raylets[1])
    finally:
        local.close()
