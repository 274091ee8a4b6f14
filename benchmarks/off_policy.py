"""`evalrs.estimate` on synthetic Parquet files, with its interval, beside bare numpy's point estimate.

python benchmarks/off_policy.py --rows 10000000

Each side runs in a process of its own. Its time is from opening the files to the answer, without the imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

ITEMS = 80
POSITIONS = 3
# For each form of policy, the log's rows to a user. Probabilities take 240 rows of the policy for each user.
ROWS_PER_USER = {"lists": 10, "probabilities": 100}


def write_files(folder, rows, form):
    random = np.random.default_rng(0)
    impressions = rows // POSITIONS
    n_users = rows // ROWS_PER_USER[form]
    rows = impressions * POSITIONS
    log = {
        "impression_id": np.repeat(np.arange(impressions), POSITIONS),
        "user_id": np.repeat(random.integers(n_users, size=impressions), POSITIONS),
        "position": np.tile(np.arange(1, POSITIONS + 1), impressions),
        "item_id": random.integers(ITEMS, size=rows),
        "click": (random.random(rows) < 0.01).astype(np.int64),
        "propensity": np.full(rows, 1 / ITEMS),
    }
    parquet.write_table(pa.table(log), folder / "log.parquet")
    if form == "lists":
        users, places = np.indices((n_users, POSITIONS)).reshape(2, -1)
        items = (random.integers(ITEMS, size=n_users)[users] + places) % ITEMS
        policy = {"user_id": users, "rank": places + 1, "item_id": items}
    else:
        users, places, items = np.indices((n_users, POSITIONS, ITEMS)).reshape(3, -1)
        probabilities = random.dirichlet(np.ones(ITEMS), n_users * POSITIONS).ravel()
        policy = {"user_id": users, "position": places + 1, "item_id": items, "probability": probabilities}
    parquet.write_table(pa.table(policy), folder / "policy.parquet")


def bare_numpy(folder):
    """It trusts its input, uses the ids as positions in a dense array, and gives no interval."""

    def columns(name, wanted=None):
        table = parquet.read_table(folder / name, columns=wanted)
        return {column: table[column].to_numpy() for column in table.column_names}

    log = columns("log.parquet", ["user_id", "position", "item_id", "click", "propensity"])
    policy = columns("policy.parquet")
    n_users = policy["user_id"].max() + 1
    if "rank" in policy:
        lists = np.empty((n_users, POSITIONS), dtype=np.int64)
        lists[policy["user_id"], policy["rank"] - 1] = policy["item_id"]
        chosen = lists[log["user_id"], log["position"] - 1] == log["item_id"]
    else:
        dense = np.zeros((n_users, POSITIONS, ITEMS))
        dense[policy["user_id"], policy["position"] - 1, policy["item_id"]] = policy["probability"]
        chosen = dense[log["user_id"], log["position"] - 1, log["item_id"]]
    weights = chosen / log["propensity"]
    return float((weights * log["click"]).sum() / weights.sum())


def run_side(side, folder):
    if side == "evalrs":
        import scipy.special  # noqa: F401

        from evalrs import estimate
    start = time.perf_counter()
    if side == "evalrs":
        value = estimate(folder / "log.parquet", folder / "policy.parquet").to_dict()["value"]
    else:
        value = bare_numpy(folder)
    seconds = time.perf_counter() - start
    # Unlike ru_maxrss, this does not start from the parent's peak.
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    print(json.dumps({"value": value, "seconds": seconds, "GiB": int(peak.split()[1]) / 2**20}))


def measured(side, folder):
    return json.loads(subprocess.check_output([sys.executable, __file__, "--side", side, "--folder", folder]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=5, help="of both sides in turn; the fastest is shown")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        run_side(options.side, options.folder)
        return
    for form in ROWS_PER_USER:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), options.rows, form)
            rounds = [
                {side: measured(side, folder) for side in ("numpy", "evalrs")} for _ in range(options.rounds)
            ]
        if not np.isclose(rounds[0]["evalrs"]["value"], rounds[0]["numpy"]["value"], rtol=1e-9, atol=0):
            sys.exit(f"The two disagree: {rounds[0]}")
        # Touching fresh memory can be slow on a shared machine, which hits numpy hardest. So the best round counts.
        fastest = {side: min(each[side]["seconds"] for each in rounds) for side in rounds[0]}
        for side, seconds in fastest.items():
            memory = max(each[side]["GiB"] for each in rounds)
            ratio = seconds / fastest["numpy"]
            print(
                f"{form:<14} {side:<7} {seconds:5.2f} s | {memory:.2f} GiB | {ratio:.1f}x numpy's time",
                flush=True,
            )


if __name__ == "__main__":
    main()
