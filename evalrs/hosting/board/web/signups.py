"""The registrations of the last hour, so that a double click registers once and a slip can be corrected."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from fastapi import Request

from evalrs.hosting.board import registration
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import NotFound, Team
from evalrs.hosting.board.web.limits import client_of

TICKET_LIFE = timedelta(hours=1)
REPEAT_WINDOW = timedelta(minutes=5)


@dataclass
class Signup:
    """One recent registration."""

    ticket: str  # a secret that lets whoever registered see and correct the address
    team: Team
    email: str
    form: tuple[str, str, str]  # the sender's network address, and the name and e-mail as they were typed
    at: datetime


class Signups:
    """The recent registrations. They are kept in memory, so a restart voids the tickets."""

    def __init__(self, board: Board, count_registration: Callable[[Request], None]) -> None:
        self._board = board
        self._count_registration = count_registration
        self._recent: list[Signup] = []
        self._lock = threading.Lock()  # the two requests of a double click may overlap

    def register(self, request: Request, name: str, email: str) -> Signup:
        """Register a team. The same form from the same network address, moments later, gets the same answer."""
        form = (client_of(request), name, email)
        with self._lock:
            now = self._board.now()
            self._recent = [signup for signup in self._recent if now - signup.at < TICKET_LIFE]
            for signup in self._recent:
                if signup.form == form and now - signup.at < REPEAT_WINDOW:
                    return signup
            self._count_registration(request)
            team = registration.register(self._board, name, email)
            signup = Signup(secrets.token_urlsafe(), team, email, form, now)
            self._recent.append(signup)
        return signup

    def find(self, ticket: str) -> Signup:
        for signup in self._recent:
            matches = secrets.compare_digest(signup.ticket.encode(), ticket.encode(errors="replace"))
            if matches and self._board.now() - signup.at < TICKET_LIFE:
                return signup
        raise NotFound(
            "This link is unknown, or has expired. A team that has registered stays registered. "
            f"Has it no token, or the wrong address? {self._board.config.ask}"
        )
