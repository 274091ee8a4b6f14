"""What the numbers come to, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalrs.io.wording import count, listed, percent, plural, typeset_lift
from evalrs.reports.chapters import Change, Chapter
from evalrs.reports.reported_model import ReportedModel, SlicedHitRates, number
from evalrs.results import comparison_text, experiment_text
from evalrs.results.estimates import Estimate
from evalrs.results.pairing import hit_changes
from evalrs.results.protocol import reference_scores
from evalrs.results.result import ranked_among
from evalrs.stats.gaps import holm
from evalrs.stats.means import ALPHA

_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "unclear": "does not differ significantly from",
    "differs": "differs from",
}
_MOST_HARMFUL = 4  # models whose hurt groups the opening names
# A model finds almost nothing new if its recall of new items is under this share of that of repeats.
_REPLAYS = 0.05


@dataclass(frozen=True)
class Statement:
    """One finding at the top of a report."""

    lead: str
    text: str
    alarming: bool = False


def outcome(chapter: Chapter, test: str) -> str:
    """One sentence on how the models stand."""
    on = f"on {'the ' if test in chapter.first.scores else ''}{test}"
    valued = [subject for subject in chapter.subjects if subject.estimate(test).value is not None]
    if not valued:
        return f"There is no value {on}."
    if len(valued) == 1:
        return f"{valued[0].name} scores {_figure(valued[0].estimate(test))} {on}."
    if len(chapter.subjects) == 2:
        (old, new) = valued
        found = chapter.changes[0].differences.get(test)
        relation = _RELATIONS.get(found.verdict if found and found.low is not None else "")
        values = f"{_figure(new.estimate(test))} against {_figure(old.estimate(test))}"
        if found and (lift := typeset_lift(found.lift)):
            values += f", a change of {lift}"
        return f"{new.name} {relation or 'cannot be tested against'} {old.name} {on}: {values}."
    standing = chapter.standing(test)
    models = count(len(valued), "model")
    if not standing.best:
        return f"The {models} are not ranked, since neither way is better {on}."
    (best, *tied) = standing.best
    close = standing.in_order(list(standing.close))
    figure = _figure(standing.estimate(best))
    if not (tied or close):
        return f"{best} is clearly the best of {models} {on}, with {figure}."
    return f"{best} leads {models} {on} with {figure}, but does not differ significantly from {_some([*tied, *close])}."


def opening(chapter: Chapter, *, search: bool = True) -> list[Statement]:
    """What follows the headline. `search` also looks at slices, which takes a moment."""
    leader = chapter.ranked[0]
    changes = chapter.changes
    points = [
        *_repeats(leader),
        *_reference_scores(leader, chapter.headline),
        *_hurt(changes),
        *_hit_rate(leader),
    ]
    points += [point for subject in chapter.ranked[1:] for point in _repeats(subject) if point.alarming]
    if changes:
        points += [*_enough(chapter, changes[0]), *_other_tests(chapter, changes[0])]
        points += [Statement("By the suite's score,", outcome(chapter, test)) for test in chapter.leading[1:]]
    elif search:
        points += fairness(leader)
    return [*points, *_missing(chapter)]


def fairness(subject: ReportedModel) -> list[Statement]:
    return [*_weakest(subject), *_evenness(subject)]


def moved(change: Change) -> str:
    old = change.old
    new = change.new
    counts = hit_changes(old.record, new.record, old.k)
    longer = max(old, new, key=lambda subject: subject.length)
    cases = count(
        sum(vars(counts).values()),
        "test case" if old.row == "user" and len(old.record.folds) > 1 else old.row,
    )
    return f"Of {cases}, {counts.gained:,} gained a hit {longer.within(old.k)} and {counts.lost:,} lost one."


def _figure(found: Estimate) -> str:
    return number(found.value) + (
        f" ({number(found.low)} to {number(found.high)})" if found.low is not None else ""
    )


def _some(names: list[str]) -> str:
    """Names may have commas of their own."""
    return listed(names) if len(names) <= 2 else f"{len(names)} others"


def _reference_scores(subject: ReportedModel, test: str) -> Iterator[Statement]:
    """Say how the model stands against lists that need no model."""
    known = reference_scores(subject.record, test)
    found = subject.estimate(test)
    if known.popular is None or found.value is None:
        return
    text = f"The most popular items score {number(known.popular)}, and random ones {number(known.random)}."
    depth = subject.tests[test].k or subject.record.suite.depth
    if subject.has_lists and subject.length < depth and not ranked_among(subject.record):
        yield Statement(
            "For scale:",
            f"{text} That is with {depth} recommendations, where {subject.name} makes {subject.length}.",
        )
    elif found.low is None or found.high is None:
        yield Statement("For scale:", text)
    elif found.high < known.popular:
        yield Statement("For scale:", f"{text} {subject.name} is below the popular ones.", alarming=True)
    elif found.low <= known.popular:
        yield Statement("For scale:", f"{text} The popular ones lie within {subject.name}'s interval.")
    else:
        if known.popular and not _only_replays(subject):  # popular lists cannot replay, so it would flatter
            text += f" {subject.name} scores {found.value / known.popular:,.1f} times as much as the popular ones."
        yield Statement("For scale:", text)


def _recalls(subject: ReportedModel) -> tuple[float | None, float | None]:
    """Return the shares found of the held-out items that are repeats, and of those that are new."""
    values = {
        info.key.partition("@")[0]: subject.estimate(name).value for name, info in subject.tests.items()
    }
    return values.get("RepeatRecall"), values.get("ExploreRecall")


def _only_replays(subject: ReportedModel) -> bool:
    repeats, new = _recalls(subject)
    return repeats is not None and new is not None and new < _REPLAYS * repeats


def _repeats(subject: ReportedModel) -> Iterator[Statement]:
    repeats, new = _recalls(subject)
    if repeats is None or new is None:
        return
    shares = f"{percent(repeats)} of the held-out items that were had or seen before, and {percent(new)} of the new ones"
    if _only_replays(subject):
        lead = f"{subject.name} finds {'almost ' if new else ''}nothing new:"
        yield Statement(lead, f"it replays what is already known. It finds {shares}.", alarming=True)
    else:
        yield Statement("Repeats:", f"{subject.name} finds {shares}.")


def _hit_rate(subject: ReportedModel) -> Iterator[Statement]:
    if subject.hit_rate and (found := subject.estimate(subject.hit_rate)).value is not None:
        sure = f" ({percent(found.low)} to {percent(found.high)})" if found.low is not None else ""
        share = f"{percent(found.value)} of {plural(subject.row)}{sure}"
        yield Statement("Hits:", f"{subject.name} finds a held-out item {subject.within()} for {share}.")


def _hurt(changes: list[Change]) -> Iterator[Statement]:
    searched = [change for change in changes if change.hurt and change.hurt.searched]
    harmful = [change for change in searched if change.hurt and change.hurt.groups]
    for change in (harmful or searched[:1])[:_MOST_HARMFUL]:
        assert change.hurt is not None
        overall = change.differences.get(change.hurt.test)
        text = comparison_text.hurt(change.hurt, change.new.name, overall, most=2 if len(changes) == 1 else 1)
        lead = f"From {change.old.name} to {change.new.name}:" if len(changes) > 1 else "Who was hurt:"
        if not harmful and len(searched) > 1:
            text += " Nor did any other model hurt one group more than the rest."
        yield Statement(lead, text, alarming=bool(harmful or (overall and overall.verdict == "worse")))
    if more := [change.new.name for change in harmful[_MOST_HARMFUL:]]:
        yield Statement("More harm:", f"groups were also hurt by {listed(more)}.", alarming=True)


def _enough(chapter: Chapter, change: Change) -> Iterator[Statement]:
    """Say how large a test would have to be, if the two best models do not differ significantly."""
    names = [subject.name for subject in chapter.ranked[:2]]
    pair = chapter.standing().pairs.get(frozenset(names))
    if pair and pair.verdict == "unclear":
        why = experiment_text.enough(pair.seen_from(names[0]), change.old.unit)
        yield Statement("Too close to call:", f"{listed(names)}; {why}.")


def _other_tests(chapter: Chapter, change: Change) -> Iterator[Statement]:
    others = {
        test: difference
        for test, difference in change.differences.items()
        if test not in (chapter.headline, *change.old.scores)
    }
    sentences = [
        f"{verdict} on {listed(tests, 6)}"
        for verdict in ("worse", "better")
        if (tests := [test for test in others if others[test].verdict == verdict])
    ]
    if others:
        text = f"is {'; and '.join(sentences)}" if sentences else "is not clearly better or worse on any"
        yield Statement("Other tests:", f"Against {change.old.name}, {change.new.name} {text}.")


def _missing(chapter: Chapter) -> Iterator[Statement]:
    for name, error in chapter.failed.items():
        yield Statement(f"{name} failed{':' if error else '.'}", error, alarming=True)
    for subject in chapter.featured:
        if not subject.has_lists:
            yield Statement("Not on this page:", subject.lack)
    records = [subject.record for subject in chapter.subjects]
    failed = [test for test in chapter.tests if any(test in run.failed for run in records)]
    skipped = sum(any(test in run.skipped for run in records) for test in chapter.tests)
    parts = ([f"{listed(failed)} failed"] if failed else []) + (
        [f"{count(skipped, 'test')} could not run"] if skipped else []
    )
    if parts:
        yield Statement("Not measured:", f"{', and '.join(parts)}. The warnings and the remarks say why.")


def _evenness(subject: ReportedModel) -> Iterator[Statement]:
    split = {key: slicing for key, slicing in subject.slicings.items() if len(slicing.found.slices) > 1}
    if subject.slicings and not any(slicing.found.overall for slicing in subject.slicings.values()):
        yield Statement("No hits,", "so the slices have nothing to tell apart.")
        return
    uneven = _beyond_chance({key: slicing.found.p_value or 1.0 for key, slicing in split.items()})
    for key in uneven:
        yield Statement(f"Uneven by {split[key].title},", f"beyond chance{_span(subject, split[key])}.")
    if even := [slicing.title for key, slicing in split.items() if key not in uneven]:
        yield Statement("No clear gap", f"by {listed(even)}.")


def _beyond_chance(p_values: dict[str, float]) -> list[str]:
    """Return the findings that are significant by Holm's method, since one of many is bound to look like a finding."""
    adjusted, _ = holm(list(p_values.values()))
    return [name for name, p_value in zip(p_values, adjusted, strict=True) if p_value <= ALPHA]


