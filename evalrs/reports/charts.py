"""Hit rate by the length of the list, and the headline against coverage and time. Positions are percentages."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from evalrs.io.wording import percent, plural, time_text
from evalrs.lists.outcomes import PAD
from evalrs.metrics.accuracy import Metric
from evalrs.metrics.beyond_accuracy import coverage
from evalrs.metrics.measures import Mean
from evalrs.reports.bars import PlottedValue
from evalrs.reports.chapters import MAX_FEATURED, Chapter
from evalrs.reports.reported_model import ReportedModel, number
from evalrs.results.estimates import Resampled
from evalrs.results.intervals import estimate
from evalrs.results.time_series import TimeSeries, changes_of_task

CUTS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Axis:
    """An axis of a chart."""

    title: str
    ticks: dict[float, str]  # with their labels; the axis runs from the first to the last
    log: bool = False

    @classmethod
    def from_zero(cls, title: str, values: Sequence[float], *, shares: bool = False) -> "Axis":
        low = min(*values, 0.0)
        high = max(*values, 0.0)
        fifth = high / 5 - low / 5 or 0.002
        unit = 10.0 ** math.floor(math.log10(fifth))
        step = next(unit * size for size in (1, 2, 5, 10, 20) if unit * size >= fifth * (1 - 1e-9))
        first = math.floor(low / step + 1e-9)
        ticks = [
            step * multiple for multiple in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)
        ]
        return cls(title, {tick: f"{100 * tick:g}%" if shares else f"{tick:g}" for tick in ticks})

    def at(self, value: float) -> float:
        low, high, value = (
            math.log(number) if self.log else number for number in (min(self.ticks), max(self.ticks), value)
        )
        return round(100 * (value - low) / (high - low), 2)


@dataclass(frozen=True)
class Dot:
    """One model's point on a chart."""

    x: float
    x_text: str
    lane: PlottedValue
    place: int = 0  # in the ranking, where that is its mark


@dataclass(frozen=True, eq=False)
class Series:
    """A line that is not a model of a report."""

    name: str
    series: int | None  # chooses its colour and its shape


@dataclass(frozen=True)
class Chart:
    """A line for each model that has several dots."""

    title: str
    x: Axis
    y: Axis
    dots: Mapping[Any, list[Dot]]  # by `ReportedModel` or `Series`
    notes: Sequence[str] = ()

    def path(self, subject: ReportedModel | Series, field: str) -> list[str]:
        """The points of a line through each dot's `value`, `low` or `high`."""
        heights = ((dot.x, getattr(dot.lane, field)) for dot in self.dots[subject])
        return [f"{self.x.at(x)},{100 - self.y.at(y):.2f}" for x, y in heights if y is not None]


def by_length(subjects: Sequence[ReportedModel]) -> Chart | None:
    dots = {subject: _by_length(subject) for subject in subjects if subject.has_users}
    if (longest := max((subject.length for subject in dots), default=1)) == 1:
        return None
    cuts = [k for k in CUTS if k * 1.4 <= longest] + [longest]
    x = Axis("k, the number of recommendations", {k: str(k) for k in cuts}, log=True)
    y = Axis.from_zero(
        f"Share of {plural(subjects[0].row)} with a hit within k recommendations", _heights(dots), shares=True
    )
    return Chart("Hit rate by length of list", x, y, dots)


def trade_offs(chapter: Chapter) -> Iterator[Chart]:
    """Each is left out unless two models have a place in it."""
    measured = next((name for name, info in chapter.tests.items() if info.key.startswith("Coverage@")), None)
    k = (measured and chapter.tests[measured].k) or chapter.first.k
    reach = _placed(
        chapter,
        lambda subject: subject.estimate(measured).value if measured else _coverage(subject, k),
        percent,
    )
    if len(reach) > 1:
        title = (
            "Share of the catalogue in anyone's first "
            f"{min(k, max(subject.length for subject in reach))} recommendations"
        )
        x = Axis.from_zero(title, [dot.x for (dot,) in reach.values()], shares=True)
        yield Chart("Accuracy against coverage", x, Axis.from_zero(chapter.headline, _heights(reach)), reach)
    cost = _placed(chapter, _seconds, lambda seconds: f"{number(seconds, decimals=1)} s")
    if len(cost) > 1:
        powers = [math.log10(dot.x) for (dot,) in cost.values()]
        ticks = [10.0**power for power in range(math.floor(min(powers)), math.floor(max(powers)) + 2)]
        x = Axis("Seconds to train and predict", {tick: f"{tick:g}" for tick in ticks}, log=True)
        yield Chart("Accuracy against time", x, Axis.from_zero(chapter.headline, _heights(cost)), cost)


