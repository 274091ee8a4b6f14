"""How often `compare` and the gate cry wolf about hurt groups, trainings and test periods, on simulated runs.

Run from the repository's root: python -m benchmarks.changes [--runs 1000] [--only hurt]
"""

from benchmarks.uncertainty import covers, run_parts
from evalrs.results.comparison import compare
from evalrs.results.gate import check
from evalrs.results.weak_slices import hurt_groups
from tests.support.simulated import Plans, Sessions, study_of


def hurt(runs, random):
    plans = Plans()

    def on_plans(world, rates=None, trainings=1):
        return lambda: world.sample(random, None, rates, trainings=trainings)

    cases = {
        "alike": on_plans(plans),
        "flat, one plan falls to 0.16": on_plans(plans, plans.flat(0.16)),
        "alike, three trainings, a seed effect of 0.05 for each plan": on_plans(
            Plans(plan_luck=0.05), trainings=3
        ),
        "alike, sessions": lambda: [[fold] for fold in Sessions().sample(random, 0.3)],
        "all fall to 0.50": on_plans(plans, (0.5,) * 4),
        "all but one plan rise to 0.80": on_plans(plans, (0.68, 0.8, 0.8, 0.8)),
        "alike, hit rate 0.03": on_plans(Plans(rate=0.03)),
    }
    for name, sample in cases.items():
        yield name, [one_search(*sample()) for _ in range(runs)]


def one_search(old, new):
    hits, mrr = (
        [found.group for found in hurt_groups(old, new, test).groups] for test in ("HIT_RATE", "MRR")
    )
    return {
        "names any": bool(hits),
        "names any, by MRR": bool(mrr),
        "that plan first": hits[:1] == ["plan = s0"],
        "names a group outside it": any("plan = s0" not in rate for rate in hits),
    }


def trainings(runs, random):
    cases = {
        "alike, no seed variance": (Plans(), 1, 0),
        "a fall of just 5%, no seed variance": (Plans(), 1, -0.05 * Plans.rate),
        "a fall of 15%, no seed variance": (Plans(), 1, -0.15 * Plans.rate),
        "alike, one training": (Plans(luck=0.04), 1, 0),
        "alike, two trainings": (Plans(luck=0.04), 2, 0),
        "alike, three trainings": (Plans(luck=0.04), 3, 0),
        "three trainings, a fall of 0.20": (Plans(luck=0.04), 3, -0.2),
    }
    for name, (world, count, change) in cases.items():
        pairs = (world.sample(random, None, (world.rate + change,) * 4, trainings=count) for _ in range(runs))
        yield name, [one_pair(*pair, change, paired=True) for pair in pairs]


def periods(runs, random):
    cases = {
        "alike": (Plans(), Plans()),
        "alike, 1,000 and 200 users": (Plans(), Plans(200)),
        "a fall of 0.08": (Plans(), Plans(rate=0.6)),
    }
    for name, (old, new) in cases.items():
        pairs = ([side.sample(random, None)[0] for side in (old, new)] for _ in range(runs))
        yield name, [one_pair(*pair, new.rate - old.rate, paired=False) for pair in pairs]


def one_pair(old, new, change, *, paired):
    old = study_of(old=old)
    new = study_of(new=new)
    rows = compare(old, new, paired=paired).differences
    outcome = check(new, None, against=old, paired=paired).outcome
    return {
        "hit rate differs": rows[0].is_clear,
        "hit rate covered": covers(rows[0].low, rows[0].high, change),
        **{f"gate: {name}": outcome == name for name in ("pass", "inconclusive", "fail")},
    }


if __name__ == "__main__":
    run_parts(__doc__, hurt, trainings, periods)
