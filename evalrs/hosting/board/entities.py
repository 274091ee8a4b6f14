"""What a board holds, as plain values with no e-mail address, and the ways in which it says no."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from evalrs.errors import InputError

Status = Literal["queued", "scored", "failed", "withdrawn"]
Part = Literal["public", "private"]


@dataclass(frozen=True)
class Team:
    """A team, as the public sees it."""

    id: str
    name: str


@dataclass(frozen=True)
class Entry:
    """One submission. `fault` and `file_name` are for its team and the organizer only.

    The exception is a withdrawn entry, whose `fault` is the organizer's reason.
    """

    id: int
    team_id: str
    phase: str
    arrived_at: datetime
    status: Status
    digest: str = ""
    file_name: str = ""
    fault: str | None = None
    chosen: bool = False
    origin_id: int | None = None  # the entry of an earlier phase that this one scores again
    kept: bool = True  # False if it was refused on arrival: then its file is not stored, and it is not public
    label: str = ""  # the team's own name for it, which is public
    # What went wrong, if it failed through the board's fault. It may quote the truth: for the organizer only.
    cause: str | None = None


@dataclass(frozen=True)
class Summary:
    """The part of a `Scored` that a row of the board needs."""

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    marks: list[str] = field(default_factory=list)
    draws: bytes = b""  # little-endian float64
    model: str = ""


@dataclass(frozen=True)
class Verdict:
    """What re-running a team's final entry found. All of it is public."""

    outcome: Literal["plausible", "implausible", "inconclusive"]
    rerun_score: float | None = None
    rerun_interval: tuple[float, float] | None = None
    runs: int = 0
    summary: str = ""


@dataclass(frozen=True)
class Standing:
    """A team's counted entry in a phase, and how many scored entries it was picked from."""

    team: Team
    entry: Entry
    summary: Summary
    entries: int
    verdict: Verdict | None = None


class Refused(InputError):
    """A request that the board turns down, with its HTTP status."""

    status = 422
    retry_after: int | None = None


class Unauthorized(Refused):
    """The token is missing or wrong."""

    status = 401


class Closed(Refused):
    """The phase or the registration is not open."""

    status = 403


class Banned(Refused):
    """The team has been banned."""

    status = 403


class NotFound(Refused):
    """There is no such team, entry or phase."""

    status = 404


class Conflict(Refused):
    """The request clashes with what the board already holds."""

    status = 409


class TooLarge(Refused):
    """The upload is over the size limit."""

    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__(f"This is over the board's limit of {limit / 2**20:g} MiB. Send a smaller file.")


class TooOften(Refused):
    """The quota or the rate limit is used up."""

    status = 429

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after
