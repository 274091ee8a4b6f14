"""An off-policy estimate in words, and as tables for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalrs.io.text_table import Cell, Column, TextTable, to_terminal, words, wrapped
from evalrs.io.wording import NO_VALUE, count, lift_text, listed, number, percent
from evalrs.notes import infos_among, warnings_among
from evalrs.reports.verdict import Statement
from evalrs.results.differences import Difference
from evalrs.results.policy_estimate import PolicyEstimate, SliceValue, slice_values

Figures = Mapping[str, Any]

MEANINGS = {
    "snips": "the answer: rewards under importance weights, over the sum of the weights",
    "logged": "what the logging policy earned",
    "ips": "a check: the same weighted rewards, over the number of rows",
    "dm": "the reward model's own guess, which the log cannot check",
    "dr": "that guess, corrected by the weighted rewards",
    "rips": "with weights for the whole list down to each row, so items may compete",
}
_FEW_CLICKS = 10
_MAX_NAMED = 4


def outcome(estimate: PolicyEstimate, figures: Figures) -> str:
    """Return one sentence on whether the policy would beat what was logged."""
    if is_the_logged(figures):
        return f"{estimate.model} shows what the log did, and earns {number(figures['value'])} a row."
    if figures["verdict"] is None:
        return f"This log gives no verdict on {estimate.model}."
    if figures["verdict"] == "unclear":
        return f"This log cannot tell whether {estimate.model} would beat what was logged."
    share = lift_text(figures["difference"] / figures["logged"]).lstrip("+-") if figures["logged"] else ""
    way = "more" if figures["verdict"] == "better" else "less"
    return f"{estimate.model} would earn {f'{share} {way}'.strip()} than what was logged."


def opening(figures: Figures, slices: Sequence[SliceValue]) -> list[Statement]:
    """Return by how much, what that rests on, for whom, and what would settle an open question."""
    if is_the_logged(figures):
        return []
    points = [Statement("By how much.", _amount(figures)), _grounds(figures)]
    if figures["verdict"] == "unclear":
        points.append(Statement("What would settle it.", _what_would_settle(figures)))
    if figures["verdict"] is None and figures.get("rips_verdict"):
        points.append(Statement("By rips.", _by_rips(figures)))
    if slices and figures["verdict"]:
        points.append(Statement("For whom.", _for_whom(slices)))
    return points


def is_the_logged(figures: Figures) -> bool:
    return figures["max_weight"] == figures["mean_weight"] == 1 and not figures["difference"]


def size_of(figures: Figures) -> str:
    rows = count(figures["rows"], "row")
    return rows if figures["unit"] == "row" else f"{rows} of {count(figures['units'], figures['unit'])}"


def method(figures: Figures) -> list[str]:
    """Return what the numbers assume."""
    names = listed([name for name in ("snips", "ips", "dm", "dr") if name in figures])
    independent = f"The 95% intervals take each {figures['unit']} as independent"
    if figures["unit"] != "user":
        independent += ", since the log names no users. They are too narrow if a few users make most of it"
    if is_the_logged(figures):
        return [f"{independent}."]
    return [
        f"Values are rewards per row. {names} assume that a reward does not depend on the other items of the list.",
        f"{independent}.",
    ]


def estimators(figures: Figures) -> Iterator[tuple[str, float, float | None, float | None]]:
    """Yield each estimator that has a value, with the ends of its interval."""
    for name in ["logged"] if is_the_logged(figures) else MEANINGS:
        if name in figures:
            prefix = "" if name == "snips" else f"{name}_"
            yield name, figures[name], figures.get(f"{prefix}low"), figures.get(f"{prefix}high")


def estimate_text(estimate: PolicyEstimate, by: Sequence[str] = ()) -> str:
    """The slices of the columns `by` are all shown. Of the others, only those with a clear difference are."""
    figures = estimate.to_dict()
    slices = [] if is_the_logged(figures) and not by else slice_values(estimate, columns=by)
    notes = estimate.remarks
    names, values, lows, highs = zip(*estimators(figures), strict=True)
    columns = [
        Column("value", [Cell(number(value)) for value in values]),
        Column("95% interval", list(map(_interval, lows, highs))),
    ]
    title = f"{estimate.model} on {estimate.data.name}: {size_of(figures)}"
    tables = [TextTable(title, "estimator", names, columns, [], warnings_among(notes))]
    if shown := [part for part in slices if by or part.difference.is_clear]:
        tables.append(_slice_table(shown))
    points = [f"{point.lead} {point.text}" for point in opening(figures, slices)]
    parts = [
        f"{wrapped(outcome(estimate, figures))}\n{to_terminal([], points)}".rstrip(),
        to_terminal(tables, [*method(figures), *infos_among(notes)]),
    ]
    return "\n\n".join(parts)


def _amount(figures: Figures) -> str:
    text = f"It would earn about {number(figures['value'])} a row, against the logged {number(figures['logged'])}"
    if figures["verdict"] is None:
        return f"{text}, but that estimate has no interval: see the warning."
    ends = [figures["difference_low"], figures["difference_high"]]
    text += f". The difference lies from {' to '.join(number(end, signed=True) for end in ends)}"
    if figures["logged"]:
        # A policy cannot earn less than nothing.
        lifts = [lift_text(max(end / figures["logged"], -1)) for end in ends]
        text += f", or {' to '.join(lifts)} of the logged value"
    return f"{text} (95%)."


def _by_rips(figures: Figures) -> str:
    ends = " to ".join(number(figures[f"rips_difference_{end}"], signed=True) for end in ("low", "high"))
    return (
        f"With weights for whole lists, it would earn about {number(figures['rips'])} a row. That differs from the "
        f"logged value by {ends} (95%), so the verdict is {figures['rips_verdict']}."
    )


def _grounds(figures: Figures) -> Statement:
    clicks = figures["effective_clicks"]
    text = (
        f"Under their weights, the {figures['rows']:,} rows are worth {figures['ess']:,.0f} rows of the policy's own, "
        f"and their rewards {clicks:,.1f} effective clicks. The weights average {figures['mean_weight']:.2f}, where 1 "
        f"is expected, and reach {figures['max_weight']:,.1f}."
    )
    return Statement("What it rests on.", text, alarming=clicks < _FEW_CLICKS)


def _what_would_settle(figures: Figures) -> str:
    """Say how much more logged traffic would decide between two policies."""
    if figures["effective_clicks"] < 1 and not figures["support_alarm"]:
        return (
            "The policy's own rows have next to no reward, so the log cannot say how many more it would take."
        )
    if needed := figures["rows_needed"]:
        is_rough = figures["effective_clicks"] < _FEW_CLICKS
        caveat = (
            " With so few effective clicks it may well shrink, and then take many more." if is_rough else ""
        )
        return (
            f"If the difference stays as it is, about {needed:,} rows would show it, which is "
            f"{needed / figures['rows']:,.1f} times this log.{caveat}"
        )
    if figures["support_alarm"]:
        return (
            f"The log lacks up to {percent(figures['unsupported'])} of the policy, so more rows help only if they show "
            "those items. `evalrs explore` does that, given lists that hold them."
        )
    return "The two are so close that even 10,000 times this log would not tell them apart."


def _for_whom(slices: Sequence[SliceValue]) -> str:
    sentences = []
    for verdict, way in (("better", "more"), ("worse", "less")):
        if names := [str(part.slice) for part in slices if part.difference.verdict == verdict]:
            sentences.append(f"It would earn {way} where {listed(names, _MAX_NAMED)}.")
    if rest := sum(not part.difference.is_clear for part in slices):
        which = f"{'the other' if sentences else 'any of the'} {count(rest, 'slice')}"
        sentences.append(f"There is no significant difference in {which}.")
    return " ".join(sentences)


def _slice_table(slices: Sequence[SliceValue]) -> TextTable:
    rows: list[Difference] = [part.difference for part in slices]
    columns = [
        Column("rows", [Cell(f"{part.rows:,}") for part in slices]),
        Column("logged", [Cell(number(row.baseline)) for row in rows]),
        Column("policy", [Cell(number(row.value)) for row in rows]),
        Column("difference, 95%", [_interval(row.low, row.high, signed=True) for row in rows]),
        Column("verdict", [words(row.verdict) for row in rows]),
    ]
    return TextTable("", "slice", [str(part.slice) for part in slices], columns)


def _interval(low: float | None, high: float | None, *, signed: bool = False) -> Cell:
    if low is None:
        return words(NO_VALUE)
    return Cell("", interval=(number(low, signed=signed), number(high, signed=signed)))
