"""An experiment's table for the terminal, notebooks, Markdown and LaTeX. Names are users' text, and stay text."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from rich.cells import cell_len

from evalrs.errors import InputError
from evalrs.io.markup import latex_figure, latex_text, markdown_text, markdown_warnings
from evalrs.io.wording import NO_VALUE, about, count, listed, number, printable, warning_lines
from evalrs.notes import Note, infos_among, warnings_among
from evalrs.results.comparison_text import DECIMALS, WIDTH
from evalrs.results.result import name_in, ranked_among, scores_of
from evalrs.results.standings import Pair, Standing
from evalrs.results.words import tested, unit_of

if TYPE_CHECKING:
    from evalrs.results.experiment import Experiment, Setting

MOST_LISTED = 5  # of unclear pairs, and of pairs that reverse
_SAID_OF_TESTS = ("test_skipped", "no_value")
_NAME_WIDTH = 26  # a longer name gets a line of its own


@dataclass(frozen=True)
class Cell:
    text: str  # a figure, or one of our own words
    interval: str = ""
    best: bool = False
    close: bool = False

    def marked(self, best: str, close: str) -> str:
        """Each is a pattern for the text."""
        return (best if self.best else close if self.close else "%s") % self.text


Columns = dict[str, list[Cell]]


@dataclass(frozen=True)
class Sheet:
    """One setting: a row for each model."""

    title: str
    models: list[str]
    tests: Columns
    costs: Columns
    notes: list[str]
    warnings: list[Note]  # they come above the table

    @property
    def columns(self) -> list[tuple[str, list[Cell]]]:
        return [*self.tests.items(), *self.costs.items()]

    def all_notes(self, best: str, close: str) -> list[str]:
        """With the key to the marks that are used."""
        cells = [cell for column in self.tests.values() for cell in column]
        key = [f"{best} is the best value."] * any(it.best for it in cells)
        key += [f"{close} cannot be told apart from it."] * any(it.close for it in cells)
        return [" ".join(key)] * bool(key) + self.notes


def contents(study: "Experiment", tests: Sequence[str] = ()) -> tuple[list[Sheet], list[str]]:
    """A sheet for each setting, and the notes that span them."""
    asked = [tests] if isinstance(tests, str) else tests
    known = {test: None for setting in study.settings for test in setting.standings}
    chosen = []
    for name in asked:
        spellings = (name_in(it.records[0], name) for it in study.settings if it.records)
        if not (found := [it for it in spellings if it in known]):
            raise InputError(
                printable(f"The experiment has no test {name!r}. It has {listed(list(known), 30)}.")
            )
        chosen += found
    shown = [
        [test for test in dict.fromkeys(chosen or it.standings) if test in it.standings]
        for it in study.settings
    ]
    sheets = list(map(_sheet, study.settings, shown))
    return sheets, orders(study, [own[0] for own in shown if own])


def _sheet(setting: "Setting", tests: list[str]) -> Sheet:
    standings = [setting.standings[test] for test in tests]
    models, title = setting.models, setting.title
    if standings:
        models = standings[0].in_order(models)
    for record in setting.records[:1]:
        facts = count(len(record.folds), "fold"), tested(record), ranked_among(record)
        title += f": {', '.join(filter(None, facts))}" + " (synthetic data)" * record.data.synthetic
    seconds = [setting.seconds(name) for name in models]
    costs = {
        "seeds": [Cell(str(len(setting.trainings.get(name, ())) or "failed")) for name in models],
        "trials": [Cell(str(setting.tuned.get(name, NO_VALUE))) for name in models],
        "train (s)": [Cell(_seconds(train)) for train, _ in seconds],
        "predict (s)": [Cell(_seconds(predict)) for _, predict in seconds],
    }
    if not setting.tuned:
        del costs["trials"]
    remarks = setting.remarks
    notes = [
        *(_unclear(standings[0], setting) if standings else ()),
        *_of_models(setting),
        *_of_tests(setting, tests),
        *(note for note in infos_among(remarks) if note.code not in _SAID_OF_TESTS),
    ]
    columns = {it.test: list(_column(setting, it, models)) for it in standings}
    return Sheet(title, models, columns, costs, notes + method(setting), warnings_among(remarks))


def _seconds(seconds: float | None) -> str:
    return number(seconds and round(seconds, 3), 2)


def _column(setting: "Setting", standing: Standing, models: list[str]) -> Iterator[Cell]:
    best, close = standing.best, standing.close
    for name in models:
        found = standing.estimate(name)
        if found.value is None:
            yield Cell(setting.note(name, standing.test).partition(":")[0])
        else:
            ends = [number(end, DECIMALS) for end in (found.low, found.high) if end is not None]
            yield Cell(number(found.value, DECIMALS), ", ".join(ends), name in best, name in close)


def _unclear(standing: Standing, setting: "Setting") -> Iterator[str]:
    """The pairs of the leading test that this run cannot order, those with the best model first."""
    best, unit = standing.best, unit_of(setting.records[0])
    pairs = [it for it in standing.pairs.values() if it.verdict == "unclear" and it.gap]
    pairs.sort(key=lambda it: it.model not in best and it.against not in best)
    if len(best) == 1 and not standing.close:
        yield f"On {standing.test}, {best[0]} is clearly the best."
    for pair in pairs[:MOST_LISTED]:
        yield f"On {standing.test}, {pair.model} against {pair.against} is unclear: {enough(pair, unit)}."
    if len(pairs) > MOST_LISTED:
        yield f"{len(pairs):,} pairs are unclear on {standing.test}. pairs(details=True) has them all."


def enough(pair: Pair, unit: str) -> str:
    if (least := pair.detectable) is None:
        return about("they have the same value for every user", unit)
    assert pair.gap is not None
    noise = (
        f"{pair.noise} are the larger noise"
        if pair.gap.training_error
        else "all the noise seen is the users'"
    )
    gap, shown = (number(it, DECIMALS) for it in (abs(pair.gap.value), least))
    shown = "no difference" if math.isinf(least) else shown
    return f"they differ by {gap}, and this run could show {shown} with 80% power; {about(noise, unit)}"


def _of_models(setting: "Setting") -> Iterator[str]:
    yield from (f"{name} failed: {error}" for name, error in setting.failed.items())
    if steady := [name for name in setting.models if name in setting.steady]:
        yield f"The lists of {listed(steady)} did not change with the seed."
    if setting.tuned:
        tuned = [f"{name} ({count(trials, 'trial')})" for name, trials in setting.tuned.items()]
        rest = [name for name in setting.models if name not in setting.tuned and name not in setting.failed]
        yield f"Tuned: {listed(tuned)}." + f" Not tuned: {listed(rest)}." * bool(rest)


def _of_tests(setting: "Setting", tests: list[str]) -> Iterator[str]:
    trained = [name for name in setting.models if name not in setting.failed]
    for direction, words in ((False, "Lower is better"), (None, "Neither way is better")):
        if such := [test for test in tests if setting.standings[test].higher_is_better is direction]:
            yield f"{words} for {listed(such)}."
    subjects: dict[str, list[str]] = {}  # tests that share a note share a line
    for test in tests:
        notes = {name: setting.note(name, test) for name in trained}
        for note in filter(None, dict.fromkeys(notes.values())):
            names = [name for name in trained if notes[name] == note]
            subjects.setdefault(note, []).append(test + f" of {listed(names)}" * (names != trained))
    yield from (f"{', '.join(names)}: {note.rstrip('.')}." for note, names in subjects.items())
    for record in setting.records[:1]:
        scores = [it for it in scores_of(record, only_shown=True) if it.name in tests]
        yield from (f"The {it.name} is {caveat}." for it in scores if (caveat := it.caveat(record)))


def method(setting: "Setting") -> list[str]:
    if not setting.records:
        return []
    record, trained = setting.records[0], [name for name, own in setting.trainings.items() if own]
    once = [name for name in trained if len(setting.trainings[name]) == 1 and name not in setting.steady]
    covers = about("95% intervals and verdicts cover the choice of users", unit_of(record))
    if once == trained:
        covers += ". With one training of each model, they leave out the luck of training."
    else:
        covers += " and the luck of training."
        covers += f" They leave out that luck for {listed(once)}, trained only once." * bool(once)
    return [covers + " Verdicts allow for all pairs of one test, by Holm's method." * (len(trained) > 2)]


def orders(study: "Experiment", tests: list[str]) -> list[str]:
    lines = []
    for test in dict.fromkeys(tests):
        for first, second, found in study.agreements(test):
            where = f"from ({first.title}) to ({second.title})"
            if found.tau is None:
                continue
            line = f"On {test}, the order of {found.models} models {'changes' if found.reversals else 'holds'} {where}"
            line += f": Kendall's tau is {found.tau:.2f}."
            for clear, words in ((True, "beyond noise"), (False, "perhaps by noise")):
                if pairs := [f"{it.model} / {it.against}" for it in found.reversals if it.clear is clear]:
                    line += f" Reversed, {words}: {listed(pairs, MOST_LISTED)}."
            lines.append(line)
    return lines


def terminal(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    lines = []
    for sheet in sheets:
        names = [printable(name) for name in ("model", *sheet.models)]
        room = _name_room(sheet)
        lines += [*textwrap.wrap(printable(sheet.title), WIDTH), *warning_lines(sheet.warnings, WIDTH), ""]
        for block in _blocks(sheet):
            rows = list(map("  ".join, zip(*(_padded(*column) for column in block), strict=True)))
            for place, (name, row) in enumerate(zip(names, rows, strict=True)):
                if cell_len(name) > room:
                    lines += textwrap.wrap(name, WIDTH)
                    name = ""
                lines.append(f"{name}{' ' * (room - cell_len(name))}  {row}".rstrip())
                lines += ["-" * min(room + 2 + cell_len(row), WIDTH)] * (place == 0)
            lines.append("")
        lines += [*map(_bullet, sheet.all_notes("*", "~")), ""]
    return "\n".join([*lines, *map(_bullet, notes)]).rstrip()


def _bullet(note: str) -> str:
    return textwrap.fill(f"- {printable(note)}", WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _name_room(sheet: Sheet) -> int:
    return max(
        size for name in ("model", *sheet.models) if (size := cell_len(printable(name))) <= _NAME_WIDTH
    )


def _padded(heading: str, cells: list[Cell]) -> list[str]:
    """The heading and the cells, all of one width, with the figures under each other."""
    size = max(len(it.text) for it in cells) if cells else 0
    texts = [printable(heading)] + [
        f"{it.text:>{size}}{'*' if it.best else '~' if it.close else ' '} {it.interval and f'[{it.interval}]'}".rstrip()
        for it in cells
    ]
    width = max(map(cell_len, texts))
    return [text + " " * (width - cell_len(text)) for text in texts]


def _blocks(sheet: Sheet) -> list[list[tuple[str, list[Cell]]]]:
    """The columns in groups that fit the width of a terminal, which is about that of a page. Costs stay together."""
    blocks: list[list[tuple[str, list[Cell]]]] = []
    left = 0
    for group in (*([it] for it in sheet.tests.items()), list(sheet.costs.items())):
        width = sum(cell_len(_padded(*column)[0]) + 2 for column in group)
        if width > left:
            blocks.append([])
            left = WIDTH - _name_room(sheet)
        blocks[-1] += group
        left -= width
    return blocks


def _rows(
    models: list[str],
    columns: Sequence[tuple[str, list[Cell]]],
    text: Callable[[str], str],
    figure: Callable[[Cell], str],
) -> list[list[str]]:
    """The headings, and then each model."""
    body = [[text(name), *(figure(cells[row]) for _, cells in columns)] for row, name in enumerate(models)]
    return [["model", *(text(heading) for heading, _ in columns)], *body]


def markdown(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    def figure(cell: Cell) -> str:
        return cell.marked("**%s**", "%s†") + f" ({cell.interval})" * bool(cell.interval)

    lines = []
    for sheet in sheets:
        head, *body = (
            f"| {' | '.join(row)} |" for row in _rows(sheet.models, sheet.columns, markdown_text, figure)
        )
        lines += [
            f"### {markdown_text(sheet.title)}",
            "",
            *markdown_warnings(sheet.warnings),
            head,
            f"|---|{'--:|' * len(sheet.columns)}",
            *body,
            "",
        ]
        lines += [*(f"- {markdown_text(note)}" for note in sheet.all_notes("Bold", "†")), ""]
    return "\n".join([*lines, *(f"{markdown_text(note)}\n" for note in notes)])


def latex(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    def figure(cell: Cell) -> str:
        if not cell.text[-1].isdigit():
            return "--" if cell.text == NO_VALUE else cell.text
        value = latex_figure(cell.text)
        if cell.best and "e" not in cell.text:
            value = rf"\textbf{{{cell.text.replace('-', '$-$')}}}"
        elif cell.best:
            value = rf"\textbf{{\boldmath{value}}}"
        interval = rf" {{\scriptsize {latex_figure(cell.interval)}}}" * bool(cell.interval)
        return value + r"\textsuperscript{\dag}" * cell.close + interval

    lines = []
    for sheet in sheets:
        caption = latex_text(" ".join([f"{sheet.title}.", *sheet.warnings]))
        lines += [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
        for block in _blocks(sheet):
            head, *body = (" & ".join(row) + r" \\" for row in _rows(sheet.models, block, latex_text, figure))
            lines += [rf"\begin{{tabular}}{{l{'r' * len(block)}}}", r"\toprule", head, r"\midrule", *body]
            lines += [r"\bottomrule", r"\end{tabular}", r"\par\medskip"]
        text = latex_text(" ".join([*sheet.all_notes("Bold", "†"), *(notes if sheet is sheets[-1] else ())]))
        lines += [r"\raggedright\footnotesize " + text.replace("†", r"\dag{}"), r"\end{table}", ""]
    return "\n".join(lines)


def html(sheets: Sequence[Sheet], notes: Sequence[str]) -> str:
    """A notebook styles the table itself."""

    def text(words: str) -> str:
        return escape(printable(words))

    def figure(cell: Cell) -> str:
        interval = f'<br><small style="white-space:nowrap">[{cell.interval}]</small>' * bool(cell.interval)
        return cell.marked("<b>%s</b>", "%s†") + interval

    parts = []
    for sheet in sheets:
        head, *body = _rows(sheet.models, sheet.columns, text, figure)
        rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body)
        parts += [
            f"<h4>{text(sheet.title)}</h4>",
            *(f"<p><b>Warning:</b> {text(note)}</p>" for note in sheet.warnings),
            '<div style="overflow-x:auto"><table>',
            f"<thead><tr><th>{'</th><th>'.join(head)}</th></tr></thead><tbody>{rows}</tbody></table></div><ul>",
            *(f"<li>{text(note)}</li>" for note in sheet.all_notes("Bold", "†")),
            "</ul>",
        ]
    parts += [f"<p>{text(note)}</p>" for note in notes]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
