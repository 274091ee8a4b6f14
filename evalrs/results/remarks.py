"""What a reader should know before trusting a run's numbers."""

from collections import Counter

from evalrs.io.wording import count
from evalrs.lists.faults import describe_faults
from evalrs.metrics.measures import Fixed
from evalrs.metrics.rectest import DEFAULT_K
from evalrs.results.result import Result, ranked_among, shown, suites_of
from evalrs.results.words import row_of, unit_of
from evalrs.splits.split import describe_dropped


def remarks(record: Result) -> list[str]:
    lines = ["The data is synthetic: these numbers say nothing about real users."] * record.data.synthetic
    if among := ranked_among(record):
        lines.append(f"Each list ranks {among}, not all items. Among all, models may come in another order.")
    lines += record.notes
    if record.limit:
        lines.append(f"Each fold tested at most {count(record.limit, unit_of(record))} (limit).")
    lines += _of_the_split(record)
    lines += [f"{name} failed: {error}" for name, error in shown(record, record.failed).items()]
    lines += [f"{name} was skipped: {reason}." for name, reason in shown(record, record.skipped).items()]
    lines += _without_value(record) + _past_the_lists(record)
    lines += describe_faults(faults_of(record), record.suite.depth, row_of(record))
    return lines + [line for suite in suites_of(record, only_shown=True) for line in suite.remarks(record)]


def faults_of(record: Result) -> Counter[str]:
    return sum((Counter(fold.faults) for fold in record.folds), Counter())


def _of_the_split(record: Result) -> list[str]:
    folds = record.folds
    kept = 0 if record.limit else sum(len(fold.outcomes.ranks) for fold in folds if fold.outcomes)
    lines = [*dict.fromkeys(note for fold in folds for note in fold.notes)]
    lines += describe_dropped(sum((Counter(fold.dropped) for fold in folds), Counter()), kept)
    if folds and all(fold.history_lengths is not None and not fold.history_lengths.any() for fold in folds):
        lines.append(
            f"All test {unit_of(record)}s are cold, with no train rows: the model's fallback is all that was measured."
        )
    return lines


def _without_value(record: Result) -> list[str]:
    blank = [name for name, value in shown(record, record.values).items() if value is None]
    tables = [
        name
        for name in blank
        if any(isinstance(it, Fixed) and it.result is not None for it in record.measures(name))
    ]
    reasons = {
        f"neither a number nor a Series indexed by {row_of(record)}_id. It is kept in each fold's results": tables,
        "nothing to measure, so no value": [name for name in blank if name not in tables],
    }
    return [f"{', '.join(names)}: {reason}." for reason, names in reasons.items() if names]


def _past_the_lists(record: Result) -> list[str]:
    """HR@500 of lists of 100 is HR@100 under another name. Lists under 100 are counted among the faults."""
    widths = [fold.predictions.codes.shape[1] for fold in record.folds if fold.predictions is not None]
    deep = [
        name for name in record.values if widths and (record.tests[name].k or 0) > max(DEFAULT_K, *widths)
    ]
    if not deep:
        return []
    return [
        f"{', '.join(deep)}: the lists end at {max(widths):,} picks, and the places after that count as empty. "
        "Make the model's lists longer (a baseline's k)."
    ]
