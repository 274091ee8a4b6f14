"""A board in this process, from upload to row: the real routes, store and scorer, and a clock to move."""

import io
import warnings
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from tests.support import need_module


def need_server():
    for name in ("fastapi", "sqlalchemy", "alembic", "python_multipart", "httpx"):
        need_module(name)


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    token: str

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"}


class Host:
    def __init__(self, folder, task=None):
        from evalrs.hosting.board.board import Board
        from evalrs.hosting.board.organizer import Organizer
        from evalrs.hosting.board.scorer import Scorer
        from evalrs.hosting.board.web.app import create_app

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from fastapi.testclient import TestClient

        self.folder, self.time = folder, None  # None is the real time
        self.board = Board(folder, task=task, clock=lambda: self.time or datetime.now(timezone.utc))
        self.organizer = Organizer(self.board)
        self.scorer = Scorer(self.board, lambda job, seconds: job())
        self.http = TestClient(create_app(self.board))

    def team(self, name, email="team@example.org"):
        team = self.organizer.add_team(name, email)
        return Member(team.id, team.name, self.organizer.issue_token(team))

    def send(self, team, file, name=None, label=""):
        """The HTTP response to an upload, which is not yet scored."""
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
        name = name or ("upload" if isinstance(file, bytes) else Path(file).name)
        path = f"/api/v1/teams/{team.id}/entries"
        query = {"file_name": name, "label": label}
        return self.http.post(path, content=content, params=query, headers=team.headers)

    def upload(self, team, file, name=None, label=""):
        """The entry once scored: id, status, fault, rank, metrics, intervals. If refused, status and fault."""
        response = self.send(team, file, name, label)
        if response.status_code != 202:
            return {"status": "failed", "fault": response.json()["detail"], "rank": None}
        self.scorer.drain()
        return self.http.get(
            f"/api/v1/teams/{team.id}/entries/{response.json()['id']}", headers=team.headers
        ).json()

    def rows(self, phase=None, **query):
        response = self.http.get(f"/api/v1/phases/{phase or self.board.phase().name}", params=query)
        assert response.status_code == 200, response.text
        return response.json()["rows"]

    def page(self, path):
        response = self.http.get(path)
        assert response.status_code == 200, response.text
        return response.text

    def close_phase(self, name):
        self.time = self.board.phase(name).closes
        self.scorer.drain()

    def edit(self, old, new):
        """Change challenge.toml under the running board."""
        edit_config(self.folder, {old: new})
        self.scorer.drain()


def code_zip(text="print('ours')"):
    """A final entry."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("submission.py", text)
    return packed.getvalue()


def edit_config(folder, edits):
    path = folder / "challenge.toml"
    text = path.read_text()
    for old, new in edits.items():
        assert old in text, old
        text = text.replace(old, new, 1)
    path.write_text(text)


@contextmanager
def hosted(tmp_path, task, *, reference=None, options=None, edits=None, strict=False):
    """`task` is a name or a `Task`. `edits` maps text of the new challenge.toml to its replacement.

    Unless it is `strict`, the board is a replay of 2022: it takes that kit's files, and reveals by itself.
    """
    need_server()
    from evalrs.hosting.board.create import create_board
    from evalrs.hosting.tasks.recsys.offered import PHASES_OF_2022
    from evalrs.hosting.tasks.registry import get_task

    folder = Path(tmp_path) / "board"
    task = get_task(task) if isinstance(task, str) else task
    phases = PHASES_OF_2022 if task.name == "evalrs" and not strict else None
    reference = reference and Path(reference)
    create_board(folder, task, reference=reference, options=options, strict=strict, phases=phases)
    edit_config(folder, {"uploads_per_minute = 20": "uploads_per_minute = 0", **(edits or {})})
    host = Host(folder, task)
    with host.board, host.http:
        yield host
