"""A board as `board init` makes it."""

import shutil
import zipfile
from importlib.metadata import PathDistribution

import pytest

import evalrs
from evalrs.challenge import sources
from evalrs.challenge.dataset import ChallengeDataset
from evalrs.challenge.export import write_synthetic
from evalrs.hosting.board.config import Server, read_config
from evalrs.hosting.tasks.recsys.recipes import WHEEL
from evalrs.hosting.tasks.registry import discover
from evalrs.models import Popular, Random
from evalrs.results.saving import encode_result
from tests.support import ROOT, free_port, run_cli, shared
from tests.support.board import Host, edit_config, need_server
from tests.support.board_parts import listening, served

need_server()

TINY = ("--data", "synthetic:tiny")
OF_2022 = [("one", "mean"), ("two", "anchored")]


def init(folder, *flags):
    done = run_cli("board", "init", folder, *flags)
    assert done.returncode == 0, done
    return done.stdout


def rules_of(folder):
    return [(phase.name, phase.options["rule"]) for phase in read_config(folder).phases]


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (TINY, ["accept_2022 = false"]),
        (("--task", "evalrs/hidden"), ["new_ids = true", 'private_ranking = "on_command"']),
    ],
)
def test_it_is_strict_and_no_strict_names_what_that_leaves_open(tmp_path, flags, settings):
    assert "left open" not in init(tmp_path / "strict", *flags)
    told = init(tmp_path / "open", *flags, "--no-strict")
    for setting in settings:
        assert setting in told and f"\n{setting}" in (tmp_path / "strict" / "challenge.toml").read_text()
    replay = read_config(tmp_path / "open")
    assert (replay.private_ranking, replay.new_ids) == ("at_close", False)


def test_a_file_without_the_settings_keeps_its_meaning(tmp_path):
    (tmp_path / "challenge.toml").write_text('task = "evalrs"\n[[phases]]\nname = "one"\n')
    host = Host(tmp_path)
    with host.board:
        config = host.board.config
        assert (config.private_ranking, config.new_ids, config.quota_per_day) == ("at_close", False, 0)
        assert host.board.options("one") == {"rule": "mean", "data_hash": "", "folds": 4, "accept_2022": True}


@pytest.mark.parametrize(("flags", "status"), [(["--no-strict"], "scored"), ([], "failed")])
def test_a_typed_in_2022_file_is_ranked_only_in_a_replay(tmp_path, flags, status):
    init(tmp_path, *TINY, *flags)
    host = Host(tmp_path)
    with host.board:
        entry = host.upload(host.team("A"), shared("lfm2b", "golden", "result_file_2022.json"))
    assert entry["status"] == status and (flags or "no data hash" in entry["fault"])


@pytest.mark.parametrize("task", discover()[0])
def test_every_task_has_a_quota(tmp_path, task):
    init(tmp_path, "--task", task, *(TINY if task == "evalrs" else ()))
    assert read_config(tmp_path).phases[0].quota_per_day == (3 if task == "opennetlab" else 5)


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        ([], "needs --data"),
        (["--no-strict"], "needs --data"),
        (["--data", "plays.csv"], "use --task evalrs/hidden"),
        ([*TINY, "--contact", "javascript:alert(1)"], "an e-mail address or a URL"),
        (["--task", "miniplaces", "--rules", "2022"], "takes no --rules"),
        (["--task", "evalrs/hidden", *TINY], "Give it to `evalrs board split`"),
    ],
)
def test_a_refusal_names_the_fix_and_leaves_nothing_behind(tmp_path, monkeypatch, flags, fix):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plays.csv").write_text("user_id,item_id\n1,2\n")
    done = run_cli("board", "init", "board", *flags)
    assert done.returncode == 2 and fix in done.stderr and not (tmp_path / "board").exists()


