"""Time and peak memory of `evalrs score` on a synthetic folder of Parquet lists, checked against the known value.

python benchmarks/scorer_folder.py --millions 30 --length 10
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scorer import synthetic

USERS_IN_A_FILE = 250_000


def write(folder, n_users, length, form):
    """Returns the MRR. Each file has users from all over the range of ids, in an order other than the truth's."""
    (folder / "lists").mkdir()
    n_files = max(1, n_users // USERS_IN_A_FILE)
    reciprocal_ranks = []
    with parquet.ParquetWriter(
        folder / "truth.parquet", pa.schema({"user_id": "i8", "item_id": "i8"})
    ) as truth:
        for number in range(n_files):
            users, lists, targets = synthetic(USERS_IN_A_FILE, 1, length, seed=number)
            users = users * n_files + number
            reciprocal_ranks.append(((lists == targets) @ (1 / np.arange(1, length + 1))).mean())
            truth.write_table(pa.table({"user_id": users[::-1], "item_id": targets[::-1, 0]}))
            if form == "wide":
                columns = {
                    "user_id": users,
                    **{str(n): items for n, items in enumerate(lists.T.astype("i4"))},
                }
            else:
                ranks = np.tile(np.arange(1, length + 1, dtype="i2"), len(users))
                columns = {
                    "user_id": users.repeat(length),
                    "item_id": lists.ravel().astype("i4"),
                    "rank": ranks,
                }
            parquet.write_table(
                pa.table(columns), folder / "lists" / f"{number}.parquet", use_dictionary=False
            )
    return float(np.mean(reciprocal_ranks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=30, help="of users")
    parser.add_argument("--length", type=int, default=10, help="of each list")
    parser.add_argument("--form", choices=["wide", "long"], default="wide")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as pool:  # a child starts with its parent's peak memory
            expected = pool.submit(
                write, folder, int(options.millions * 1e6), options.length, options.form
            ).result()
        size = sum(path.stat().st_size for path in folder.rglob("*.parquet"))
        command = [
            sys.executable,
            "-m",
            "evalrs",
            "score",
            "--truth",
            "truth.parquet",
            "--predictions",
            "lists",
        ]
        command += [f"--metric={name}@{options.length}" for name in ("HR", "MRR", "nDCG")]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--json"], cwd=folder, stdout=subprocess.PIPE) as child:
            printed = child.stdout.read()
            usage = os.wait4(child.pid, 0)[2]
        wall = time.perf_counter() - start
    found = json.loads(printed)[f"MRR@{options.length}"]["value"]
    if abs(found - expected) > 1e-12:
        sys.exit(f"The MRR is {expected}, but evalrs gave {found}.")
    print(
        f"{options.millions:g}M users, {options.form} lists of {options.length}, {size / 2**30:.2f} GiB on disk: "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {wall:.1f} s, peak {usage.ru_maxrss / 2**20:.2f} GiB"
    )


if __name__ == "__main__":
    main()
