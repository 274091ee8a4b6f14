"""`evalrs board export`: the public pages as plain files, for any web host or none."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalrs.errors import InputError
from evalrs.hosting.board.pages.data import as_csv, as_json
from evalrs.hosting.board.pages.plot import plot, points_of
from evalrs.hosting.board.pages.render import PAGE_ROWS, Pages, StaticLinks, page_count
from evalrs.hosting.board.source import Source, Table
from evalrs.io.files import explained

MANIFEST = ".evalrs-site"


def export_site(source: Source, target: Path) -> int:
    """Write the site, in place of an earlier export. Files that no export wrote are left alone."""
    manifest = target / MANIFEST
    if (target / "index.html").exists() and not manifest.exists():
        raise InputError(f"{target} holds another site. Name a new folder.")
    scratch = target / f".{secrets.token_hex(4)}.part"
    try:
        with explained(f"write {target}"):
            scratch.mkdir(parents=True)
            for name, content in _files(source):
                (scratch / name).write_bytes(content)
            names = sorted(path.name for path in scratch.iterdir())
            stale = set(manifest.read_text().split() if manifest.exists() else []) - set(names)
            manifest.write_text("\n".join([*names, *stale]))
            for name in names:
                (scratch / name).replace(target / name)
            for name in stale:
                (target / Path(name).name).unlink(missing_ok=True)
            manifest.write_text("\n".join(names))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return len(names)


def _files(source: Source) -> Iterator[tuple[str, bytes]]:
    pages = Pages(source, StaticLinks())
    team_ids: set[str] = set()
    yield pages.links.page(), pages.board(source.table())
    yield pages.links.guide(), pages.guide()
    for phase in source.config.phases:
        first = source.table(phase.name)
        yield pages.links.phase(phase.name), pages.board(first)
        team_ids.update(row.team.id for row in first.rows)
        for view in first.views:
            yield from _table_files(pages, source.table(phase.name, view=view))
    yield from _team_files(pages, team_ids)


def _table_files(pages: Pages, table: Table) -> Iterator[tuple[str, bytes]]:
    links = pages.links
    task = pages.source.task
    for column in table.columns:
        for page in range(1, page_count(len(table.rows)) + 1):
            yield (
                links.board(table, sort=column.name, page=page),
                pages.board(table, sort=column.name, page=page),
            )
    yield links.file(table, "csv"), as_csv(table)
    yield links.file(table, "json"), as_json(table, table.rows).model_dump_json(indent=1).encode()
    if points_of(table, task.plot_axes):
        yield links.file(table, "svg"), plot(table, task)


def _team_files(pages: Pages, team_ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for team_id in team_ids:
        history = pages.source.history(team_id, offset=0, limit=None)
        for page, _ in enumerate(range(0, len(history), PAGE_ROWS), 1):
            yield pages.links.team(team_id, page), pages.team(team_id, page=page)
        for entry, _ in history:
            yield pages.links.entry(entry.id), pages.entry(entry.id)
