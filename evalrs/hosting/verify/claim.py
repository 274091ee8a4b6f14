"""What a result file claims."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pydantic_core

from evalrs.challenge.nine import is_in_layout
from evalrs.challenge.scores import GROUPS, phase_one, phase_two, rounded_score, scored_tests
from evalrs.challenge.suite import require_the_nine
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.hosting.sandbox.limits import MIB
from evalrs.hosting.verify.judge import ROUNDED
from evalrs.io.files import StrPath, decode_text, read_bytes
from evalrs.io.wording import printable
from evalrs.results.loading import EditedResult, parse_result, parse_stated
from evalrs.seeds import MAX_SEED
from evalrs.splits.bootstrap import Bootstrap

MAX_BYTES = 512 * MIB
_LARGEST_VALUE = 1000  # every one of the nine lies between -2 and 1
_HUGE = 1e100


@dataclass(frozen=True)
class Edit:
    """A figure that the file states, and that its own folds do not give."""

    name: str
    stated: float | None  # None if it is too large to show
    computed: float


@dataclass(frozen=True, kw_only=True)
class Claim:
    """The values that a result file reports, and the data and seed that it names."""

    values: dict[str, float]  # the mean of each test over the file's folds
    folds: int
    seed: int | None
    data_name: str
    data_hash: str | None
    official: bool
    contradictions: Sequence[str] = ()  # the figures that do not follow from the rest of the file
    edits: Sequence[Edit] = ()

    def check_data(self, data: Dataset) -> None:
        if self.data_hash not in (None, data.content_hash):
            raise InputError(
                f"The claim was made on {printable(self.data_name)[:100]}, whose hash is not that of "
                f"{data.name}. Give --data the data that the challenge uses."
            )
        if not is_in_layout(data):
            raise InputError(
                f"{data.name} is not in the challenge's layout. Give --data the challenge's data."
            )


def read_claim(path: StrPath, *, rounded: bool = False) -> Claim:
    """Read what a result file claims. `rounded` adds the mean of the folds' rounded scores, which is how the re-runs
    are averaged too.
    """
    content = read_bytes(path, limit=MAX_BYTES)
    name = str(path)
    try:
        record = parse_result(content, name=name, max_unpacked=MAX_BYTES)
        contradictions = []
    except EditedResult:
        record = parse_stated(content, name=name)
        contradictions = ["the values of its folds"]
    folds = len(require_the_nine(record, name).folds)
    if record.limit or record.split != Bootstrap(folds=folds).describe():
        raise InputError(
            f"{name} is not a whole run of the challenge: it has a limit, or another split. "
            "Give the file that `python submission.py` wrote."
        )
    values = scored_tests(record.values)
    blank = any(measure.value is None for test in GROUPS["accuracy"] for measure in record.measures(test))
    if blank or any(abs(value) > _LARGEST_VALUE for value in values.values()):
        raise InputError(f"{name} holds values that no test can take. Use the file as the run wrote it.")
    stated = pydantic_core.from_json(decode_text(content, name=name), allow_inf_nan=True)
    extra = {ROUNDED: fmean(rounded_score([fold.measures]) for fold in record.folds)} if rounded else {}
    edits = _edited_totals(stated, values)
    return Claim(
        values=values | extra,
        folds=folds,
        seed=record.seed if record.seed and 0 < record.seed <= MAX_SEED else None,
        data_name=record.data.name,
        data_hash=record.data.hash,
        official=record.data.official,
        contradictions=contradictions or [edit.name for edit in edits],
        edits=edits,
    )


def _edited_totals(stated: dict[str, Any], values: dict[str, float]) -> list[Edit]:
    """The headline figures, which a reader sees first, that are not what the folds give."""
    means = stated["results"] if isinstance(stated.get("results"), dict) else {}
    totals: list[tuple[str, Any, Any]] = [(name, means.get(name), value) for name, value in values.items()]
    totals.append(("phase_one_score", stated.get("phase_one_score"), phase_one(values)))
    if _differs(stated.get("SCORE"), phase_one(values)):  # during phase one, SCORE was the plain mean
        totals.append(("SCORE", stated.get("SCORE"), phase_two(values)))
    return [
        Edit(name, float(figure) if abs(figure) <= _HUGE else None, value)
        for name, figure, value in totals
        if _differs(figure, value)
    ]


def _differs(stated: Any, computed: float) -> bool:
    if not isinstance(stated, int | float) or stated != stated:  # the 2022 kit wrote NaN
        return False
    return abs(stated) > _HUGE or not math.isclose(stated, computed, rel_tol=1e-5, abs_tol=1e-5)
