"""An experiment as tables of text, with the notes that belong under them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evalrs.errors import InputError
from evalrs.io.text_table import BEST, CLOSE, DECIMALS, Cell, Column, TextTable, words
from evalrs.io.wording import NO_VALUE, about, count, lift_text, listed, number, printable
from evalrs.metrics.new_users import names_by_kind_of_user
from evalrs.notes import infos_among, warnings_among
from evalrs.results.differences import Difference
from evalrs.results.result import name_in, ranked_among, scores_of
from evalrs.results.standings import Agreement, Standing
from evalrs.results.words import tested, unit_of

if TYPE_CHECKING:
    from evalrs.results.experiment import Experiment, Setting

ALL = "all"
MOST_LISTED = 5  # of unclear pairs, and of pairs that reverse
_TESTS_SHOWN = 4  # by default, with the headline
_SAID_OF_TESTS = ("test_skipped", "no_value")


def tables(
    study: "Experiment", tests: str | Sequence[str] = (), *, intervals: bool = True, times: bool = True
) -> tuple[list[TextTable], list[str]]:
    """Return a table for each setting, and the notes that span them."""
    named = _named(study, tests)
    found = []
    leading = []
    for setting in study.settings:
        shown = [test for test in named if test in setting.standings] if tests else _main_tests(setting)
        found.append(_table(setting, shown, brief=not tests, intervals=intervals, times=times))
        leading += shown[:1]
    notes = orders(study, leading)
    if not tests and any(len(_main_tests(setting)) < len(setting.standings) for setting in study.settings):
        notes.append('For the other tests and all intervals, use --all or to_text("all").')
    return found, notes


def joint_table(
    study: "Experiment", tests: str | Sequence[str], *, intervals: bool, times: bool
) -> TextTable:
    """Return one table for a paper, with a group of columns for each setting, and only the notes on its method."""
    parts, _ = tables(study, tests, intervals=intervals, times=times)
    models = list(dict.fromkeys(name for part in parts for name in part.names))
    varies = [
        name for name in ("data", "split") if len({getattr(setting, name) for setting in study.settings}) > 1
    ]
    columns = []
    for setting, part in zip(study.settings, parts, strict=True):
        group = ", ".join(getattr(setting, name) for name in varies)
        for column in part.columns:
            by_model = dict(zip(part.names, column.cells, strict=True))
            columns.append(
                Column(column.heading, [by_model.get(name, Cell(NO_VALUE)) for name in models], group)
            )
    notes = [note for setting in study.settings for note in (*_of_models(setting), *method(setting))]
    return TextTable(
        "; ".join(part.title for part in parts),
        "model",
        models,
        columns,
        list(dict.fromkeys(notes)),
        list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )


def _named(study: "Experiment", tests: str | Sequence[str]) -> list[str]:
    known = list(dict.fromkeys(test for setting in study.settings for test in setting.standings))
    if tests == ALL:
        return known
    chosen = []
    for name in [tests] if isinstance(tests, str) else tests:
        spellings = (name_in(setting.records[0], name) for setting in study.settings if setting.records)
        if not (found := [spelling for spelling in spellings if spelling in known]):
            raise InputError(printable(f"The experiment has no test {name!r}. It has {listed(known, 30)}."))
        chosen += found
    return list(dict.fromkeys(chosen))


def _main_tests(setting: "Setting") -> list[str]:
    """Return the headline, the suite's first score, its next tests, and all that the user asked for beside them."""
    if not setting.records:
        return []
    result = setting.records[0]
    by_kind = names_by_kind_of_user(result.tests)
    valued = [test for test, standing in setting.standings.items() if standing.models and test not in by_kind]
    scores = [test for test in valued if test not in result.tests]
    first = list(dict.fromkeys([result.suite.headline, *scores[:1], *valued]))
    if len(first) > _TESTS_SHOWN + 1:  # a single test is not worth hiding
        first = first[:_TESTS_SHOWN]
    return [test for test in setting.standings if test in (*first, *result.suite.added)]


