"""A phase's rule for the nine tests, and anchors.json, which `evalrs board calibrate` writes for it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.challenge.scores import (
    GROUPS,
    HIT_RATE_GATE,
    LEADERBOARD_TESTS,
    OFFICIAL_ANCHORS,
    Anchors,
    phase_one,
    phase_two,
    scored_tests,
)
from evalrs.challenge.suite import Rounded
from evalrs.errors import InputError, MissingInput
from evalrs.hosting.tasks.base import Column, Scored, Task
from evalrs.hosting.tasks.recsys import shares
from evalrs.io.files import read_text, write_atomic

Finite = Annotated[float, Field(allow_inf_nan=False)]

SCORE = "SCORE"
FAIRNESS = "MEAN_MRED"
ROUNDED = "ROUNDED"
RULES = ("mean", "anchored", "rounded", *LEADERBOARD_TESTS)
RULE_HELP = {
    "rule": '"mean" of the nine tests, "anchored" (2022\'s phase two), "rounded", or one test, such as "MRR"',
    "anchors": 'for "anchored": the file that `evalrs board calibrate` writes, or "official"',
}

Options = Mapping[str, Any]


class _Stored(BaseModel, extra="forbid"):
    """The content of anchors.json."""

    format: Literal[1] = 1
    baseline: dict[str, Finite]
    best: dict[str, Finite]
    gate: Finite = Field(HIT_RATE_GATE, ge=0, le=1)


def as_mapping(anchors: Anchors) -> dict[str, Any]:
    return {"baseline": dict(anchors.baseline), "best": dict(anchors.best), "gate": anchors.gate}


def to_anchors(stored: Any, where: object = "anchors") -> Anchors:
    try:
        found = (
            _Stored.model_validate_json(stored) if isinstance(stored, str) else _Stored.model_validate(stored)
        )
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f", {part}" for part in fault["loc"])
        raise InputError(f"{where}{place}: {fault['msg']}. Correct it, or calibrate again.") from error
    for name in LEADERBOARD_TESTS:
        if name not in found.baseline or name not in found.best or found.best[name] <= found.baseline[name]:
            raise InputError(f"{where}: {name} needs a baseline, and a best above it. Correct it.")
    return Anchors(found.baseline, found.best, found.gate)


def read_anchors(path: Path) -> Anchors:
    return to_anchors(read_text(path), path)


def write_anchors(path: Path, anchors: Anchors) -> None:
    write_atomic(path, json.dumps({"format": 1, **as_mapping(anchors)}, indent=2) + "\n")


def anchors_of(options: Options) -> Anchors:
    given = options.get("anchors", "official")
    return OFFICIAL_ANCHORS if given == "official" else to_anchors(given)


def score_of(values: Mapping[str, float | None], options: Options, *, gated: bool = True) -> float:
    """The phase's score, from the tests' values and `ROUNDED`. With no gate it is smooth, for an interval."""
    rule = options.get("rule", "mean")
    if rule == "mean":
        return phase_one(values)
    if rule == "anchored":
        anchors = anchors_of(options)
        return phase_two(values, anchors if gated else Anchors(anchors.baseline, anchors.best, 0.0))
    if rule == "rounded" and ROUNDED not in values:
        raise InputError(
            "The rounded score does not follow from the nine means. Use a phase with another rule."
        )
    if (value := values.get(ROUNDED if rule == "rounded" else rule)) is None:
        raise InputError(f"{rule} ranks this board, and has no value for this entry. Tell the organizer.")
    return value


def with_totals(values: Mapping[str, float], options: Options, *, gated: bool = True) -> dict[str, float]:
    """The score, the tests, the rounded score, and the mean of the MREDs that the board plots."""
    tests = scored_tests(values)
    gaps = [tests[name] for name in GROUPS["fairness"] if name in tests]
    fairness = {FAIRNESS: sum(gaps) / len(gaps)} if gaps else {}
    return {SCORE: score_of(values, options, gated=gated), **tests, ROUNDED: values[ROUNDED], **fairness}


def gate_of(options: Options) -> float:
    return anchors_of(options).gate if options.get("rule") == "anchored" else 0.0


class NineTests(Task):
    """The columns, the rules and the shares of a board whose suite is the challenge's."""

    plot_axes: tuple[str, str] | None = ("HIT_RATE", FAIRNESS)
    plot_labels: tuple[str, str] | None = ("Accuracy (hit rate)", "Fairness (mean of the MREDs; 0 is no gap)")
    metric_help = {  # noqa: RUF012
        SCORE: "What ranks, by the phase's rule.",
        **{test.name: test.info.description for test in CHALLENGE_TESTS},
        ROUNDED: Rounded.description,
        FAIRNESS: "The mean of the MREDs, which the board plots.",
        **shares.TERM_HELP,
    }

    def columns(self) -> list[Column]:
        return [Column(name) for name in (SCORE, *LEADERBOARD_TESTS, ROUNDED)]

    def resolve_options(self, options: Options, folder: Path) -> Options:
        if unknown := options.keys() - self.option_help.keys():
            raise InputError(
                f"There is no option {min(unknown)!r}. There are: {', '.join(self.option_help)}."
            )
        resolved = {"rule": "mean", **options}
        anchors = resolved.pop("anchors", "official")  # or calibrating would rescore the other phases too
        if resolved["rule"] not in RULES:
            raise InputError(f"rule is {resolved['rule']!r}. Use one of: {', '.join(RULES)}.")
        if resolved["rule"] != "anchored":
            return resolved
        if isinstance(anchors, str) and anchors != "official":
            if not (folder / anchors).is_file():
                raise MissingInput(f"{folder / anchors} does not exist yet. Run: evalrs board calibrate")
            anchors = as_mapping(read_anchors(folder / anchors))
        return {**resolved, "anchors": as_mapping(anchors_of({"anchors": anchors}))}

    def describe(self, options: Options) -> list[str]:
        rule = options.get("rule", "mean")
        if rule != "anchored":
            names = {"mean": "the mean of the nine tests", "rounded": "the rounded score, from 0 to 1"}
            return [f"SCORE is {names.get(rule, rule)}."]
        anchors = anchors_of(options)
        text = (
            "SCORE puts each test on a scale from a baseline (0) to the best of phase one (1), and weighs "
            f"accuracy, fairness and behaviour 1 : 1.5 : 1.5. It is −100 under a hit rate of {anchors.gate:g}."
        )
        if anchors == OFFICIAL_ANCHORS:
            text += " The anchors are those of the official 2022 data; on other data this score means little."
        return [text]

    def _shares(self, scored: Scored, options: Options) -> dict[str, float]:
        rule = options.get("rule", "mean")
        tests = scored_tests(scored.metrics)
        if rule == "mean":
            return shares.of_mean(tests)
        if rule == "anchored":
            return shares.of_anchored(tests, anchors_of(options))
        if rule == "rounded" and scored.terms:
            return shares.by_term_name(shares.of_rounded(scored.terms))
        return {}

    def _share_values(self, scored: Scored, options: Options) -> dict[str, float]:
        return shares.by_term_name(scored.terms) if options.get("rule") == "rounded" else scored.metrics

    def _gaps(self, ours: Scored, theirs: Scored, options: Options) -> dict[str, float]:
        if options.get("rule") == "rounded" and ours.terms and ours.terms.keys() == theirs.terms.keys():
            return shares.by_term_name(shares.rounded_gaps(ours.terms, theirs.terms))
        return super()._gaps(ours, theirs, options)
