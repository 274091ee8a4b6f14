"""A record as the bytes of a result file."""

import json
import zlib
from typing import Any

from evalrs.results.blocks import pack
from evalrs.results.measure_codec import store_labels, store_measure
from evalrs.results.record import FoldRecord, Record
from evalrs.results.remarks import remarks
from evalrs.results.schema import Entry, Report, ResultFile, StoredFold, StoredLists, StoredOutcomes
from evalrs.scoring.phases import LEADERBOARD_TESTS


def encode_record(record: Record, *, lists: bool = True) -> bytes:
    """Strict JSON. `lists=False` leaves out the lists, the targets and the users' traits, as an upload does."""
    values = record.values
    results = {name: values[name] for name in LEADERBOARD_TESTS if name in values}
    stored = ResultFile(
        reclist_reports=[_report(record, fold) for fold in record.folds],
        results=results,
        # The 2022 file has these two numbers. They are checksums, and prove nothing.
        hash=_checksum([record.data.hash, record.seed, record.split]),
        secret=_checksum(results),
        phase_one_score=record.phase_one_score,
        SCORE=record.phase_two_score,
        format_version=1,
        model=record.model,
        data=record.data,
        seed=record.seed,
        split=record.split,
        limit=record.limit,
        created=record.created,
        seconds=record.seconds,
        over_budget=record.over_budget,
        versions=record.versions,
        notes=record.notes,
        remarks=remarks(record),
        values=values,
        estimates=record.estimates,
        tests=record.tests,
        folds=[_fold(fold, lists) for fold in record.folds],
        catalogue=pack(record.catalogue) if lists and record.catalogue is not None else None,
    )
    return stored.__pydantic_serializer__.to_json(stored, indent=1)  # NaN and infinity become null


def _report(record: Record, fold: FoldRecord) -> Report:
    metadata = {
        "run_time": int(record.created * 1000),
        "model_name": record.model,
        "reclist": "EvalRSRecList",
        "tests": [record.tests[name].method or name for name in fold.measures],
    }
    entries = [
        Entry(test_name=name, description=record.tests[name].description, test_result=result)
        for name, result in fold.results.items()
    ]
    return Report(metadata=metadata, data=entries)


def _fold(fold: FoldRecord, lists: bool) -> StoredFold:
    outcomes = None
    if fold.users is not None and fold.outcomes is not None:
        outcomes = StoredOutcomes(
            users=pack(fold.users),
            starts=pack(fold.outcomes.starts),
            ranks=pack(fold.outcomes.ranks),
            gains=None if fold.outcomes.gains is None else pack(fold.outcomes.gains),
        )
    return StoredFold(
        number=fold.number,
        train_rows=fold.train_rows,
        test_users=fold.test_users,
        train_seconds=fold.train_seconds,
        predict_seconds=fold.predict_seconds,
        failed=fold.failed,
        skipped=fold.skipped,
        faults=fold.faults,
        choices=fold.choices,
        outcomes=outcomes,
        measures={name: store_measure(measure) for name, measure in fold.measures.items()},
        lists=_lists(fold) if lists else None,
    )


def _lists(fold: FoldRecord) -> StoredLists | None:
    if fold.predictions is None or fold.targets is None:
        return None
    if fold.history_lengths is None or fold.target_popularity is None:
        return None
    return StoredLists(
        targets=pack(fold.targets),
        codes=pack(fold.predictions.codes),
        unknown_ids=pack(fold.predictions.unknown_ids),
        history_lengths=pack(fold.history_lengths),
        target_popularity=pack(fold.target_popularity),
        user_traits={name: store_labels(labels) for name, labels in fold.user_traits.items()},
        target_traits={name: store_labels(labels) for name, labels in fold.target_traits.items()},
        samples=fold.samples,
    )


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=str).encode())
