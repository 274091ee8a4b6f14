"""A comparison in words, and as a table of text."""

from collections.abc import Sequence

from evalrs.io.text_table import DECIMALS, Cell, Column, TextTable, words
from evalrs.io.wording import NO_VALUE, count, number, percent, plural, printable
from evalrs.results.differences import Difference
from evalrs.results.experiment_text import change_text
from evalrs.results.pairing import HitChanges
from evalrs.results.weak_slices import WeakGroups


def moved(counts: HitChanges, k: int, row: str, first_training: bool) -> str:
    return (
        f"{plural(row).title()}, once for each fold{' of the first training' if first_training else ''}: "
        f"{counts.gained:,} gained a hit within {k} recommendations, "
        f"{counts.lost:,} lost one, {counts.both:,} have one under both and {counts.neither:,} under neither."
    )


def hurt(found: WeakGroups, model: str, overall: Difference | None, most: int = 3) -> str:
    """Name the groups that `model` hurt. `overall` is its difference in the same test. The text has users' words."""
    if not found.searched:
        return ""
    if not found.groups and overall and overall.verdict == "worse":
        return printable(
            f"All groups lost alike: {found.test} changed by {change_text(overall)} overall, and none of the "
            f"{found.searched:,} groups tried lost clearly more than the rest."
        )
    if not found.groups:
        return printable(f"No group was clearly hurt in {found.test}, of {found.searched:,} tried.")
    sentences: list[str] = []
    for group in found.groups[:most]:
        assert group.baseline is not None
        if found.is_rate and not group.by_target:
            before = percent(group.baseline)
            after = percent(max(group.baseline + group.value, 0.0))
            rest = f"{100 * group.rest:+.1f} points"
        else:
            before, after = (
                number(value, DECIMALS) for value in (group.baseline, round(group.baseline + group.value, 12))
            )
            rest = number(group.rest, DECIMALS, signed=True)
        who = "It also" if sentences else model
        measure = f"{found.test} per held-out item" if group.by_target else found.test
        moved = "fell" if group.value < 0 else "rose"
        sentences.append(
            f"{who} hurt {group.title(found.unit)} ({count(group.users, found.unit)}): "
            f"{measure} {moved} there from {before} to {after}, and changed by {rest} elsewhere."
        )
    if more := len(found.groups[most:]):
        sentences.append(f"It hurt {count(more, 'more group')}, which may overlap with these.")
    return printable(" ".join(sentences))


def table(
    rows: Sequence[Difference], title: str, summary: Sequence[str], *, all_slices: bool, sliced: str | None
) -> TextTable:
    """Return one model's rows against the baseline. `sliced` is the test whose slices were asked for."""
    shown = [row for row in rows if all_slices or row.slice is None or row.is_clear]
    notes = list(filter(None, summary))
    if any(row.slice is not None and row.test != sliced for row in shown):
        notes.append(f"A slice's row shows its hit rate{f'; under {sliced}, that test' if sliced else ''}.")
    if hidden := len(rows) - len(shown):
        notes.append(f"Not shown: {count(hidden, 'slice')} with no clear change.")
    columns = [
        Column("base", [Cell(number(row.baseline, DECIMALS)) for row in shown]),
        Column("new", [Cell(number(row.value, DECIMALS)) for row in shown]),
        Column("change", [Cell(change_text(row)) for row in shown]),
        Column("95% interval", list(map(_interval, shown))),
        Column("p", [Cell(NO_VALUE if row.p_adjusted is None else f"{row.p_adjusted:.3f}") for row in shown]),
        Column("verdict", [words(row.verdict) for row in shown]),
    ]
    names = [printable(row.test).strip() if row.slice is None else f"  {row.slice}" for row in shown]
    return TextTable(title, "test", names, columns, notes)


def _interval(row: Difference) -> Cell:
    if row.low is None:
        return words(NO_VALUE)
    return Cell(
        "", interval=(number(row.low, DECIMALS, signed=True), number(row.high, DECIMALS, signed=True))
    )
