"""A record as the bytes of a result file."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from evalrs.metrics.measures import Weighted
from evalrs.notes import details_of
from evalrs.results.estimates import StoredScore
from evalrs.results.file_format import (
    FOLD_TABLES,
    PLAIN_FIELDS,
    Block,
    NoteDetails,
    Report,
    ReportEntry,
    ResultFile,
    SavedScore,
    StoredFold,
    StoredLists,
    StoredOutcomes,
    StoredSteps,
    pack,
    store_labels,
    store_measure,
)
from evalrs.results.record import FoldRecord, Steps
from evalrs.results.remarks import remarks
from evalrs.results.result import Result, suites_of


def encode_result(result: Result, *, lists: bool = True) -> bytes:
    """Strict JSON. `lists=False` leaves out the lists, the targets and the users' attributes, as an upload does."""
    with ThreadPoolExecutor(2) as threads:
        folds = list(threads.map(partial(_fold, lists=lists), result.folds))
    noted = remarks(result)
    stored = ResultFile(
        reclist_reports=[_report(result, fold) for fold in result.folds],
        **{key: value for suite in suites_of(result) for key, value in suite.file_keys(result).items()},
        format_version=2,
        **{
            name: getattr(result, name) for name in (*PLAIN_FIELDS, "over_budget", "values", "suite", "tests")
        },
        split=result.split,
        notes=list(result.notes),
        remarks=list(noted),
        note_details={
            text: NoteDetails.model_validate(details) for text, details in details_of(noted).items()
        },
        scores=[_score(score) for score in result.stored_scores],
        folds=folds,
        catalogue=_optional(result.catalogue if lists else None),
        titles=_titles(result.titles) if lists and result.titles else None,
    )
    return stored.__pydantic_serializer__.to_json(stored, indent=1)  # NaN and infinity become null


def _report(record: Result, fold: FoldRecord) -> Report:
    metadata = {
        "run_time": int(record.created * 1000),
        "model_name": record.model,
        "reclist": "EvalRSRecList",
        "tests": [record.tests[name].method or name for name in fold.measures],
    }
    entries = [
        ReportEntry(test_name=name, description=record.tests[name].description, test_result=result)
        for name, result in fold.results.items()
    ]
    return Report(metadata=metadata, data=entries)


def _fold(fold: FoldRecord, lists: bool) -> StoredFold:
    """Convert one fold to its stored form."""
    outcomes = None
    if fold.users is not None and fold.outcomes is not None:
        outcomes = StoredOutcomes(
            users=pack(fold.users),
            units=_optional(fold.units if fold.key == "query" else None),
            starts=pack(fold.outcomes.starts),
            ranks=pack(fold.outcomes.ranks),
            gains=_optional(fold.outcomes.gains),
            skips_empty=fold.outcomes.skips_empty,
        )
    is_of_a_log = any(isinstance(measure, Weighted) for measure in fold.measures.values())
    slices = fold.user_attributes if is_of_a_log and lists else {}
    unit: Any = fold.unit if fold.key == "query" else ""
    return StoredFold(
        **{name: getattr(fold, name) for name in StoredFold.model_fields if name not in FOLD_TABLES},
        unit=unit,
        outcomes=outcomes,
        measures={name: store_measure(measure) for name, measure in fold.measures.items()},
        lists=_lists(fold) if lists else None,
        slices={name: store_labels(labels) for name, labels in slices.items()},
    )


def _lists(fold: FoldRecord) -> StoredLists | None:
    """Convert one fold's lists to their stored form, if it has any."""
    if fold.predictions is None or fold.targets is None:
        return None
    return StoredLists(
        targets=pack(fold.targets),
        codes=pack(fold.predictions.codes),
        unknown_ids=pack(fold.predictions.unknown_ids),
        scores=_optional(fold.predictions.scores),
        unfiltered=_optional(fold.predictions.unfiltered),
        seconds=_optional(fold.predictions.seconds),
        failed=_optional(fold.predictions.failed),
        history_lengths=_optional(fold.history_lengths),
        target_popularity=_optional(fold.target_popularity),
        user_traits={name: store_labels(labels) for name, labels in fold.user_attributes.items()},
        target_traits={name: store_labels(labels) for name, labels in fold.target_attributes.items()},
        samples=fold.samples,
        steps=_steps(fold.steps) if fold.steps else None,
    )


def _steps(steps: Steps) -> StoredSteps:
    return StoredSteps(**{name: pack(array) for name, array in vars(steps).items()})


def _score(score: StoredScore) -> SavedScore:
    found = score.resampled
    draws = pack(np.column_stack([found.truths, found.replicates])) if found else None
    return SavedScore(
        name=score.name,
        value=score.number,
        tests=score.tests,
        note=score.note,
        draws=draws,
        limits=score.limits,
    )


def _titles(titles: dict[int, str]) -> tuple[Block, Block]:
    return pack(np.array([*titles])), pack(np.array([*titles.values()], dtype=object))


def _optional(array: np.ndarray | None) -> Block | None:
    return None if array is None else pack(array)
