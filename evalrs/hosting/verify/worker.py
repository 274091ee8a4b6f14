"""Working through a board's final entries. Every finished fold is kept, so it can be stopped at any time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalrs.challenge.sources import open_challenge
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.entities import Conflict, Verdict
from evalrs.hosting.board.finals import Finalist, finalists, record_verdict
from evalrs.hosting.board.rules import refuse_stale_scores
from evalrs.hosting.sandbox.runner import is_confined
from evalrs.hosting.tasks.recsys.claims import ANY_DATA
from evalrs.hosting.tasks.recsys.rules import score_of
from evalrs.hosting.verify.claim import read_claim
from evalrs.hosting.verify.environment import existing_environment
from evalrs.hosting.verify.fetch import FetchFailed
from evalrs.hosting.verify.settings import Scoring, Settings
from evalrs.hosting.verify.verification import to_html
from evalrs.hosting.verify.verifier import Say, verify
from evalrs.io.files import write_atomic
from evalrs.io.wording import printable

FOLDER = "verification"


def verify_board(
    board: Board,
    settings: Settings,
    *,
    source: str | None,
    phase: str | None,
    top: int | None,
    retry: bool,
    say: Say,
) -> Iterator[str]:
    """Verify the `top` teams that have no verdict, or with `retry` an inconclusive one. Yields a line each.

    A claim is taken as the best of the team's entries, or of `settings.attempts` if that is more.
    """
    if board.config.task != "evalrs":
        raise InputError(
            f"This board scores the task {board.config.task} itself, so it has no claims to verify. "
            "Only a board of the task evalrs has."
        )
    is_confined(allow_unconfined=settings.allow_unconfined)
    existing_environment(settings.python)
    refuse_stale_scores(board)
    teams = finalists(board, phase, top)
    if waiting := board.waiting(board.phase(phase).name):
        yield f"Entries still to be scored: {waiting}. Places may change once the board has scored them."
    elif not teams:
        yield f"No team has a place in the phase {board.phase(phase).name}. Choose another with --phase."
    data = None
    for team in teams:
        name = f"{team.rank}. {printable(team.team_name)}"
        if team.source is None:
            yield f"{name}: has sent no final entry."
        elif team.verdict and not (retry and team.verdict.outcome == "inconclusive"):
            yield f"{name}: {team.verdict.outcome}, as recorded before. {team.verdict.summary}"
        else:
            data = data or _board_data(board, team.phase, source)
            say(name)
            yield f"{name}: {_verify_team(board, team, data, settings, say)}"


def _board_data(board: Board, phase: str, source: str | None) -> Dataset:
    data = Dataset(open_challenge(source))
    if board.options(phase).get("data_hash") not in (None, "", ANY_DATA, data.content_hash):
        raise InputError(f"{data.name} is not this board's data. Give --data what you gave `board init`.")
    return data


def _verify_team(board: Board, team: Finalist, data: Dataset, settings: Settings, say: Say) -> str:
    """Verify one team's final entry, and record the verdict."""
    assert team.source is not None
    rule = partial(score_of, options=board.options(team.phase))
    rounded = board.options(team.phase)["rule"] == "rounded"
    folder = Path(board.folder, FOLDER)
    page = folder / f"entry-{team.entry_id}.html"
    try:
        claim = read_claim(team.claim, rounded=rounded)
        claim.check_data(data)  # a board with no data hash takes results on any data
    except InputError as error:
        return f"not verified. {error}"
    try:
        found = verify(
            team.source,
            claim,
            data,
            replace(settings, attempts=max(settings.attempts, team.attempts)),
            scoring=Scoring(score=rule, smooth=partial(rule, gated=False), rounded=rounded),
            progress_file=folder / f"final-{team.final_id}.progress.json",
            say=say,
        )
    except FetchFailed as error:
        verdict = Verdict("inconclusive", summary="The final entry could not be fetched.")
        report = {"error": str(error)}
        details = [str(error)]
    else:
        sent = team.source if isinstance(team.source, str) else "a zip"
        found = replace(found, entry=f"{team.team_name} ({sent})")
        verdict = Verdict(found.verdict, found.rerun_score, found.rerun_interval, found.runs, found.summary)
        if found.runs < settings.runs:  # or an entry that crashes or breaks a limit could win on a lucky run
            verdict = replace(verdict, rerun_score=None, rerun_interval=None)
        report = found.to_dict()
        write_atomic(page, to_html(found))
        write_atomic(page.with_suffix(".json"), found.to_json())
        missing = ", ".join(item.name for item in found.checklist if not item.passed)
        details = [f"Flag: {flag}" for flag in found.flags] + ([f"Missing: {missing}"] if missing else [])
        details += [found.advice] if found.advice else []
        details.append(f"Report: {page}")
    try:
        record_verdict(board, team, verdict, report)
    except Conflict as error:
        return f"not recorded. {error}"
    return "\n   ".join([f"{verdict.outcome}. {verdict.summary}", *details])
