"""`evalrs.score`."""

import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalrs.errors import InputError
from evalrs.executors import Executor
from evalrs.executors.selection import choose_executor
from evalrs.ingest.lists.forms import infer_list_schema, showing_list_columns
from evalrs.ingest.lists.keys import KeyedTables, open_keyed
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.matrices import check_lists, check_truth, some_ids
from evalrs.ingest.lists.mixed_runs import check_one_run, name_the_run
from evalrs.ingest.lists.parts import BEIR, PREDICTIONS, TREC, TRUTH, ListSource, parts_of
from evalrs.ingest.lists.rank_accumulator import (
    RankAccumulator,
    ReadingSummary,
    first_few,
    refuse_unmatched_users,
    remarks_of,
    warnings_of,
)
from evalrs.ingest.lists.ranks import check_ranks
from evalrs.ingest.lists.relevance import with_relevance
from evalrs.ingest.lists.rows import SeveralRows
from evalrs.ingest.lists.shards import open_shard, rescore, score_part
from evalrs.ingest.lists.truth_files import read_targets
from evalrs.io.hints import column_option, columns_option, spells_flags
from evalrs.io.roles import ColumnMap, name_key
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions
from evalrs.io.wording import listed
from evalrs.lists.ranked import MAX_K, MAX_RECOMMENDATIONS
from evalrs.lists.targets import Targets
from evalrs.metrics.accuracy import DEFAULT_K, find_metric
from evalrs.notes import warnings_among
from evalrs.runs.saved_queries import SavedQueries
from evalrs.runs.scores import Scores

if TYPE_CHECKING:
    from evalrs.metrics.suite import Suite
    from evalrs.results.result import Result
    from evalrs.runs.saved_truth import SavedTruth

