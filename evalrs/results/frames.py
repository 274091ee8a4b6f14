"""A result's intervals, slices and outcomes as pandas frames."""

from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.metrics.categories import SEPARATOR
from evalrs.metrics.measures import Mean, Sliced, shares_in_run
from evalrs.results.estimates import SliceEstimate
from evalrs.results.intervals import estimates_of
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, resampled
from evalrs.results.words import key_columns


def interval_frame(result: Result) -> pd.DataFrame:
    rows = estimates_of(result).both
    numbers = ["value", "low", "high", "chance", "p_value"]
    table = pd.DataFrame(map(vars, rows.values()), index=pd.Index(list(rows), name="test"))
    return table[[*numbers, "note"]].astype(dict.fromkeys(numbers, float))


def slice_frame(result: Result) -> pd.DataFrame:
    tests = estimates_of(result).tests
    rows = [{"test": name, **asdict(part)} for name, test in tests.items() for part in test.slices]
    columns = ["test", *(field.name for field in fields(SliceEstimate))]
    return pd.DataFrame(rows, columns=columns).rename(columns={"name": "slice"})


def outcome_frame(result: Result) -> pd.DataFrame:
    if any(fold.users is None for fold in result.folds):
        raise InputError(
            "This result is from a 2022 file, which keeps nothing by user. Evaluate the model again."
        )
    table = pd.concat([_outcome_table(fold) for fold in result.folds], ignore_index=True)
    run = resampled(result)
    for name, means in run.measures.items():
        if all(isinstance(mean, Mean) for mean in means) and any(mean.weights is not None for mean in means):
            weights = np.concatenate(shares_in_run(means, name in run.pooled))
            table.insert(list(table).index(name) + 1, f"{name} weight", weights * len(means))
    return table


def _outcome_table(fold: FoldRecord) -> pd.DataFrame:
    table = pd.DataFrame({"fold": fold.number, **key_columns(fold)})
    if fold.outcomes is not None:
        table["rank"] = fold.outcomes.first_rank
    for name, measure in fold.measures.items():
        if isinstance(measure, Mean):
            table[name] = measure.values
        elif isinstance(measure, Sliced) and measure.starts is None:
            labels = measure.labels
            names = pd.Series([*labels.names, None], dtype=object).to_numpy()[labels.codes]
            several = labels.starts is not None and np.split(names, labels.starts[1:-1])
            table[name] = list(map(SEPARATOR.join, several)) if several else names
    return table
