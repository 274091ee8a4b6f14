"""The board's plot: each team's counted entry on two of the task's metrics."""

import io
import threading
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from evalrs.hosting.board.entities import NotFound
from evalrs.hosting.board.source import Interval, Table
from evalrs.hosting.tasks.base import Task
from evalrs.io.wording import excerpt

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED_TEAMS = 10
NAME_LENGTH = 22
_drawing = threading.Lock()  # matplotlib's font cache and settings are shared between threads
# Text stays text, so that a browser can draw a name in any script, and a $ in one starts no formula.
_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "text.parse_math": False}


class Point(NamedTuple):
    """One entry on the plot."""

    x: float
    y: float
    x_interval: Interval | None
    y_interval: Interval | None
    place: int | None
    team: str


def points_of(table: Table, axes: tuple[str, str] | None) -> tuple[Point, ...]:
    """A point for each team that has both metrics, best first."""
    if axes is None:
        return ()
    x, y = axes
    points = []
    for row in table.rows:
        metrics = row.summary.metrics
        intervals = row.summary.intervals
        if x in metrics and y in metrics:
            points.append(
                Point(metrics[x], metrics[y], intervals.get(x), intervals.get(y), row.rank, row.team.name)
            )
    return tuple(points)


def plot(table: Table, task: Task) -> bytes:
    """The plot as an SVG file."""
    points = points_of(table, task.plot_axes)
    labels = task.plot_labels or task.plot_axes
    if not points or labels is None:
        raise NotFound("There is nothing to plot yet.")
    with _drawing:
        return _draw(points, labels)


@lru_cache(maxsize=16)
def _draw(points: tuple[Point, ...], labels: tuple[str, str]) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    leaders = [point for point in points if point.place][:NAMED_TEAMS]
    others = [point for point in points if point not in leaders]
    output = io.BytesIO()
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts of its own
        figure = Figure(figsize=(7.2, 3.8), layout="constrained")
        axes, key = figure.subplots(1, 2, width_ratios=(5, 2.2))
        _draw_intervals(axes, points)
        axes.scatter(
            [point.x for point in others], [point.y for point in others], s=14, color="#6b7785", zorder=2
        )
        for line, point in enumerate(leaders):
            layer = 3 + 2 * (len(leaders) - line)  # a better place lies on top
            _draw_place(axes, point.x, point.y, point.place, layer)
            _draw_place(key, 0.06, line, point.place, layer)
            key.text(0.15, line, excerpt(point.team, limit=NAME_LENGTH), fontsize=9, va="center_baseline")
        key.set(xlim=(0, 1), ylim=(NAMED_TEAMS, -0.5))
        key.set_axis_off()
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.margins(0.08)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(output, format="svg", metadata={"Date": None})
    return output.getvalue()


def _draw_intervals(axes: "Axes", points: tuple[Point, ...]) -> None:
    across = [(point.y, *point.x_interval) for point in points if point.x_interval]
    upright = [(point.x, *point.y_interval) for point in points if point.y_interval]
    for draw, bars in ((axes.hlines, across), (axes.vlines, upright)):
        if bars:
            draw(*zip(*bars, strict=True), color="#b4bfcc", linewidth=1, zorder=1)


def _draw_place(axes: "Axes", x: float, y: float, place: int | None, layer: int) -> None:
    axes.scatter([x], [y], s=170, color="#0b5cad", edgecolor="white", zorder=layer)
    axes.text(
        x, y, str(place), color="white", fontsize=8, ha="center", va="center_baseline", zorder=layer + 1
    )
