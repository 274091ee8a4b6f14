"""The teams' pages with forms. Each form carries its token, so there are no cookies for another site to ride on."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse

from evalrs.errors import InputError
from evalrs.hosting.board import finals, registration, uploads
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Refused, Team
from evalrs.hosting.board.text import pasted_token
from evalrs.hosting.board.web.context import Here
from evalrs.hosting.board.web.site import message, pages_of

router = APIRouter(include_in_schema=False)

Text = Annotated[str, Form()]
Number = Annotated[int, Form()]
# The page that holds the form which posts to each path.
PAGE_OF = {"/register": "register", "/resend": "register"} | {
    f"/submit/{action}": "submit" for action in ("entry", "entries", "status", "choice", "label", "final")
}


def form_page(board: Board, page: str, fault: str = "", status: int = 200, **typed: object) -> Response:
    """A page with forms, and at its top what went wrong."""
    values = {"fault": fault, "max_bytes": board.max_bytes, "name": "", "email": "", **typed}
    return HTMLResponse(pages_of(board).render(page, **values), status)


def see(board: Board, page: str) -> Response:
    """Redirect after a form, so that the browser lands on a page that is safe to reload."""
    return RedirectResponse(pages_of(board).links.page(page), 303)


@router.get("/register")
def registration_form(here: Here) -> Response:
    return form_page(here.board, "register")


@router.post("/register")
def register(here: Here, request: Request, name: Text = "", email: Text = "") -> Response:
    try:
        signup = here.signups.register(request, name, email)
    except InputError as error:
        return form_page(
            here.board, "register", str(error), getattr(error, "status", 422), name=name, email=email
        )
    return see(here.board, f"registered/{signup.ticket}")


@router.get("/registered/{ticket}")
def registered(here: Here, ticket: str) -> Response:
    return form_page(here.board, "registered", signup=here.signups.find(ticket))


@router.post("/registered/{ticket}")
def correct_address(here: Here, request: Request, ticket: str, email: Text = "") -> Response:
    here.count_registration(request)
    signup = here.signups.find(ticket)
    try:
        registration.correct_address(here.board, signup.team, email)
    except InputError as error:
        status = getattr(error, "status", 422)
        return form_page(here.board, "registered", str(error), status, signup=signup)
    signup.email = email
    return see(here.board, f"registered/{ticket}")


@router.post("/resend")
def resend(here: Here, request: Request, email: Text = "") -> Response:
    here.count_registration(request)
    registration.resend(here.board, email)
    return message(here.board, "Check your mail", "If a team has that address, a new token is on its way.")


@router.get("/submit")
def submission_forms(here: Here) -> Response:
    return form_page(here.board, "submit")


@router.post("/submit/entry")
def upload(here: Here, token: Text, file: UploadFile, label: Text = "") -> Response:
    team = registration.authenticate(here.board, token)
    here.count_upload(team)
    receipt = here.take(team, file.file, file.filename or "", label=label, trim=True)
    if receipt.refusal:
        raise receipt.refusal
    query = "?repeated=true" if receipt.repeated else ""
    return see(here.board, f"entries/{receipt.entry.id}{query}")


def _own_entries(board: Board, team: Team, token: str, done: str = "") -> Response:
    """A team's own view of what it has sent. Its forms carry the token on."""
    sent = uploads.own_entries(board, team)
    return HTMLResponse(pages_of(board).own_entries(team, sent, token=pasted_token(token), done=done))


@router.post("/submit/entries")
def own_entries(here: Here, token: Text) -> Response:
    return _own_entries(here.board, registration.authenticate(here.board, token), token)


@router.post("/submit/status")
def status(here: Here, token: Text, entry_id: Number) -> Response:
    entry = uploads.own_entry(here.board, registration.authenticate(here.board, token), entry_id)
    heading = f"Entry {entry.id}: {entry.status}"
    return message(here.board, heading, entry.fault or "It has no fault.", back="submit")


@router.post("/submit/choice")
def choose(here: Here, token: Text, entry_id: Number) -> Response:
    team = registration.authenticate(here.board, token)
    uploads.choose(here.board, team, entry_id)
    return _own_entries(here.board, team, token, f"Entry {entry_id} now counts for your team.")


@router.post("/submit/label")
def relabel(here: Here, token: Text, entry_id: Number, label: Text = "") -> Response:
    team = registration.authenticate(here.board, token)
    uploads.relabel(here.board, team, entry_id, label)
    return _own_entries(here.board, team, token, f"The label of entry {entry_id} is saved.")


@router.post("/submit/final")
def final_entry(here: Here, token: Text, url: Text = "", file: UploadFile | None = None) -> Response:
    team = registration.authenticate(here.board, token)
    here.count_upload(team)
    if bool(url) == bool(file and file.filename):
        raise Refused("Give either a repository's URL or a zip.")
    if file and file.filename:
        with here.loaded(file.file) as content:
            finals.set_final_zip(here.board, team.id, content)
    else:
        finals.set_final_url(here.board, team.id, url)
    return message(here.board, "Received", "Your final entry is stored.")
