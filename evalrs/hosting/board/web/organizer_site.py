"""The organizer's pages. Unlike the teams' pages they keep a session, in a cookie for these paths alone."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Refused, Status
from evalrs.hosting.board.organizer import Organizer
from evalrs.hosting.board.pages.render import PAGE_ROWS
from evalrs.hosting.board.web.context import Here
from evalrs.hosting.board.web.forms import Text, see
from evalrs.hosting.board.web.sessions import COOKIE, Session, SignedOut, refuse_other_sites
from evalrs.hosting.board.web.site import Page, attachment, pages_of

router = APIRouter(prefix="/organizer", include_in_schema=False)

LOG_LINES = 20
Flag = Annotated[bool, Form()]


@dataclass(frozen=True)
class Visit:
    """A request of an organizer who has signed in."""

    session: Session
    organizer: Organizer

    @property
    def board(self) -> Board:
        return self.organizer.board

    def page(self, name: str, **values: Any) -> Response:
        values |= {"form_key": self.session.form_key, "done": self.session.notice}
        self.session.notice = ""
        return HTMLResponse(pages_of(self.board).render(f"organizer/{name}", **values))

    def back_to(self, page: str, done: str) -> Response:
        """Send the browser to a page that is safe to reload, and say there what was done."""
        self.session.notice = done
        return see(self.board, f"organizer{page}")


def _reading(here: Here, request: Request) -> Visit:
    return Visit(*here.sessions.resume(request))


def _acting(here: Here, request: Request, form_key: Text = "") -> Visit:
    visit = _reading(here, request)
    visit.session.check_form(request, form_key)
    return visit


Reading = Annotated[Visit, Depends(_reading)]
Acting = Annotated[Visit, Depends(_acting)]


def sign_in_page(board: Board, fault: str = "", status: int = 200) -> Response:
    return HTMLResponse(pages_of(board).render("organizer/sign_in", fault=fault), status)


def _cookie_path(board: Board) -> str:
    return f"{urlsplit(board.config.url).path}/organizer"


@router.post("/sign-in")
def sign_in(here: Here, request: Request, token: Text = "") -> Response:
    refuse_other_sites(request)
    session = here.sessions.begin(token)
    response = see(here.board, "organizer")
    secure = here.board.config.url.startswith("https://")
    response.set_cookie(
        COOKIE, session.id, path=_cookie_path(here.board), secure=secure, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out")
def sign_out(here: Here, visit: Acting) -> Response:
    here.sessions.end(visit.session)
    response = see(here.board, "organizer")
    response.delete_cookie(COOKIE, path=_cookie_path(here.board))
    return response


@router.get("")
def overview(here: Here, request: Request) -> Response:
    try:
        visit = _reading(here, request)
    except SignedOut:
        return sign_in_page(here.board)
    organizer = visit.organizer
    return visit.page(
        "overview",
        backlog=organizer.backlog(),
        queue=organizer.entries(status="queued", limit=PAGE_ROWS),
        mails=organizer.undelivered_mail()[:PAGE_ROWS],
        log=organizer.log()[::-1][:LOG_LINES],
        awaits_reveal=visit.board.awaits_reveal(),
    )


@router.get("/teams")
def teams(visit: Reading) -> Response:
    found = visit.organizer.teams()
    return visit.page("teams", teams=sorted(found, key=lambda team: not team["waits_for_token"]))


@router.get("/entries")
def entries(
    visit: Reading, status: Status | None = None, team: str | None = None, page: Page = 1
) -> Response:
    offset = (page - 1) * PAGE_ROWS
    found = visit.organizer.entries(team=team, status=status, offset=offset, limit=PAGE_ROWS + 1)
    return visit.page(
        "entries",
        entries=found[:PAGE_ROWS],
        status=status,
        team=visit.organizer.find(team) if team else None,
        page=page,
        has_more=len(found) > PAGE_ROWS,
    )


@router.get("/finals")
def finals(visit: Reading) -> Response:
    return visit.page("finals", finals=visit.organizer.finals())


@router.get("/finals/{team_id}")
def final_zip(visit: Reading, team_id: str) -> Response:
    team = visit.organizer.find(team_id)
    return attachment(visit.organizer.final_zip(team.id), f"{team.id}.zip")


@router.post("/teams/{team_id}/token")
def issue_token(visit: Acting, team_id: str) -> Response:
    team = visit.organizer.find(team_id)
    return visit.page("token", team=team, settings=visit.organizer.issue_settings(team))


@router.post("/teams/{team_id}/ban")
def ban(visit: Acting, team_id: str, undo: Flag = False) -> Response:
    team = visit.organizer.find(team_id)
    visit.organizer.set_banned(team, not undo)
    return visit.back_to("/teams", f"{team.name} is {'readmitted' if undo else 'banned'}.")


@router.post("/entries/{entry_id}/withdraw")
def withdraw(visit: Acting, entry_id: int, reason: Text = "", undo: Flag = False) -> Response:
    if not (undo or reason.strip()):
        raise Refused("Give a reason. The entry's page will show it.")
    visit.organizer.withdraw(entry_id, reason, undo=undo)
    return visit.back_to("/entries", f"Entry {entry_id} is {'queued again' if undo else 'withdrawn'}.")


@router.post("/rescore")
def rescore(visit: Acting, phase: Text, failed_only: Flag = False) -> Response:
    queued = visit.organizer.rescore(phase, failed_only=failed_only)
    return visit.back_to("", f"Entries queued: {queued:,}.")


@router.post("/reveal")
def reveal(visit: Acting, undo: Flag = False) -> Response:
    visit.organizer.reveal(undo=undo)
    return visit.back_to("", f"The private ranking and the details are {'hidden' if undo else 'public'}.")
