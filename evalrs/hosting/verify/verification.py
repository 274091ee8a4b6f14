"""All that a verification found: as JSON, for the terminal, and as a page with no network and no script."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalrs.hosting.verify.checklist import Item
from evalrs.hosting.verify.claim import Edit
from evalrs.hosting.verify.judge import Line, Outcome
from evalrs.io.wording import number, printable
from evalrs.reports.html import templates
from evalrs.version import __version__

FORMAT = 1
EXIT_CODES: dict[Outcome, int] = {"plausible": 0, "implausible": 3, "inconclusive": 4}

_STYLES = {
    "plausible": "bold green",
    "implausible": "bold red",
    "inconclusive": "bold yellow",
    "above": "yellow",
    "far above": "red",
}


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The report of one verification."""

    verdict: Outcome
    summary: str  # holds no text from the entry, so it can be made public
    entry: str
    entry_digest: str
    commit: str | None
    data: str
    data_hash: str
    synthetic: bool
    confined: bool
    attempts: int
    runs: int
    more_runs: int | None
    claimed_score: float
    rerun_score: float | None
    rerun_interval: tuple[float, float] | None
    lines: Sequence[Line]
    edits: Sequence[Edit] = ()
    replayed_seed: int | None
    picked_seed: bool
    flags: Sequence[str]  # what the organizer should look into
    notes: Sequence[str]
    checklist: Sequence[Item]
    failure_output: str  # the end of what a failed entry printed
    advice: str = ""  # which requirement failed, and which flag helps
    requirements_override: Sequence[str] | None = None  # what --requirements gave

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "evalrs": __version__, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"


def print_verification(found: Verification, console: Console) -> None:
    console.print(Text(_subject(found)))
    for item in found.checklist:
        mark = ("  yes  ", "green") if item.passed else ("  no   ", "red")
        console.print(Text.assemble(mark, f"{item.name}: {item.detail}"), soft_wrap=True)
    if found.lines:
        console.print(_table(found))
    for edit in found.edits:
        console.print(Text(f"Edited: {_edit(edit)}", "red"), soft_wrap=True)
    if found.failure_output:
        console.print(Text(f"The entry's last output:\n{found.failure_output}", "dim"), soft_wrap=True)
    for note in found.notes:
        console.print(Text(f"Note: {note}"), soft_wrap=True)
    for flag in found.flags:
        console.print(Text(f"Flag: {flag}", "yellow"), soft_wrap=True)
    console.print(
        Text.assemble((found.verdict, _STYLES[found.verdict]), f": {found.summary}"), soft_wrap=True
    )
    if found.advice:
        console.print(Text(found.advice), soft_wrap=True)


def to_html(found: Verification) -> str:
    template = templates("evalrs.hosting.verify").get_template("verification.html")
    return template.render(found=found, subject=_subject(found), number=_number, place=_place, edit=_edit)


def _subject(found: Verification) -> str:
    data = found.data + (" (synthetic)" if found.synthetic and "synthetic" not in found.data else "")
    claim = "a single run" if found.attempts == 1 else f"the best of {found.attempts:,} runs"
    return printable(f"{found.entry} on {data}. Re-runs: {found.runs}. The claim is taken as {claim}.")


def _edit(edit: Edit) -> str:
    stated = "a huge number" if edit.stated is None else number(edit.stated, 6)
    return f"the file claims {stated} for {edit.name}, and its own folds give {number(edit.computed, 6)}."


def _table(found: Verification) -> Table:
    replayed = found.replayed_seed is not None
    table = Table(box=box.SIMPLE_HEAD, padding=0, pad_edge=False)
    table.add_column("Test", overflow="fold")
    for title in ("Claim", *(["Replay"] if replayed else []), "Re-runs", "Range from", "to"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("", no_wrap=True)
    for line in found.lines:
        values = (line.claim, *([line.replay] if replayed else []), line.mean, line.low, line.high)
        standing = "" if line.standing == "within" else line.standing
        cells = (line.name, *(_number(value, line) for value in values), standing)
        table.add_row(*map(Text, cells), style=_STYLES.get(line.standing))
    return table


def _number(value: float | None, line: Line) -> str:
    """Format a value with as many decimals as the width of its range calls for."""
    return number(value, min(max(2 - math.floor(math.log10(line.high - line.low or 1)), 2), 6))


def _place(value: float, line: Line) -> str:
    """Where a value lies on the strip of its line, in percent."""
    shown = [line.claim, line.low, line.limit, *(v for v in (line.replay, *line.reruns) if v is not None)]
    return f"{4 + 92 * (value - min(shown)) / (max(shown) - min(shown) or 1):.1f}%"