def _table(setting: "Setting", tests: list[str], *, brief: bool, intervals: bool, times: bool) -> TextTable:
    """A `brief` table fits a terminal: it has only the first test's intervals, and one column of time."""
    standings = [setting.standings[test] for test in tests]
    models = standings[0].in_order(setting.models) if standings else setting.models
    title = setting.title
    for result in setting.records[:1]:
        facts = count(len(result.folds), "fold"), tested(result), ranked_among(result)
        title += f": {', '.join(filter(None, facts))}"
        title += " (synthetic data)" if result.data.synthetic else ""
    columns = []
    for standing in standings:
        cells = [_cell(setting, standing, name) for name in models]
        if not intervals or (brief and standing is not standings[0]):
            cells = [replace(cell, interval=None) for cell in cells]
        columns.append(Column(standing.test, cells))
    seconds = [setting.seconds(name) for name in models]
    if times and brief:
        totals = [None if train is None else train + (predict or 0.0) for train, predict in seconds]
        columns.append(Column("time (s)", list(map(_seconds, totals))))
    elif times:
        columns.append(Column("train (s)", [_seconds(train) for train, _ in seconds]))
        columns.append(Column("predict (s)", [_seconds(predict) for _, predict in seconds]))
    remarks = setting.remarks
    notes = [
        *(_verdicts(standings[0], setting) if standings else ()),
        *(_by_kind_of_user(setting, models) if brief else ()),
        *_of_models(setting),
        *_of_tests(setting, tests),
        *(note for note in infos_among(remarks) if note.code not in _SAID_OF_TESTS),
        *method(setting),
    ]
    return TextTable(title, "model", models, columns, notes, warnings_among(remarks))


def _by_kind_of_user(setting: "Setting", models: Sequence[str]) -> Iterator[str]:
    for result in setting.records[:1]:
        for test in names_by_kind_of_user(result.tests):
            if standing := setting.standings.get(test):
                values = [f"{name} {number(standing.estimate(name).value, DECIMALS)}" for name in models]
                yield f"{test}: {', '.join(values)}."


def _seconds(seconds: float | None) -> Cell:
    return Cell(number(seconds and round(seconds, 3), 2))


def _cell(setting: "Setting", standing: Standing, model: str) -> Cell:
    found = standing.estimate(model)
    if found.value is None:
        return words(setting.note(model, standing.test).partition(":")[0])
    interval = None if found.low is None else (number(found.low, DECIMALS), number(found.high, DECIMALS))
    mark = BEST if model in standing.best else CLOSE if model in standing.close else ""
    return Cell(number(found.value, DECIMALS), interval=interval, mark=mark)


def change_text(difference: Difference) -> str:
    """Return a difference with its lift, such as "+0.0123 (+6.2%)"."""
    change = number(difference.difference, DECIMALS, signed=True)
    return f"{change} ({lift})" if (lift := lift_text(difference.lift)) else change


def _verdicts(standing: Standing, setting: "Setting") -> Iterator[str]:
    """Say who is best on the leading test, and which pairs this run cannot order."""
    best = standing.best
    if len(best) == 1 and not standing.close:
        second = standing.in_order(list(standing.models))[1]
        lead = change_text(standing.pairs[frozenset((best[0], second))].seen_from(best[0]))
        yield f"On {standing.test}, {best[0]} is clearly the best: {lead} against {second}."
    pairs = [pair for pair in standing.pairs.values() if pair.verdict == "unclear"]
    pairs.sort(key=lambda pair: pair.model not in best and pair.against not in best)
    for pair in pairs[:MOST_LISTED]:
        why = enough(pair, unit_of(setting.records[0]))
        yield f"On {standing.test}, {pair.model} and {pair.against} do not differ significantly: {why}."
    if len(pairs) > MOST_LISTED:
        yield f"{len(pairs):,} pairs are unclear on {standing.test}. pairs(details=True) has them all."


def enough(pair: Difference, unit: str) -> str:
    """Say how large a difference the run could have shown."""
    if (least := pair.detectable) is None:
        return about("they have the same value for every user", unit)
    assert pair.gap is not None
    share = "most" if pair.gap.training_error else "all"
    source = "seed variance" if pair.noise == "seeds" else "the sample of users"
    noise = f"{share} of the uncertainty comes from {source}"
    if math.isinf(least):
        power = "this run is too small to detect any difference"
    else:
        power = f"the minimum detectable difference is {number(least, DECIMALS)} (80% power)"
    return f"the gap is {change_text(pair)}, and {power}; {about(noise, unit)}"


