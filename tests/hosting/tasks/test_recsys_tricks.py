"""Ways to beat a hidden split with no model. All data here is synthetic."""

import bz2
import gzip
import hashlib
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.hidden import HiddenLists
from tests.support import run_cli, shared
from tests.support.board import hosted
from tests.support.visits import visits

USERS = 200


def plays(spelling=int):
    """Items are numbered as they first appear. Each user finds a new one, and every other user ends on another."""
    random, rows = np.random.default_rng(0), []
    for user in range(USERS):
        old = [f"hit {it}" for it in random.permutation(12)[:3]]
        items = [*old[:2], f"find {user}", old[2] if user % 2 else f"last {user}"]
        rows += [(user, item) for item in items]
    events = pd.DataFrame(rows, columns=["user_id", "item_id"])
    return events.assign(item_id=[*map(spelling, pd.factorize(events.item_id)[0])], timestamp=events.index)


def unordered(number):
    """A spelling of ids that has no number in it."""
    return hashlib.sha256(str(number).encode()).hexdigest()[:8] + "x"


def try_split(folder, events, *flags, recipe="last", **tables):
    """What `board split` printed, whether or not it published."""
    folder.mkdir(exist_ok=True)
    tables["events"] = events
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "data.toml").write_text("".join(f'{name} = "{name}.csv"\n' for name in tables))
    run_cli("board", "init", folder, "--task", "evalrs/hidden", *flags)
    return run_cli("board", "split", folder, "--data", folder / "data.toml", "--split", recipe, "--seed", 7)


def split(folder, events, *flags, **options):
    """The files that teams get, and what `board split` printed."""
    done = try_split(folder, events, *flags, **options)
    assert done.returncode == 0, done
    return {path.stem: pd.read_parquet(path) for path in (folder / "public").glob("*.parquet")}, done


def assert_refused(done, folder, *words):
    assert done.returncode == 2 and all(word in done.stderr for word in words), done
    assert not (folder / "public").exists() and not (folder / "reference").exists()


def scored(folder, lists, rule="HR@100"):
    lists.to_parquet(folder / "lists.parquet")
    return HiddenLists().score(folder / "reference", folder / "lists.parquet", {"rule": rule})


def key_of(folder, kind):
    """New ids by the old."""
    with np.load(folder / "reference") as stored:
        return pd.Series(stored[f"new_{kind}"][: len(stored[f"old_{kind}"])], stored[f"old_{kind}"])


def test_what_teams_get_of_a_split_of_users_does_not_depend_on_the_held_out_rows(tmp_path):
    events = plays(unordered).assign(country=lambda it: np.where(it.user_id % 3, "DE", None))
    last = ~events.duplicated("user_id", keep="last")
    changed = events.assign(
        item_id=events.item_id.mask(last, events.item_id + "b"), country=events.country.mask(last, "FR")
    )
    files, _ = split(tmp_path / "a", events, "--no-strict")
    others, _ = split(tmp_path / "b", changed, "--no-strict")
    assert set(files) == {"train", "users", "items"}
    assert set(files["items"].item_id) == set(events.item_id[~last])
    for name, table in files.items():
        pd.testing.assert_frame_equal(table, others[name])


def cold_targets():
    """Each user ends on one of 50 items that nobody has in train."""
    events = plays()
    last = ~events.duplicated("user_id", keep="last")
    events.loc[last, "item_id"] = 5000 + events.user_id % 50
    return events


@pytest.mark.parametrize("never_played", [0, 10])
def test_item_rows_that_give_targets_away_are_dropped(tmp_path, never_played):
    events = cold_targets()
    items = pd.DataFrame({"item_id": [*events.item_id.unique(), *range(9000, 9000 + never_played)]})
    files, done = split(tmp_path, events, items=items)
    assert f"Left {50 + never_played} rows out of the item table" in done.stderr
    assert set(files["items"].item_id) == set(files["train"].item_id)
    assert (np.diff(files["items"].item_id) == 1).all()  # no gap shows where they stood


def test_a_whole_catalogue_that_gives_nothing_away_is_published_whole(tmp_path):
    files, done = split(tmp_path, plays(), items=pd.DataFrame({"item_id": range(20_000)}))
    assert len(files["items"]) == 20_000 and "item table" not in done.stderr


def test_candidates_that_were_made_from_the_targets_are_not_published(tmp_path):
    events = plays()
    popular = pd.Series(events.item_id.value_counts().index[:12], name="item_id")
    offered = events[["user_id"]].drop_duplicates().merge(popular, how="cross")
    candidates = pd.concat([offered, events[3::4][list(offered)]]).drop_duplicates()
    done = try_split(tmp_path, events, candidates=candidates)
    assert_refused(
        done, tmp_path, "candidates that train lacks beats popularity, with HR@1 0.5", "really saw"
    )


