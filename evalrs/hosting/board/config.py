"""challenge.toml: what an organizer decides."""

import os
import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from evalrs.errors import InputError
from evalrs.hosting.board.entities import NotFound
from evalrs.hosting.board.text import contact_address, email_address, local_time
from evalrs.io.files import read_toml

CONFIG_NAME = "challenge.toml"
DATABASE_VARIABLE = "EVALRS_BOARD_DATABASE"
Counts = Literal["best", "last", "chosen"]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(BaseModel):
    """A table of challenge.toml. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid")


class Phase(Section):
    """Open from `opens` up to, but not at, `closes`."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$")
    opens: datetime | None = None
    closes: datetime | None = None
    rescores: str | None = None
    counts: Counts | None = None
    quota_per_day: Count | None = None
    ranked_by: Literal["entries", "reruns"] = "entries"
    options: dict[str, Any] = {}

    @field_validator("opens", "closes", mode="before")
    @classmethod
    def _whole_days(cls, value: Any, info: Any) -> Any:
        return _moment(value, end=info.field_name == "closes")

    def has_closed(self, now: datetime) -> bool:
        return self.closes is not None and now >= self.closes

    def takes_uploads(self, now: datetime) -> bool:
        return not self.rescores and (self.opens is None or self.opens <= now) and not self.has_closed(now)


class Server(Section):
    """Where the board listens, and which database it uses."""

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    public_url: str = Field(default="", pattern=r"^(https?://[!-~]+)?$")
    database: str = ""

    @property
    def is_open_to_others(self) -> bool:
        """Whether another machine can reach the board, directly or through a proxy."""
        hosts = [self.host, urlsplit(self.public_url).hostname or self.host]
        return not all(re.fullmatch(r"localhost|::1|127(\.\d+){3}", host) for host in hosts)


class Mail(Section):
    """The SMTP server through which the board writes to teams."""

    host: str = Field(min_length=1)
    port: int = Field(587, ge=1, le=65535)
    sender: str
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str = ""

    @field_validator("sender")
    @classmethod
    def _one_address(cls, value: str) -> str:
        return email_address(value)


class Bucket(Section):
    """The S3 bucket that the board polls for 2022-style uploads."""

    bucket: str = Field(pattern=r"^[A-Za-z0-9._-]{3,63}$")
    region: str = "us-west-2"
    endpoint_url: str = Field("", pattern=r"^(https?://[!-~]+)?$")
    poll_seconds: Positive = 30


class Limits(Section):
    """A rate of 0 is no limit."""

    upload_mib: Positive | None = None
    final_entry_mib: Positive = 64
    requests_per_minute: Count = 600
    uploads_per_minute: Count = 20
    registrations_per_hour: Count = 20
    scoring_minutes: Positive = 30


