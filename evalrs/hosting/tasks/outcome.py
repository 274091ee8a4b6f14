"""SloBENCH's result object, for any task, and the details that it has no room for."""

import csv
import io
import json
import math
import re
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalrs.errors import EvalRSError
from evalrs.hosting.tasks.base import Scored, Task
from evalrs.io.files import write_atomic
from evalrs.io.wording import spreadsheet_text

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    """The score of one submission, or the error that prevented it."""

    scored: Scored | None
    seconds: float
    error: str = ""

    def result_object(self) -> dict[str, Any]:
        """A success's `error_report` names the metrics that were not computed, and is otherwise empty."""
        scored = self.scored or Scored({})
        gaps = [f"{name} was not computed. {reason}" for name, reason in scored.not_computed.items()]
        return {
            "status": "S" if self.scored else "F",
            "metrics": {name: float(value) for name, value in scored.metrics.items()},
            "evaluation_time": round(self.seconds, 3),
            "error_report": self.error or "\n".join(gaps),
        }


def attempt(task: Task, reference: Path, submission: Path, options: Mapping[str, Any]) -> Outcome:
    """Score a submission, and turn any failure into an outcome."""
    started = time.perf_counter()
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the result object alone
            task = task._for_reference(reference)
            scored = task.score(reference, submission, task.resolve_options(options, Path.cwd()))
        if not scored.metrics:
            raise EvalRSError(
                " ".join(["No metric could be computed.", *dict.fromkeys(scored.not_computed.values())])
            )
        for name, value in scored.metrics.items():
            if not math.isfinite(value):
                raise EvalRSError(f"The task gave {value} for {name}. Tell the task's author.")
        return Outcome(scored, time.perf_counter() - started)
    except EvalRSError as error:
        message = str(error)
    except Exception as error:
        # The exception's own text could quote the reference, so it stays out of the result.
        traceback.print_exc()
        message = f"The scorer of {task.name} failed with {type(error).__name__}. Tell the task's author."
    return Outcome(None, time.perf_counter() - started, message)


def write_details(scored: Scored, folder: Path) -> list[Path]:
    """details.json, a CSV file for each table, and an SVG file for each figure."""
    parts = ("metrics", "intervals", "not_computed", "notes")
    details = {"version": FORMAT_VERSION, **{part: getattr(scored, part) for part in parts}}
    files = {"details.json": json.dumps(details, indent=2, default=float) + "\n"}
    files |= {f"{_slug(title)}.csv": _as_csv(rows) for title, rows in scored.tables.items()}
    files |= {f"{_slug(title)}.svg": svg for title, svg in scored.figures.items()}
    return [write_atomic(folder / name, content) for name, content in files.items()]


def _slug(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-") or "untitled"


def _as_csv(rows: list[dict[str, Any]]) -> str:
    header = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    lines: list[list[Any]] = [header, *([row.get(key) for key in header] for row in rows)]
    for cells in lines:
        csv.writer(text).writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
