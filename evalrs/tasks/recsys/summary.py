"""From the nine tests' per-fold reports to what the board shows of an entry."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalrs.scoring.phases import GROUPS, LEADERBOARD_TESTS
from evalrs.tasks.base import Scored
from evalrs.tasks.recsys.possible import slices_of
from evalrs.tasks.recsys.rules import SCORE, Options, gate_of, with_totals
from evalrs.tasks.recsys.uncertainty import Margins

Report = Mapping[str, Any]


def scored_from(
    values: Mapping[str, float], reports: Sequence[Report], margins: Margins, options: Options
) -> Scored:
    metrics, gate = with_totals(values, options), gate_of(options)
    intervals, notes = margins.intervals(metrics), [margins.method]
    if values["HIT_RATE"] < gate:
        intervals.pop(SCORE, None)
        notes.append(f"The hit rate is under the gate of {gate:g}, so the score is fixed.")
    elif intervals.get("HIT_RATE", (gate, gate))[0] < gate:
        notes.append(
            f"Another run could miss the gate of {gate:g}. The score's interval assumes that it passes."
        )
    tables = {"Folds": _fold_rows(reports)} if len(reports) > 1 else {}
    for test in GROUPS["fairness"]:
        if test in values:
            tables[f"Miss rate by slice: {test}"] = _slice_rows([report[test] for report in reports])
    absent = {name: "There was no user to measure it on." for name in LEADERBOARD_TESTS if name not in values}
    return Scored(metrics, intervals, absent, notes, tables)


def _fold_rows(reports: Sequence[Report]) -> list[dict[str, Any]]:
    def value(result: Any) -> float | None:
        number = result["mred"] if isinstance(result, Mapping) else result
        return None if number is None else float(number)

    return [{"test": test, **_across([value(it.get(test)) for it in reports])} for test in LEADERBOARD_TESTS]


def _slice_rows(results: Sequence[Report]) -> list[dict[str, Any]]:
    names = dict.fromkeys(name for result in results for name in slices_of(result))
    rows = [{"slice": "all", **_across([result["mr"] for result in results])}]
    return rows + [
        {"slice": name[:30], **_across([result.get(name) for result in results])} for name in names
    ]


def _across(values: Sequence[float | None]) -> dict[str, float | None]:
    names = [f"fold {number + 1}" for number in range(len(values))] if len(values) > 1 else ["miss rate"]
    return {name: None if value is None else float(value) for name, value in zip(names, values, strict=True)}
