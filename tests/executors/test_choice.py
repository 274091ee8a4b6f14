import pytest

from evalrs.errors import InputError
from evalrs.executors import Processes, Ray, Serial
from evalrs.executors.resources import Resources, gpus_of_slot, local_slots
from evalrs.executors.selection import choose_executor
from tests.support import run_python

HEAVY = {"gensim", "implicit", "boto3", "matplotlib", "ray", "torch"}


def test_names():
    assert type(choose_executor(None)) is type(choose_executor("serial")) is Serial
    assert choose_executor("processes:3").workers == 3
    assert choose_executor("processes", cpus=2, gpus=0.5, memory="1.5GiB").needs == Resources(2, 0.5, 3 << 29)
    assert [choose_executor(name).address for name in ("ray", "ray:auto", "ray:127.0.0.1:6379")] == [
        None,
        "auto",
        "127.0.0.1:6379",
    ]
    assert choose_executor(given := Ray()) is given


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("threads", {}, "Use serial, processes"),
        ("processes:many", {}, "Use serial, processes"),
        (Processes, {}, "Use serial, processes"),
        ("processes:0", {}, "workers is 0"),
        ("processes:2", {"workers": 3}, "Give the number once"),
        ("serial", {"cpus": 2}, "cpus needs an executor with workers"),
        ("processes", {"cpus": 0.5}, "cpus is 0.5"),
        ("processes", {"gpus": 1.5}, "gpus is 1.5"),
        ("processes", {"gpus": float("nan")}, "gpus is nan"),
        ("processes", {"memory": 4}, "with its unit"),
        ("processes", {"memory": "lots"}, "with its unit"),
        ("ray://127.0.0.1:10001", {}, "HOST:PORT"),
        ("ray:127.0.0.1:99999", {}, "HOST:PORT"),
    ],
)
def test_a_bad_choice_is_refused(spec, options, message):
    with pytest.raises(InputError, match=message):
        choose_executor(spec, **options)


def test_the_scarcest_resource_decides_how_many_tasks_run(monkeypatch):
    assert Resources(2).fitting(7, 0, 0) == 3
    assert Resources(1, 0.4).fitting(16, 3, 0) == 6  # a share does not span two GPUs
    assert Resources(1, 0, 3 * 10**9).fitting(16, 0, 10**10) == 3
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert [gpus_of_slot(slot, Resources(1, 2)) for slot in range(2)] == [["4", "5"], ["6", "7"]]
    assert (local_slots(Resources(), 9), local_slots(Resources(1, 2), 9)) == (9, 2)


@pytest.mark.parametrize("needs", [{"cpus": 10**6}, {"gpus": 1}, {"memory": "9000TB"}])
def test_more_than_the_machine_has_is_refused(needs, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="this machine has"):
        list(Processes(**needs).map(abs, [1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [["-c", "import evalrs"], ["-m", "evalrs", "--help"], ["-c", "import evalrs; evalrs.evaluate"]],
    ids=["import", "help", "evaluate"],
)
def test_no_heavy_library_is_loaded(arguments):
    finished = run_python("-X", "importtime", *arguments)
    assert finished.returncode == 0, finished.stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in finished.stderr.splitlines()}
    assert "evalrs" in loaded and not loaded & HEAVY