def test_the_official_data_gets_the_phases_of_2022_and_is_never_synthetic_nor_copied(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path))
    monkeypatch.setattr(sources, "OFFICIAL_URL", f"http://127.0.0.1:{free_port()}/evalrs_dataset.zip")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    folder = tmp_path / "board"
    assert run_cli("board", "init", folder, "--data", "official").returncode != 0 and not folder.exists()
    archive = shared("synthetic", "evalrs_dataset.zip")
    shutil.copy(archive, tmp_path)  # where a download of 2022 lies
    init(folder, "--data", "Official")
    assert rules_of(folder) == OF_2022 and [path.name for path in (folder / "public").iterdir()] == [WHEEL]
    host = Host(folder)
    with host.board:
        assert host.board.options("one")["data_hash"] == ChallengeDataset(source=archive).content_hash
        assert "EVALRS_DATASET=official" in host.page("/guide") and "named no data" not in host.page("/guide")
    init(tmp_path / "rounded", "--data", "official", "--rules", "rounded")
    assert rules_of(tmp_path / "rounded") == [("main", "rounded")]


@pytest.mark.slow
def test_on_other_data_popular_lists_rank_above_random_ones_unless_2022_is_asked_for(tmp_path):
    archive = shared("lfm2b", "evalrs_dataset.zip")
    data = ChallengeDataset(source=archive, seed=42)
    models = {"Popular": Popular(), "Random": Random()}
    results = {
        name: encode_result(evalrs.evaluate(model, data, verbose=False)) for name, model in models.items()
    }
    for flags, rules, first in [
        ([], [("main", "rounded")], "Popular"),
        (["--rules", 2022], OF_2022, "Random"),
    ]:
        folder = tmp_path / first
        init(folder, "--data", archive, *flags)
        host = Host(folder)
        with host.board:
            for name, content in results.items():
                host.upload(host.team(name), content, "result.json")
            assert rules_of(folder) == rules and host.rows()[0]["team"] == first


@pytest.mark.slow
@pytest.mark.parametrize("form", ["folder", "zip", "url"])
def test_teams_get_the_boards_own_data_and_nothing_beside_it(tmp_path, form):
    from starlette.staticfiles import StaticFiles

    data = write_synthetic(tmp_path / "data", "tiny")
    archive = shutil.make_archive(tmp_path / "mine", "zip", data)
    (data / "budget.txt").write_text("not for teams")
    with listening(StaticFiles(directory=tmp_path)) as url:
        source = {"folder": data, "zip": archive, "url": f"{url}/mine.zip?key=hunter2"}[form]
        assert "can download your data" in init(tmp_path / "board", "--data", source)
    published = tmp_path / "board" / "public" / "evalrs_dataset.zip"
    assert (
        ChallengeDataset(source=published).content_hash
        == read_config(tmp_path / "board").options["data_hash"]
    )
    assert "budget.txt" not in zipfile.ZipFile(published).namelist()
    assert "hunter2" not in (tmp_path / "board" / "challenge.toml").read_text()


def test_the_wheel_has_every_file_of_the_package_and_names_its_libraries(tmp_path):
    init(tmp_path, *TINY)
    wheel = zipfile.ZipFile(tmp_path / "public" / WHEEL)
    ours = [
        path for path in (ROOT / "evalrs").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    assert {path.relative_to(ROOT).as_posix() for path in ours} <= set(wheel.namelist())
    info = PathDistribution(zipfile.Path(wheel, f"evalrs-{evalrs.__version__}.dist-info/"))
    assert info.version == evalrs.__version__ and any(line.startswith("pandas") for line in info.requires)


@pytest.mark.parametrize(
    ("server", "is_open"),
    [
        ({}, False),
        ({"host": "::1", "public_url": "http://localhost:9000"}, False),
        ({"host": "0.0.0.0"}, True),
        ({"public_url": "https://127.0.0.1.example.org"}, True),
    ],
)
def test_which_boards_others_can_reach(server, is_open):
    assert Server(**server).is_open_to_others == is_open


@pytest.mark.slow
def test_a_board_opens_to_others_only_with_a_contact_and_then_has_a_wheel_again(tmp_path):
    folder = tmp_path / "board"
    init(folder, *TINY)
    edit_config(folder, {'public_url = ""': 'public_url = "https://board.example.org"'})
    done = run_cli("board", "serve", folder)
    assert done.returncode == 2 and "set contact" in done.stderr
    edit_config(folder, {'contact = ""': 'contact = "https://example.org/help"'})
    (folder / "public" / WHEEL).unlink()
    with served(folder, free_port()):
        assert (folder / "public" / WHEEL).exists()
