"""Folds, seeds, models and shards as tasks."""

import os
import re
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs import evaluate_many
from evalrs.errors import EvalRSError, InputError, ModelError
from evalrs.executors import Processes
from evalrs.executors.packing import pack
from evalrs.splits.bootstrap import Bootstrap
from tests.support.executors import Seeded, content, first_time, wait_until
from tests.support.runs import Popular, tiny_data


@pytest.fixture(scope="module")
def pool():
    with Processes(2) as executor:
        yield executor


@pytest.fixture(scope="module")
def data():
    return tiny_data(num_folds=2)


@pytest.fixture(scope="module")
def serial(data):
    return content(evaluate(Seeded(), data))


def evaluate(model, data, **options):
    return evalrs.evaluate(model, data, **{"verbose": False, "name": "Seeded", **options})


@pytest.mark.slow
@pytest.mark.parametrize(("pooled", "shards"), [(True, 1), (True, 3), (False, 4)])
def test_the_result_is_the_serial_one_and_the_users_object_stays_untrained(
    pool, data, serial, pooled, shards
):
    model = Seeded()
    assert content(evaluate(model, data, executor=pool if pooled else None, shards=shards)) == serial
    assert not hasattr(model, "items")


@pytest.mark.slow
def test_a_worker_that_dies_changes_nothing(pool, data, serial, tmp_path):
    class Dies(Seeded):
        def predict(self, user_ids):
            if first_time(tmp_path, "died"):
                os.kill(os.getpid(), signal.SIGKILL)
            return super().predict(user_ids)

    assert content(evaluate(Dies, data, executor=pool, shards=2)) == serial
    assert (tmp_path / "died").exists()


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_frames_with_text_ids_custom_tests_and_a_model_that_holds_the_data(pool, shards):
    random = np.random.default_rng(0)
    events = pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in random.integers(60, size=1500)],
            "item_id": [f"é{item}" for item in random.integers(90, size=1500)],
            "timestamp": pd.to_datetime(random.integers(10**9, size=1500), unit="s"),
        }
    )
    data = evalrs.Dataset.read(events, train_vectors=False)

    class Holder(Seeded):
        def train(self, train_df, note):
            super().train(train_df)
            self.choices_ = {"note": note, "events": len(self.data)}

    @evalrs.rec_test
    def known_items(fold):
        return len(fold.model.items)

    model = Holder()
    model.data = data
    options = {"tests": [known_items, "nDCG@10"], "seed": 5, "train_options": {"note": "x"}}
    result = evaluate(model, data, executor=pool, shards=shards, **options)
    assert result["known_items"] == 90 and result.folds[0].choices == {"note": "x", "events": len(data)}
    assert content(result) == content(evaluate(model, data, **options))


@pytest.mark.slow
def test_shards_share_the_vectors_trained_for_their_fold():
    random = np.random.default_rng(1)
    data = evalrs.Dataset.read(
        pd.DataFrame(random.integers(50, size=(900, 2)), columns=["user_id", "item_id"])
    )
    options = {"split": Bootstrap(folds=1, fraction=1.0, core=2), "seed": 2, "suite": "challenge"}
    whole = evaluate(Seeded(), data, **options)
    assert whole["LATENT_DIVERSITY"] is not None
    assert content(evaluate(Seeded(), data, shards=10**6, **options)) == content(whole)


def test_a_model_that_seeds_the_global_generator_is_the_same_in_shards_on_any_executor(pool):
    class Global(Seeded):
        def train(self, train_df):
            super().train(train_df)
            np.random.seed(4)

        def predict(self, user_ids):
            return pd.DataFrame(np.random.choice(self.items, (len(user_ids), 50)), index=user_ids["user_id"])

    data = tiny_data(num_folds=1)
    pooled, here = (evaluate(Global(), data, executor=executor, shards=2) for executor in (pool, None))
    assert content(pooled) == content(here)


