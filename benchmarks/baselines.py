"""The baselines' table in docs/reference/models.md: python benchmarks/baselines.py DATA"""

import argparse
import time

import evalrs
from evalrs.challenge.dataset import DATA_HELP, open_data
from evalrs.results.estimates import Estimate
from evalrs.results.intervals import estimates_of
from evalrs.runs.command import BASELINES, find_model

TESTS = ("HIT_RATE", "MRR", "nDCG@10", "Coverage@10")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help=DATA_HELP)
    parser.add_argument("--models", nargs="+", default=list(BASELINES))
    parser.add_argument("--seed", type=int, default=42)
    options = parser.parse_args()
    data = open_data(options.data, seed=options.seed)
    print(f"{data}{' (synthetic)' if data.synthetic else ''}\n")
    print(f"| Model | {' | '.join(TESTS)} | Hit rate above popular's | CPU s |\n{'|---' * (len(TESTS) + 3)}|")
    popular = evalrs.evaluate(find_model("popular"), data, seed=options.seed, verbose=False)
    for name in options.models:
        started = time.process_time()
        result = evalrs.evaluate(find_model(name), data, tests=TESTS, seed=options.seed, verbose=False)
        seconds = time.process_time() - started
        found = estimates_of(result).tests
        cells = [cell(found[test]) for test in TESTS]
        print(f"| `{name}` | {' | '.join(cells)} | {gain(popular, result)} | {seconds:.0f} |", flush=True)


def cell(found: Estimate) -> str:
    return f"{found.value:.3f}" + ("" if found.low is None else f" ({found.low:.3f}–{found.high:.3f})")


def gain(before: evalrs.Result, result: evalrs.Result) -> str:
    if before.model == result.model:
        return ""
    row = next(
        row for row in evalrs.compare(before, result).differences if row.test == "HIT_RATE" and not row.slice
    )
    return f"{row.difference:+.3f} ({row.low:+.3f} to {row.high:+.3f})"


if __name__ == "__main__":
    main()
