"""Time and peak memory of converting the challenge's CSV files into the cache, beside pandas reading them.

python benchmarks/conversion.py --size official
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE = "from from from from from from evalrs.challenge.export import write_synthetic; write_synthetic(folder, size)"
OPEN = """
from evalrs.challenge.sources import open_challenge
start = time.perf_counter()
events = len(open_challenge(folder).user_codes)
print(f"  {events:,} events, opened in {time.perf_counter() - start:.3f} s")
"""
PANDAS = """
import pandas as pd
events = pd.read_csv(f"{folder}/evalrs_events.csv", index_col=0, dtype="int32")
tables = [pd.read_csv(f"{folder}/evalrs_{name}.csv", index_col=0) for name in ("tracks", "users")]
"""


def measure(label: str, code: str, folder: Path, size: str, cache: str) -> None:
    program = f"import sys, time; folder, size = sys.argv[1:]\n{code}"
    start = time.perf_counter()
    command = [sys.executable, "-c", program, str(folder), size]
    process = subprocess.Popen(command, env={**os.environ, "EVALRS_CACHE": cache})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    wall = time.perf_counter() - start
    cpu = usage.ru_utime + usage.ru_stime
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{label:<8} {wall:6.1f} s wall {cpu:6.1f} s CPU {mebibytes:7.0f} MiB peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="official", help="a synthetic size")
    parser.add_argument("--folder", type=Path, help="keep the CSV files here, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch, "data")
        steps = {"write": WRITE, "cold": OPEN, "warm": OPEN, "pandas": PANDAS}
        if (folder / "evalrs_events.csv").exists():
            del steps["write"]
        for label, code in steps.items():
            measure(label, code, folder, options.size, f"{scratch}/cache")


if __name__ == "__main__":
    main()