def _of_models(setting: "Setting") -> Iterator[str]:
    yield from (f"{name} failed: {error}" for name, error in setting.failed.items())
    if steady := [name for name in setting.models if name in setting.steady]:
        yield f"The lists of {listed(steady)} did not change with the seed."
    if setting.tuned:
        tuned = [f"{name} ({count(trials, 'trial')})" for name, trials in setting.tuned.items()]
        rest = [name for name in setting.models if name not in setting.tuned and name not in setting.failed]
        yield f"Tuned: {listed(tuned)}." + (f" Not tuned: {listed(rest)}." if rest else "")


def _of_tests(setting: "Setting", tests: list[str]) -> Iterator[str]:
    trained = [name for name in setting.models if name not in setting.failed]
    for direction, reading in ((False, "Lower is better"), (None, "Neither way is better")):
        if such := [test for test in tests if setting.standings[test].higher_is_better is direction]:
            yield f"{reading} for {listed(such)}."
    subjects: dict[str, list[str]] = {}  # tests that share a note share a line
    for test in tests:
        notes = {name: setting.note(name, test) for name in trained}
        for note in filter(None, dict.fromkeys(notes.values())):
            names = [name for name in trained if notes[name] == note]
            subjects.setdefault(note, []).append(test + (f" of {listed(names)}" if names != trained else ""))
    yield from (f"{', '.join(names)}: {note.rstrip('.')}." for note, names in subjects.items())
    for record in setting.records[:1]:
        scores = [score for score in scores_of(record, only_shown=True) if score.name in tests]
        yield from (f"The {score.name} is {caveat}." for score in scores if (caveat := score.caveat(record)))


def method(setting: "Setting") -> list[str]:
    """Say what the intervals and the verdicts of a setting cover."""
    if not setting.records:
        return []
    record = setting.records[0]
    trained = [name for name, own in setting.trainings.items() if own]
    once = [name for name in trained if len(setting.trainings[name]) == 1 and name not in setting.steady]
    covers = about("95% intervals and verdicts cover the choice of users", unit_of(record))
    if once == trained:
        covers += ". With one training of each model, they leave out seed variance."
    else:
        seeds = max(len(own) for own in setting.trainings.values())
        covers += f" and seed variance, over {count(seeds, 'seed')}."
        covers += f" They leave out seed variance for {listed(once)}, trained only once." if once else ""
    return [
        covers + (" Verdicts allow for all pairs of models, by Holm's method." if len(trained) > 2 else "")
    ]


def orders(study: "Experiment", tests: list[str]) -> list[str]:
    """Say for each two settings whether the order of the models holds."""
    return [
        f"On {test}, {_order(found, first.title, second.title)}"
        for test in dict.fromkeys(tests)
        for first, second, found in study.agreements(test)
    ]


def _order(found: Agreement, first: str, second: str) -> str:
    """Say how the order of the models differs between two settings."""
    if len(found.ties) == found.models * (found.models - 1) // 2:
        who = listed(found.ties[0]) if found.models == 2 else f"all {found.models} models"
        return f"{who} are tied in both ({first}) and ({second})."
    reversals = [pair for pair in found.reversals if (pair.model, pair.against) not in found.ties]
    line = f"the order of {found.models} models {'changes' if reversals else 'holds'} from ({first}) to ({second})"
    line += "." if found.tau is None else f": Kendall's tau is {found.tau:.2f}."
    kinds = {
        "Reversed, beyond noise": [(pair.model, pair.against) for pair in reversals if pair.clear],
        "Reversed, perhaps by noise": [(pair.model, pair.against) for pair in reversals if not pair.clear],
        "Tied in both": found.ties,
    }
    for kind, pairs in kinds.items():
        if pairs:
            line += f" {kind}: {listed([' / '.join(pair) for pair in pairs], MOST_LISTED)}."
    return line
