"""The pages that only read."""

import shlex
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import NotFound
from evalrs.hosting.board.pages.data import as_csv
from evalrs.hosting.board.pages.guide import sample_of
from evalrs.hosting.board.pages.plot import plot
from evalrs.hosting.board.pages.render import Links, Pages
from evalrs.hosting.board.source import View
from evalrs.hosting.board.web.context import Here

router = APIRouter(include_in_schema=False)

Page = Annotated[int, Query(ge=1, le=10**6)]


def pages_of(board: Board) -> Pages:
    return Pages(board, Links(urlsplit(board.config.url).path))


def message(board: Board, heading: str, text: str, *, status: int = 200, back: str = "") -> Response:
    page = pages_of(board).render("message", heading=heading, text=text, is_fault=status >= 400, back=back)
    return HTMLResponse(page, status)


def attachment(path: Path, name: str) -> Response:
    """Saved by a browser, never shown as a page of ours."""
    return FileResponse(path, filename=name, media_type="application/octet-stream")


@router.api_route("/", methods=["GET", "HEAD"])
def home(here: Here) -> Response:
    return HTMLResponse(pages_of(here.board).board(here.board.table()))


@router.get("/guide")
def guide(here: Here) -> Response:
    return HTMLResponse(pages_of(here.board).guide(max_bytes=here.board.max_bytes))


@router.get("/sample")
def sample(here: Here) -> Response:
    if (found := sample_of(here.board)) is None:
        raise NotFound("This board has no sample file.")
    saved_as = {"Content-Disposition": f'attachment; filename="{quote(found.name)}"'}
    return Response(found.content, media_type="application/octet-stream", headers=saved_as)


@router.get("/api")
def api_page(here: Here, request: Request) -> Response:
    example = shlex.join(["curl", f"{here.board.config.url}/api/v1/phases/{here.board.phase().name}"])
    return HTMLResponse(pages_of(here.board).render("api", document=request.app.openapi(), example=example))


@router.get("/phases/{phase}")
def board_page(
    here: Here, phase: str, view: View | None = None, sort: str | None = None, page: Page = 1
) -> Response:
    return HTMLResponse(pages_of(here.board).board(here.board.table(phase, view=view), sort=sort, page=page))


@router.get("/phases/{phase}/board.csv")
def board_csv(here: Here, phase: str, view: View | None = None) -> Response:
    table = here.board.table(phase, view=view)
    saved_as = {"Content-Disposition": f'attachment; filename="phase-{table.phase.name}-{table.view}.csv"'}
    return Response(as_csv(table), media_type="text/csv; charset=utf-8", headers=saved_as)


@router.get("/phases/{phase}/board.svg")
def board_plot(here: Here, phase: str, view: View | None = None) -> Response:
    drawn = plot(here.board.table(phase, view=view), here.board.task)
    return Response(drawn, media_type="image/svg+xml")


@router.get("/teams/{team_id}")
def team_page(here: Here, team_id: str, page: Page = 1) -> Response:
    return HTMLResponse(pages_of(here.board).team(team_id, page=page))


@router.get("/entries/{entry_id}")
def entry_page(here: Here, entry_id: int, repeated: bool = False) -> Response:
    return HTMLResponse(pages_of(here.board).entry(entry_id, repeated=repeated))


@router.get("/data/{name}")
def download(here: Here, name: str) -> Response:
    for path in here.board.downloads():
        if path.name == name:
            return attachment(path, name)
    raise NotFound("There is no such file. The board's page lists those that there are.")
