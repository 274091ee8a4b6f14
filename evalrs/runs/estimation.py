"""`estimate`: what a policy would earn, from a log with propensities."""

import numbers
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.ingest.logged.columns import given_roles, refuse_unknown_columns
from evalrs.ingest.logged.log import Log, open_log, read_log
from evalrs.ingest.logged.policy import Opened, PolicyReader
from evalrs.io.hints import option
from evalrs.io.roles import roles_line
from evalrs.io.table import ReadOptions
from evalrs.io.wording import count, number, percent
from evalrs.lists.outcomes import Outcomes
from evalrs.lists.slots import SlotTable
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Weighted
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.suite import SuiteInfo
from evalrs.notes import Note, info, warning
from evalrs.offpolicy.competition import is_biased_by_competition
from evalrs.offpolicy.no_interval import FAULTS
from evalrs.offpolicy.sample import WeightedSample
from evalrs.results.policy_estimate import LOGGED, PolicyEstimate
from evalrs.results.record import DataInfo, FoldRecord
from evalrs.results.result import RIPS, SNIPS
from evalrs.runs import model_policy, weighting
from evalrs.runs.log_slices import slice_labels
from evalrs.runs.provenance import versions

_TESTS = {
    SNIPS: RecTestInfo("The reward per row, by self-normalised importance weights.", key=SNIPS),
    RIPS: RecTestInfo("The reward per row, by weights for the list down to each row.", key=RIPS),
}