def _span(subject: ReportedModel, slicing: SlicedHitRates) -> str:
    # By their bounds, so that a slice of three users is not the one that is quoted.
    parts = slicing.found.slices
    low = min(parts, key=lambda part: part.high)
    high = max(parts, key=lambda part: part.low)
    if low.hit_rate >= high.hit_rate:
        return ""
    return (
        f": {percent(low.hit_rate)} {_of(subject, slicing.of_targets)} for “{slicing.name(low, subject.unit)}”, "
        f"against {percent(high.hit_rate)} for “{slicing.name(high, subject.unit)}”"
    )


def _of(subject: ReportedModel, of_targets: bool) -> str:
    return "of held-out items are found" if of_targets else f"of {plural(subject.row)} have a hit"


def _weakest(subject: ReportedModel) -> Iterator[Statement]:
    if subject.weak and subject.weak.groups:
        weakest = subject.weak.groups[0]
        rates = (
            f"{percent(weakest.value)} {_of(subject, weakest.by_target)}, "
            f"against {percent(weakest.rest)} for the rest"
        )
        yield Statement(
            "Weakest group:",
            f"{weakest.title(subject.unit)} ({count(weakest.users, subject.unit)}), where {rates}.",
        )
    elif subject.weak and subject.weak.searched:
        yield Statement("No weak group", f"was found among {subject.weak.searched:,} searched.")
