"""How often the intervals of `evalrs estimate` hold the truth, on synthetic logs.

Run from the repository's root: python -m benchmarks.off_policy_coverage --runs 1000
"""

import argparse

from tests.support.logs import Scenario, coverage

KINDS = ("given", "snips", "logged", "difference", "pair", "dr", "rips", "rips difference", "false win")
SCENARIOS = {
    "common clicks": Scenario(rate=0.3, is_random=True),
    "rare clicks": Scenario(rate=0.004),
    "one or two clicks in all": Scenario(600, rate=0.003, is_random=True),
    "heavy weights": Scenario(skew=1.5, is_random=True),
    "heavy weights, lists": Scenario(skew=1.5),
    "rare clicks, heavy weights": Scenario(rate=0.004, skew=1.5, is_random=True),
    "200 repeated users": Scenario(users=200, is_random=True),
    "35 repeated users": Scenario(users=35, is_random=True),
    "a fifth of the items never logged": Scenario(hole="items", is_random=True),
    "the same, heavy weights": Scenario(hole="items", skew=1.5, is_random=True),
    "a fifth never logged for each group": Scenario(hole="hidden", is_random=True),
    "the same, with heavy weights": Scenario(hole="hidden", skew=1.5, is_random=True),
    "the same, with the candidates known": Scenario(hole="known", skew=1.5, is_random=True),
    "5% of the users explore": Scenario(10_000, epsilon=0.05),
    "the same, 2,000 repeated users": Scenario(10_000, epsilon=0.05, users=2000),
    "3 positions": Scenario(3000, 3, rate=0.2, is_random=True),
    "3 positions, lists, rare clicks": Scenario(3000, 3, rate=0.004),
    "3 positions, heavy weights, 200 users": Scenario(3000, 3, skew=1.5, users=200, is_random=True),
    "10 positions, lists": Scenario(1000, 10, rate=0.2),
    "3 positions, items compete": Scenario(3000, 3, rate=0.4, is_random=True, competes=True),
    "the same, with fewer clicks": Scenario(3000, 3, rate=0.1, is_random=True, competes=True),
    "the same, with rare clicks": Scenario(3000, 3, rate=0.02, is_random=True, competes=True),
    "revenue, lognormal 1": Scenario(amounts="lognormal 1", is_random=True),
    "revenue, lognormal 1, rare, lists": Scenario(amounts="lognormal 1", rate=0.012),
    "revenue, lognormal 2": Scenario(amounts="lognormal 2", is_random=True),
    "revenue, lognormal 2, rare": Scenario(amounts="lognormal 2", rate=0.012, is_random=True),
    "revenue, heavy weights, 200 users": Scenario(amounts="lognormal 1", skew=1.5, users=200, is_random=True),
    "revenue, Pareto 2": Scenario(amounts="pareto 2", is_random=True),
    "revenue, Pareto 1.5": Scenario(amounts="pareto 1.5", is_random=True),
    "revenue, Pareto 1.2": Scenario(amounts="pareto 1.2", is_random=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the scenarios whose names hold this text")
    options = parser.parse_args()
    print(f"| Scenario | {' | '.join(KINDS)} |")
    print(f"|---|{'--:|' * len(KINDS)}")
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        if options.only in name:
            found = coverage(scenario, options.runs, seed)
            cells = [f"{100 * found[kind]:.1f}" if kind in found else "" for kind in KINDS]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
