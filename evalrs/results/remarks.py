"""What a reader should know before trusting a run's numbers."""

from collections import Counter

from evalrs.metrics.faults import describe_faults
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
    lines += _undefined(record)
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