def test_fresh_candidates_that_everyone_saw_are_no_leak(tmp_path):
    events = cold_targets()  # all are offered the 50 new items and the old hits, and all take a new one
    items = pd.Series([*range(5000, 5050), *events.item_id.value_counts().index[:12]], name="item_id")
    candidates = events[["user_id"]].drop_duplicates().merge(items, how="cross")
    _, done = split(tmp_path, events, candidates=candidates)
    assert "No trick" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--no-strict"]])
@pytest.mark.parametrize(
    ("file", "recipe"), [("test.tsv", "next-item"), ("train.tsv", "next-item:fraction=0.5")]
)
def test_repeats_in_real_sessions_raise_no_alarm(tmp_path, flags, file, recipe):
    run_cli("board", "init", tmp_path, "--task", "evalrs/hidden", *flags)
    done = run_cli(
        "board", "split", tmp_path, "--data", shared("sessions", file), "--split", recipe, "--seed", 1
    )
    assert done.returncode == 0 and "No trick" in done.stdout and "new_ids" not in done.stderr


@pytest.mark.parametrize("spelling", [int, "sku{:04}".format])
def test_ids_whose_order_gives_targets_away_are_replaced_or_else_not_published(tmp_path, spelling):
    events = plays(lambda number: spelling(1000 + number))
    catalogue = pd.DataFrame({"item_id": [spelling(number) for number in range(5000)]})
    done = try_split(tmp_path / "open", events, "--no-strict", items=catalogue)
    assert_refused(done, tmp_path / "open", "beats popularity, with HR@1 0.5", "new_ids = true")

    files, done = split(tmp_path / "strict", events)
    assert "No trick" in done.stdout
    users, items = (np.sort(files["train"][name].unique()) for name in ("user_id", "item_id"))
    assert (np.diff(users) == 1).all() and (np.diff(items) == 1).all()
    assert abs(np.corrcoef(key_of(tmp_path / "strict", "users"), range(USERS))[0, 1]) < 0.5
    assert files["train"].user_id.is_monotonic_increasing and files["items"].item_id.tolist() == list(items)


@pytest.mark.parametrize("candidates", [False, True])
def test_lists_in_the_original_item_ids_are_refused_but_a_few_strays_are_not(tmp_path, candidates):
    events = plays()
    offered = events[["user_id"]].drop_duplicates().merge(pd.Series(range(12), name="item_id"), how="cross")
    files, _ = split(tmp_path, events, **({"candidates": offered} if candidates else {}))
    users = files["users"][["user_id"]]
    with pytest.raises(
        InputError, match=r"(600 of its 600 recommendations|200 of its 200 lists).* new ids.* such as 2000"
    ):
        scored(tmp_path, users.assign(items=[[1, 3, 4]] * USERS))
    new = key_of(tmp_path, "items")
    assert scored(tmp_path, users.assign(items=[[new[0], new[1], 3]] * USERS)).metrics["SCORE"] > 0
    with pytest.raises(InputError, match="new ids"):
        scored(tmp_path, pd.DataFrame({"user_id": range(USERS), "item_id": new[0]}))


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("time:at=15000", "all come after 149"),
        ("next-item:at=15000", "all come after 149"),
        ("last", "last events were held out. An item that the user already has in train is never a target."),
        ("last:repeats=true", "in train can be a target."),
        ("random", "drawn at random"),
    ],
)
def test_a_split_says_what_it_held_out(tmp_path, recipe, words):
    split(tmp_path, visits(), recipe=recipe)
    task = HiddenLists()._for_reference(tmp_path / "reference")
    assert words in task._recipe({}, tmp_path / "public", "").facts[0]


def test_the_seed_does_not_give_the_key(tmp_path):
    for name in "ab":
        split(tmp_path / name, plays())
    assert (key_of(tmp_path / "a", "items") != key_of(tmp_path / "b", "items")).mean() > 0.5


def test_other_columns_of_ids_do_not_undo_the_new_ones(tmp_path):
    events = plays("sku{:04}".format)
    events = events.assign(
        event_id=events.index, previous=events.groupby("user_id").item_id.shift(), price=2.5
    )
    train = split(tmp_path, events)[0]["train"]
    assert np.ptp(train.event_id) == len(train) - 1 and (train.price == 2.5).all()
    assert train.previous.dropna().tolist() == train.groupby("user_id").item_id.shift().dropna().tolist()


