"""The web application: its routes, its limits, and how it says no."""

import logging
import re

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.finals import final_limit
from evalrs.hosting.board.pages.render import CONTENT_POLICY
from evalrs.hosting.board.web import admin, api, forms, organizer_site, site
from evalrs.hosting.board.web.context import Context
from evalrs.hosting.board.web.limits import Guard, client_of
from evalrs.hosting.board.web.sessions import SignedOut
from evalrs.io.wording import excerpt
from evalrs.version import __version__

logger = logging.getLogger(__name__)

SMALL_BODY = 16 << 10
HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_NO_PAGE = "There is no page at this address. Check it for a slip, or go on from here."
_FIELDS = {
    "token": "Give your token.",
    "file": "Choose a file.",
    "entry_id": "Give the entry's number, in digits.",
}
# These check the token before they read a byte, and then count for themselves.
_STREAMED = re.compile(r"/api/v1/teams/[^/]+/(entries|final/zip)")


def create_app(board: Board) -> FastAPI:
    """The routes only. `serve` adds the threads that score, mail and read the bucket."""
    # FastAPI's own documentation pages would load scripts from another host.
    paths = {"openapi_url": "/api/v1/openapi.json", "docs_url": None, "redoc_url": None}
    app = FastAPI(title=board.config.title, version=__version__, **paths)  # type: ignore[arg-type]
    app.state.context = context = Context(board)
    for routes in (site, forms, organizer_site, api, admin):
        app.include_router(routes.router)

    def admit(request: Request) -> int | None:
        context.requests.spend(client_of(request), board.config.limits.requests_per_minute)
        path = request.scope["path"]
        saved = max(board.max_bytes, board.task._max_saved_bytes)
        files = {"/submit/entry": saved, "/submit/final": final_limit(board)}
        return None if _STREAMED.fullmatch(path) else files.get(path, 0) + SMALL_BODY

    def refuse(request: Request, error: Exception) -> Response:
        path = request.scope["path"]
        status, text = _explain(error, for_people=not path.startswith("/api/"))
        if path.startswith("/api/"):
            response: Response = JSONResponse({"detail": text}, status)
        elif isinstance(error, SignedOut):
            response = organizer_site.sign_in_page(board, text, status)
        elif path in forms.PAGE_OF and status == 405 and request.method == "GET":
            response = forms.see(board, forms.PAGE_OF[path])  # it is a bookmark of a form's answer
        elif path in forms.PAGE_OF:
            response = forms.form_page(board, forms.PAGE_OF[path], text, status)
        else:
            heading = "Not found" if status == 404 else "Not done"
            back = "organizer" if path.startswith("/organizer/") else ""
            response = site.message(board, heading, text, status=status, back=back)
        if wait := getattr(error, "retry_after", None):
            response.headers["Retry-After"] = str(wait)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    for kind in (EvalRSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guard, admit=admit, refuse=refuse, headers=HEADERS)
    return app


def _explain(error: Exception, *, for_people: bool) -> tuple[int, str]:
    """Return the HTTP status and the message for an error."""
    if isinstance(error, InputError):
        return getattr(error, "status", 422), excerpt(str(error))
    if isinstance(error, HTTPException):
        if for_people and error.status_code in (404, 405):
            return error.status_code, _NO_PAGE
        return error.status_code, excerpt(str(error.detail))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if for_people and first["loc"][0] == "body":
            return 422, _FIELDS.get(str(first["loc"][-1]), "Fill in the form.")
        if for_people:
            return 422, _NO_PAGE
        return 422, excerpt(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    if isinstance(error, ClientDisconnect):
        return 400, "The upload was cut short. Send it again."
    logger.error("%s", error)  # it may name our files or our database
    return 503, "The board cannot do this just now. Try again shortly."