def over_time(history: TimeSeries) -> Iterator[Chart]:
    """Yield a chart for each test, with the models and what popular lists score. Many models take several charts."""
    table = history.table.assign(at=history.seconds).dropna(subset=["value", "at"])
    for test, rows in table.groupby("test", sort=False):
        models = list(dict.fromkeys(rows.model))
        for first in range(0, len(models), MAX_FEATURED):
            yield _over_time(str(test), rows[rows.model.isin(models[first : first + MAX_FEATURED])])


def _over_time(test: str, rows: pd.DataFrame) -> Chart:
    """Return the chart of one test over time."""

    def dot(row: Any, value: float, low: float | None = None, high: float | None = None) -> Dot:
        known = [None if pd.isna(found) else found for found in (value, low, high)]
        return Dot(row.at, row.time, PlottedValue(None, known[0], low=known[1], high=known[2]))

    dots = {}
    notes = []
    for place, (model, own) in enumerate(rows.groupby("model", sort=False)):
        dots[Series(str(model), place)] = [dot(row, row.value, row.low, row.high) for row in own.itertuples()]
        notes += changes_of_task(own)
    popular = rows.dropna(subset="popular").drop_duplicates("at").sort_values("at")
    if len(popular):
        dots[Series("Most popular items", None)] = [dot(row, row.popular) for row in popular.itertuples()]
    x = _time_axis(np.unique(rows["at"]))
    return Chart(
        test,
        x,
        Axis.from_zero(f"{test}, with its 95% interval", _heights(dots)),
        dots,
        list(dict.fromkeys(notes)),
    )


def _time_axis(times: np.ndarray) -> Axis:
    """Label the first time, the last, and the one nearest to the middle if it has room."""
    if len(times) == 1:
        return Axis("", {times[0] - 1: "", times[0]: time_text(times[0]), times[0] + 1: ""})
    middle = times[np.argmin(np.abs(times - (times[0] + times[-1]) / 2))]
    has_room = 0.4 <= (middle - times[0]) / (times[-1] - times[0]) <= 0.6
    ticks = [times[0], middle, times[-1]] if has_room else [times[0], times[-1]]
    days = [time_text(tick).partition(" ")[0] for tick in ticks]
    labels = days if len(set(days)) == len(days) else map(time_text, ticks)
    return Axis("", dict(zip(ticks, labels, strict=True)))


def _placed(
    chapter: Chapter, x_of: Callable[[ReportedModel], float | None], show: Callable[[float], str]
) -> dict[ReportedModel, list[Dot]]:
    dots = {}
    for place, subject in enumerate(chapter.ranked, start=1):
        x = x_of(subject)
        estimated = subject.estimate(chapter.headline)
        if x is not None and estimated.value is not None:
            dots[subject] = [
                Dot(x, show(x), PlottedValue(subject, estimated.value, estimated.low, estimated.high), place)
            ]
    return dots


def _seconds(subject: ReportedModel) -> float | None:
    seconds = sum(seconds or 0.0 for seconds in subject.setting.seconds(subject.name))
    return max(seconds, 0.001) if seconds else None


def _coverage(subject: ReportedModel, k: int) -> float | None:
    """Compute the catalogue coverage for a suite that has no such test."""
    record = subject.record
    if record.catalogue is None or not subject.has_lists or not record.data.whole_catalogue:
        return None
    size = len(record.catalogue)
    lists = (fold.predictions.codes[:, :k] for fold in record.folds if fold.predictions)
    return fmean(coverage(np.where(codes < size, codes, PAD), size).value or 0.0 for codes in lists)


def _heights(dots: Mapping[Any, list[Dot]]) -> list[float]:
    return [value for own in dots.values() for dot in own for value in dot.lane.numbers]


def _by_length(subject: ReportedModel) -> list[Dot]:
    """Return the hit rate at each length of the list."""
    cuts = [k for k in CUTS if k < subject.length] + [subject.length]
    measures = [
        (fold.units, {str(k): Mean(Metric("HR", k).per_user(fold.outcomes)) for k in cuts})
        for fold in subject.record.folds
        if fold.outcomes
    ]
    return [
        Dot(
            int(k),
            f"k = {k}",
            PlottedValue(subject, estimated.value, estimated.low, estimated.high, show=percent),
        )
        for k, estimated in estimate(Resampled(measures)).tests.items()
    ]