class Config(Section):
    """The whole of challenge.toml."""

    format: Literal[1] = 1
    title: str = Field("Leaderboard", min_length=1, max_length=120)
    about: str = ""
    instructions: str = ""
    contact: str | None = None  # None in a file from before this setting, whose `instructions` may name one
    data_source: str = Field(default="", pattern=r"^(https?://[!-~]+|official|synthetic(:[a-z]+)?)?$")
    task: str
    reference: str = "reference"
    time_zone: str = "UTC"
    counts: Counts = "best"
    quota_per_day: Count = 0
    registration: Literal["open", "closed"] = "open"
    final_entries_close: datetime | None = None
    private_ranking: Literal["at_close", "on_command"] = "at_close"
    new_ids: bool = False
    options: dict[str, Any] = {}
    phases: list[Phase] = Field(min_length=1)
    server: Server = Server()
    mail: Mail | None = None
    s3: Bucket | None = None
    limits: Limits = Limits()

    @field_validator("final_entries_close", mode="before")
    @classmethod
    def _whole_days(cls, value: Any) -> Any:
        return _moment(value, end=True)

    @field_validator("contact")
    @classmethod
    def _address_or_page(cls, value: str | None) -> str | None:
        return value and contact_address(value)

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        zone_named(value)
        return value

    @model_validator(mode="after")
    def _in_order(self) -> "Config":
        self.final_entries_close = self._in_zone(self.final_entries_close)
        earlier: dict[str, Phase] = {}
        for phase in self.phases:
            phase.opens = self._in_zone(phase.opens)
            phase.closes = self._in_zone(phase.closes)
            _check_phase(phase, earlier)
            phase.counts = "last" if phase.rescores else phase.counts or self.counts
            phase.quota_per_day = self.quota_per_day if phase.quota_per_day is None else phase.quota_per_day
            earlier[phase.name] = phase
        return self

    def _in_zone(self, moment: datetime | None) -> datetime | None:
        return moment and moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(timezone.utc)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.time_zone)

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.server.host, self.server.host)
        address = f"http://[{host}]" if ":" in host else f"http://{host}"
        return self.server.public_url.rstrip("/") or f"{address}:{self.server.port}"

    @property
    def ask(self) -> str:
        """The sentence that sends a team to the organizer."""
        return f"Ask the organizer: {self.contact}" if self.contact else "Ask the organizer."

    def phase(self, name: str) -> Phase:
        for phase in self.phases:
            if phase.name == name:
                return phase
        names = ", ".join(phase.name for phase in self.phases)
        raise NotFound(f"There is no phase {name[:40]!r}. The phases are: {names}.")

    def open_phase(self, now: datetime) -> Phase | None:
        return next((phase for phase in self.phases if phase.takes_uploads(now)), None)

    def why_shut(self, now: datetime) -> str:
        """Why no upload is taken now; empty if one is."""
        if self.open_phase(now):
            return ""
        for phase in self.phases:
            if not phase.rescores and phase.opens and phase.opens > now:
                opens = f"{local_time(phase.opens, self.zone)} {self.time_zone}"
                return f"No phase is open. Send your file when {phase.name!r} opens, at {opens}."
        return "The challenge has closed and takes no more entries."

    def takes_finals(self, now: datetime) -> bool:
        return self.final_entries_close is None or now < self.final_entries_close

    def has_begun(self, phase: Phase, now: datetime) -> bool:
        if phase.rescores and not self.phase(phase.rescores).has_closed(now):
            return False
        return phase.opens is None or phase.opens <= now

    def has_closed(self, now: datetime) -> bool:
        """Return whether no phase takes uploads, now or later."""
        return all(phase.rescores or phase.has_closed(now) for phase in self.phases)

    @property
    def closes(self) -> datetime | None:
        """Return when the last phase that takes uploads closes."""
        return [phase for phase in self.phases if not phase.rescores][-1].closes

    def rescores_the_last(self, phase: Phase) -> bool:
        return bool(phase.rescores) and self.phase(str(phase.rescores)).closes == self.closes

    def day_of(self, moment: datetime) -> tuple[datetime, datetime]:
        """The calendar day around `moment` in the challenge's zone. It may have 23 or 25 hours."""
        start = datetime.combine(moment.astimezone(self.zone).date(), time(), self.zone)
        return start.astimezone(timezone.utc), (start + timedelta(days=1)).astimezone(timezone.utc)

    def database_url(self, folder: Path) -> str:
        return os.environ.get(DATABASE_VARIABLE) or self.server.database or sqlite_url(folder)


def sqlite_url(folder: Path) -> str:
    return f"sqlite:///{folder.resolve() / 'board.sqlite3'}"


def zone_named(name: str) -> tzinfo:
    try:
        return timezone.utc if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"{name!r} is not a time zone. Use a name like UTC or Europe/Rome") from error


def _moment(value: Any, *, end: bool) -> Any:
    """A bare date is that whole day: something that closes on the 5th is still open on the 5th."""
    if isinstance(value, str):
        value = date.fromisoformat(value) if len(value) == 10 else value
    elif value is not None and not isinstance(value, date):
        raise ValueError("write a date like 2030-01-31 or 2030-01-31T18:00:00")
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value + timedelta(days=int(end and value < date.max)), time())
    return value


def _check_phase(phase: Phase, earlier: dict[str, Phase]) -> None:
    if phase.name in earlier:
        raise ValueError(f"two phases are named {phase.name!r}; rename one")
    if phase.opens and phase.closes and phase.closes <= phase.opens:
        raise ValueError(f"phase {phase.name!r} closes before it opens; correct its dates")
    uploading = [other for other in earlier.values() if not other.rescores]
    if phase.rescores:
        if phase.rescores not in [other.name for other in uploading]:
            raise ValueError(f"phase {phase.name!r} must rescore an earlier phase that takes uploads")
    elif uploading:
        before = uploading[-1]
        phase.opens = phase.opens or before.closes
        if before.closes is None or phase.opens is None or phase.opens < before.closes:
            raise ValueError(f"phases {before.name!r} and {phase.name!r} overlap; close the first sooner")


def first_fault(error: ValidationError) -> str:
    """One line for a person: where, and what is wrong."""
    fault = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    unknown = fault["type"] == "extra_forbidden"
    message = "no such setting; check its spelling" if unknown else fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def read_config(folder: Path) -> Config:
    path = folder / CONFIG_NAME
    if not path.is_file():
        raise InputError(f"{folder} holds no {CONFIG_NAME}. Make a board with: evalrs board init {folder}")
    written = read_toml(path)
    if isinstance(version := written.get("format"), int) and version > 1:
        raise InputError(f"{path} has format {version}, from a newer evalrs. Upgrade evalrs.")
    try:
        return Config.model_validate(written)
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error).rstrip('.')}.") from error
