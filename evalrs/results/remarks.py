"""What a reader should know before trusting a run's numbers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evalrs.io.wording import count, listed
from evalrs.lists.faults import describe_faults
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.measures import Fixed
from evalrs.notes import Note, info, warning, warnings_among
from evalrs.results.result import Result, ranked_among, shown, suites_of
from evalrs.results.words import key_of, row_of, unit_of
from evalrs.splits.split import describe_dropped


def remarks(result: Result) -> list[Note]:
    """Return all notes on one result: on its data, its split, its tests and its lists."""
    notes = [*_of_the_run(result), *_of_the_split(result), *_of_the_tests(result)]
    notes += describe_faults(faults_of(result), result.suite.depth, row_of(result))
    for suite in suites_of(result, only_shown=True):
        notes += suite.remarks(result)
    return notes


def remarks_on(models: Mapping[str, Sequence[Result]]) -> list[Note]:
    """Return the notes on the trainings of several models. A note names its models unless it holds for all."""
    owners: dict[Note, list[str]] = {}
    for name, trainings in models.items():
        for note in _over_trainings(trainings):
            owners.setdefault(note, []).append(name)
    return [
        note if len(names) == len(models) else note.about(listed(names)) for note, names in owners.items()
    ]


def warnings_on(models: Mapping[str, Sequence[Result]]) -> list[Note]:
    return warnings_among(remarks_on(models))


def faults_of(result: Result) -> Counter[str]:
    return sum((Counter(fold.faults) for fold in result.folds), Counter())


def _over_trainings(trainings: Sequence[Result]) -> list[Note]:
    """Counts differ a little from one training to the next, so a later one adds only notes of a new kind."""
    notes: dict[Note, None] = {}
    for result in trainings:
        codes = {note.code for note in notes}
        notes |= dict.fromkeys(note for note in remarks(result) if note.code not in codes)
    return list(notes)


def _of_the_run(result: Result) -> Iterator[Note]:
    if result.data.synthetic:
        yield warning("synthetic_data", "The data is synthetic: these numbers say nothing about real users.")
    are_the_task = (
        result.split.get("kind") in ("Impressions", "ColdItems") or result.suite.name == "impressions"
    )
    if (among := ranked_among(result)) and not are_the_task:
        text = f"Each list ranks {among}, not all items. Among all, models may come in another order."
        yield warning("candidates", text)
    yield from result.notes
    if result.limit:
        yield info("limit", f"Each fold tested at most {count(result.limit, unit_of(result))} (limit).")


def _of_the_split(result: Result) -> Iterator[Note]:
    folds = result.folds
    yield from dict.fromkeys(note for fold in folds for note in fold.notes)
    kept_users = 0 if result.limit else sum(fold.test_users for fold in folds)
    kept = 0 if result.limit else sum(len(fold.outcomes.ranks) for fold in folds if fold.outcomes)
    dropped = sum((Counter(fold.dropped) for fold in folds), Counter())
    new_users = sum(fold.new_users_left_out for fold in folds)
    yield from describe_dropped(dropped, kept, new_users=new_users, test_users=kept_users)
    if folds and all(fold.history_lengths is not None and not fold.history_lengths.any() for fold in folds):
        cold = f"All test {unit_of(result)}s are cold, with no train rows"
        yield warning("only_new_users", f"{cold}: the model's fallback is all that was measured.")


def _of_the_tests(result: Result) -> Iterator[Note]:
    for name, error in shown(result, result.failed).items():
        shareable = f"{name} failed: the result has the error."  # which may quote a row of the data
        yield warning("test_failed", f"{name} failed: {error}", shareable=shareable)
    for name, reason in shown(result, result.skipped).items():
        yield info("test_skipped", f"{name} was skipped: {reason}.")
    yield from _without_value(result)
    yield from _past_the_lists(result)


def _without_value(result: Result) -> list[Note]:
    blank = [name for name, value in shown(result, result.values).items() if value is None]
    tables = [
        name
        for name in blank
        if any(isinstance(measure, Fixed) and measure.result is not None for measure in result.measures(name))
    ]
    reasons = {
        f"neither a number nor a Series indexed by {key_of(result)}_id. It is kept in each fold's results": tables,
        "nothing to measure, so no value": [name for name in blank if name not in tables],
    }
    return [info("no_value", f"{', '.join(names)}: {reason}.") for reason, names in reasons.items() if names]


def _past_the_lists(result: Result) -> Iterator[Note]:
    """HR@500 of lists of 100 is HR@100 under another name. Lists under 100 are counted among the faults."""
    widths = [fold.predictions.codes.shape[1] for fold in result.folds if fold.predictions is not None]
    deep = [
        name for name in result.values if widths and (result.tests[name].k or 0) > max(DEFAULT_K, *widths)
    ]
    if deep:
        yield warning(
            "past_the_lists",
            f"{', '.join(deep)}: the lists end at {max(widths):,} recommendations, "
            "and the places after that count as empty. "
            "Make the model's lists longer (a baseline's k).",
        )
