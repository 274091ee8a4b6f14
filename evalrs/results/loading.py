"""A record from a result file, ours or the 2022 kit's. The file may be a stranger's."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pydantic
import pydantic_core

from evalrs.errors import InputError
from evalrs.io.files import StrPath, decode_text, read_bytes
from evalrs.lists.outcomes import PAD, Outcomes
from evalrs.lists.ranked import Lists
from evalrs.metrics.accuracy import WHOLE_LIST
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.measures import Fixed, Weighted
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.suite import Suite, SuiteInfo
from evalrs.notes import info, restored
from evalrs.results.estimates import StoredScore
from evalrs.results.file_format import (
    FOLD_TABLES,
    FORMAT_VERSION,
    PLAIN_FIELDS,
    Block,
    File2022,
    Report,
    ResultFile,
    SavedScore,
    StoredFold,
    StoredLists,
    StoredOutcomes,
    Unpacker,
    integers,
    offsets,
    restore_labels,
    restore_measure,
)
from evalrs.results.policy_estimate import PolicyEstimate
from evalrs.results.record import DataInfo, FoldRecord, Steps
from evalrs.results.result import SNIPS, Result, is_estimate, suites_of
from evalrs.stats.bootstrap_samples import SCENARIOS, BootstrapSamples
from evalrs.stats.resampling import RESAMPLES

MAX_FILE_BYTES = 2 << 30
MAX_UNPACKED_BYTES = 8 << 30

_HINT = "Use the file as the run wrote it."


class EditedResult(InputError):
    """A fold's stated value is not what the per-user outcomes in the same file give."""


def _suite_of_old_files() -> SuiteInfo:
    """Format 1 and the 2022 file name no suite, since there was only the challenge's."""
    return SuiteInfo("challenge", "HIT_RATE")


def load_result(path: StrPath) -> Result:
    return parse_result(read_bytes(path, limit=MAX_FILE_BYTES), name=str(path))


def parse_result(content: bytes, *, name: str, max_unpacked: int = MAX_UNPACKED_BYTES) -> Result:
    """Means, and a built-in suite's scores, are never read: they are computed again from the folds."""
    document = _json(content, name)
    with _faults_named(name):
        if "format_version" not in document:
            return _checked(_stated(File2022.model_validate(document)))
        if isinstance(version := document["format_version"], int) and version > FORMAT_VERSION:
            raise InputError(
                f"{name} has format {version}; this evalrs reads up to {FORMAT_VERSION}. Upgrade evalrs."
            )
        return _checked(_record(ResultFile.model_validate(document), Unpacker(max_unpacked), name))


def parse_stated(content: bytes, *, name: str) -> Result:
    """Parse only what the file's 2022 keys say of each fold, whether or not the rest of it agrees."""
    document = _json(content, name)
    with _faults_named(name):
        return _checked(_stated(File2022.model_validate(document)))


def _json(content: bytes, name: str) -> dict[str, Any]:
    try:
        # The 2022 kit wrote NaN. This parser refuses deep nesting.
        document = pydantic_core.from_json(decode_text(content, name=name), allow_inf_nan=True)
    except InputError:
        raise
    except ValueError as error:
        place = "".join(re.findall(r" at line \d+", str(error)))
        fault = "it is nested too deeply" if "recursion" in str(error) else f"it is not JSON{place}"
        raise InputError(f"{name} is not a result file: {fault}. {_HINT}") from None
    if not isinstance(document, dict):
        raise InputError(f"{name} is not a result file: it is not a JSON object. {_HINT}")
    return document


@contextmanager
def _faults_named(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part)[:60] for part in first["loc"])
        fault = (
            f"it has no {place}" if first["type"] == "missing" else f"its {place} is not as a run writes it"
        )
        raise InputError(f"{name} is not a result file: {fault}. {_HINT}") from None
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"{name} is damaged: {error}. {_HINT}") from None


def _checked(result: Result) -> Result:
    if result.suite.headline not in result.tests and result.suite != _suite_of_old_files():
        raise ValueError("its headline is not among its tests")
    for suite in suites_of(result):
        suite.check(result)
    return _as_estimate(result) if is_estimate(result) else result


def _as_estimate(result: Result) -> PolicyEstimate:
    fold, *others = result.folds
    are_weighted = all(isinstance(measure, Weighted) for measure in fold.measures.values())
    if others or not are_weighted or SNIPS not in fold.measures or fold.units is None:
        raise ValueError(
            "an off-policy estimate must have one fold, with the unit and the weight of each row"
        )
    integers(fold.units, (fold.test_users,), high=fold.test_users - 1)
    return PolicyEstimate(**vars(result))


def _migrated(tests: dict[str, RecTestInfo]) -> dict[str, RecTestInfo]:
    """Format 1, and the 2022 file, keep no key and no titles of a test. A user's own has a method."""
    tests = dict(tests)
    reserved = [test.name for test in Suite.named(_suite_of_old_files().name).tests]
    for name, stored in tests.items():
        with suppress(InputError):
            if (name in reserved or not stored.method) and (test := find_test(name)).name == name:
                tests[name] = replace(test.info, description=stored.description)
    return tests


