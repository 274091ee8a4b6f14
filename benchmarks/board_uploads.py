"""Concurrent clients upload to a real board, which is killed and restarted. Is any entry lost or doubled?

    python benchmarks/board_uploads.py [--clients 50] [--uploads 2000] [--database postgresql://...]

The uploads are synthetic result files in the 2022 format. The server is this script's own, on loopback.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from evalrs.challenge.scores import GROUPS
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.create import create_board
from evalrs.hosting.board.organizer import Organizer
from evalrs.hosting.board.uploads import blob_path, digest_of
from evalrs.hosting.tasks.recsys.offered import PHASES_OF_2022
from evalrs.hosting.tasks.registry import get_task

PATIENCE = 900


def result_file(number: int) -> bytes:
    """Valid, and different from every other."""
    hit_rate = 0.02 + number / 100_000
    tests = {
        "stats": {"num_users": 100_000, "max_items": 1, "min_items": 1},
        "HIT_RATE": hit_rate,
        "MRR": hit_rate / 10,
        **{name: {"mred": 0.0, "mr": 1 - hit_rate, "all": 1 - hit_rate} for name in GROUPS["fairness"]},
        "BEING_LESS_WRONG": 0.3,
        "LATENT_DIVERSITY": -0.3,
    }
    fold = {
        "metadata": {},
        "data": [{"test_name": name, "test_result": test} for name, test in tests.items()],
    }
    return json.dumps({"reclist_reports": [fold] * 4, "results": {}, "SCORE": 0}).encode()


class Clients:
    """Each sends until it is answered, as `evalrs upload` does, and repeats one upload in ten on purpose."""

    def __init__(self, port: int, kill_after: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.kill_after = kill_after
        self.acknowledged: dict[int, tuple[str, int]] = {}
        self.retries: list[int] = []
        self.halfway = threading.Event()
        self.deadline = time.monotonic() + PATIENCE

    def run(self, team_id: str, token: str, numbers: range) -> None:
        with requests.Session() as session:
            session.headers["Authorization"] = f"Bearer {token}"
            for turn, number in enumerate(numbers):
                entry_id = self._send(session, team_id, number)
                self.acknowledged[number] = (team_id, entry_id)
                if len(self.acknowledged) >= self.kill_after:
                    self.halfway.set()
                if turn % 10 == 0:
                    self._send(session, team_id, number)

    def _send(self, session: requests.Session, team_id: str, number: int) -> int:
        while time.monotonic() < self.deadline:
            try:
                response = session.post(
                    f"{self.url}/api/v1/teams/{team_id}/entries", result_file(number), timeout=120
                )
            except requests.RequestException:
                self.retries.append(number)
                time.sleep(0.5)
                continue
            if response.status_code != 202:
                self.halfway.set()
                raise RuntimeError(response.text)
            return response.json()["id"]
        raise TimeoutError("The board did not come back.")


def new_board(folder: Path) -> None:
    """A replay of 2022, with no limit on the number or the rate of uploads."""
    path = create_board(folder, get_task("evalrs"), strict=False, phases=PHASES_OF_2022)
    limits = r"(?m)^(quota_per_day|requests_per_minute|uploads_per_minute) = \d+"
    path.write_text(re.sub(limits, r"\1 = 0", path.read_text()))


def across_a_kill(board: Board, n_clients: int, n_uploads: int) -> tuple[Clients, int, float]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    organizer = Organizer(board)
    clients = Clients(port, n_uploads // 2)
    teams = [organizer.add_team(f"Team {number}") for number in range(n_clients)]
    jobs = [
        (team.id, organizer.issue_token(team), range(n, n_uploads, n_clients)) for n, team in enumerate(teams)
    ]
    command = [sys.executable, "-m", "evalrs", "board", "serve", str(board.folder), "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    started = time.perf_counter()
    try:
        with ThreadPoolExecutor(n_clients) as pool:
            running = [pool.submit(clients.run, *job) for job in jobs]
            clients.halfway.wait(PATIENCE)
            clients.retries.clear()  # those so far only waited for the first start
            server.kill()
            server.wait()
            queued = board.waiting("one")
            server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            for client in running:
                client.result()
        seconds = time.perf_counter() - started
        while board.waiting("one") and time.monotonic() < clients.deadline:
            time.sleep(0.5)
    finally:
        server.kill()
        server.wait()
    return clients, queued, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--uploads", type=int, default=2000)
    parser.add_argument("--database", default="", help="an empty PostgreSQL database; by default SQLite")
    arguments = parser.parse_args()
    os.environ["EVALRS_BOARD_DATABASE"] = arguments.database
    with tempfile.TemporaryDirectory() as scratch:
        new_board(Path(scratch))
        with Board(scratch) as board:
            clients, queued, seconds = across_a_kill(board, arguments.clients, arguments.uploads)
            team_ids = {team_id for team_id, _ in clients.acknowledged.values()}
            stored = {
                entry.id: entry for team in team_ids for entry, _ in board.history(team, offset=0, limit=None)
            }
            lost = 0
            for number, (team_id, entry_id) in clients.acknowledged.items():
                entry = stored.get(entry_id)
                content = result_file(number)
                intact = entry and (entry.team_id, entry.status, entry.digest) == (
                    team_id,
                    "scored",
                    digest_of(content),
                )
                lost += not (intact and blob_path(board.folder, digest_of(content)).read_bytes() == content)
            doubled = sum(count - 1 for count in Counter(entry.digest for entry in stored.values()).values())
            shown = sum(row.entries for row in board.table().rows)
    print(
        f"{len(clients.acknowledged)} uploads from {arguments.clients} clients in {seconds:.0f} s, with two starts"
    )
    print(
        f"At the kill, {queued} entries waited to be scored. {len(set(clients.retries))} uploads had to be resent."
    )
    print(f"Stored {len(stored)}, counted on the board {shown}, lost {lost}, doubled {doubled}")
    sys.exit(bool(lost or doubled or shown != arguments.uploads))


if __name__ == "__main__":
    main()
