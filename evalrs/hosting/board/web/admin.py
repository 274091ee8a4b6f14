"""The JSON API for organizers. A team's token opens none of it."""

from typing import Any

from fastapi import APIRouter, Response

from evalrs.hosting.board.entities import Status
from evalrs.hosting.board.organizer import EntryReport, FinalEntry
from evalrs.hosting.board.web import api
from evalrs.hosting.board.web.context import InCharge
from evalrs.hosting.board.web.site import attachment

router = APIRouter(prefix="/api/v1/organizer", tags=["organize"], responses={"4XX": {"model": api.Fault}})


@router.get("/teams")
def list_teams(organizer: InCharge) -> list[dict[str, Any]]:
    """The teams, with their addresses."""
    return organizer.teams()


@router.post("/teams/{team_id}/tokens", status_code=201)
def issue_token(organizer: InCharge, team_id: str) -> dict[str, str]:
    """Issue a further token for a team."""
    return {"token": organizer.issue_token(organizer.find(team_id))}


@router.delete("/teams/{team_id}/tokens")
def revoke_tokens(organizer: InCharge, team_id: str) -> dict[str, int]:
    """Revoke all of a team's tokens."""
    return {"revoked": organizer.revoke_tokens(organizer.find(team_id))}


@router.put("/teams/{team_id}/ban", status_code=204)
def ban(organizer: InCharge, team_id: str, undo: bool = False) -> None:
    """Hide a team and refuse its uploads."""
    organizer.set_banned(organizer.find(team_id), not undo)


@router.get("/entries")
def list_entries(
    organizer: InCharge,
    team: str | None = None,
    phase: str | None = None,
    status: Status | None = None,
    offset: api.Offset = 0,
    limit: api.Limit = 1000,
) -> list[EntryReport]:
    """Every upload, newest first, with its fault and the cause of it."""
    return organizer.entries(team=team, phase=phase, status=status, offset=offset, limit=limit)


@router.get("/finals")
def list_finals(organizer: InCharge) -> list[FinalEntry]:
    """Each team's final entry. One with no `url` is a zip."""
    return organizer.finals()


@router.get("/finals/{team_id}/zip", response_class=Response, responses={200: {"content": api.BYTES}})
def final_zip(organizer: InCharge, team_id: str) -> Response:
    """The zip that is a team's final entry."""
    return attachment(organizer.final_zip(team_id), "final.zip")


@router.put("/entries/{entry_id}/withdrawal", status_code=204)
def withdraw(organizer: InCharge, entry_id: int, reason: str, undo: bool = False) -> None:
    """Take an entry off the board. Its page shows the reason."""
    organizer.withdraw(entry_id, reason, undo=undo)


@router.get("/backlog")
def backlog(organizer: InCharge) -> dict[str, int]:
    """How many entries and mails wait, and how many entries have failed."""
    return organizer.backlog()


@router.get("/log")
def read_log(organizer: InCharge) -> list[dict[str, Any]]:
    """What organizers did."""
    return organizer.log()
