"""The organizer's sessions in a browser, and what keeps other sites from using them.

A request that changes anything needs the session's cookie, which a browser sends only from this site, and
the session's form key, which no other site can read.
"""

import secrets
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from fastapi import Request

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Refused, Unauthorized
from evalrs.hosting.board.organizer import Organizer

COOKIE = "evalrs_organizer"
SESSION_LIFE = timedelta(hours=12)


class CrossSite(Refused):
    """The request came from another site's page."""

    status = 403

    def __init__(self) -> None:
        super().__init__("This request did not come from the organizer's pages. Open them, and try again.")


class SignedOut(Unauthorized):
    """The browser has no session, so it is shown the form for signing in."""


@dataclass
class Session:
    """One signed-in browser of the organizer."""

    token: str = field(repr=False)
    began: datetime
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    form_key: str = field(default_factory=secrets.token_urlsafe, repr=False)
    notice: str = ""  # what the last action did, for the next page to say

    def check_form(self, request: Request, form_key: str) -> None:
        refuse_other_sites(request)
        if not secrets.compare_digest(self.form_key.encode(), form_key.encode(errors="replace")):
            raise CrossSite


def refuse_other_sites(request: Request) -> None:
    """Go by the browser's own word on where a form came from. Another port of this host is another site here."""
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise CrossSite


class Sessions:
    """The organizer's open sessions. They are kept in memory, so a restart signs everyone out, and the cookie never
    holds the token.
    """

    def __init__(self, board: Board) -> None:
        self._board = board
        self._open: dict[str, Session] = {}
        self._lock = threading.Lock()

    def begin(self, token: str) -> Session:
        session = Session(token.strip(), self._board.now())
        self._organizer(session)
        with self._lock:
            self._open = {key: other for key, other in self._open.items() if self._is_live(other)}
            self._open[session.id] = session
        return session

    def resume(self, request: Request) -> tuple[Session, Organizer]:
        """The token is checked each time, so revoking it ends its sessions."""
        session = self._open.get(request.cookies.get(COOKIE, ""))
        if session is None or not self._is_live(session):
            raise SignedOut("Sign in first.")
        return session, self._organizer(session)

    def end(self, session: Session) -> None:
        with self._lock:
            self._open.pop(session.id, None)

    def _is_live(self, session: Session) -> bool:
        return self._board.now() - session.began < SESSION_LIFE

    def _organizer(self, session: Session) -> Organizer:
        try:
            return Organizer.holding(self._board, session.token)
        except Unauthorized as error:
            raise SignedOut(str(error)) from error
