"""How the time of the board's page grows with the number of entries.

    python benchmarks/board_page.py [--small 1000] [--large 100000] [--teams 100] [--large-teams 100]

Synthetic entries go straight into SQLite. The page is fetched through the whole application, and one team's
standing changes before each request.
"""

import argparse
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.create import create_board
from evalrs.hosting.board.organizer import Organizer
from evalrs.hosting.board.store import entries, schema, standings
from evalrs.hosting.board.web.app import create_app
from evalrs.hosting.tasks.base import Scored
from evalrs.hosting.tasks.registry import get_task

PAGES = ("/phases/main", "/phases/main?sort=MRED_GENDER")
REPEATS = 30


def filled_board(folder: Path, n_entries: int, n_teams: int) -> Board:
    create_board(folder, get_task("evalrs"))
    board = Board(folder)
    random = np.random.default_rng(0)
    team_ids = [Organizer(board).add_team(f"Team {number}").id for number in range(n_teams)]
    names = [column.name for column in board.task.columns()]
    now = board.now()
    with board.database.writing() as connection:
        for start in range(1, n_entries + 1, 1000):
            rows = []
            scores = []
            for number in range(start, min(start + 1000, n_entries + 1)):
                metrics = dict(zip(names, random.normal(size=len(names)).tolist(), strict=True))
                intervals = {name: (value - 0.1, value + 0.1) for name, value in metrics.items()}
                scores.append(entries.score_row(number, "public", Scored(metrics, intervals)))
                row = {
                    "id": number,
                    "team_id": team_ids[number % n_teams],
                    "phase": "main",
                    "status": "scored",
                }
                row |= {"digest": f"{number:064x}", "file_name": "", "kept": True, "merit": metrics[names[0]]}
                rows.append(row | {"arrived_at": now + timedelta(seconds=number)})
            connection.execute(schema.entries.insert(), rows)
            connection.execute(schema.scores.insert(), scores)
        standings.refresh_all(connection, board.phase("main"))
    return board


def seconds_for(client: TestClient, page: str, n_entries: int) -> float:
    board = client.app.state.context.board
    leader = board.table().rows[0].team
    with board.database.writing() as connection:
        standings.refresh(connection, leader.id, board.phase())
    started = time.perf_counter()
    response = client.get(page)
    elapsed = time.perf_counter() - started
    if f"Scored entries: {n_entries:,}." not in response.text:
        raise RuntimeError(f"{page} does not show the board")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"small": 1000, "large": 100_000, "teams": 100, "large-teams": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    sizes = [(arguments.small, arguments.teams), (arguments.large, arguments.large_teams)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        filled_board(Path(scratch) / "small", *sizes[0]) as small,
        filled_board(Path(scratch) / "large", *sizes[1]) as large,
        TestClient(create_app(small)) as small_client,
        TestClient(create_app(large)) as large_client,
    ):
        for page in PAGES:
            turns = [
                (
                    seconds_for(small_client, page, arguments.small),
                    seconds_for(large_client, page, arguments.large),
                )
                for _ in range(REPEATS)
            ]
            medians = [statistics.median(times) for times in zip(*turns, strict=True)]
            for (n_entries, n_teams), median in zip(sizes, medians, strict=True):
                print(f"{page}: {median * 1000:.1f} ms at {n_entries:,} entries of {n_teams:,} teams")
            print(f"{page}: ratio {medians[1] / medians[0]:.2f}")


if __name__ == "__main__":
    main()
