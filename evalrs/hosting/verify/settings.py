"""What the organizer decides about a verification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.challenge.scores import OFFICIAL_ANCHORS, phase_two
from evalrs.errors import InputError
from evalrs.hosting.sandbox.limits import GIB, Limits
from evalrs.hosting.verify.judge import MAX_RUNS, Rule, Values
from evalrs.metrics.rectest import RecTest

MAX_ATTEMPTS = 10**6
FOLD_LIMITS = Limits(memory=16 * GIB, disk=4 * GIB)


@dataclass(frozen=True)
class Settings:
    """The number of runs, the limits and the environment of a verification."""

    runs: int = 5
    attempts: int = 1
    replay: bool = True
    limits: Limits = FOLD_LIMITS  # `seconds` is for all the folds of a run
    python: str | None = None
    build_online: bool = False
    allow_unconfined: bool = False
    requirements: Path | None = None  # in place of the entry's

    def __post_init__(self) -> None:
        for name, value, most in (("runs", self.runs, MAX_RUNS), ("attempts", self.attempts, MAX_ATTEMPTS)):
            if not 1 <= value <= most:
                raise InputError(f"--{name} is {value}. Give a whole number from 1 to {most:,}.")
        if self.requirements and not self.requirements.is_file():
            raise InputError(
                f"There is no file {self.requirements}. Give --requirements a requirements file."
            )


def _without_gate(values: Values) -> float:
    return phase_two(values, replace(OFFICIAL_ANCHORS, gate=0))


@dataclass(frozen=True)
class Scoring:
    """The score that a verification checks, by default that of 2022. Claims are compared on `smooth`, which is the
    score without its hit-rate gate.
    """

    score: Rule = phase_two
    smooth: Rule = _without_gate
    tests: Sequence[RecTest] = tuple(test for test in CHALLENGE_TESTS if test.name != "stats")
    rounded: bool = False  # the rules read ROUNDED, which does not follow from the nine values