def test_artists_whose_numbers_match_items_by_chance_stay_artists(tmp_path):
    events = plays().assign(artist_id=lambda it: it.item_id // 2)
    train = split(tmp_path, events)[0]["train"]
    kept = events[events.duplicated("user_id", keep="last")]
    assert sorted(train.artist_id.value_counts()) == sorted(kept.artist_id.value_counts())
    assert set(train.artist_id).isdisjoint(train.item_id)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "candidates"),
    [("last", False), ("last", True), ("next-item:at=15000", True)]
    + [(f"{it}:at=15000", False) for it in ("next-item", "next-basket", "complete-basket", "similar-items")],
)
def test_a_model_scores_the_same_under_new_ids(tmp_path, recipe, candidates):
    events, found = visits(), []
    owner = "user_id" if recipe == "last" else "session_id"
    tables = {"candidates": events[[owner, "item_id"]].drop_duplicates()} if candidates else {}
    top = events[events.timestamp < 15_000].item_id.value_counts().index[:90].tolist()
    for folder, flags in [(tmp_path / "open", ["--no-strict"]), (tmp_path / "strict", [])]:
        files, _ = split(folder, events, *flags, recipe=recipe, **tables)
        asked = files["queries"] if "queries" in files else pd.read_csv(folder / "public" / "test_users.csv")
        shown = asked.get("items", [[]] * len(asked))
        own = top if flags else key_of(folder, "items")[top].tolist()
        keys = asked[["query_id" if "query_id" in asked else "user_id"]]
        found.append(scored(folder, keys.assign(recs=[[*it[-1:], *own] for it in shown]), "MRR"))
    assert found[0].metrics["SCORE"] > 0
    assert found[1].metrics == found[0].metrics and found[1].private.metrics == found[0].private.metrics
    assert not any("u1" in str(table.to_numpy().tolist()) for table in files.values())


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_a_small_file_that_unpacks_to_far_too_much_never_reaches_the_scorer(tmp_path):
    files, _ = split(tmp_path / "made", plays())
    rows = b"user_id,item_id\n" + b"1,1\n" * 500_000
    long_text = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), ["x" * 20_000]).to_pandas()
    bombs = {
        "a.csv.gz": gzip.compress(rows) * 50,
        "a.csv.bz2": bz2.compress(b"user_id,item_id\n1," + b"x" * (1 << 20)) * 20,
        "a.txt.gz": gzip.compress((b"1" + b" 1" * 100 + b"\n") * 10_000),
        "a.zip": zipped({f"part-{n}.csv": rows[: len(rows) // 4] for n in range(8)}),
        "many.zip": zipped({f"part-{n}.csv": rows[:20] for n in range(1001)}),
        "rows.parquet": pd.DataFrame({"user_id": np.ones(10**6, int), "item_id": 1}).to_parquet(),
        "text.parquet": pd.DataFrame({"user_id": 1, "item_id": long_text}).to_parquet(),
    }
    honest = files["users"][["user_id"]].merge(files["items"][["item_id"]][:100], how="cross")
    honest = pd.concat([honest.assign(rank=100, score=0.5)] * 5)  # as many rows as the least limit is for
    with hosted(tmp_path, "evalrs/hidden", reference=tmp_path / "made" / "reference") as host:
        team = host.team("A")
        for name, content in bombs.items():
            refused = host.send(team, content, name)
            assert refused.status_code == 422, name
            assert ("over 1,000 files" if name == "many.zip" else "20,000 recommendations") in refused.json()[
                "detail"
            ]
        assert host.scorer.drain() == 0
        packed = gzip.compress(honest.to_json(orient="records", indent=4).encode())
        assert host.send(team, packed, "lists.json.gz").status_code == 202


@pytest.mark.parametrize("flags", [(), ("--no-strict",)])
def test_a_column_that_names_the_target_is_not_published(tmp_path, flags):
    random = np.random.default_rng(0)
    items = np.concatenate([random.choice(60, 5, replace=False) for _ in range(USERS)])
    events = pd.DataFrame({"user_id": np.repeat(range(USERS), 5), "item_id": list(map(unordered, items))})
    events["timestamp"] = events.index
    by_user = events.groupby("user_id")["item_id"]
    done = try_split(tmp_path / "next", events.assign(next_item=by_user.shift(-1)), *flags)
    assert_refused(done, tmp_path / "next", "Delete 'next_item'")
    _, done = split(tmp_path / "previous", events.assign(previous_item=by_user.shift(1)), *flags)
    assert "chance will decide much of the ranking" in done.stderr
