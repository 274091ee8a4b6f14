"""Tables whose rows are points with error bars. Positions are percentages, so they fit any width."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from evalrs.io.wording import count, percent, plural, spans, typeset_lift
from evalrs.metrics.rectest import RecTestInfo, meaning
from evalrs.reports.background import rate_of
from evalrs.reports.chapters import Change, Chapter
from evalrs.reports.reported_model import ReportedModel, SlicedHitRates, number, p_text, points
from evalrs.results.estimates import SliceEstimate
from evalrs.results.protocol import reference_scores
from evalrs.results.result import scores_of
from evalrs.results.slice_attributes import HISTORY, POPULARITY
from evalrs.results.weak_slices import WeakGroup

MAX_SLICES_SHOWN = 25
MAX_GROUPS_SHOWN = 8
MAX_PAIRS_SHOWN = 100

_COUNTS = {
    HISTORY: "The slices count the rows that the model had of each user.",
    POPULARITY: "The slices count the held-out item's train users.",
    "query popularity": "The slices count the train users of the last item shown.",
}

signed = partial(number, signed=True)


@dataclass(frozen=True)
class Scale:
    """The range of values that a row of error bars spans."""

    low: float
    high: float

    @classmethod
    def over(cls, lanes: Iterable["PlottedValue"], *, centred: bool = False, zero: bool = True) -> "Scale":
        """Return a scale that spans all the bars. With `zero`, no small difference looks large."""
        numbers = [each for lane in lanes for each in lane.numbers] + ([0.0] if zero else [])
        low = min(numbers)
        high = max(numbers)
        return cls(min(low, -high), max(high, -low)) if centred else cls(low, high)

    def at(self, value: float) -> float:
        # Halves, since the difference of two finite numbers may overflow.
        width = self.high / 2 - self.low / 2
        return round(100 * ((value / 2 - self.low / 2) / width), 2) if width > 0 else 50.0


@dataclass(frozen=True)
class PlottedValue:
    """One result's point, its interval, and what chance alone would give: a `band`, or a `tick`."""

    subject: ReportedModel | None
    value: float | None
    low: float | None = None
    high: float | None = None
    band: tuple[float, float] | None = None
    tick: float | None = None
    note: str = ""
    flag: str = ""
    show: Callable[[float | None], str] = number

    @property
    def numbers(self) -> list[float]:
        return [
            each
            for each in (self.value, self.low, self.high, self.tick, *(self.band or ()))
            if each is not None
        ]

    @property
    def text(self) -> str:
        return self.show(self.value)

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.show(self.low)} to {self.show(self.high)}"


@dataclass(frozen=True)
class BarRow:
    """One row of points with error bars."""

    title: str
    about: str
    lanes: list[PlottedValue]
    scale: Scale = Scale(0, 0)
    place: int = 0  # in the ranking


@dataclass(frozen=True)
class Panel:
    """A titled group of rows of error bars."""

    title: str
    about: str
    rows: list[BarRow]
    lines: list[tuple[ReportedModel, str]] = field(default_factory=list)
    footnote: str = ""


def ranking(chapter: Chapter) -> list[BarRow]:
    """The headline of each model, and of the lists that need none."""
    test = chapter.headline
    known = reference_scores(chapter.first.record)
    ranks = len(chapter.subjects) > 2
    rows = []
    for place, subject in enumerate(chapter.ranked, start=1):
        note = _told_apart(chapter, subject) if ranks else ""
        lane = replace(_test_lane(subject, test), tick=known.popular, note=note)
        rows.append(BarRow(subject.name, _effort(subject), [lane], place=place * ranks))
    for title, value in (("Most popular items", known.popular), ("Random items", known.random)):
        if value is not None:
            rows.append(BarRow(title, "needs no model", [PlottedValue(None, value, tick=known.popular)]))
    return on_one_scale(rows)


def pair_rows(chapter: Chapter) -> list[BarRow]:
    """Each pair on the headline, as the higher in the ranking less the lower. Neighbours come first."""
    pairs = list(chapter.standing().pairs.values())
    places = {pair: sorted(map(chapter.place, (pair.model, pair.against))) for pair in pairs}
    kept = sorted(pairs, key=lambda key: (places[key][1] - places[key][0], places[key][0]))[:MAX_PAIRS_SHOWN]
    rows = []
    for pair in sorted(kept, key=places.__getitem__):
        pair = pair.seen_from(chapter.ranked[places[pair][0] - 1].name)
        least = pair.detectable if pair.verdict == "unclear" else None
        note = _joined(
            [
                typeset_lift(pair.lift),
                p_text(pair.p_adjusted),
                f"detectable: {number(least)}" if least is not None else "",
            ]
        )
        lane = PlottedValue(
            None, pair.difference, pair.low, pair.high, note=note, flag=pair.verdict, show=signed
        )
        rows.append(BarRow(pair.model, f"against {pair.against}", [lane]))
    return on_one_scale(rows)


