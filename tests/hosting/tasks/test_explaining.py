"""What each task says of itself: its words, its sample, its steps, and the shares of its score."""

import itertools

import numpy as np
import pandas as pd
import pytest

from evalrs.challenge.scores import LEADERBOARD_TESTS, OFFICIAL_ANCHORS, combine, phase_two
from evalrs.errors import InputError
from evalrs.hosting.board.scored import staged
from evalrs.hosting.tasks.recsys import shares
from evalrs.hosting.tasks.registry import discover, get_task
from tests.support import run_cli
from tests.support.tasks import need_slobench


@pytest.mark.parametrize("name", sorted(discover()[0].keys() - {"evalrs/hidden"}))
def test_a_task_explains_every_column_and_its_sample_passes_its_check(name, tmp_path):
    if name.startswith("slobench"):
        need_slobench()
    task, options = get_task(name), {"data_hash": "*"} if name == "evalrs" else {}
    assert task.task_help and task.file_help
    assert all(task.metric_help[column.name] for column in task.columns())
    sample = task.sample_submission(options, tmp_path)
    with staged(sample.content, sample.name) as path:
        task.check(path, options)


@pytest.mark.parametrize(
    ("split", "candidates"),
    [("last", False), ("last", True), ("next-item", True), ("next-basket", False), ("similar-items", False)],
)
def test_the_script_and_the_sample_of_a_hidden_split_are_scored(split, candidates, tmp_path, monkeypatch):
    random, sessions = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    events = pd.DataFrame({"user_id": [f"{it % 40:03}" for it in sessions], "session_id": sessions})
    events["item_id"] = [f"{it:03}" for it in random.integers(60, size=len(events))]
    events["timestamp"] = 10**9 + np.arange(len(events)) * 600
    events.to_csv(tmp_path / "log.csv", index=False)
    key = "user_id" if split == "last" else "session_id"
    events[[key, "item_id"]].drop_duplicates().to_csv(tmp_path / "seen.csv", index=False)
    (tmp_path / "data.toml").write_text('events = "log.csv"\n' + 'candidates = "seen.csv"\n' * candidates)
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden")
    assert (
        run_cli("board", "split", tmp_path, "--data", tmp_path / "data.toml", "--split", split).returncode
        == 0
    )
    reference, public = tmp_path / "reference", tmp_path / "public"
    task = get_task("evalrs/hidden")._for_reference(reference)
    options = {"rule": "HR@100"}
    assert all(task.metric_help[column.name] for column in task.columns())

    recipe, sample = task._recipe(options, public, ""), task.sample_submission(options, public)
    script = "\n".join(recipe.steps[-1].commands.splitlines()[1:-2])
    monkeypatch.chdir(public)
    exec(script, {})
    assert task.score(reference, public / recipe.file, options).metrics["SCORE"] == 1  # 100 picks of 60 items
    with staged(sample.content, sample.name) as path:
        assert "catalogue" not in " ".join(task.score(reference, path, options).notes)


def test_a_fault_gives_a_team_no_flag_to_pass():
    advice = "'a' or 'b' could hold the lists. Keep one, or pass --column item=NAME. Use the ids."
    with pytest.raises(InputError) as caught, staged(b"", "mine.csv") as path:
        raise InputError(f"{path.name}: {advice}")
    expected = (
        "'a' or 'b' could hold the lists. Name the columns as the board's sample file does. Use the ids."
    )
    assert str(caught.value) == f"mine.csv: {expected}"


def test_at_the_best_anchors_each_test_has_its_weight():
    found = shares.of_anchored(OFFICIAL_ANCHORS.best, OFFICIAL_ANCHORS)
    assert list(found.values()) == pytest.approx([1 / 8] * 2 + [1.5 / 20] * 5 + [1.5 / 8] * 2)
    gated = {**OFFICIAL_ANCHORS.best, "HIT_RATE": 0.01}
    assert shares.of_anchored(gated, OFFICIAL_ANCHORS) == {"HIT_RATE": phase_two(gated)}


@pytest.mark.parametrize("seed", range(5))
def test_the_shares_of_a_rounded_score_are_its_shapley_values(seed):
    random = np.random.default_rng(seed)
    names = ["HIT_RATE", *random.choice(LEADERBOARD_TESTS[1:], 4, replace=False)]
    ours, theirs = (dict(zip(names, random.random(5) * 0.3, strict=True)) for _ in range(2))
    ours["HIT_RATE"] *= seed > 0
    theirs[names[1]] = ours[names[1]]
    expected, orders = dict.fromkeys(names, 0.0), list(itertools.permutations(names))
    for order in orders:
        mix = dict(theirs)
        for name in order:
            before, mix[name] = combine(mix), ours[name]
            expected[name] += (combine(mix) - before) / len(orders)
    assert shares.rounded_gaps(ours, theirs) == pytest.approx(expected) and expected[names[1]] == 0
    assert sum(shares.of_rounded(ours).values()) == pytest.approx(combine(ours))