DEFAULT_METRICS = ("HR@10", "MRR@10", "nDCG@10")
# Lists are kept unasked only while that costs little.
_FEW_USERS = 10_000
_FEW_RECOMMENDATIONS = 10_000_000
_ROLES = ("user", "query", "session", "item", "rank", "score", "relevance", "fold")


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
    without_targets: str | None = None,
    keep_lists: bool = False,
    intervals: bool = True,
    executor: "Executor | str | None" = None,
    columns: ColumnMap | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
) -> Scores:
    """Score saved lists against a truth, with no model.

    The truth decides which users count, and one with no list is a miss. Accuracy alone is scored a block at a
    time, so the lists may outgrow memory. Any other test holds them. The lists are read once.

    TREC's and BEIR's files keep trec_eval's conventions: a bare name takes the whole list, a user with no relevant
    item scores zero, and ties go to the last id as text.

    If the truth has a `query_id` beside its user or session, the lists are keyed by that. A mean is then over
    queries, and its interval resamples whole users or sessions. For AUC and the other tests of rankers, the truth
    may be a log of impressions: its rows, clicked or not, are then each query's candidates.

    Args:
        truth: A file, a folder, a frame, an array or a dict by user id: long, wide, or TREC's qrels.
        predictions: The lists, in any such form.
        metrics: Names such as "nDCG@10", or any test that needs no model. A bare "nDCG" is at 100.
        queries: What each query shows, as `evalrs queries` writes it, for tests such as RepeatRecall@10. If
            it has `candidates`, only recommendations among those count.
        train: The train rows, for tests such as Novelty@10. This and the next three are as for `Dataset.read`.
        users: The user table, for slices by its columns.
        items: The item table. It or `train` gives the catalogue that Coverage@10 needs.
        vectors: Item vectors. With none, a test that needs them trains them on `train`.
        suite: Its tests are run too, and stand in for the default metrics.
        name: What a result calls the model. By default, the name of the file of lists.
        without_targets: For a user whose every relevance is 0: "skip", as in `evaluate`, or "zero".
        keep_lists: Whether `Scores.to_result` holds the lists, as it does by itself for up to 10,000 users.
        intervals: Whether to give 95% intervals.
        executor: Scores the files of a folder side by side.
        columns: Unusual columns, as in `{"user": "customer"}`.
        separator: Between fields. This and the next three are needed only where a file leaves them open.
        encoding: Of text files.
        decimal: The decimal mark.
        quotes: Whether a quote can open a value of several lines.

    Raises:
        EvalRSError: If a file cannot be read, no user matches, or a named test lacks what it needs.

    Examples:
        >>> scores = evalrs.score({"ann": ["a"], "bob": ["b"]}, {"ann": ["x", "a"], "bob": ["b"]}, ["MRR@10"])
        >>> scores["MRR@10"].value
        0.75
    """
    wanted = [] if suite and metrics is DEFAULT_METRICS else _listed(metrics)
    of_impressions = _are_of_impressions(wanted, suite)
    # Of impressions even accuracy comes from the result, which leaves out those with no click.
    texts = [] if of_impressions else [text for text in wanted if isinstance(text, str)]
    named = {text: metric for text in texts if (metric := find_metric(text))}
    others = [test for test in wanted if not (isinstance(test, str) and test in named)]
    if without_targets not in ("zero", "skip", None):
        raise InputError(f'without_targets is {without_targets!r}. Give "zero" or "skip".')
    runner = choose_executor(executor)
    options = ReadOptions(separator=separator, encoding=encoding, decimal=decimal, quotes=quotes)
    truth_parts = parts_of(truth, TRUTH, columns=columns, options=options)
    asked = None if queries is None else SavedQueries.read(queries, truth_parts[0])
    keyed = open_keyed(
        truth_parts,
        parts_of(predictions, PREDICTIONS, columns=columns, options=options),
        asked.query_owners if asked else None,
    )
    keyed = _under_one_convention(keyed)
    if of_impressions:
        _refuse_logged_positions(keyed.first)
    parts = keyed.lists
    schema = keyed.first
    query_owners = keyed.query_owners
    names = (_name(truth, TRUTH), _name(predictions, PREDICTIONS))
    if not schema.part.convention:
        named = {text: replace(metric, k=metric.k or DEFAULT_K) for text, metric in named.items()}
    without_targets = without_targets or ("zero" if schema.part.convention else "skip")
    skips_empty = without_targets == "skip"
    truth_schemas, targets = _read_truth(keyed, names[0], skip_empty=skips_empty and not of_impressions)
    has_candidates = bool(asked and asked.candidates)
    shown = _saved_truth(truth_schemas).shown() if of_impressions and not has_candidates else None
    has_candidates = has_candidates or shown is not None
    tables = {"train": train, "users": users, "items": items, "vectors": vectors}
    needs_result = bool(others or suite or asked or any(table is not None for table in tables.values()))
    depth = max((metric.depth for metric in named.values()), default=MAX_K)
    if needs_result or keep_lists or len(targets.users) <= _FEW_USERS:
        accumulator = RankAccumulator(
            targets.copy(), MAX_RECOMMENDATIONS if needs_result or keep_lists else _FEW_RECOMMENDATIONS
        )
        depth = sys.maxsize if has_candidates else max(depth, MAX_K)
    else:
        accumulator = RankAccumulator(targets)
    _match(accumulator, keyed, names[1], depth, runner)
    if (needs_result or keep_lists) and accumulator.lists is None:
        raise InputError(
            f"{names[1]} has over {MAX_RECOMMENDATIONS:,} recommendations. Give the test users' lists only, cut short."
        )
    notes = warnings_of(accumulator, [*truth_schemas, schema])
    roles = (
        {query_owners.unit: query_owners.column}
        if query_owners and query_owners.column in truth_schemas[0].unused
        else {}
    )
    reading = ReadingSummary.of(
        accumulator, truth_schemas, schema, [Path(name).name or name for name in names], **roles
    )
    for note in warnings_among(notes):
        warnings.warn(str(note), ScoreWarning, stacklevel=2)
    notes += remarks_of(accumulator, schema)
    on_files = [note for schema in truth_schemas for note in schema.table.notes]
    on_files += [note for shard in accumulator.shards.values() for note in shard.notes]
    targets = accumulator.truth

    @cache
    def make_result() -> "Result":
        from evalrs.runs.saved_lists import SavedLists

        tests = [named.get(test, test) if isinstance(test, str) else test for test in wanted]
        # Results are shared, so they get the files' names but not the folders above them.
        model = name or Path(_name(predictions, "saved lists")).stem
        data = Path(_name(truth, TRUTH)).name
        saved = SavedLists(
            truth=targets,
            ranks=accumulator.ranks,
            lists=accumulator.lists,
            part=parts[0],
            tests=tests,
            suite=suite,
            tables=tables,
            name=model,
            truth_name=data,
            notes=notes,
            reading=reading.lines,
            queries=asked,
            query_owners=roles,
            rows=_saved_truth(truth_schemas),
            shown=shown,
            of_impressions=of_impressions and skips_empty,
        )
        return saved.result()

    ranks = accumulator.ranks
    if has_candidates:  # recommendations outside them are dropped, and the others move up
        from evalrs.runs.saved_lists import ranks_in

        ranks = ranks_in(make_result(), targets)
    scores = Scores(
        named,
        targets,
        ranks,
        accumulator.missing,
        [*notes, *first_few(on_files)],
        reading,
        intervals,
        make_result,
    )
    if needs_result:
        scores._add_the_rest(wanted)
    return scores


def _are_of_impressions(wanted: Sequence[Any], suite: "Suite | str | None") -> bool:
    """Return whether a test judges a ranker's candidates. This refuses a wrong name before any file is read."""
    others = [test for test in wanted if not (isinstance(test, str) and find_metric(test))]
    if not others and suite is None:
        return False
    from evalrs.metrics.catalogue import CATALOGUE
    from evalrs.metrics.suite import Suite, tests_of

    tests = list(tests_of(others, None).values())
    suite = Suite.named(suite) if isinstance(suite, str) else suite
    if isinstance(suite, Suite):
        tests += tests_of(suite.tests, None).values()
    return any(test.info.key == family.name for test in tests for family in CATALOGUE["rankers"])


