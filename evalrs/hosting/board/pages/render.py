"""HTML, and where each page lives. Every value is escaped, and no page has a script."""

import base64
import math
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from evalrs.errors import MissingInput
from evalrs.hosting.board.entities import Entry, NotFound, Summary, Team
from evalrs.hosting.board.pages.guide import guide_to
from evalrs.hosting.board.pages.places import passed_over_for, place_of
from evalrs.hosting.board.pages.plot import points_of
from evalrs.hosting.board.source import Source, Table, View
from evalrs.hosting.board.text import local_deadline, local_time
from evalrs.io.markup import markdown_html
from evalrs.io.wording import spans, typeset
from evalrs.metrics.rectest import meaning
from evalrs.reports.html import templates

History = list[tuple[Entry, Summary | None]]

PAGE_ROWS = 100
CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; form-action 'self'; base-uri 'none'"
)


class Links:
    """The addresses of the pages on the server, under the path that a proxy may put in front."""

    live = True

    def __init__(self, root: str = "") -> None:
        self.root = root

    def page(self, name: str = "") -> str:
        return f"{self.root}/{name}"

    def guide(self) -> str:
        return self.page("guide" if self.live else "guide.html")

    def phase(self, name: str) -> str:
        return self.page(f"phases/{name}")

    def board(self, table: Table, *, view: View | None = None, sort: str | None = None, page: int = 1) -> str:
        query = {"view": view or table.view, "sort": sort, "page": page if page > 1 else None}
        return f"{self.phase(table.phase.name)}?{urlencode({k: v for k, v in query.items() if v})}"

    def file(self, table: Table, kind: str) -> str:
        """Return the address of a table's csv, json or svg file."""
        name = table.phase.name
        path = f"api/v1/phases/{name}" if kind == "json" else f"phases/{name}/board.{kind}"
        return self.page(f"{path}?view={table.view}")

    def team(self, team_id: str, page: int = 1) -> str:
        return self.page(f"teams/{team_id}" + (f"?page={page}" if page > 1 else ""))

    def entry(self, entry_id: int) -> str:
        return self.page(f"entries/{entry_id}")

    def download(self, name: str) -> str:
        return self.page(f"data/{quote(name)}")


class StaticLinks(Links):
    """File names in one folder, so that the site works from a disk and under any prefix."""

    live = False

    def page(self, name: str = "") -> str:
        return name or "index.html"

    def phase(self, name: str) -> str:
        return f"phase.{name}.html"

    def board(self, table: Table, *, view: View | None = None, sort: str | None = None, page: int = 1) -> str:
        column = [column.name for column in table.columns].index(sort) if sort else 0
        return f"phase.{table.phase.name}.{view or table.view}.{column}.{page}.html"

    def file(self, table: Table, kind: str) -> str:
        return f"phase.{table.phase.name}.{table.view}.{kind}"

    def team(self, team_id: str, page: int = 1) -> str:
        return f"team.{team_id}.{page}.html"

    def entry(self, entry_id: int) -> str:
        return f"entry.{entry_id}.html"


def _cell(value: object) -> object:
    return typeset(value) if value is None or isinstance(value, float) else value