class Untidy(Seeded):
    """Knows only some users, lists ids of its own making and in ragged lengths, and adds a stranger."""

    def predict(self, user_ids):
        lists = super().predict(user_ids)
        rows = {
            user: [10**9 - user % 5, *row[: 1 + user % 9]]
            for user, row in zip(lists.index, lists.to_numpy(), strict=True)
            if user > self.users[len(self.users) // 2] and user % 3
        }
        rows = {**rows, 10**8: [1]} if rows else {}
        return pd.DataFrame([dict(enumerate(row)) for row in rows.values()], index=list(rows))


def test_shards_count_the_same_faults():
    data = tiny_data(num_folds=1)
    whole = evaluate(Untidy(), data)
    assert {"missing_users", "surplus_users", "unknown_items", "short_lists"} <= set(whole.folds[0].faults)
    assert content(evaluate(Untidy(), data, shards=7)) == content(whole)


def test_no_rows_in_any_shard_is_an_error(data):
    class Silent(Seeded):
        def predict(self, user_ids):
            return pd.DataFrame()

    with pytest.raises(ModelError, match="Fold 1 of 2: predict returned no rows"):
        evaluate(Silent(), data, shards=2)


def test_the_data_is_not_in_what_is_sent_with_a_model_or_to_a_local_worker(data):
    model = Seeded()
    model.data = data
    assert sum(map(len, pack(model, [data]).parts)) < 10_000
    assert sum(map(len, pack(data, same_machine=True).parts)) < data.tables.user_codes.nbytes / 2


def test_a_models_error_is_not_retried_and_finished_folds_are_resumed(
    pool, data, serial, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path))
    rows = data.split.fold(data, 0, data.seed).train_rows.size

    class Fails(Seeded):
        def train(self, train_df):
            if len(train_df) == rows and not (tmp_path / "mended").exists():
                assert first_time(tmp_path, "tried"), "tried twice"
                wait_until(lambda: list(tmp_path.glob("runs/*/.evalrs/folds/2-*")))
                raise ValueError("no such layer")
            super().train(train_df)

    with pytest.raises(ModelError, match="Fold 1 of 2: the model's train raised ValueError") as caught:
        evaluate(Fails(), data, executor=pool, name="Seeded")
    assert 'in train\n    raise ValueError("no such layer")' in str(caught.value)
    folder = re.search(r"1 finished fold.*EVALRS_RESUME=(\S+)", str(caught.value))[1]
    (tmp_path / "mended").touch()
    result = evaluate(Fails(), data, executor=pool, resume=folder, name="Seeded")
    assert result.notes.pop().code == "resumed"
    assert content(result) == serial and not os.path.exists(folder)


def test_a_model_that_cannot_be_sent_is_refused_and_its_builder_is_not(pool, data, serial):
    class Locked(Seeded):
        def __init__(self):
            super().__init__()
            self.lock = threading.Lock()

    with pytest.raises(InputError, match="Pass the model's class"):
        evaluate(Locked(), data, executor=pool)
    assert content(evaluate(Locked, data, executor=pool)) == serial
    with pytest.raises(ModelError, match="Run without shards"):
        evaluate(Locked, data, shards=2)


@pytest.mark.slow
def test_several_models_and_seeds_give_what_each_gives_alone(pool, data, serial):
    model = Seeded()
    pooled, here = (
        evaluate_many([model, Popular], data, seeds=[7, 100], executor=executor, verbose=False)
        for executor in (pool, None)
    )
    names = [("Seeded", 7), ("Seeded", 100), ("Popular", 7), ("Popular", 100)]
    assert [(result.model, result.seed) for result in pooled] == names
    assert list(map(content, pooled)) == list(map(content, here))
    assert content(pooled[0]) == serial and pooled[0].values != pooled[1].values
    assert not hasattr(model, "items")


def test_the_folds_of_different_models_run_at_once(pool, tmp_path):
    class Meets(Seeded):
        def train(self, train_df):
            (tmp_path / str(os.getpid())).touch()
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2, 100)
            super().train(train_df)

    results = evaluate_many([Meets(1), Meets(2)], tiny_data(num_folds=1), executor=pool, verbose=False)
    assert [result.model for result in results] == ["Meets", "Meets (2)"]


def test_several_runs_resume_each_from_its_own_folds(data, serial, monkeypatch):
    def built():
        os.environ["BUILT"] += "."
        assert os.environ["BUILT"] != "..", "not now"
        return Seeded()

    monkeypatch.setenv("BUILT", "")
    models = {"first": Popular, "second": Seeded(9), "Seeded": built}
    with pytest.raises(EvalRSError, match="Seeded, fold 2 of 2: building the model") as caught:
        evaluate_many(models, data, verbose=False)
    folder = re.search(r"5 finished fold.*EVALRS_RESUME=(\S+)", str(caught.value))[1]
    with pytest.raises(InputError, match="with the model first"):
        evaluate_many({"second": Seeded(9)}, data, resume=folder, verbose=False)
    results = evaluate_many(models, data, resume=folder, verbose=False)
    assert os.environ["BUILT"] == "..."
    assert results[1].values == evaluate(Seeded(9), data).values
    assert content(results[2]) == serial | {
        key: content(results[2])[key] for key in ("notes", "remarks", "note_details")
    }


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "models is empty"),
        ("als", {}, "lacks train"),
        (Popular, {"seeds": 3}, "a list of different seeds"),
        (Popular, {"seeds": [3, 3]}, "a list of different seeds"),
        (Popular, {"seeds": [-1]}, "A seed is -1"),
        (Popular, {"shards": 0}, "shards is 0"),
    ],
)
def test_bad_arguments(data, models, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_many(models, data, **options)
