"""What comes of opening the files that `record.py` stored, seen through public names. All data is synthetic."""

import json
import re

import evalrs
from tests.release import observe
from tests.support import run_cli

RESULTS = ("default", "last", "own_suite", "sessions", "returns", "saved_lists")
HIDDEN_SPLITS = ("hidden_users", "hidden_queries", "hidden_new_ids")
EXPERIMENTS = ("study_default", "study_splits")


def numbers_of(result):
    return {
        "values": result.values,
        "scores": result.scores,
        "intervals": observe.table(result.intervals()[["value", "low", "high"]]),
        "headline": result.suite.headline,
        "hash": result.data.hash,
        "split": result.split,
        "users": [fold.test_users for fold in result.folds],
        "lists": result.lists(0).iloc[:2, :5].to_numpy().tolist(),
    }


def results(folder):
    loaded = {name: evalrs.Result.load(folder / f"{name}.json") for name in RESULTS}
    found = {name: numbers_of(result) for name, result in loaded.items()}
    for name, file in (("last", "visits.csv"), ("sessions", "visits.csv"), ("returns", "sales.csv")):
        data = evalrs.Dataset.read(folder / file)
        found[name]["further tests"] = loaded[name].with_tests(["Novelty@3", "HR@7"], data=data).values
    return found


def gate(folder):
    flags = ["--rules", folder / "rules.toml", "--against", folder / "default_baseline.json"]
    done = run_cli("check", folder / "default.json", *flags)
    return [done.returncode, sorted(re.findall(r"^FAIL  [^:]*", done.stdout, re.MULTILINE))]


def hidden_splits(folder):
    found = {}
    for name in HIDDEN_SPLITS:
        done = run_cli(
            "task", "score", "evalrs/hidden", folder / name / "reference", folder / name / "lists.csv"
        )
        assert done.returncode == 0, done
        found[name] = json.loads(done.stdout)["metrics"]
    return found


def table_of(experiment):
    table = experiment.table().set_index(["model", "test"])
    return [observe.table(part[["value", "seeds"]]) for _, part in table.groupby("split", sort=False)]


def experiments(folder):
    return {name: table_of(evalrs.Experiment.load(folder / name)) for name in EXPERIMENTS}


def board(folder):
    from tests.support.board import Host

    host = Host(folder / "board")
    with host.board, host.http:
        rescored = host.scorer.drain()
        rows = [[row["rank"], row["team"], row["score"], row["entries"]] for row in host.rows()]
        team, token = (folder / "token.txt").read_text().split()
        own = host.http.get(f"/api/v1/teams/{team}/entries/1", headers={"Authorization": f"Bearer {token}"})
        return {
            "rescored": rescored,
            "rows": rows,
            "own entry": own.status_code,
            "new ids": host.board.config.new_ids,
        }


def cache():
    """`EVALRS_CACHE` must name the stored cache."""
    data = evalrs.ChallengeDataset(source=observe.URL)
    return [data.content_hash, len(data), observe.table(data.df_events.tail(3))]