def _refuse_logged_positions(lists: ListSchema) -> None:
    """Refuse a ranker's scores that stand beside a position, which may be the log's and would overrule them."""
    position = lists.numbers.get("rank", "")
    if "score" in lists.numbers and name_key(position).startswith("pos") and "rank" not in lists.part.columns:
        raise lists.refusal(
            f"{position!r} may be the model's order, or where each item was shown. To go by the scores, pass "
            f"{column_option('rank', None)}; to go by {position!r}, {column_option('rank', position)}."
        )


def _saved_truth(schemas: Sequence[ListSchema]) -> "SavedTruth":
    from evalrs.runs.saved_truth import SavedTruth

    return SavedTruth(schemas)


def _listed(metrics: Any) -> list[Any]:
    several = list(metrics) if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    if not several:
        raise InputError('No metric was named. Give at least one, such as "nDCG@10".')
    return several


def _under_one_convention(keyed: KeyedTables) -> KeyedTables:
    """Return the lists with the convention that the form of either table calls for."""
    truth = keyed.truth[0]
    if name_key(truth.item or "") == "corpusid":
        convention = BEIR
    elif truth.trec or keyed.first.trec:
        convention = TREC
    else:
        return keyed
    first = replace(keyed.first, part=replace(keyed.first.part, convention=convention))
    return replace(keyed, lists=[replace(part, convention=convention) for part in keyed.lists], first=first)


def _read_truth(keyed: KeyedTables, where: str, *, skip_empty: bool) -> tuple[list[ListSchema], Targets]:
    first = keyed.truth[0]
    picked = cache(partial(some_ids, keyed.first))
    with showing_list_columns(first.part, first.table):
        _check_columns(keyed.lists[0].columns, [first, keyed.first])
        schemas = [replace(schema, other_ids=picked) for schema in with_relevance(keyed.truth)]
    targets = read_targets(schemas, where, skip_empty=skip_empty)
    with showing_list_columns(first.part, first.table):
        check_truth(schemas[0], targets.items)
    return schemas, keyed.query_owners.added_to(targets) if keyed.query_owners else targets


def _match(
    accumulator: RankAccumulator, keyed: KeyedTables, where: str, depth: int, executor: Executor
) -> None:
    """Find the rank of each target, and refuse lists that are not one run's for this truth."""
    first = keyed.first
    with showing_list_columns(first.part, first.table):
        check_lists(first, accumulator.truth.items)
        check_ranks(first, map(infer_list_schema, keyed.lists))
    try:
        _read(accumulator, keyed.lists, first, depth, executor)
    except SeveralRows as error:
        with showing_list_columns(first.part, first.table):
            name_the_run(keyed.lists, accumulator, error.user, where)
        raise
    refuse_unmatched_users(accumulator, first, where)
    with showing_list_columns(first.part, first.table):
        check_one_run(keyed.lists, first, accumulator, where)


def _read(
    accumulator: RankAccumulator,
    parts: Sequence[ListSource],
    first: ListSchema,
    depth: int,
    executor: Executor,
) -> None:
    """Read and score every file of lists."""
    truth = accumulator.truth
    if executor.inline or not isinstance(parts[0].content, Source):
        schemas = (infer_list_schema(part) if number else first for number, part in enumerate(parts))
        for number, schema in enumerate(schemas):
            accumulator.add(number, open_shard(schema, truth, depth, accumulator.lists is not None))
    else:
        # A worker may have another working folder.
        sent = [
            replace(part, content=replace(part.content, path=part.content.path.absolute())) for part in parts
        ]
        _ = truth.index  # made here once, and not by each worker
        with executor:
            shards = executor.map(
                score_part,
                sent,
                shared=(truth, depth, accumulator.lists is not None, spells_flags()),
                label=lambda part: str(part.content),
            )
            for number, shard in enumerate(shards):
                accumulator.add(number, shard)
    if accumulator.to_read_again:
        schemas = (infer_list_schema(parts[number]) for number in sorted(accumulator.to_read_again))
        accumulator.correct(
            rescore(schemas, accumulator.scattered, accumulator.rows, truth, accumulator.lists is not None)
        )


def _check_columns(columns: ColumnMap, schemas: Sequence[ListSchema]) -> None:
    """Refuse a named column that neither table has, or a role that scoring does not use."""
    sides = {"relevance": TRUTH, "rank": PREDICTIONS, "score": PREDICTIONS}
    for role, name in columns.items():
        if role not in _ROLES and (role not in ("model", "split") or name is not None):
            raise InputError(f"{columns_option()} names the {role}. Saved lists have {listed(_ROLES)}.")
        if name is None:
            continue
        holders = [each.side for each in schemas if name_key(name) in map(name_key, each.table.names)]
        if not holders:
            raise InputError(
                f"{columns_option()} gives {name!r} as the {role}, but neither table has it. Check its spelling."
            )
        if role in sides and sides[role] not in holders:
            raise InputError(
                f"{columns_option()} gives {name!r} as the {role}, but it is not in {sides[role]}. The truth is graded "
                "by relevance, and lists are ordered by rank or score."
            )


def _name(given: Any, side: str) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else side
