"""A hidden split that asks queries."""

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.hosting.board.source import Closeness
from evalrs.hosting.tasks.recsys.hidden import HiddenLists
from evalrs.hosting.tasks.recsys.hidden_split import open_split
from tests.support import run_cli
from tests.support.board import Host, need_server
from tests.support.visits import visits

CUT = 15_000


def board(folder, split, events, *more, seed=7):
    """The files that teams get, and what the organizer was told."""
    folder.mkdir(exist_ok=True)
    events.to_csv(folder / "log.csv", index=False)
    assert run_cli("board", "init", folder, "--task", "evalrs/hidden", "--no-strict").returncode == 0
    flags = ["--data", folder / "log.csv", "--split", f"{split}:at={CUT}", "--seed", seed, *more]
    done = run_cli("board", "split", folder, *flags)
    assert done.returncode == 0, done
    return {path.stem: pd.read_parquet(path) for path in (folder / "public").glob("*.parquet")}, done.stdout


def truths(folder):
    """Of the public and the private part."""
    split = open_split(folder / "reference")
    items = split.public.dataset.tables.item_ids.values
    return [
        pd.DataFrame(
            {"query_id": ids, "unit": part.queries.units_of(ids), "item_id": items[part.truth.items]}
        )
        for part in (split.public, split.private)
        for ids in [part.truth.ids.repeat(np.diff(part.truth.starts))]
    ]


