"""Running a task on an upload, so that what comes out is safe to store and to show."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.hosting.board.entities import Summary
from evalrs.hosting.board.text import MAX_NAME, file_suffix
from evalrs.hosting.tasks.base import Scored, Task
from evalrs.io.wording import excerpt, printable

_FLAG_ADVICE = re.compile(r"(?<=\.)(?: [A-Z][^.]*--column [^.]*\.)+")


@contextmanager
def staged(upload: bytes | Path, file_name: str, reference: Path | None = None) -> Iterator[Path]:
    """A copy of the upload under a neutral name. A fault raised in the block is worded for the team."""
    with tempfile.TemporaryDirectory(prefix="evalrs-entry-") as scratch:
        path = Path(scratch) / f"submission{file_suffix(file_name)}"
        if isinstance(upload, bytes):
            path.write_bytes(upload)
        else:
            shutil.copyfile(upload, path)
        try:
            yield path
        except InputError as error:
            message = str(error).replace(str(path), path.name)
            if reference and reference.is_absolute():  # a relative one, such as "results", is also a word
                message = message.replace(str(reference), "the reference")
            raise InputError(excerpt(_for_team(message, path, file_name))) from error


def _for_team(message: str, path: Path, file_name: str) -> str:
    """Reword an error for a team: with the file's own name, and no advice on flags that it cannot give the board."""
    message = _FLAG_ADVICE.sub(" Name the columns as the board's sample file does.", message[:4000])
    neutral = rf"(?<![\w.]){re.escape(path.name)}\b" if path.suffix else rf"^{path.name}\b(?!\.\w)"
    return re.sub(neutral, lambda _: printable(file_name[-100:]) or path.name, message)


def score_upload(
    task: Task, reference: Path, upload: Path, file_name: str, options: Mapping[str, Any]
) -> Scored:
    with staged(upload, file_name, reference) as path:
        return _plain(task.score(reference, path, options), task.columns()[0].name)


def _plain(scored: Scored, ranking: str) -> Scored:
    """Finite Python numbers only: NaN would sort anywhere, and JSON has no word for it."""
    metrics = {name: float(value) for name, value in scored.metrics.items() if math.isfinite(value)}
    missing = {name: "It has no finite value." for name in scored.metrics if name not in metrics}
    missing.update(scored.not_computed)
    if ranking not in metrics:
        raise InputError(
            f"{ranking} ranks the board and was not computed. {missing.get(ranking, '')}".strip()
        )
    intervals = {
        name: (float(low), float(high))
        for name, (low, high) in scored.intervals.items()
        if name in metrics and math.isfinite(low) and math.isfinite(high)
    }
    tables = json.dumps(scored.tables, default=lambda value: value.item())
    return replace(
        scored,
        metrics=metrics,
        intervals=intervals,
        not_computed=missing,
        model=printable(excerpt(scored.model, limit=MAX_NAME)),
        tables=json.loads(tables, parse_constant=lambda _: None),
        private=scored.private and _plain(scored.private, ranking),
    )


def summarize(scored: Scored) -> Summary:
    draws = np.array(scored.draws, "<f8").tobytes()
    return Summary(scored.metrics, scored.intervals, scored.marks, draws, scored.model)