def score_rows(chapter: Chapter) -> list[BarRow]:
    rows = []
    for score in scores_of(chapter.first.record, only_shown=True):
        lanes = [_test_lane(subject, score.name) for subject in chapter.featured]
        caveat = score.caveat(chapter.first.record)
        lanes = [replace(lane, note=_joined([*lane.note.split("; "), caveat])) for lane in lanes]
        about = meaning_of(chapter.first, chapter.tests[score.name])
        rows.append(BarRow(score.name[:1].upper() + score.name[1:], about, lanes))
    return rows


def rows_of_tests(subjects: Sequence[ReportedModel], only: str = "") -> list[BarRow]:
    """Return a row for each test that has something to show for some model."""
    rows = []
    for name, info in {name: info for subject in subjects for name, info in subject.tests.items()}.items():
        lanes = [_test_lane(subject, name) for subject in subjects]
        if only in ("", name) and any(
            lane.value is not None or _stated(lane.subject, name) for lane in lanes
        ):
            rows.append(BarRow(name, meaning_of(subjects[0], info), lanes, Scale.over(lanes)))
    return rows


def meaning_of(subject: ReportedModel, info: RecTestInfo) -> str:
    return meaning(subject.worded(info.description) if info.key else info.description, info.higher_is_better)


def difference_rows(change: Change) -> list[BarRow]:
    """Return a row of error bars for each test's difference."""
    rows = []
    for test, difference in change.differences.items():
        values = " → ".join(number(side.estimate(test).value) for side in (change.old, change.new))
        note = _joined([values, typeset_lift(difference.lift), p_text(difference.p_adjusted)])
        lane = PlottedValue(
            change.new,
            difference.difference,
            difference.low,
            difference.high,
            note=note,
            flag=difference.verdict,
            show=signed,
        )
        rows.append(BarRow(test, "", [lane], Scale.over([lane], centred=True)))
    return rows


def hurt_rows(change: Change) -> list[BarRow]:
    def note(group: WeakGroup) -> str:
        before = group.baseline or 0.0
        return f"{number(before)} → {number(round(before + group.value, 12))}; the rest {signed(group.rest)}"

    return _group_rows(change.new, change.hurt.groups if change.hurt else [], note, signed)


def weak_rows(subject: ReportedModel) -> list[BarRow]:
    def note(group: WeakGroup) -> str:
        return f"{percent(group.value)} against {percent(group.rest)}"

    return _group_rows(subject, subject.weak.groups if subject.weak else [], note, points)


def slice_panels(subjects: Sequence[ReportedModel]) -> list[Panel]:
    """A single slice has nothing to be set against."""
    keys = (
        key
        for subject in subjects
        for key, slicing in subject.slicings.items()
        if len(slicing.found.slices) > 1
    )
    return [
        _slice_panel({subject: subject.slicings[key] for subject in subjects if key in subject.slicings})
        for key in dict.fromkeys(keys)
    ]


def on_one_scale(rows: list[BarRow], *, zero: bool = True) -> list[BarRow]:
    scale = Scale.over((lane for row in rows for lane in row.lanes), zero=zero)
    return [replace(row, scale=scale) for row in rows]


def _told_apart(chapter: Chapter, subject: ReportedModel) -> str:
    close = sorted(
        chapter.place(name)
        for both, pair in chapter.standing().pairs.items()
        if subject.name in both and not pair.is_clear
        for name in both - {subject.name}
    )
    if subject.name not in chapter.standing().models:
        return "no value"
    return f"no significant difference from {spans(close)}" if close else "stands apart"


def _effort(subject: ReportedModel) -> str:
    setting = subject.setting
    trainings = len(subject.trainings)
    seconds = sum(seconds or 0.0 for seconds in setting.seconds(subject.name))
    parts = [
        "the same for any seed"
        if subject.name in setting.steady
        else count(trainings, "seed") * (trainings > 1),
        f"tuned in {count(setting.tuned.get(subject.name, 0), 'trial')}"
        if subject.name in setting.tuned
        else "",
        f"{number(round(seconds, 3), decimals=1)} s" if seconds else "",
    ]
    return " · ".join(filter(None, parts))


