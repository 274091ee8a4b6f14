"""The JSON API for readers and teams, and what it takes and gives."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from evalrs.hosting.board import finals, uploads
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Entry, NotFound, Status, Summary, Team, TooLarge
from evalrs.hosting.board.pages.data import BoardTable, as_json
from evalrs.hosting.board.source import Interval, View
from evalrs.hosting.board.uploads import blob_path
from evalrs.hosting.board.web.context import Here, Member, spool
from evalrs.hosting.board.web.site import attachment
from evalrs.hosting.tasks.base import Scored

Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]
BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
FILE_BODY: dict[str, Any] = {"requestBody": {"required": True, "content": BYTES}}


class Fault(BaseModel):
    """Why a request was refused."""

    detail: str


class PhaseInfo(BaseModel):
    """A phase, with its dates and its quota."""

    name: str
    opens: datetime | None
    closes: datetime | None
    counts: str
    quota_per_day: int = Field(description="0 is no quota.")
    rescores: str | None


class Challenge(BaseModel):
    """The challenge and its phases."""

    title: str
    task: str
    time_zone: str
    max_upload_bytes: int
    open_phase: str | None
    phases: list[PhaseInfo]


class Registration(BaseModel):
    """A request to register a team."""

    name: str
    email: str


class Repository(BaseModel):
    """The git repository of a final entry."""

    url: str


class EntryInfo(BaseModel):
    """An entry and its scores."""

    id: int
    team_id: str
    phase: str
    arrived_at: datetime
    status: Status
    label: str = Field(description="The team's own name for it.")
    metrics: dict[str, float] = {}
    intervals: dict[str, Interval] = {}
    marks: list[str] = []


class ScoreDetails(BaseModel):
    """The metrics of an entry, with their intervals and notes."""

    metrics: dict[str, float]
    intervals: dict[str, Interval]
    not_computed: dict[str, str]
    notes: list[str]
    tables: dict[str, list[dict[str, Any]]]


class EntryDetails(EntryInfo):
    """An entry, with the details of each part of its score."""

    parts: dict[str, ScoreDetails] = Field(description="`public`, and after the close `private`.")


class OwnEntry(EntryInfo):
    """An entry as its own team sees it."""

    fault: str | None
    repeated: bool = Field(False, description="The board had this upload already, and counts it once.")
    notes: list[str] = []
    ranked_by: str
    rank: int | None = Field(None, description="The team's place in the entry's phase.")
    teams: int | None = None
    counted_entry: int | None = None
    not_apart_from: list[int] = []


class TeamHistory(BaseModel):
    """A team and all its entries."""

    id: str
    name: str
    entries: list[EntryInfo]


def entry_fields(entry: Entry, score: Summary | Scored | None) -> dict[str, Any]:
    """What anyone may know of an entry."""
    known = {
        name: getattr(entry, name) for name in ("id", "team_id", "phase", "arrived_at", "status", "label")
    }
    return known | {name: getattr(score, name) for name in ("metrics", "intervals", "marks") if score}


router = APIRouter(prefix="/api/v1", responses={"4XX": {"model": Fault}})


@router.get("/challenge", tags=["read"])
def challenge(here: Here) -> Challenge:
    """The task, its phases, quotas and size limit."""
    config = here.board.config
    phase = config.open_phase(here.board.now())
    return Challenge(
        title=config.title,
        task=config.task,
        time_zone=config.time_zone,
        max_upload_bytes=here.board.max_bytes,
        open_phase=phase.name if phase else None,
        phases=[PhaseInfo.model_validate(phase, from_attributes=True) for phase in config.phases],
    )


@router.get("/phases/{phase}", tags=["read"])
def ranking(
    here: Here,
    phase: str,
    view: View | None = None,
    sort: str | None = None,
    offset: Offset = 0,
    limit: Limit = 1000,
) -> BoardTable:
    """A phase's ranking. `sort` names a column."""
    table = here.board.table(phase, view=view)
    return as_json(table, table.sorted_by(sort)[offset : offset + limit])


@router.get("/teams/{team_id}", tags=["read"])
def history(here: Here, team_id: str, offset: Offset = 0, limit: Limit = 1000) -> TeamHistory:
    """A team's entries, newest first."""
    team = here.board.team(team_id)
    found = here.board.history(team.id, offset=offset, limit=limit)
    entries = [EntryInfo(**entry_fields(*pair)) for pair in found]
    return TeamHistory(id=team.id, name=team.name, entries=entries)