@pytest.mark.parametrize("users", [True, False])
def test_one_prefix_of_each_session_is_published_and_its_next_item_is_the_target(users, tmp_path):
    events = visits(users=users)
    files, _ = board(tmp_path / "a", "next-item", events)
    asked = files["queries"]
    assert list(asked) == ["query_id", "user_id", "items", "timestamp"]
    assert files["train"].item_id.tolist() == events[events.timestamp < CUT].item_id.tolist()
    sessions = events[events.timestamp >= CUT].groupby(events.timestamp // 100).item_id.agg(list)
    assert sorted(asked.timestamp // 100) == sessions[sessions.map(len) > 1].index.tolist()
    targets = pd.concat(truths(tmp_path / "a")).set_index("query_id").item_id
    for query, shown, time in zip(asked.query_id, asked["items"], asked.timestamp, strict=True):
        assert [*shown, targets[query]] == sessions[time // 100][: len(shown) + 1]
    # Another seed draws other prefixes, under the same ids: those say nothing of a session's length.
    other = board(tmp_path / "b", "next-item", events, seed=8)[0]["queries"]
    assert (
        other.query_id.equals(asked.query_id) and (other["items"].map(len) != asked["items"].map(len)).any()
    )
    assert np.ptp(asked.query_id) == len(asked) - 1 if users else asked.query_id.equals(asked.user_id)


@pytest.mark.parametrize("split", ["next-item", "next-basket", "complete-basket", "similar-items"])
def test_what_teams_get_does_not_depend_on_the_targets(split, tmp_path):
    events = visits()
    files, _ = board(tmp_path / "a", split, events)
    late = events.timestamp >= CUT
    if split == "next-item":  # the last click of a session is never shown
        late &= ~events.duplicated("session_id", keep="last")
    elif split == "complete-basket":
        held = pd.concat(truths(tmp_path / "a")).merge(files["queries"], on="query_id")
        held = set(zip(held.timestamp // 100, held.item_id, strict=True))
        late = [pair in held for pair in zip(events.timestamp // 100, events.item_id, strict=True)]
    changed = events.assign(item_id=events.item_id.mask(late, events.item_id + "b"))
    if split == "similar-items":  # some of the same items stay active
        changed = changed.assign(item_id=changed.item_id.mask(events.item_id < "010", events.item_id))
    others, _ = board(tmp_path / "b", split, changed)
    assert set(files) == {"train", "queries", "users", "items"}
    for name, table in files.items():
        pd.testing.assert_frame_equal(table, others[name])


@pytest.mark.parametrize(
    ("split", "rule"),
    [
        ("next-item", "MRR@20"),
        ("next-basket", "R@10"),
        ("complete-basket", "R@10"),
        ("similar-items", "nDCG@10"),
    ],
)
def test_each_part_takes_whole_units_and_scores_as_saved_lists_do(split, rule, tmp_path):
    files, told = board(tmp_path, split, visits())
    assert f"In phase main, SCORE is {rule}." in told
    top = files["train"].item_id.value_counts().index[:10].tolist()
    lists = files["queries"].assign(recs=lambda it: [[*shown[-1:], *top] for shown in it["items"]])
    lists.to_parquet(tmp_path / "lists.parquet")
    scored, parts = (
        HiddenLists().score(tmp_path / "reference", tmp_path / "lists.parquet", {}),
        truths(tmp_path),
    )
    assert set(parts[0].unit).isdisjoint(parts[1].unit)
    assert parts[0].unit.nunique() == round(0.3 * pd.concat(parts).unit.nunique())
    assert not any("got no list" in note or "not asked" in note for note in scored.notes)
    known = set(files["items"].item_id)
    for found, truth in zip((scored, scored.private), parts, strict=True):
        truth = truth.assign(item_id=truth.item_id.where(truth.item_id.isin(known), truth.item_id + "?"))
        expected = evalrs.score(truth.rename(columns={"unit": "user_id"}), lists[["query_id", "recs"]], rule)[
            rule
        ]
        assert found.metrics["SCORE"] == found.metrics[rule] == pytest.approx(expected.value, abs=1e-12)
        assert found.intervals["SCORE"] == pytest.approx((expected.low, expected.high), abs=1e-9)


@pytest.mark.parametrize("split", ["next-item", "time"])
def test_a_team_cannot_test_whether_an_item_is_among_the_held_out(split, tmp_path):
    files, _ = board(tmp_path, split, visits(), "--test", "Invalid@10")
    asked = files["queries"][["query_id"]] if "queries" in files else files["users"][["user_id"]]
    cold = min(set(pd.concat(truths(tmp_path)).item_id) - set(files["items"].item_id))
    found = []
    for item in (cold, "no such item"):
        asked.assign(item_id=item).to_parquet(tmp_path / "lists.parquet")
        found.append(HiddenLists().score(tmp_path / "reference", tmp_path / "lists.parquet", {}))
    assert found[0] == found[1] and found[0].metrics["Invalid@10"] == 1


def test_lists_by_query_go_from_upload_to_a_public_and_then_a_private_ranking(tmp_path):
    need_server()
    files, _ = board(tmp_path, "next-item", visits())
    public, private = truths(tmp_path)
    lists = files["queries"][["query_id", "user_id"]].assign(item_id="001")
    host = Host(tmp_path)
    with host.board:
        host.upload(host.team("Top"), lists.to_csv(index=False).encode(), "lists.csv")
        entry = host.upload(host.team("Most"), lists[9:].to_parquet(), "lists.parquet")
        assert "9 test queries got no list" in entry["notes"][0]
        assert host.rows()[0]["score"] == pytest.approx((public.item_id == "001").mean())
        page = host.page("/")
        assert "ExploreRecall@20" in page and "queries.parquet" in page and "MRED" not in page
        assert "by items shown" not in host.page("/entries/1")
        assert Closeness(host.board.table().rows, paired=True).draws is not None
        by_user = host.upload(host.team("Lost"), lists.drop(columns="query_id").to_parquet(), "lists.parquet")
        assert "query_id of queries.parquet" in by_user["fault"]
        host.edit("[options]", '[options]\nrule = "P@5"')
        host.close_phase("main")
        assert all(
            words in host.page("/entries/1") for words in ("by items shown", "2–3 items", "lowest quarter")
        )
        assert host.rows()[0]["score"] == pytest.approx((private.item_id == "001").mean() / 5)
        with pytest.raises(InputError, match="which this split does not measure"):
            host.board.task.resolve_options({"rule": "rounded"}, tmp_path)


@pytest.mark.parametrize("split", ["next-basket", "similar-items"])
def test_an_item_table_that_was_made_from_the_log_loses_the_rows_of_held_out_items(split, tmp_path):
    events = visits()
    events.to_csv(tmp_path / "log.csv", index=False)
    events[["item_id"]].drop_duplicates().to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "data.toml").write_text('events = "log.csv"\nitems = "items.csv"\n')
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden", "--no-strict")
    done = run_cli("board", "split", tmp_path, "--data", tmp_path / "data.toml", "--split", split)
    train, items = (pd.read_parquet(tmp_path / "public" / f"{name}.parquet") for name in ("train", "items"))
    assert set(items.item_id) == set(train.item_id)
    assert f"Left {events.item_id.nunique() - len(items)} rows out of the item table" in done.stderr


@pytest.mark.parametrize("split", ["next-item", "last"])
def test_given_candidates_are_published_and_only_picks_among_them_count(split, tmp_path):
    events = visits()
    events.to_csv(tmp_path / "log.csv", index=False)
    key = "session_id" if split == "next-item" else "user_id"
    events[[key, "item_id"]].drop_duplicates().to_csv(tmp_path / "seen.csv", index=False)
    (tmp_path / "data.toml").write_text('events = "log.csv"\ncandidates = "seen.csv"\n')
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden", "--no-strict")
    command = ["board", "split", tmp_path, "--data", tmp_path / "data.toml", "--split"]
    assert "takes no negatives=" in run_cli(*command, f"{split}:negatives=5").stderr
    assert run_cli(*command, split).returncode == 0
    asked = pd.read_parquet(tmp_path / "public" / "queries.parquet")
    strangers = [f"x{number}" for number in range(100)]
    asked.assign(recs=[[*strangers, *it] for it in asked.candidates]).to_parquet(tmp_path / "lists.parquet")
    scored = HiddenLists().score(tmp_path / "reference", tmp_path / "lists.parquet", {"rule": "HR@100"})
    assert scored.metrics["SCORE"] == scored.private.metrics["SCORE"] == 1
    assert "candidates" in scored.notes[0]
