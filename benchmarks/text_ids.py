"""Peak memory of a baseline's run with text ids, as a multiple of the same run with integers. Synthetic data."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def write_events(folder: Path, users: int) -> None:
    random = np.random.default_rng(1)
    owners = np.repeat(np.arange(users), 10)
    items = (20_000 * random.random(10 * users) ** 2).astype(int)
    events = pd.DataFrame({"user_id": owners, "item_id": items})
    events.to_parquet(folder / "integer.parquet")
    events.map("{:010X}-text".format).to_parquet(folder / "text.parquet")


def measure(path: str, model: str) -> None:
    import evalrs
    from evalrs.runs.command import find_model

    data = evalrs.Dataset.read(path)
    result = evalrs.evaluate(find_model(model), data, split="random", suite="ranking", seed=1, verbose=False)
    result.save(f"{path}.json")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--model", default="popular")
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("--read", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_events(Path(options.write), options.users)
    elif options.read:
        measure(options.read, options.model)
    else:
        child = [sys.executable, __file__, *sys.argv[1:]]  # a child's peak starts from its parent's
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*child, "--write", folder], check=True)
            integer, text = (
                float(subprocess.check_output([*child, "--read", f"{folder}/{kind}.parquet"]))
                for kind in ("integer", "text")
            )
        print(f"integer ids {integer:,.0f} MiB, text ids {text:,.0f} MiB: {text / integer:.2f} times")


if __name__ == "__main__":
    main()