def _with_old_defaults(split: dict[str, Any]) -> dict[str, Any]:
    """Fill in a setting that older files lack. Before these splits had the setting `ties`, they ordered events of one
    moment by row.
    """
    if split.get("kind") in ("LeaveLastN", "NextItem") and "ties" not in split:
        return {**split, "ties": "row"}
    return split


def _score(stored: SavedScore, unpack: Unpacker) -> StoredScore:
    draws = None
    if stored.draws and stored.value is not None:
        table = unpack(stored.draws)
        if table.shape != (len(SCENARIOS), 1 + RESAMPLES) or table.dtype != np.float64:
            raise ValueError(f"the score {stored.name[:60]} must have a value for each resample")
        draws = BootstrapSamples(stored.value, table[:, 0], table[:, 1:])
    return StoredScore(stored.name, stored.value, stored.tests, draws, stored.note, stored.limits)


def _entries(report: Report) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for entry in report.data:
        entries.setdefault(entry.test_name, entry.test_result)
    return entries


def _stated(stored: File2022) -> Result:
    """Build a result from the 2022 keys alone."""
    folds = []
    for number, report in enumerate(stored.reclist_reports):
        entries = _entries(report)
        users = entries["stats"].get("num_users") if isinstance(entries.get("stats"), dict) else None
        measures: dict[str, Any] = {name: Fixed(result) for name, result in entries.items()}
        folds.append(FoldRecord(number, users if isinstance(users, int) and users > 0 else 0, measures))
    first = stored.reclist_reports[0]
    milliseconds = first.metadata.get("run_time")
    return Result(
        model=str(first.metadata.get("model_name", "unknown")),
        data=DataInfo("unknown (a 2022 file)", None),
        seed=None,
        split={"kind": "Bootstrap", "folds": len(folds), "fraction": 0.25, "core": 10},
        tests=_migrated(
            {
                entry.test_name: RecTestInfo(entry.description or "", method=entry.test_name)
                for entry in first.data
            }
        ),
        folds=folds,
        suite=_suite_of_old_files(),
        created=milliseconds / 1000 if isinstance(milliseconds, int) and 0 < milliseconds < 2**45 else 0.0,
        notes=[info("file_of_2022", "This is a 2022 file: it has no data hash and no per-user outcomes.")],
    )


def _record(stored: ResultFile, unpack: Unpacker, name: str) -> Result:
    """Build a result from a file, and refuse stated values that its per-user outcomes contradict."""
    if len(stored.folds) != len(stored.reclist_reports):
        raise ValueError(
            f"it has {len(stored.folds)} folds but {len(stored.reclist_reports)} reclist_reports"
        )
    catalogue = None if stored.catalogue is None else _ids(unpack(stored.catalogue))
    details = {text: found.model_dump() for text, found in stored.note_details.items()}
    folds = []
    for fold, report in zip(stored.folds, stored.reclist_reports, strict=True):
        stated = _entries(report)
        if set(stated) != set(fold.measures) or not set(stated) <= set(stored.tests):
            raise EditedResult(
                f"{name}, fold {fold.number + 1}: its report and its tests do not match. {_HINT}"
            )
        folds.append(_fold(fold, stated, catalogue, unpack))
        folds[-1].notes = restored(fold.notes, details)
        for test, result in folds[-1].results.items():
            if fold.measures[test].kind != "fixed" and not _agree(result, stated[test]):
                raise EditedResult(
                    f"{name}, fold {fold.number + 1}: {test} is not what the file's own per-user outcomes give. {_HINT}"
                )
    return Result(
        tests=stored.tests if stored.suite else _migrated(stored.tests),
        suite=stored.suite or _suite_of_old_files(),
        stored_scores=[_score(score, unpack) for score in stored.scores],
        folds=folds,
        catalogue=catalogue,
        notes=restored(stored.notes, details),
        split=_with_old_defaults(stored.split),
        titles=_titles(*map(unpack, stored.titles)) if stored.titles else {},
        **{key: getattr(stored, key) for key in PLAIN_FIELDS},
    )


