"""`evalrs.score`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from evalrs.data.table.options import ReadOptions
from evalrs.data.table.roles import ColumnMap, name_key
from evalrs.data.table.source import Source
from evalrs.errors import InputError
from evalrs.executors import Executor
from evalrs.executors.choice import choose_executor
from evalrs.metrics.names import Metric, parse_metric
from evalrs.scorer.inputs import PREDICTIONS, TRUTH, Part, parts_of
from evalrs.scorer.layout import Layout, open_layout
from evalrs.scorer.notes import first_few, refuse_strangers, remarks_of, warnings_of
from evalrs.scorer.scattered import rescore
from evalrs.scorer.scores import Scores
from evalrs.scorer.shards import open_shard, score_part
from evalrs.scorer.tally import Tally
from evalrs.scorer.targets import read_targets

DEFAULT_METRICS = ("HR@10", "MRR@10", "nDCG@10")


class ScoreWarning(UserWarning):
    """The score is right for the lists as given, but they may not be the ones that were meant."""


def score(
    truth: Any,
    predictions: Any,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    *,
    intervals: bool = True,
    executor: Executor | str | None = None,
    columns: ColumnMap | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Scores:
    """Score saved lists: `score("truth.csv", "lists.parquet", ["nDCG@10", "HR@100"])["HR@100"].value`.

    Each side is a file, a folder, a frame, an array or a dict by user id: long, wide, or in TREC's format.
    The truth decides which users count, and one with no list is a miss. `columns` names unusual columns, as in
    `{"user": "customer"}`. An `executor` scores the files of a folder side by side.
    """
    named, runner = _parsed(metrics), choose_executor(executor)
    options = ReadOptions(separator=separator, encoding=encoding, decimal=decimal)
    truth_layouts = [open_layout(part) for part in parts_of(truth, TRUTH, columns=columns, options=options)]
    parts = parts_of(predictions, PREDICTIONS, columns=columns, options=options)
    layout = open_layout(parts[0])
    _check_columns(parts[0].columns, [truth_layouts[0], layout])
    tally = Tally(read_targets(truth_layouts, _name(truth, TRUTH)))
    _read(tally, parts, layout, max(metric.depth for metric in named.values()), runner)
    refuse_strangers(tally, layout, _name(predictions, PREDICTIONS))
    notes = warnings_of(tally)
    for note in notes:
        warnings.warn(note, ScoreWarning, stacklevel=2)
    on_files = [
        *(each.table.notes for each in truth_layouts),
        *(shard.notes for shard in tally.shards.values()),
    ]
    notes += remarks_of(tally, layout) + first_few([note for some in on_files for note in some])
    return Scores(named, tally.truth, tally.ranks, tally.missing, notes=notes, intervals=intervals)


def _read(tally: Tally, parts: Sequence[Part], first: Layout, depth: int, executor: Executor) -> None:
    truth = tally.truth
    if executor.inline or not isinstance(parts[0].content, Source):
        layouts = (open_layout(part) if number else first for number, part in enumerate(parts))
        for number, layout in enumerate(layouts):
            tally.add(number, open_shard(layout, truth, depth))
    else:
        # A worker may have another working folder.
        sent = [
            replace(part, content=replace(part.content, path=part.content.path.absolute())) for part in parts
        ]
        _ = truth.index  # made here once, and not by each worker
        with executor:
            shards = executor.map(
                score_part, sent, shared=(truth, depth), label=lambda part: str(part.content)
            )
            for number, shard in enumerate(shards):
                tally.add(number, shard)
    if tally.to_read_again:
        layouts = (open_layout(parts[number]) for number in sorted(tally.to_read_again))
        tally.correct(rescore(layouts, tally.scattered, tally.rows, truth))


def _parsed(metrics: str | Iterable[str]) -> dict[str, Metric]:
    names = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    if not names:
        raise InputError('No metric was named. Give at least one, such as "nDCG@10".')
    return dict(zip(names, map(parse_metric, names), strict=True))


def _check_columns(columns: ColumnMap, layouts: Sequence[Layout]) -> None:
    sides = {"relevance": TRUTH, "rank": PREDICTIONS, "score": PREDICTIONS}
    for role, name in columns.items():
        if role not in ("user", "item", "rank", "score", "relevance"):
            raise InputError(
                f"columns names the {role}. Saved lists have user, item, rank, score and relevance."
            )
        if name is None:
            continue
        holders = [each.side for each in layouts if name_key(name) in map(name_key, each.table.names)]
        if not holders:
            raise InputError(
                f"columns gives {name!r} as the {role}, but neither table has it. Check its spelling."
            )
        if role in sides and sides[role] not in holders:
            raise InputError(
                f"columns gives {name!r} as the {role}, but it is not in {sides[role]}. The truth is graded "
                "by relevance, and lists are ordered by rank or score."
            )


def _name(given: Any, side: str) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else side
