"""CPU seconds of `evalrs.score` beside bare numpy and four peers, on synthetic lists of 100.

The peers need environments of their own, as RecTools and LensKit disagree on numpy:

    uv venv peers/a && uv pip install -p peers/a ranx rectools pytrec-eval-terrier pyarrow
    uv venv peers/b && uv pip install -p peers/b lenskit pyarrow
    python benchmarks/scorer.py --users 30000 --peers peers/a peers/b
    python benchmarks/scorer.py --users 300000 3000000 --cases wide-int-1
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scorer_cases import K

N_ITEMS = 820_991  # a prime, so that any step goes through distinct items
PEERS = ("rectools", "pytrec_eval", "lenskit", "ranx")
CASES = ["-".join(case) for case in itertools.product(("wide", "long"), ("int", "str"), ("1", "20"))]


def synthetic(n_users, n_targets, length=K, seed=0):
    """Sparse, unsorted user ids; each one's list; and each one's targets, of which a fifth are in the list."""
    random = np.random.default_rng(seed)
    users = random.permutation(n_users) * 160 + random.integers(160, size=n_users)
    first, step = random.integers(1, N_ITEMS, size=(2, n_users, 1))
    share = 5 * length // n_targets
    places = (
        (random.integers(share, size=(n_users, n_targets)) + share * np.arange(n_targets)) * 7 % (5 * length)
    )
    lists = step * np.arange(length)
    lists += first
    lists %= N_ITEMS
    return users, lists, (first + step * places) % N_ITEMS


def write_case(folder, case, n_users, shuffled=False):
    form, kind, n_targets = case.split("-")
    users, lists, targets = synthetic(n_users, int(n_targets))
    names = pa.array([f"track-{n}" for n in range(N_ITEMS)]) if kind == "str" else None
    users = pa.array([f"user-{n}" for n in users] if kind == "str" else users)

    def rows(items):
        owners = users.take(np.repeat(np.arange(n_users), items.shape[1]))
        return {"user_id": owners, "item_id": items.ravel() if names is None else names.take(items.ravel())}

    folder.mkdir()
    order = np.random.default_rng(1).permutation(n_users) if shuffled else np.arange(n_users)
    truth = pa.table(rows(targets)).take(np.arange(targets.size).reshape(targets.shape)[order].ravel())
    parquet.write_table(truth, folder / "truth.parquet")
    if form == "long":
        ranks = np.tile(np.arange(1, K + 1), n_users)
        parquet.write_table(pa.table({**rows(lists), "rank": ranks}), folder / "lists.parquet")
    else:
        columns = {str(n): items if names is None else names.take(items) for n, items in enumerate(lists.T)}
        frame = pa.table(columns).to_pandas().set_axis(pd.Index(users.to_pandas(), name="user_id"))
        frame.to_parquet(folder / "lists.parquet", compression=None, use_dictionary=False)


def run(python, scorer, folders, repeats, checkout=None):
    command = [python, Path(__file__).with_name("scorer_cases.py"), scorer, str(repeats), *folders.values()]
    environment = {**os.environ, "PYTHONPATH": str(checkout)} if checkout else None
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(zip(folders, json.loads(printed.splitlines()[-1]), strict=True))


def python_with(peer, environments):
    probe = f"import importlib.util, sys; sys.exit(importlib.util.find_spec({peer!r}) is None)"
    pythons = [environment / "bin" / "python" for environment in environments]
    return next((python for python in pythons if subprocess.run([python, "-c", probe]).returncode == 0), None)


def compare(folders, options):
    ours = run(sys.executable, "evalrs", folders, options.repeats)
    table = {"evalrs": {case: f"{found['seconds']:.3f}" for case, found in ours.items()}}
    plain = {
        case: folder
        for case, folder in folders.items()
        if case.startswith("wide-int") and not options.shuffled
    }
    others = [("numpy", sys.executable, plain, options.repeats)]
    others += [(peer, python_with(peer, options.peers), folders, 1) for peer in options.only]
    others += [("other checkout", sys.executable, folders, options.repeats)] if options.against else []
    for name, python, cases, repeats in others:
        scorer, checkout = ("evalrs", options.against) if name == "other checkout" else (name, None)
        for case, theirs in (
            run(python, scorer, cases, repeats, checkout) if python and cases else {}
        ).items():
            if not np.allclose(theirs["values"], ours[case]["values"], rtol=1e-6, atol=0):
                sys.exit(f"{name} disagrees on {case}: {theirs['values']} against {ours[case]['values']}")
            ratio = theirs["seconds"] / ours[case]["seconds"]
            table.setdefault(name, {})[case] = f"{theirs['seconds']:.3f} ({ratio:.2f}x)"
    print(pd.DataFrame(table).fillna("").to_string(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, nargs="+", default=[300_000])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="form, ids and targets")
    parser.add_argument("--peers", type=Path, nargs="+", default=[], help="virtual environments")
    parser.add_argument("--only", nargs="+", choices=PEERS, default=PEERS, help="the peers to run")
    parser.add_argument("--against", type=Path, help="another checkout of evalrs, to run too")
    parser.add_argument("--repeats", type=int, default=3, help="for evalrs and numpy")
    parser.add_argument("--shuffled", action="store_true", help="the truth's users in another order")
    options = parser.parse_args()
    for n_users in options.users:
        print(f"{n_users:,} users: CPU seconds (and as a multiple of evalrs's). The values agree.")
        with tempfile.TemporaryDirectory() as scratch:
            folders = {case: Path(scratch, case) for case in options.cases}
            for case, folder in folders.items():
                write_case(folder, case, n_users, options.shuffled)
            compare(folders, options)


if __name__ == "__main__":
    main()
