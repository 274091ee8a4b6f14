"""Working through the queue. The queue is the entries table, so a kill loses nothing."""

import logging
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import CONFIG_NAME, read_config
from evalrs.hosting.board.entities import Entry
from evalrs.hosting.board.mail import entry_letter
from evalrs.hosting.board.rules import ACTOR, apply_rules, carry_over, check_rules
from evalrs.hosting.board.scored import score_upload
from evalrs.hosting.board.scoring_process import ScoringCrashed, ScoringTimedOut
from evalrs.hosting.board.store import entries, outbox, standings, teams
from evalrs.hosting.board.uploads import blob_path
from evalrs.hosting.tasks.base import Scored
from evalrs.io.wording import excerpt

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5  # an entry that takes the whole machine down must not do so for ever
RULES_SECONDS = 2
OUR_FAULT = (
    "The board could not score this entry, and the fault may be the board's. "
    "Send it again, and tell the organizer if it fails once more."
)

Runner = Callable[[Callable[[], Scored], float], Scored]


@dataclass(frozen=True)
class Failure:
    """Why an entry has no score. Both fields are those of `Entry`."""

    fault: str
    cause: str | None = None


class Scorer:
    """One per board, in one thread. It also takes up edits to challenge.toml, between entries."""

    def __init__(self, board: Board, run: Runner) -> None:
        self.board = board
        self.run = run
        self.stopping = False
        self._written = read_config(board.folder)
        self._complaint = ""
        self._served = ""
        self._line = list[str]()
        check_rules(board, board.config)
        self._ready = apply_rules(board)

    def drain(self) -> int:
        """Score until nothing waits. Returns how many entries were dealt with."""
        done = 0
        looked = -float("inf")
        while not self.stopping:
            fresh = time.monotonic() - looked > RULES_SECONDS
            if fresh:
                self._follow_rules()
                looked = time.monotonic()
            if self._score_next():
                done += 1
            elif fresh or not any(phase.rescores for phase in self.board.config.phases):
                break
            else:
                looked = -float("inf")  # the last entry of a closed phase lets the rescoring begin
        return done

    def _follow_rules(self) -> None:
        """Apply edits of challenge.toml, keeping the last good rules if they are broken."""
        board = self.board
        try:
            written = read_config(board.folder)
            if written != self._written:
                if written.task != self._written.task:
                    raise InputError("A board cannot change its task. Make a new board for the other one.")
                check_rules(board, written)
                board.config = written.model_copy(update={"server": board.config.server})
                self._written = written
                with board.database.writing() as connection:
                    teams.log(connection, ACTOR, "was edited", board.now())
            self._complaint = ""
        except EvalRSError as error:
            if str(error) != self._complaint:
                logger.error("Keeping the last good %s. %s", CONFIG_NAME, error)
            self._complaint = str(error)
        self._ready = apply_rules(board)
        carry_over(board)

    def _score_next(self) -> bool:
        """Score the next queued entry, and return whether there was one."""
        with self.board.database.writing() as connection:
            waiting = entries.next_of_each(connection, self._ready)
            if not waiting:
                return False
            entry, attempts = entries.start(connection, waiting[self._next_team(waiting)])
        outcome: Scored | Failure
        if attempts >= MAX_ATTEMPTS:
            outcome = Failure(OUR_FAULT, f"The server went down {attempts} times while scoring it.")
        else:
            outcome = self._score(entry, self._ready[entry.phase])
        if self.stopping and isinstance(outcome, Failure):
            with self.board.database.writing() as connection:  # cut short by us: it stays in the queue
                entries.update(connection, entry.id, attempts=attempts)
        else:
            self._finish(entry, outcome)
        return True

    def _next_team(self, waiting: Collection[str]) -> str:
        """Teams take turns: the one just served goes behind all that wait, so its backlog holds up only itself."""
        line = dict.fromkeys([*self._line, *(team for team in waiting if team != self._served), self._served])
        self._served, *self._line = (team for team in line if team in waiting)
        return self._served

    def _score(self, entry: Entry, options: Mapping[str, Any]) -> Scored | Failure:
        board = self.board
        upload = blob_path(board.folder, entry.digest)
        job = partial(score_upload, board.task, board.reference, upload, entry.file_name, dict(options))
        try:
            return self.run(job, board.config.limits.scoring_minutes * 60)
        except InputError as error:
            return Failure(str(error))
        except ScoringTimedOut as error:
            return Failure(str(error), f"It ran past scoring_minutes in {CONFIG_NAME}.")
        except Exception as error:
            if not self.stopping:
                logger.exception("Entry %d failed. Once mended: evalrs board rescore DIR --failed", entry.id)
            return Failure(OUR_FAULT, _cause_of(error))

    def _finish(self, entry: Entry, outcome: Scored | Failure) -> None:
        """Store an entry's outcome, and queue the e-mail to its team."""
        board = self.board
        column = self.board.task.columns()[0]
        scored = shown = merit = None
        if isinstance(outcome, Failure):
            entry = replace(entry, status="failed", fault=outcome.fault, cause=outcome.cause)
        else:
            merit = outcome.metrics[column.name] * (1 if column.higher_is_better else -1)
            scored = outcome
            shown = board.without_held_details(outcome)
            entry = replace(entry, status="scored")
        with board.database.writing() as connection:
            teams.lock(connection, entry.team_id)
            if entries.get(connection, entry.id).status != "queued":
                return  # withdrawn meanwhile
            before = entries.get_score(connection, entry.id, "public")
            entries.update(
                connection, entry.id, status=entry.status, fault=entry.fault, cause=entry.cause, merit=merit
            )
            entries.put_score(connection, entry.id, scored)
            standings.refresh(connection, entry.team_id, board.phase(entry.phase))
            if board.config.mail and not (before and scored):  # a change of rule does not mail everyone
                outbox.add(connection, entry.team_id, *entry_letter(board.config, entry, shown), board.now())


def _cause_of(error: Exception) -> str:
    """The error's type and message. A child process sends its whole traceback, which ends with them."""
    if not isinstance(error, ScoringCrashed):
        return excerpt(f"{type(error).__name__}: {error}")
    after_last_frame = re.split(r"^  .*\n", str(error), flags=re.MULTILINE)[-1]
    return excerpt(after_last_frame.strip())