def _fold(
    stored: StoredFold, stated: dict[str, Any], catalogue: np.ndarray | None, unpack: Unpacker
) -> FoldRecord:
    """Rebuild one fold from its stored form."""
    fold = FoldRecord(measures={}, **stored.model_dump(exclude=FOLD_TABLES))
    if stored.unit:
        fold.key = "query"
        fold.unit = stored.unit
    if stored.outcomes:
        fold.users, fold.outcomes = _outcomes(stored.outcomes, stored.test_users, unpack)
        units = stored.outcomes.units
        fold.units = fold.users if units is None else _ids(unpack(units))
        if (units is None) == bool(stored.unit) or len(fold.units) != len(fold.users):
            raise ValueError("a fold of queries must name the unit of each")
    n_targets = len(fold.outcomes.ranks) if fold.outcomes else 0
    for test, measure in stored.measures.items():
        try:
            if measure.kind != "fixed" and fold.users is None:
                raise ValueError("the fold has no users")
            fold.measures[test] = restore_measure(measure, stated[test], stored.test_users, n_targets, unpack)
        except ValueError as error:
            raise ValueError(f"fold {stored.number + 1}, {test[:60]}: {error}") from None
    for name, labels in stored.slices.items():
        fold.user_attributes[name] = restore_labels(labels, stored.test_users, unpack)
    if stored.lists and fold.outcomes and catalogue is not None:
        _add_lists(fold, stored.lists, n_targets, len(catalogue), unpack)
    return fold


def _outcomes(stored: StoredOutcomes, n_users: int, unpack: Unpacker) -> tuple[np.ndarray, Outcomes]:
    users = _ids(unpack(stored.users))
    if not 0 < n_users == len(users) or (users[1:] <= users[:-1]).any():
        raise ValueError("a fold must list each of its test users once, in ascending order")
    starts = offsets(unpack(stored.starts), n_users)
    ranks = integers(unpack(stored.ranks), (int(starts[-1]),), high=WHOLE_LIST)
    gains = None if stored.gains is None else unpack(stored.gains)
    if gains is not None and (
        gains.shape != ranks.shape or gains.dtype != np.float64 or not (gains > 0).all()
    ):
        raise ValueError("each target must have a positive gain")
    return users, Outcomes(starts, ranks, gains, stored.skips_empty)


def _lists(stored: StoredLists, n_queries: int, n_items: int, unpack: Unpacker) -> Lists:
    """Rebuild one fold's lists from their stored form."""
    unknown_ids = _ids(unpack(stored.unknown_ids))

    def codes_in(block: Block) -> np.ndarray:
        shape = (n_queries, max(1, block.shape[-1]))
        return integers(unpack(block), shape, low=PAD, high=n_items + len(unknown_ids) - 1)

    def numbers_in(block: Block, size: int) -> np.ndarray:
        if block.dtype != "<f8" or block.shape != [size]:
            raise ValueError(f"a table must have {size} numbers")
        return unpack(block)

    lists = Lists(codes_in(stored.codes), unknown_ids)
    if stored.scores:
        lists = replace(lists, scores=numbers_in(stored.scores, int((lists.codes != PAD).sum())))
    if stored.unfiltered:
        lists = replace(lists, unfiltered=codes_in(stored.unfiltered))
    if stored.seconds and stored.failed:
        failed = integers(unpack(stored.failed), (n_queries,), high=1).astype(bool)
        lists = replace(lists, seconds=numbers_in(stored.seconds, n_queries), failed=failed)
    return lists


def _add_lists(fold: FoldRecord, stored: StoredLists, n_targets: int, n_items: int, unpack: Unpacker) -> None:
    """Add the stored lists, targets and attributes to a fold."""
    n_users = fold.test_users
    fold.predictions = _lists(stored, n_users, n_items, unpack)
    fold.targets = integers(unpack(stored.targets), (n_targets,), high=n_items - 1)
    if stored.history_lengths and stored.target_popularity:
        fold.history_lengths = integers(unpack(stored.history_lengths), (n_users,))
        fold.target_popularity = integers(unpack(stored.target_popularity), (n_targets,))
    fold.user_attributes = {
        key: restore_labels(labels, n_users, unpack) for key, labels in stored.user_traits.items()
    }
    fold.target_attributes = {
        key: restore_labels(labels, n_targets, unpack) for key, labels in stored.target_traits.items()
    }
    fold.samples = stored.samples
    if stored.steps:
        sessions = _ids(unpack(stored.steps.sessions))
        if len(sessions) != n_users:
            raise ValueError("each step must name its session")
        numbers = integers(unpack(stored.steps.numbers), (n_users,))
        fold.steps = Steps(
            sessions, numbers, integers(unpack(stored.steps.last_shown), (n_users,), high=n_items - 1)
        )


def _titles(codes: np.ndarray, titles: np.ndarray) -> dict[int, str]:
    return dict(zip(integers(codes, (len(titles),)).tolist(), map(str, titles), strict=True))


def _ids(array: np.ndarray) -> np.ndarray:
    if array.ndim != 1 or array.dtype.kind == "f":
        raise ValueError("ids must be a list of whole numbers or of text")
    return array


def _agree(computed: Any, stated: Any) -> bool:
    if isinstance(computed, dict):
        same_keys = isinstance(stated, dict) and computed.keys() == stated.keys()
        return same_keys and all(_agree(value, stated[key]) for key, value in computed.items())
    if computed is None or not isinstance(stated, int | float):
        return computed is stated
    return math.isclose(computed, stated, rel_tol=1e-9, abs_tol=1e-9)
