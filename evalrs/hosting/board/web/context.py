"""What every route needs: the board, the caller, and the caller's file."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Team, TooLarge
from evalrs.hosting.board.organizer import Organizer
from evalrs.hosting.board.registration import authenticate
from evalrs.hosting.board.uploads import Receipt, receive
from evalrs.hosting.board.web.limits import Rate, client_of, declared_size
from evalrs.hosting.board.web.sessions import Sessions
from evalrs.hosting.board.web.signups import Signups

FILES_IN_MEMORY = 4


class Context:
    """The board and the rate limits that the routes share."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.requests = Rate("requests a minute", 60)
        self.uploads = Rate("uploads a minute", 60)
        self.registrations = Rate("registrations an hour", 3600)
        self.signups = Signups(board, self.count_registration)
        self.sessions = Sessions(board)
        self._room = threading.Semaphore(FILES_IN_MEMORY)

    def count_upload(self, team: Team) -> None:
        self.uploads.spend(team.id, self.board.config.limits.uploads_per_minute)

    def count_registration(self, request: Request) -> None:
        self.registrations.spend(client_of(request), self.board.config.limits.registrations_per_hour)

    @contextmanager
    def loaded(self, file: IO[bytes]) -> Iterator[bytes]:
        """A spooled file's content. The others wait on disk meanwhile."""
        with self._room, file:
            file.seek(0)
            yield file.read()

    def take(
        self, team: Team, file: IO[bytes] | None, file_name: str, *, label: str = "", trim: bool = False
    ) -> Receipt:
        """Take in a team's upload. `file` is None if it was too large to keep."""
        board = self.board
        if file is None:
            return receive(board, team, b"", file_name, refusal=TooLarge(board.max_bytes))
        arrived_at = board.now()  # its last byte is in; waiting for room is our delay, not the team's
        with self.loaded(file) as content:
            content = board.task._trimmed(content) if trim else content
            return receive(board, team, content, file_name, label=label, arrived_at=arrived_at)


async def spool(request: Request, limit: int) -> IO[bytes] | None:
    """The request's body, or None as soon as it is known to be over `limit`."""
    if declared_size(request) > limit:
        return None
    file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115 (closed by Context.loaded)
    try:
        async for chunk in request.stream():
            file.write(chunk)
            if file.tell() > limit:
                file.close()
                return None
    except BaseException:
        file.close()
        raise
    return file


async def _context(request: Request) -> Context:
    return request.app.state.context


Here = Annotated[Context, Depends(_context)]
Bearer = HTTPAuthorizationCredentials | None
_team_token = HTTPBearer(auto_error=False, scheme_name="TeamToken")
_organizer_token = HTTPBearer(auto_error=False, scheme_name="OrganizerToken")


def _team(here: Here, bearer: Annotated[Bearer, Depends(_team_token)], team_id: str) -> Team:
    return authenticate(here.board, bearer.credentials if bearer else "", team_id)


def _organizer(here: Here, bearer: Annotated[Bearer, Depends(_organizer_token)]) -> Organizer:
    return Organizer.holding(here.board, bearer.credentials if bearer else "")


Member = Annotated[Team, Depends(_team)]
InCharge = Annotated[Organizer, Depends(_organizer)]
