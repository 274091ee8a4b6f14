"""`evalrs.score`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalrs.errors import InputError
from evalrs.executors import Executor
from evalrs.executors.choice import choose_executor
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.keys import open_keyed
from evalrs.ingest.lists.matrices import check_lists, check_truth, some_ids
from evalrs.ingest.lists.mixed_runs import check_one_run, name_the_run
from evalrs.ingest.lists.parts import PREDICTIONS, TRUTH, Part, parts_of
from evalrs.ingest.lists.relevance import with_relevance
from evalrs.ingest.lists.rows import SeveralRows
from evalrs.ingest.lists.schema import ListSchema
from evalrs.ingest.lists.shards import open_shard, rescore, score_part
from evalrs.ingest.lists.tally import Reading, Tally, first_few, refuse_strangers, remarks_of, warnings_of
from evalrs.ingest.lists.truth import read_targets
from evalrs.io.roles import ColumnMap, name_key
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions
from evalrs.metrics.accuracy import WHOLE_LIST, find_metric
from evalrs.runs.saved_queries import SavedQueries
from evalrs.runs.scores import Scores

if TYPE_CHECKING:
    from evalrs.metrics.suite import Suite
    from evalrs.results.result import Result

DEFAULT_METRICS = ("HR@10", "MRR@10", "nDCG@10")


class ScoreWarning(UserWarning):
    """The score is right for the lists as given, but they may not be the ones that were meant."""


def score(
    truth: Any,
    predictions: Any,
    metrics: Any = DEFAULT_METRICS,
    *,
    queries: Any = None,
    train: Any = None,
    users: Any = None,
    items: Any = None,
    vectors: Any = None,
    suite: "Suite | str | None" = None,
    name: str | None = None,
    without_targets: str = "zero",
    intervals: bool = True,
    executor: "Executor | str | None" = None,
    columns: ColumnMap | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Scores:
    """Score saved lists against a truth, with no model.

    The truth decides which users count, and one with no list is a miss. Accuracy alone is scored a block at a
    time, so the lists may outgrow memory. Any other test, and `Scores.to_result`, holds them.

    If the truth has a `query_id` beside its user or session, the lists are keyed by that. A mean is then over
    queries, and its interval resamples whole users or sessions.

    Args:
        truth: A file, a folder, a frame, an array or a dict by user id: long, wide, or TREC's qrels.
        predictions: The lists, in any such form.
        metrics: Names such as "nDCG@10", or any test that needs no model. A bare "nDCG" is over the whole list.
        queries: What each query shows, as `evalrs queries` writes it, for tests such as RepeatRecall@10. If
            it has `candidates`, only picks among those count.
        train: The train rows, for tests such as Novelty@10. This and the next three are as for `Dataset.read`.
        users: The user table, for slices by its columns.
        items: The item table. It or `train` gives the catalogue that Coverage@10 needs.
        vectors: Item vectors. With none, a test that needs them trains them on `train`.
        suite: Its tests are run too, and stand in for the default metrics.
        name: What a result calls the model. By default, the name of the file of lists.
        without_targets: For a user whose every relevance is 0: "zero", as in trec_eval, or "skip", as in `evaluate`.
        intervals: Whether to give 95% intervals.
        executor: Scores the files of a folder side by side.
        columns: Unusual columns, as in `{"user": "customer"}`.
        separator: Between fields. This and the next two are needed only where a file leaves them open.
        encoding: Of text files.
        decimal: The decimal mark.

    Raises:
        EvalRSError: If a file cannot be read, no user matches, or a named test lacks what it needs.

    Examples:
        >>> scores = evalrs.score({"ann": ["a"], "bob": ["b"]}, {"ann": ["x", "a"], "bob": ["b"]}, ["MRR@10"])
        >>> scores["MRR@10"].value
        0.75
    """
    wanted = [] if suite and metrics is DEFAULT_METRICS else _listed(metrics)
    named = {text: metric for text in wanted if isinstance(text, str) and (metric := find_metric(text))}
    others = [test for test in wanted if not (isinstance(test, str) and test in named)]
    if others:
        from evalrs.metrics.suite import tests_of

        tests_of(others, None)  # a wrong name is better found before the files are read
    if without_targets not in ("zero", "skip"):
        raise InputError(f'without_targets is {without_targets!r}. Give "zero" or "skip".')
    runner = choose_executor(executor)
    options = ReadOptions(separator=separator, encoding=encoding, decimal=decimal)
    truth_parts = parts_of(truth, TRUTH, columns=columns, options=options)
    asked = None if queries is None else SavedQueries.read(queries, truth_parts[0])
    keyed = open_keyed(
        truth_parts,
        parts_of(predictions, PREDICTIONS, columns=columns, options=options),
        asked.askers if asked else None,
    )
    truth_schemas, parts, schema, askers = keyed.truth, keyed.lists, keyed.first, keyed.askers
    names = (_name(truth, TRUTH), _name(predictions, PREDICTIONS))
    _check_columns(parts[0].columns, [truth_schemas[0], schema])
    picked = cache(partial(some_ids, schema))
    truth_schemas = [replace(it, other_ids=picked) for it in with_relevance(truth_schemas)]
    targets = read_targets(truth_schemas, names[0], skip_empty=without_targets == "skip")
    tally = Tally(askers.added_to(targets) if askers else targets)
    check_truth(truth_schemas[0], tally.truth.items)
    check_lists(schema, tally.truth.items)
    depth = max((metric.depth for metric in named.values()), default=WHOLE_LIST)
    try:
        _read(tally, parts, schema, depth, runner)
    except SeveralRows as error:
        name_the_run(parts, tally, error.user, names[1])
        raise
    refuse_strangers(tally, schema, names[1])
    check_one_run(parts, schema, tally, names[1])
    notes = warnings_of(tally, [*truth_schemas, schema])
    roles = {askers.unit: askers.column} if askers and askers.column in truth_schemas[0].unused else {}
    reading = Reading.of(tally, truth_schemas, schema, [Path(name).name or name for name in names], **roles)
    for note in notes:
        warnings.warn(str(note), ScoreWarning, stacklevel=2)
    notes += remarks_of(tally, schema)
    on_files = [note for it in truth_schemas for note in it.table.notes]
    on_files += [note for shard in tally.shards.values() for note in shard.notes]
    targets, tables = tally.truth, {"train": train, "users": users, "items": items, "vectors": vectors}

    @cache
    def make_result() -> "Result":
        from evalrs.runs.saved_lists import SavedLists

        tests = [named.get(test, test) if isinstance(test, str) else test for test in wanted]
        # Results are shared, so they get the files' names but not the folders above them.
        model, data = name or Path(_name(predictions, "saved lists")).stem, Path(_name(truth, TRUTH)).name
        saved = SavedLists(
            targets, parts, tests, suite, tables, model, data, notes, reading.lines, asked, roles
        )
        return saved.result()

    ranks = tally.ranks
    if asked and asked.candidates:  # picks outside them are dropped, and the others move up
        from evalrs.runs.saved_lists import ranks_in

        ranks = ranks_in(make_result(), targets)
    scores = Scores(
        named,
        targets,
        ranks,
        tally.missing,
        [*notes, *first_few(on_files)],
        reading,
        intervals,
        make_result,
    )
    if others or suite or asked or any(table is not None for table in tables.values()):
        scores._add_the_rest(wanted)
    return scores


def _listed(metrics: Any) -> list[Any]:
    listed = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    if not listed:
        raise InputError('No metric was named. Give at least one, such as "nDCG@10".')
    return listed


def _read(tally: Tally, parts: Sequence[Part], first: ListSchema, depth: int, executor: Executor) -> None:
    truth = tally.truth
    if executor.inline or not isinstance(parts[0].content, Source):
        schemas = (infer_list_schema(part) if number else first for number, part in enumerate(parts))
        for number, schema in enumerate(schemas):
            tally.add(number, open_shard(schema, truth, depth))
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
        schemas = (infer_list_schema(parts[number]) for number in sorted(tally.to_read_again))
        tally.correct(rescore(schemas, tally.scattered, tally.rows, truth))


def _check_columns(columns: ColumnMap, schemas: Sequence[ListSchema]) -> None:
    sides = {"relevance": TRUTH, "rank": PREDICTIONS, "score": PREDICTIONS}
    for role, name in columns.items():
        if role not in ("user", "query", "session", "item", "rank", "score", "relevance"):
            raise InputError(
                f"columns names the {role}. Saved lists have user, query, session, item, rank, score and relevance."
            )
        if name is None:
            continue
        holders = [each.side for each in schemas if name_key(name) in map(name_key, each.table.names)]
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
