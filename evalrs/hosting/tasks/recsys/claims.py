"""A team's result file, held to the board's rules. Its means and scores are never read."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.challenge.nine import K
from evalrs.challenge.scores import GROUPS, LEADERBOARD_TESTS, scored_tests
from evalrs.challenge.suite import require_the_nine
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.possible import HINT, MAX_SLICES, RANGES, check_report
from evalrs.hosting.tasks.recsys.rules import Options
from evalrs.io.files import read_bytes
from evalrs.metrics import accuracy
from evalrs.metrics.measures import Fixed, Mean, Measure, Sliced
from evalrs.results.estimates import by_test, run_value
from evalrs.results.loading import parse_result
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result
from evalrs.results.saving import encode_result
from evalrs.splits.bootstrap import Bootstrap

ANY_DATA = "*"  # as a data hash: synthetic data too
MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 128 << 20
_WHICH_DATA = "Run it again on the data that the board's page “Take part” names."


@dataclass(frozen=True)
class Claim:
    """The test values that a result file reports for each fold."""

    data_hash: str | None
    synthetic: bool
    model: str
    folds: list[tuple[np.ndarray | None, dict[str, Measure]]]  # each one's users, if kept, and nine measures

    @property
    def values(self) -> dict[str, float]:
        by_name = by_test([measures for _, measures in self.folds])
        return scored_tests({test: run_value(measures) for test, measures in by_name.items()})


def read_claim(path: Path, options: Options) -> Claim:
    """Read a result file, and refuse it unless it used the board's data and protocol."""
    content = read_bytes(path, limit=MAX_FILE_BYTES)
    record = parse_result(content, name=str(path), max_unpacked=MAX_UNPACKED_BYTES)
    _check_data(require_the_nine(record, path), options, path)
    _check_protocol(record, options.get("folds", 4), path)
    folds = []
    for number, fold in enumerate(record.folds, 1):
        check_report(fold.results, f"{path}, fold {number}")
        if record.data.hash or fold.users is not None:
            _check_by_user(fold, f"{path}, fold {number}")
        nine = {test: fold.measures.get(test, Fixed(None)) for test in LEADERBOARD_TESTS}
        folds.append((fold.users, nine))
    if len({users.dtype.kind for users, _ in folds if users is not None}) > 1:
        raise InputError(f"{path}: its folds do not share one kind of user id. {HINT}")
    return Claim(record.data.hash or None, record.data.synthetic, record.model, folds)


def without_lists(content: bytes) -> bytes:
    """A file with a fault stays as it is, for `read_claim` to name the fault."""
    with suppress(InputError):
        record = parse_result(content, name="", max_unpacked=2 * MAX_UNPACKED_BYTES)
        return content if record.catalogue is None else encode_result(record, lists=False)
    return content


def _check_data(result: Result, options: Options, path: Path) -> None:
    wanted = options.get("data_hash", "")
    data = result.data
    if data.synthetic and not (wanted == ANY_DATA or wanted == data.hash):
        raise InputError(f"{path} is a result on synthetic data. {_WHICH_DATA}")
    if not data.hash:
        if not options.get("accept_2022", True):
            raise InputError(
                f"{path} carries no data hash, which this board requires. Run it again with evalrs."
            )
    elif wanted not in ("", ANY_DATA, data.hash):
        raise InputError(
            f"{path} is a result on other data (hash {data.hash[:16]}, not {wanted[:16]}). {_WHICH_DATA}"
        )


def _check_protocol(result: Result, folds: int, path: Path) -> None:
    if len(result.folds) != folds:
        raise InputError(
            f"{path} has {len(result.folds)} folds, and the board needs {folds}. Run it with {folds}."
        )
    if any(fold.candidates for fold in result.folds):
        raise InputError(f"{path} ranks among candidates. Run it again on all items.")
    if result.limit:
        raise InputError(f"{path} tested only {result.limit:,} users a fold. Run it again with no limit.")
    if result.split != Bootstrap(folds=folds).describe() or [fold.number for fold in result.folds] != [
        *range(folds)
    ]:
        raise InputError(f"{path} does not use the challenge's folds. Run it again with the default split.")


def _check_by_user(fold: FoldRecord, where: str) -> None:
    """The nine tests' per-user values must all follow from one set of ranks."""
    outcomes = fold.outcomes
    if fold.users is None or outcomes is None or (outcomes.n_targets != 1).any():
        raise InputError(f"{where} must hold the rank of one held-out track for each user. {HINT}")
    hits = accuracy.hit_rate(outcomes, K)
    expected = {"HIT_RATE": hits, "MRR": accuracy.reciprocal_rank(outcomes, K)}
    for test in LEADERBOARD_TESTS:
        measure: Any = fold.measures.get(test)
        if test in GROUPS["fairness"]:
            sound = _sound_slices(measure, 1 - hits, leaves_users_out=test == "MRED_COUNTRY")
        else:
            sound = type(measure) is Mean and measure.weights is None
            sound = sound and _sound_values(test, measure.values, expected.get(test), hits)
        if not sound:
            raise InputError(f"{where}: the per-user values of {test} cannot come from its ranks. {HINT}")


def _sound_slices(measure: Any, misses: np.ndarray, *, leaves_users_out: bool) -> bool:
    if (
        not isinstance(measure, Sliced)
        or measure.starts is not None
        or len(measure.labels.names) > MAX_SLICES
    ):
        return False
    return bool(((measure.misses == misses) | (np.isnan(measure.misses) & leaves_users_out)).all())


def _sound_values(test: str, values: np.ndarray, expected: np.ndarray | None, hits: np.ndarray) -> bool:
    if expected is not None:
        return bool(np.allclose(values, expected, rtol=0, atol=1e-9))
    low, high = RANGES[test]
    counts_a_hit = test == "BEING_LESS_WRONG" and not np.isnan(values[hits > 0]).all()
    return not (counts_a_hit or (values < low).any() or (values > high).any())
