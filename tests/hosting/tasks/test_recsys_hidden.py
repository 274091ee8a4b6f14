import numpy as np
import pandas as pd
import pytest

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.board.source import Closeness
from evalrs.hosting.tasks.recsys.export import export_split
from evalrs.hosting.tasks.recsys.hidden import HiddenLists
from evalrs.hosting.tasks.recsys.hidden_split import open_split
from tests.support import run_cli, shared
from tests.support.board import Host, need_server
from tests.support.runs import golden_lists


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    assert run_cli("board", "init", folder, "--task", "evalrs/hidden", "--no-strict").returncode == 0
    done = run_cli("board", "split", folder, "--data", shared("lfm2b", "evalrs_dataset.zip"), "--seed", 42)
    assert done.returncode == 0, done
    return folder


@pytest.fixture(scope="module")
def truth():
    rows = pd.read_csv(shared("lfm2b", "golden", "test.csv"))
    return rows[rows.fold == rows.fold.min()].set_index("user_id").track_id


def test_the_export_holds_no_held_out_row_and_is_never_replaced(folder, truth):
    train = pd.read_parquet(folder / "public" / "train.parquet")
    assert pd.read_csv(folder / "public" / "test_users.csv").user_id.tolist() == truth.index.tolist()
    assert train.merge(truth.reset_index()).empty and set(train.user_id) == set(truth.index)
    assert train.equals(train.sort_values(["user_id", "timestamp", "track_id"], ignore_index=True))
    again = run_cli("board", "split", folder, "--data", "synthetic:tiny")
    assert again.returncode == 2 and "exists" in again.stderr


def test_lists_go_from_upload_to_a_public_and_then_a_private_ranking(folder, truth):
    need_server()
    knn = golden_lists("lfm2b", "knn")[0].loc[truth.index]
    found = knn.eq(truth, axis=0).to_numpy()
    reciprocal = pd.Series(found.any(axis=1) / (found.argmax(axis=1) + 1), truth.index)
    public = open_split(folder / "reference").public.test().user_id
    assert len(public) == round(0.3 * len(truth))
    # It loses one user in sixteen: the two intervals overlap widely, but user by user it is never better.
    worse = knn.drop(truth.index[::16])
    host = Host(folder)
    with host.board:
        host.upload(host.team("Knn"), knn.to_csv().encode(), "lists.csv")
        entry = host.upload(host.team("Worse"), worse.to_parquet(), "lists.parquet")
        assert f"{len(truth) - len(worse)} test users got no list" in entry["notes"][0]
        first, _ = host.rows()
        assert first["metrics"]["MRR"] == pytest.approx(reciprocal[public].mean(), abs=1e-12)
        assert first["score"] == first["metrics"]["ROUNDED"] and first["not_apart_from"] == []
        host.edit("[options]", '[options]\nrule = "HIT_RATE"')
        rows = host.board.table().rows
        assert Closeness(rows, paired=True).places_near(rows[0]) == []
        assert Closeness(rows, paired=False).places_near(rows[0]) == [2]
        assert "Private" not in host.page("/entries/1") and "train.parquet" in host.page("/")
        stranger = host.upload(host.team("Lost"), b"user_id,1\n-5,1\n", "lists.csv")
        assert "test_users.csv" in stranger["fault"] and "DataFrame" not in stranger["fault"]
        host.close_phase("main")
        assert host.rows()[0]["metrics"]["MRR"] == pytest.approx(reciprocal.drop(public).mean(), abs=1e-12)


def test_own_data_with_text_ids_and_no_user_table(tmp_path):
    random = np.random.default_rng(0)
    rows = [(f"u{u}", f"{i:03}", t) for u in range(20) for t, i in enumerate(random.permutation(30)[:6])]
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    events.to_csv(tmp_path / "events.csv", index=False)
    reference, lists = tmp_path / "reference", tmp_path / "lists.csv"
    export_split(
        str(tmp_path / "events.csv"), tmp_path / "public", reference, recipe=None, public_share=0.5, seed=1
    )
    events[events.timestamp == 5].assign(wrong="none")[["user_id", "wrong", "item_id"]].to_csv(
        lists, index=False, header=["user_id", "1", "2"]
    )
    scored = HiddenLists().score(reference, lists, {"rule": "MRR"})
    items = pd.read_parquet(tmp_path / "public" / "items.parquet").item_id
    is_published = events.item_id[events.timestamp == 5].isin(items)  # any other item is a miss
    both_parts = (scored.metrics["SCORE"] + scored.private.metrics["SCORE"]) / 2
    assert both_parts == pytest.approx(is_published.mean() / 2)
    assert not any("MRED" in name for name in scored.metrics)


def test_long_and_wide_lists_score_the_same_and_too_many_picks_are_refused(folder, tmp_path, monkeypatch):
    wide = golden_lists("lfm2b", "popular")[0].rename_axis("user_id")
    long = wide.melt(ignore_index=False, var_name="rank", value_name="track_id").sample(
        frac=1, random_state=0
    )
    wide.to_csv(tmp_path / "wide.csv", sep=";")
    long.to_csv(tmp_path / "long.csv.gz")
    task, reference = HiddenLists(), folder / "reference"
    first, second = (task.score(reference, tmp_path / name, {}) for name in ("wide.csv", "long.csv.gz"))
    assert first.metrics == second.metrics and first.metrics["HIT_RATE"] > 0
    monkeypatch.setattr("evalrs.hosting.tasks.recsys.parts.MAX_RECOMMENDATIONS", 1000)
    with pytest.raises(InputError, match="over 1,000 recommendations"):
        task.score(reference, tmp_path / "wide.csv", {})


def test_changed_data_is_the_organizers_fault_and_not_the_teams(tmp_path):
    events = tmp_path / "events.csv"
    events.write_text("user_id,item_id,timestamp\n" + "".join(f"{n % 10},{n % 7},{n}\n" for n in range(30)))
    export_split(
        str(events), tmp_path / "public", tmp_path / "reference", recipe=None, public_share=0.5, seed=1
    )
    events.write_text(events.read_text() + "1,9,99\n")
    with pytest.raises(EvalRSError, match="has changed") as raised:
        open_split(tmp_path / "reference")
    assert not isinstance(raised.value, InputError)


def test_another_file_in_place_of_the_split_is_named_as_such(tmp_path):
    (tmp_path / "plays.csv").write_text("user_id,item_id\n")
    with pytest.raises(EvalRSError, match="not a file that `evalrs board split` wrote"):
        open_split(tmp_path / "plays.csv")