def _image(svg: str) -> str:
    """Return an SVG as the source of an image, in which it can run no script."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode(errors='replace')).decode()}"


def _headings(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _view_name(view: View, table: Table) -> str:
    public = "Public part" if "private" in table.views or table.private_to_come else "As entered"
    return {"public": public, "private": "Private part", "reruns": "By re-runs"}[view]


@cache
def _templates() -> jinja2.Environment:
    environment = templates("evalrs.hosting.board.pages")
    environment.filters.update(number=typeset, cell=_cell, image=_image, spans=spans, headings=_headings)
    environment.filters.update(
        view_name=_view_name,
        markdown=lambda text: Markup(markdown_html(text)),
        mebibytes=lambda size: f"{size / 2**20:g} MiB",
    )
    return environment


def page_count(rows: int) -> int:
    return max(1, math.ceil(rows / PAGE_ROWS))


class Pages:
    """Renders the pages of one request or one export, and keeps the tables that it has read."""

    def __init__(self, source: Source, links: Links) -> None:
        self.source = source
        self.links = links
        self._table = cache(source.table)

    def render(self, template: str, **values: Any) -> bytes:
        config = self.source.config
        now = self.source.now()
        shared = {
            "config": config,
            "task": self.source.task,
            "links": self.links,
            "policy": CONTENT_POLICY,
            "when": partial(local_time, zone=config.zone),
            "until": partial(local_deadline, zone=config.zone),
            "now": now,
            "guide_title": "Take part"
            if self.links.live and not config.has_closed(now)
            else "Task and rules",
            "shut": config.why_shut(now),
            "over": config.has_closed(now),
            "takes_finals": config.takes_finals(now),
        }
        page = _templates().get_template(f"{template}.html").render(**shared, **values)
        return page.encode(errors="replace")

    def guide(self, *, max_bytes: int = 0) -> bytes:
        """An export takes no entries, so it has only the task and the rules."""
        source = self.source
        task = self.source.task
        notices = {phase.name: source.describe(phase.name) for phase in source.config.phases}
        first, *others = notices.values()
        return self.render(
            "guide",
            guide=guide_to(source) if self.links.live else None,
            downloads=source.downloads(),
            holds_details=source.holds_details(),
            max_bytes=max_bytes,
            notices=notices,
            in_all=[notice for notice in first if all(notice in other for other in others)],
            meanings={
                column.name: meaning(task.metric_help.get(column.name, ""), column.higher_is_better)
                for column in task.columns()
            },
        )

    def board(self, table: Table, *, sort: str | None = None, page: int = 1) -> bytes:
        source = self.source
        rows = table.sorted_by(sort)
        if page > page_count(len(rows)):
            raise NotFound(f"There is no page {page}. The last is {page_count(len(rows))}.")
        shown = rows[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
        return self.render(
            "board",
            table=table,
            rows=[(row, table.closeness.places_near(row)) for row in shown],
            sort=sort or table.columns[0].name,
            page=page,
            has_more=page < page_count(len(rows)),
            waiting=source.waiting(table.phase.name),
            notices=source.describe(table.phase.name),
            axes=source.task.plot_axes if points_of(table, source.task.plot_axes) else None,
            downloads=source.downloads() if self.links.live else [],
        )

    def team(self, team_id: str, *, page: int = 1) -> bytes:
        team = self.source.team(team_id)
        history = self.source.history(team_id, offset=(page - 1) * PAGE_ROWS, limit=PAGE_ROWS + 1)
        phases = [phase.name for phase in reversed(self.source.config.phases) if self.source.has_begun(phase)]
        tables = [self._table(name, view=view) for name in phases for view in self._table(name).views]
        return self.render(
            "team",
            team=team,
            places=[
                (table, row, None if table.view == "reruns" else place_of(self.source, table, row.entry))
                for table in tables
                if (row := table.row_of(team_id))
            ],
            has_private=any(table.view == "private" for table in tables),
            history=history[:PAGE_ROWS],
            passed_over=self._passed_over(history),
            private_to_come=any(table.private_to_come for table in tables),
            columns=self.source.columns(),
            counted=self.source.counted(team_id),
            page=page,
            has_more=len(history) > PAGE_ROWS,
        )

    def own_entries(self, team: Team, sent: History, *, token: str, done: str) -> bytes:
        """Render a team's private page: all that it has sent, with file names, faults and the forms to choose and
        label.
        """
        return self.render(
            "own_entries",
            team=team,
            sent=sent,
            token=token,
            done=done,
            ranking=self.source.task.columns()[0].name,
            counted=self.source.counted(team.id),
            passed_over=self._passed_over(sent),
        )

    def _passed_over(self, history: History) -> dict[int, Entry]:
        """Map each entry that beats the one that counts to the one that counts."""
        found = {}
        for entry, summary in history:
            if summary and (
                counted := passed_over_for(self._table(entry.phase, view="public"), entry, summary)
            ):
                found[entry.id] = counted
        return found

    def entry(self, entry_id: int, *, repeated: bool = False) -> bytes:
        source = self.source
        entry, team = source.public_entry(entry_id)
        scores = source.scores(entry)
        views = [view for view in self._table(entry.phase).views if view in scores] if scores else []
        return self.render(
            "entry",
            entry=entry,
            repeated=repeated,
            team=team,
            columns=[column.name for column in source.columns()],
            holds_details=source.holds_details(),
            private_to_come=bool(scores) and self._table(entry.phase).private_to_come,
            scores=scores,
            places={view: place_of(source, self._table(entry.phase, view=view), entry) for view in views},
            awaits_rule=entry.status == "queued" and not self._can_score(entry.phase),
            verdict=source.counted(entry.team_id).get(entry.id),
        )

    def _can_score(self, phase: str) -> bool:
        try:
            self.source.options(phase)
        except MissingInput:
            return False
        return True
