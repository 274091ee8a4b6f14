"""What a reader should know before trusting a run's numbers."""

import re
from collections import Counter

from evalrs.metrics.faults import describe_faults
from evalrs.metrics.measures import Fixed
from evalrs.results.record import BUDGET_SECONDS, Record
from evalrs.scoring.phases import LEADERBOARD_TESTS, scored_tests


def remarks(record: Record) -> list[str]:
    lines = (
        ["The data is synthetic: these numbers say nothing about real listeners."]
        if record.data.synthetic
        else []
    )
    lines += record.notes
    if record.limit:
        lines.append(f"Each fold tested at most {record.limit:,} users (limit).")
    if record.over_budget:
        lines.append(
            f"The run took {record.seconds / 60:.1f} minutes: over the {BUDGET_SECONDS // 60}-minute budget."
        )
    lines += [f"{name} failed: {error}" for name, error in record.failed.items()]
    lines += [f"{name} was skipped: {reason}." for name, reason in record.skipped.items()]
    lines += _undefined(record) + _without_value(record) + _past_the_lists(record)
    faults: Counter[str] = Counter()
    for fold in record.folds:
        faults.update(fold.faults)
    return lines + describe_faults(faults)


def score_remarks(record: Record) -> dict[str, str]:
    """What belongs beside each of the two 2022 scores; empty where nothing does."""
    count = len(scored_tests(record.values))
    fewer = [f"over {count} of the {len(LEADERBOARD_TESTS)} tests"] if count < len(LEADERBOARD_TESTS) else []
    anchors = [] if record.data.official else ["anchored on the official data, so it means little here"]
    return {"phase_one": "; ".join(fewer), "phase_two": "; ".join(fewer + anchors)}


def _undefined(record: Record) -> list[str]:
    lines = []
    for name in LEADERBOARD_TESTS:
        empty = [
            str(number + 1) for number, measure in enumerate(record.measures(name)) if measure.value is None
        ]
        if empty:
            why = "no misses" if name == "BEING_LESS_WRONG" else "no users"
            lines.append(f"{name} had {why} to measure in fold {', '.join(empty)}; its mean leaves that out.")
    return lines


def _without_value(record: Record) -> list[str]:
    blank = [name for name, value in record.values.items() if value is None and name not in LEADERBOARD_TESTS]
    tables = [
        name
        for name in blank
        if any(isinstance(it, Fixed) and it.result is not None for it in record.measures(name))
    ]
    reasons = {
        "neither a number nor a Series indexed by user_id. It is kept in each fold's results": tables,
        "nothing to measure, so no value": [name for name in blank if name not in tables],
    }
    return [f"{', '.join(names)}: {reason}." for reason, names in reasons.items() if names]


def _past_the_lists(record: Record) -> list[str]:
    """HR@500 of lists of 100 is HR@100 under another name. Lists under 100 are counted among the faults."""
    widths = [fold.predictions.codes.shape[1] for fold in record.folds if fold.predictions is not None]
    cuts = {name: re.search(r"@([0-9]{1,4})\)?$", name) for name in record.values}
    deep = [name for name, cut in cuts.items() if cut and widths and int(cut[1]) > max(100, *widths)]
    if not deep:
        return []
    return [
        f"{', '.join(deep)}: the lists end at {max(widths):,} picks, and the places after that count as empty. "
        "Make the model's lists longer (a baseline's k)."
    ]
