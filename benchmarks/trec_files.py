"""The whole `evalrs score` process on synthetic TREC files, start-up included, beside pytrec_eval's.

python benchmarks/trec_files.py --users 50000
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scorer import synthetic

METRICS = ("ndcg_cut_10", "recip_rank", "success_10", "map")
PYTREC_EVAL = f"""
import json, sys, pytrec_eval
with open(sys.argv[1]) as qrels, open(sys.argv[2]) as run:
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {set(METRICS)})
    found = evaluator.evaluate(pytrec_eval.parse_run(run)).values()
print(json.dumps({{name: {{"value": sum(it[name] for it in found) / len(found)}} for name in {METRICS}}}))
"""


def write_files(folder, n_users):
    users, lists, targets = (part.tolist() for part in synthetic(n_users, 5))
    with (folder / "truth.qrels").open("w") as qrels, (folder / "lists.run").open("w") as run:
        for user, recommended, wanted in zip(users, lists, targets, strict=True):
            qrels.writelines(f"u{user} 0 d{item} 1\n" for item in wanted)
            run.writelines(
                f"u{user} Q0 d{item} {rank} {1 / rank:.6f} tag\n" for rank, item in enumerate(recommended, 1)
            )


def timed(arguments, checkout):
    start = time.perf_counter()
    environment = {**os.environ, "PYTHONPATH": str(checkout.absolute())}
    printed = subprocess.check_output([sys.executable, *arguments], env=environment, cwd=checkout)
    return time.perf_counter() - start, [json.loads(printed)[name]["value"] for name in METRICS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5, help="of all sides in turn; medians are shown")
    parser.add_argument("--against", type=Path, help="another checkout of evalrs, to run too")
    options = parser.parse_args()
    here = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), options.users)
        truth = f"{scratch}/truth.qrels"
        lists = f"{scratch}/lists.run"
        ours = ["-m", "evalrs", "score", "--truth", truth, "--predictions", lists, "--json"]
        ours += [f"--metric={name}" for name in METRICS]
        sides = {"pytrec_eval": (["-c", PYTREC_EVAL, truth, lists], here), "evalrs": (ours, here)}
        sides |= {"the other checkout": (ours, options.against)} if options.against else {}
        rounds = [{name: timed(*side) for name, side in sides.items()} for _ in range(options.rounds)]
    for name in sides:
        if not np.allclose(rounds[0][name][1], rounds[0]["pytrec_eval"][1], rtol=1e-9):
            sys.exit(f"{name} disagrees: {rounds[0]}")
        ratios = [each["pytrec_eval"][0] / each[name][0] for each in rounds]
        seconds = statistics.median(each[name][0] for each in rounds)
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        print(f"{name:<19} {seconds:5.2f} s | {statistics.median(ratios):.1f}x as fast ({spread})")


if __name__ == "__main__":
    main()