@router.get("/entries/{entry_id}", tags=["read"])
def entry_details(here: Here, entry_id: int) -> EntryDetails:
    """An entry's values, intervals, notes and tables. Where the truth is hidden, details wait for the close."""
    entry, _ = here.board.public_entry(entry_id)
    scores = here.board.scores(entry)
    parts = {
        str(part): ScoreDetails.model_validate(scored, from_attributes=True)
        for part, scored in scores.items()
    }
    return EntryDetails(**entry_fields(entry, scores.get("public")), parts=parts)


@router.post("/teams", status_code=201, tags=["take part"])
def register(here: Here, request: Request, form: Registration) -> Team:
    """Register a team. The token is sent by mail, or by the organizer."""
    return here.signups.register(request, form.name, form.email).team


@router.post("/teams/{team_id}/entries", status_code=202, openapi_extra=FILE_BODY, tags=["take part"])
async def upload(
    here: Here, team: Member, request: Request, file_name: str = "", label: str = ""
) -> OwnEntry:
    """The body is the file. Once this answers 202 the entry is on disk. Sending it again is harmless."""
    here.count_upload(team)
    file = await spool(request, here.board.max_bytes)
    receipt = await run_in_threadpool(here.take, team, file, file_name, label=label)
    if receipt.refusal:
        raise receipt.refusal
    answer = await run_in_threadpool(_own, here.board, receipt.entry)
    return answer.model_copy(update={"repeated": receipt.repeated})


@router.get("/teams/{team_id}/entries/{entry_id}", tags=["take part"])
def own_entry(here: Here, team: Member, entry_id: int) -> OwnEntry:
    """An entry's status, its fault if it failed, and the team's place."""
    return _own(here.board, uploads.own_entry(here.board, team, entry_id))


def _own(board: Board, entry: Entry) -> OwnEntry:
    scored = board.scores(entry).get("public")
    ranked_by = board.task.columns()[0].name
    answer = OwnEntry(**entry_fields(entry, scored), fault=entry.fault, ranked_by=ranked_by)
    if scored:
        table = board.table(entry.phase, view="public")
        answer.notes = scored.notes
        answer.teams = len(table.rows)
        if row := table.row_of(entry.team_id):
            answer.rank = row.rank
            answer.counted_entry = row.entry.id
            answer.not_apart_from = table.closeness.places_near(row)
    return answer


@router.get(
    "/teams/{team_id}/entries/{entry_id}/file",
    response_class=Response,
    responses={200: {"content": BYTES}},
    tags=["take part"],
)
def own_file(here: Here, team: Member, entry_id: int) -> Response:
    """The entry's file, as the board keeps it."""
    entry = uploads.own_entry(here.board, team, entry_id)
    if not entry.kept:
        raise NotFound(f"Entry {entry_id} was refused on arrival, so its file was not kept.")
    return attachment(blob_path(here.board.folder, entry.digest), f"entry-{entry_id}")


@router.put("/teams/{team_id}/choice/{entry_id}", status_code=204, tags=["take part"])
def choose(here: Here, team: Member, entry_id: int) -> None:
    """Make this the entry that counts, in a phase where teams choose."""
    uploads.choose(here.board, team, entry_id)


@router.put("/teams/{team_id}/final/url", status_code=204, tags=["take part"])
def final_url(here: Here, team: Member, repository: Repository) -> None:
    """Name the public repository that the organizer re-runs."""
    here.count_upload(team)
    finals.set_final_url(here.board, team.id, repository.url)


@router.put("/teams/{team_id}/final/zip", status_code=204, openapi_extra=FILE_BODY, tags=["take part"])
async def final_zip(here: Here, team: Member, request: Request) -> None:
    """Send the code that the organizer re-runs, as a zip."""
    here.count_upload(team)
    file = await spool(request, finals.final_limit(here.board))
    if file is None:
        raise TooLarge(finals.final_limit(here.board))

    def store() -> None:
        with here.loaded(file) as content:
            finals.set_final_zip(here.board, team.id, content)

    await run_in_threadpool(store)
