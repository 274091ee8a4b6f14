"""Keeping the stored scores true to the rules: a board never ranks scores made under different ones."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from evalrs.errors import InputError, MissingInput
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import CONFIG_NAME, Config, Phase
from evalrs.hosting.board.store import entries, standings, teams
from evalrs.io.files import file_digest

ACTOR = CONFIG_NAME


def check_rules(board: Board, config: Config) -> None:
    """Refuse a configuration that this board cannot run under."""
    board.check_options(config)
    reference = board.folder / config.reference
    if board.task.needs_reference and not reference.exists():
        raise InputError(
            f"{reference} does not exist. Put the hidden reference there, or name it in {CONFIG_NAME}. "
            "For a hidden split, run: evalrs board split DIR --data SOURCE"
        )
    if reference.resolve().is_relative_to((board.folder / "public").resolve()):
        raise InputError(f"{reference} is in public/, which anyone may download. Move it out.")
    with board.database.reading() as connection:
        used = standings.phases_with_entries(connection)
    if lost := set(used) - {phase.name for phase in config.phases}:
        raise InputError(f"Phase {min(lost)!r} has entries but is not in {CONFIG_NAME}. Put its name back.")


def apply_rules(board: Board) -> dict[str, Mapping[str, Any]]:
    """Queue again whatever was scored under other rules. Returns the options of the phases that can score."""
    ready: dict[str, Mapping[str, Any]] = {}
    with board.database.reading() as connection:
        stored = standings.stored_rules(connection)
    for phase, options, digest in _written_rules(board):
        ready[phase.name] = options
        if stored.get(phase.name) != (digest, phase.counts):
            _change(board, phase, digest, stored.get(phase.name))
    return ready


def refuse_stale_scores(board: Board) -> None:
    """Refuse to read a ranking that an edit has outdated, since only a running server scores again."""
    if board.task.needs_reference and not board.reference.exists():
        return  # a backup may lack it, and then there is nothing to compare
    with board.database.reading() as connection:
        stored = standings.stored_rules(connection)
        used = standings.phases_with_entries(connection)
    for phase, _, digest in _written_rules(board):
        if phase.name in used and stored.get(phase.name) not in (None, (digest, phase.counts)):
            raise InputError(
                f"The rules of phase {phase.name!r} have changed since its entries were scored. "
                f"Let `evalrs board serve {board.folder}` score them again, and then repeat this."
            )


def _written_rules(board: Board) -> Iterator[tuple[Phase, Mapping[str, Any], str]]:
    """Each phase that can score, its options, and a digest of all that its scores depend on."""
    reference = _content_hash(board.reference) if board.task.needs_reference else ""
    for phase in board.config.phases:
        try:
            options = board.options(phase.name)
        except MissingInput:
            continue
        basis = json.dumps([board.task.name, options, reference], sort_keys=True, default=str)
        yield phase, options, hashlib.sha256(basis.encode()).hexdigest()


def _change(board: Board, phase: Phase, digest: str, before: tuple[str, str] | None) -> None:
    with board.database.writing() as connection:
        standings.put_rules(connection, phase, digest)
        if before is None:
            return
        if before[0] != digest:
            count = standings.requeue(connection, phase)
            standings.drop_verdicts(connection, phase=phase.name)
            action = f"changed how phase {phase.name} is scored; {count} entries are queued again"
        else:
            standings.refresh_all(connection, phase)
            action = f"made the {phase.counts} entry count in phase {phase.name}"
        teams.log(connection, ACTOR, action, board.now())


def _content_hash(reference: Path) -> str:
    """Hash the reference by its content, so that a copy or a restored backup is the same reference."""
    files = (
        sorted(path for path in reference.rglob("*") if path.is_file()) if reference.is_dir() else [reference]
    )
    parts = []
    for path in files:
        status = path.stat()
        parts += [
            path.relative_to(reference).as_posix(),
            _file_hash(path, status.st_size, status.st_ctime_ns),
        ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@lru_cache(maxsize=1 << 16)
def _file_hash(path: Path, size: int, changed: int) -> str:
    return file_digest(path)


def carry_over(board: Board) -> None:
    """Make each phase that rescores a closed one hold exactly that phase's counted entries."""
    for phase in board.config.phases:
        if not phase.rescores or not board.has_begun(phase):
            continue
        with board.database.writing() as connection:
            if entries.waiting(connection, phase.rescores):
                continue  # the counted entries may yet change
            ranked, _ = standings.of_phase(connection, phase.rescores, "public")
            counted = {standing.entry.id: standing.entry for standing in ranked}
            carried = entries.carried_over(connection, phase.name)
            for origin_id, entry in carried.items():
                if origin_id not in counted:
                    entries.remove(connection, entry.id)
            for origin in counted.values():
                if origin.id not in carried:
                    same = {
                        name: getattr(origin, name)
                        for name in ("team_id", "arrived_at", "digest", "file_name", "label")
                    }
                    entries.add(
                        connection, **same, phase=phase.name, origin_id=origin.id, status="queued", kept=True
                    )
