"""The tables on sessions and baskets in docs/reference/models.md: python benchmarks/query_baselines.py DATA"""

import argparse
import time
from pathlib import Path

from baselines import cell

import evalrs
from evalrs.results.intervals import estimates_of
from evalrs.runs.command import BASELINES, find_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds sessions/{train,test}.tsv and shop/transactions.parquet"
    )
    parser.add_argument("--models", nargs="+", default=list(BASELINES))
    options = parser.parse_args()
    folder = options.data
    sessions = evalrs.Dataset.read(folder / "sessions/train.tsv", test=folder / "sessions/test.tsv")
    table(sessions, "next-item", ["HR", "MRR"], 20, options.models)
    shop = evalrs.Dataset.read(folder / "shop/transactions.parquet", columns={"user": "household_id"})
    table(shop, "next-basket:at=2017-12-01", ["R", "nDCG"], 10, options.models)


def table(data: evalrs.Dataset, split: str, measures: list[str], k: int, models: list[str]) -> None:
    tests = [f"{name}@{k}" for name in (*measures, "RepeatRecall", "ExploreRecall")]
    print(f"\n{split}\n\n| Model | {' | '.join(tests)} | CPU s |\n{'|---' * (len(tests) + 2)}|")
    for name in models:
        started = time.process_time()
        model = find_model(name)(k=k)
        result = evalrs.evaluate(model, data, split=split, suite=evalrs.Suite(tests), seed=42, verbose=False)
        seconds = time.process_time() - started
        found = estimates_of(result).tests
        print(f"| `{name}` | {' | '.join(cell(found[test]) for test in tests)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