def estimate(
    log: Any,
    policy: Any = None,
    reward_model: Any = None,
    columns: Mapping[str, str | None] | None = None,
    *,
    candidates: Any = None,
    by: str | Sequence[str] | None = None,
    positions: int | None = None,
    train_share: float | None = None,
    name: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> PolicyEstimate:
    """Estimate what a policy would earn, from a log of a policy that randomised and recorded its probabilities.

    Each input is a path or a frame. The options from `separator` on are worked out from the files.

    Args:
        log: A row for each item shown, with its reward and its `propensity` at that position. It may have a
            position, a user, an impression, a time, a `propensity_prefix`, and columns to slice by.
        policy: Lists by user or impression, in any form that `score` reads; one list for all; rows of item_id,
            position and probability, with or without such a key; or a model. None is the logging policy itself.
        reward_model: Rows of item_id, position and prediction, keyed in the same way. It adds `dm` and `dr`.
        columns: Maps a role to a column whose name is not recognised, as in `{"reward": "revenue"}`, or to None.
        candidates: The items that the logging policy could show, as lists. With them, the share of the policy
            that the log cannot speak for is counted exactly.
        by: The columns to slice by. By default, the position and each that describes the user or the request.
        positions: Judge only so many positions from the top.
        train_share: Judge only the rows after this share of the log, by time. A model trains on the rewarded rows
            before that, and by default on the first half.
        name: What the result calls the policy. By default, its file's or its class's name.

    Raises:
        InputError: If the log has no true propensities, or the policy does not fit it.

    Examples:
        >>> log = pd.DataFrame({"item_id": [1, 2, 1, 2], "click": [1, 0, 0, 0], "propensity": 0.5})
        >>> figures = evalrs.estimate(log, [1]).to_dict()
        >>> figures["value"], figures["logged"], figures["verdict"]
        (0.5, 0.25, 'unclear')
    """
    started = time.perf_counter()
    given = given_roles(columns)
    options = ReadOptions(separator=separator, encoding=encoding, decimal=decimal, date_format=date_format)
    trains = model_policy.is_trainable(policy)
    if policy is None and not (reward_model is None and candidates is None):
        raise InputError("A reward model and candidates say something of a policy. Give the policy to judge.")
    sources = {
        "the policy": None if trains else policy,
        "the reward model": reward_model,
        "the candidates": candidates,
    }
    table = open_log(log, given, options)
    opened = {
        label: Opened.of(source, label, given, options)
        for label, source in sources.items()
        if source is not None
    }
    refuse_unknown_columns(given, [table, *(source.table for source in opened.values())])

    rows = _top_positions(read_log(table, given), positions)
    notes = []
    if trains or train_share is not None:
        share = _checked_share(train_share)
        whole = model_policy.with_key(rows)
        train, rows = model_policy.cut(whole, whole.times(given), share)
        notes.append(info("cut", f"Only the last {len(rows):,} of the log's {len(whole):,} rows are judged."))
    reader = PolicyReader(rows, given)
    shown: SlotTable | None = None
    own_name = LOGGED.capitalize()
    if trains:
        shown, own_name = model_policy.lists_of(policy, train, reader)
        reader.refuse_gaps(shown, own_name)
        notes.append(
            info("trained", f"{own_name} trained on the {count(len(train), 'rewarded row')} before those.")
        )
    elif policy is not None:
        shown = reader.policy(opened["the policy"])
        own_name = Path(opened["the policy"].name).stem if isinstance(policy, str | Path) else "The policy"
    measures = _of_the_logged(rows) if shown is None else _of_a_policy(reader, shown, opened)
    del shown

    measures[SNIPS], warnings = _checked(measures[SNIPS], rows)
    attributes, slice_notes = slice_labels(rows, [by] if isinstance(by, str) else by)
    result = _result(rows, measures, attributes, name or own_name)
    result.notes = [*warnings, *dict.fromkeys([*table.notes, *reader.notes]), *notes, *slice_notes]
    result.reading = [
        roles_line(result.data.name, rows.roles, list(rows.other_columns.values()), "others"),
        *reader.reading,
    ]
    result.estimates = result.to_dict()
    result.seconds = time.perf_counter() - started
    return result


def _top_positions(log: Log, positions: int | None) -> Log:
    if positions is None:
        return log
    if not isinstance(positions, numbers.Integral) or positions <= log.logged_places[0]:
        least = int(log.logged_places[0]) + 1
        raise InputError(
            f"positions is {positions!r}, which leaves no rows. Give {option('positions', least)} or more."
        )
    return log.take(np.flatnonzero(log.places < positions))


def _checked_share(share: float | None) -> float:
    if share is None:
        return model_policy.DEFAULT_TRAIN_SHARE
    if not isinstance(share, numbers.Real) or not 0 < share < 1:
        raise InputError(
            f"The train share is {share!r}. Give one between 0 and 1, as in {option('train_share', 0.5)}."
        )
    return float(share)


def _of_the_logged(log: Log) -> dict[str, Weighted]:
    measure = Weighted(np.ones(len(log)), log.rewards)
    if log.prefix_propensities is None:
        return {SNIPS: measure}
    return {SNIPS: measure, RIPS: replace(measure, estimator="ips")}


def _of_a_policy(
    reader: PolicyReader, policy: SlotTable, opened: Mapping[str, Opened]
) -> dict[str, Weighted]:
    candidates = reader.candidates(opened["the candidates"]) if "the candidates" in opened else None
    measure = weighting.by_position(reader, policy, candidates)
    by_prefix = weighting.by_prefix(reader, measure, policy)
    if "the reward model" in opened:
        measure = weighting.with_predictions(
            reader, measure, policy, reader.reward_model(opened["the reward model"])
        )
    return {SNIPS: measure} if by_prefix is None else {SNIPS: measure, RIPS: by_prefix}


def _checked(measure: Weighted, log: Log) -> tuple[Weighted, list[Note]]:
    """Return the measure, marked if the items of a list compete, and what a reader must know of its interval."""
    units = log.keys[log.unit].codes if log.keys else None
    sample = WeightedSample(measure, units)
    if not sample.total_weight:
        raise InputError(
            f"No row of {log.table} shows what the policy would at that position, so it says nothing of the "
            "policy. Randomise lists that hold the policy's items with `evalrs explore`, and log those."
        )
    impressions = log.keys.get("impression")
    if impressions and is_biased_by_competition(sample, impressions.codes, log.places):
        sample = WeightedSample(replace(measure, fault="items_compete"), units)
    return sample.measure, list(_warnings(sample))


def _result(
    log: Log, measures: dict[str, Weighted], attributes: dict[str, Labels], name: str
) -> PolicyEstimate:
    """Each row of the log is a query with no target. Its unit is kept as a code, so a result holds no ids."""
    row_numbers = np.arange(len(log), dtype=np.int32)
    fold = FoldRecord(
        0,
        len(log),
        dict(measures),
        key="query",
        unit=log.unit,
        users=row_numbers,
        units=log.keys[log.unit].codes if log.keys else row_numbers,
        outcomes=Outcomes(np.zeros(len(log) + 1, dtype=np.int32), np.zeros(0, dtype=np.int32)),
        user_attributes=attributes,
    )
    return PolicyEstimate(
        model=name,
        data=DataInfo(log.table.short_name, log.content_hash(), roles={"reward": log.roles["reward"]}),
        seed=None,
        split={},
        tests={test: _TESTS[test] for test in measures},
        folds=[fold],
        suite=SuiteInfo("off-policy", SNIPS),
        versions=versions(),
        created=time.time(),
    )


def _warnings(sample: WeightedSample) -> Iterator[Note]:
    if sample.fault:
        yield warning(sample.fault, f"There is no interval and no verdict, since {FAULTS[sample.fault]}.")
    if sample.unsupported:
        yield warning(
            "unsupported",
            f"The log lacks up to {percent(sample.unsupported)} of what the policy would show. The estimate is of the "
            f"rest, and the interval lets that part earn anything from 0 to {number(sample.range.cap, 0)} a row.",
        )
    if not sample.range.is_bounded and not sample.fault:
        cap = number(sample.range.cap, 0)
        yield info(
            "reward_cap", f"The rewards have no known bound. The interval allows for an unseen one of {cap}."
        )
