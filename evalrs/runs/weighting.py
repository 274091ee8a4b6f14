"""Joining a policy to a log, which gives each row its importance weight."""

from dataclasses import replace

import numpy as np

from evalrs.errors import InputError
from evalrs.ingest.logged.log import LEAST_PROPENSITY, Log
from evalrs.ingest.logged.policy import PolicyReader
from evalrs.lists.slots import SlotTable
from evalrs.metrics.measures import Weighted
from evalrs.notes import info, warning
from evalrs.offpolicy.exploration import running_product

_FINENESS = ("", "user", "impression", "row")


def by_position(reader: PolicyReader, policy: SlotTable, candidates: SlotTable | None) -> Weighted:
    """Return the log's rows, each weighted by the policy's probability of its item over the logged one."""
    log = reader.log
    slots = log.slots(policy.key)
    weights = policy.values_at(slots, log.items.codes)
    weights /= log.propensities
    empty = None
    n_keys = len(log.keys[policy.key].ids) if policy.key else 1
    if len(policy.filled) < n_keys * log.n_places:
        is_empty = policy.totals_at(policy.values, slots) == 0
        if is_empty.any():
            empty = is_empty.astype(np.float64)
            weights += empty
            text = f"The policy shows nothing in {is_empty.sum():,} of the log's rows, where it earns 0."
            reader.notes.append(warning("empty_slots", text))
    if candidates is not None:
        unlogged = _outside(reader, policy, candidates)
        return Weighted(weights, log.rewards, empty, unlogged if unlogged.any() else None, support="known")
    if policy.n_items <= len(log.items.ids):
        return Weighted(weights, log.rewards, empty)
    is_unlogged = policy.items >= len(log.items.ids)
    return Weighted(weights, log.rewards, empty, policy.totals_at(policy.values * is_unlogged, slots))


def with_predictions(
    reader: PolicyReader, measure: Weighted, policy: SlotTable, model: SlotTable
) -> Weighted:
    """Return the measure with what the reward model expects of each logged item, and of the policy in its place."""
    log = reader.log
    direct, covered = _expected(log, policy, model)
    lacks = policy.totals_at(policy.values, log.slots(policy.key)) - covered > 1e-9
    if lacks.any():
        key = max(policy.key, model.key, key=_FINENESS.index)
        slot = log.slot_name(key, log.slots(key)[lacks.argmax()])
        raise InputError(
            f"The reward model lacks an item that the policy shows at {slot}. "
            "Give a prediction for each item that the policy can show."
        )
    # Only rows that the policy would show count, and those have a prediction.
    predicted = model.values_at(log.slots(model.key), log.items.codes)
    if measure.empty is not None:
        predicted *= 1 - measure.empty
    return replace(measure, predicted=predicted, direct=direct)


def by_prefix(reader: PolicyReader, measure: Weighted, policy: SlotTable) -> Weighted | None:
    """Return the rows weighted over the list down to each, or None with a note on why that cannot be done."""
    log = reader.log
    if log.prefix_propensities is None:
        return None
    if ((policy.values > 0) & (policy.values < 1)).any():
        why = "the probabilities of single positions do not give that of a whole list"
        reader.notes.append(info("no_rips", f"There is no rips, since {why}."))
        return None
    order = _in_lists(log)
    if order is None:
        why = "it needs the impression of each row, with each position from the top once"
        reader.notes.append(info("no_rips", f"There is no rips, since {why}."))
        return None

    def down_to_each(flags: np.ndarray) -> np.ndarray:
        products = np.empty(len(log))
        products[order] = running_product(flags[order], log.places[order])
        return products

    is_empty = np.zeros(len(log), dtype=bool) if measure.empty is None else measure.empty > 0
    is_matched = down_to_each((measure.weights > 0) & ~is_empty)
    weights = is_matched / np.maximum(log.prefix_propensities, LEAST_PROPENSITY) + is_empty
    unlogged = None if measure.unlogged is None else (1 - down_to_each(1 - measure.unlogged)) * ~is_empty
    return Weighted(weights, log.rewards, measure.empty, unlogged, measure.support, estimator="ips")


def _in_lists(log: Log) -> np.ndarray | None:
    """Return the order that puts each list's rows together from the top, or None if they form no whole lists."""
    key = next(iter(log.keys), "")
    if not key:
        return np.arange(len(log)) if log.n_places == 1 else None
    slots = log.slots(key)
    order = np.argsort(slots, kind="stable")
    steps = np.diff(slots[order], prepend=-2)
    return order if ((steps == 1) | (log.places[order] == 0)).all() and steps.all() else None


def _expected(log: Log, policy: SlotTable, model: SlotTable) -> list[np.ndarray]:
    """Return for each row the policy's mean prediction, and the share of the policy that has a prediction."""
    if _FINENESS.index(policy.key) >= _FINENESS.index(model.key):
        finer = policy
        probabilities = policy.values
        predictions = model.values_at(_slots_in(log, policy, model), policy.items, np.nan)
    else:
        finer = model
        probabilities = policy.values_at(_slots_in(log, model, policy), model.items)
        predictions = model.values
    slots = log.slots(finer.key)
    terms = (probabilities * np.nan_to_num(predictions), probabilities * ~np.isnan(predictions))
    return [finer.totals_at(term, slots) for term in terms]


def _outside(reader: PolicyReader, policy: SlotTable, candidates: SlotTable) -> np.ndarray:
    """Return for each row the policy's probability of items that are not among the candidates."""
    log = reader.log
    owners = log.keys[candidates.key].codes if candidates.key else np.zeros(len(log), dtype=np.int32)
    is_unknown = candidates.values_at(owners, log.items.codes) == 0
    if is_unknown.any():
        row = int(is_unknown.argmax())
        slot = log.slot_name(candidates.key, log.slots(candidates.key)[row])
        raise InputError(
            f"{log.table} shows the item {reader.item_name(log.items.codes[row])} at {slot}, but it is not among the "
            "candidates. Give all the items that the logging policy could show."
        )
    if _FINENESS.index(policy.key) >= _FINENESS.index(candidates.key):
        owners = _slots_in(log, policy, candidates) // log.n_places
        is_outside = candidates.values_at(owners, policy.items) == 0
        return policy.totals_at(policy.values * is_outside, log.slots(policy.key))
    # The candidates are the finer table, so sum what they cover, one place at a time.
    top_slots = _slots_in(log, candidates, policy)
    outside = policy.totals_at(policy.values, log.slots(policy.key))
    for place in log.logged_places:
        rows = np.flatnonzero(log.places == place)
        covered = policy.values_at(top_slots + place, candidates.items)
        outside[rows] -= candidates.totals_at(covered, owners[rows])
    return np.where(outside > 1e-9, outside, 0.0)


def _slots_in(log: Log, finer: SlotTable, coarser: SlotTable) -> np.ndarray:
    """Return the slot, under the key of `coarser`, of each entry of `finer`."""
    owners, places = np.divmod(finer.slots, finer.n_places)
    if not coarser.key:
        return places
    if finer.key != coarser.key:
        fine = log.keys[finer.key]
        coarse = log.keys[coarser.key].codes
        coarse_of_fine = np.empty(len(fine.ids), dtype=np.int64)
        coarse_of_fine[fine.codes] = coarse
        is_shared = coarse_of_fine[fine.codes] != coarse
        if is_shared.any():
            raise InputError(
                f"{log.table}: the {finer.key} {fine.name(fine.codes[is_shared.argmax()])} has several "
                f"{coarser.key}s. Give each {finer.key} an id of its own."
            )
        owners = coarse_of_fine[owners]
    return owners * log.n_places + places