def _test_lane(subject: ReportedModel, name: str) -> PlottedValue:
    record = subject.record
    found = subject.estimate(name)
    if found.value is None:
        why = "failed" if name in record.failed else "skipped" if name in record.skipped else "no value"
        return PlottedValue(subject, None, note=_stated(subject, name) or why)
    chance = "" if found.chance is None else f"by chance {number(found.chance)}, {p_text(found.p_value)}"
    return PlottedValue(
        subject, found.value, found.low, found.high, tick=found.chance, note=_joined([found.note, chance])
    )


def _stated(subject: ReportedModel | None, name: str) -> str:
    """What a user's test gave in place of a number. It may hold ids."""
    measures = subject.record.measures(name) if subject and not subject.private else []
    stated = measures[0].report() if measures and measures[0].value is None else None
    return f"in the first fold: {str(stated)[:300]}" if isinstance(stated, dict | list | str) else ""


def _group_rows(
    subject: ReportedModel,
    groups: Sequence[WeakGroup],
    note: Callable[[WeakGroup], str],
    show: Callable[[float | None], str],
) -> list[BarRow]:
    """Return a row of error bars for each group that a search found."""
    rows = []
    for group in groups[:MAX_GROUPS_SHOWN]:
        lane = PlottedValue(
            subject,
            group.gap,
            group.low,
            group.high,
            note=f"{note(group)}; {p_text(group.p_adjusted)}",
            show=show,
        )
        per = "held-out item" if group.by_target else subject.row
        rows.append(
            BarRow(group.title(subject.unit), f"{count(group.users, subject.unit)}; by {per}", [lane])
        )
    return on_one_scale(rows)


def _slice_panel(slicings: dict[ReportedModel, SlicedHitRates]) -> Panel:
    """Return the panel of hit rates by slice."""
    (subject, first) = next(iter(slicings.items()))
    rows = dict[str, BarRow]()
    for who, slicing in slicings.items():
        for part in slicing.found.slices:
            size = f"{part.size:,} {plural('item' if slicing.of_targets else subject.row)}"
            if subject.row == "user" and not slicing.of_targets:
                size = count(part.users, "user")  # one may be tested in several folds
            row = rows.setdefault(part.name, BarRow(slicing.name(part, subject.unit), size, []))
            row.lanes.append(_slice_lane(who, part, slicing.found.overall))
    names = list(rows)
    notes = [subject.worded(_COUNTS.get(first.title, "") * (not first.test))]
    if all(name.isdecimal() and len(name) < 20 for name in names if not name.startswith("(")):
        names.sort(key=lambda name: (name.startswith("("), len(name), name))
    if len(names) > MAX_SLICES_SHOWN:
        notes.append(f"The {MAX_SLICES_SHOWN} of {len(names):,} slices that lie lowest against chance.")
        names = sorted(names, key=lambda name: min(map(_room_below, rows[name].lanes)))[:MAX_SLICES_SHOWN]
    # The bands say what is large here, and would be too thin to see on a scale from zero.
    shown = on_one_scale([rows[name] for name in names], zero=False)
    notes += ["Q1 is the lowest quantile."] if "Q1" in names else []
    notes.append(f"The scale runs from {percent(shown[0].scale.low)} to {percent(shown[0].scale.high)}.")
    longest = max(slicings, key=lambda subject: subject.length)
    about = rate_of(longest, of_targets=first.of_targets, k=first.k)
    return Panel(first.title, about, shown, list(_chance_lines(slicings)), " ".join(notes).strip())


def _chance_lines(slicings: dict[ReportedModel, SlicedHitRates]) -> Iterator[tuple[ReportedModel, str]]:
    for who, slicing in slicings.items():
        if slicing.test and slicing.found.chance is not None:
            chance = f"by chance {number(slicing.found.chance)} ({p_text(slicing.found.p_value)})"
            yield who, f"{slicing.test} is {number(slicing.found.value)}, {chance}"


def _slice_lane(subject: ReportedModel, part: SliceEstimate, overall: float | None) -> PlottedValue:
    side = "below" if part.hit_rate < part.chance_low else "above" if part.hit_rate > part.chance_high else ""
    band = (part.chance_low, part.chance_high)
    note = f"{side} its band" if side else ""
    return PlottedValue(subject, part.hit_rate, part.low, part.high, band, overall, note, show=percent)


def _room_below(lane: PlottedValue) -> float:
    return (lane.value or 0.0) - (lane.band[0] if lane.band else 0.0)


def _joined(notes: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, notes)))
