"""What evalrs itself spends on each round of one synthetic session of 400 events, for each form of answer.

A round is one call of `predict`. The time of a user's model is left out, and that of a baseline is not.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import evalrs
from evalrs.models import ItemKNN, Markov, Popular
from evalrs.splits import NextItem

EVENTS = 400
TRAIN_EVENTS = 5_000
BEST = np.arange(1, 101)
FORMS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "a column for each rank": lambda queries: pd.DataFrame([BEST], index=queries["query_id"]),
    "an array": lambda queries: BEST[None, :],
    "a dict": lambda queries: {queries["query_id"].iloc[0]: BEST.tolist()},
    "a column of lists": lambda queries: queries.assign(recs=[BEST.tolist()]),
    "a row for each item": lambda queries: pd.DataFrame(
        {"query_id": queries["query_id"].iloc[0], "item_id": BEST, "score": 1 / BEST}
    ),
}


class Fixed:
    def __init__(self, form: str) -> None:
        self.form = form

    def train(self, train_df: pd.DataFrame) -> None:
        pass

    def predict(self, queries: pd.DataFrame) -> Any:
        return FORMS[self.form](queries)


def milliseconds(model: Any, data: evalrs.Dataset) -> float:
    """Return the least of three runs' times for a round, with the split and the tests in it."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        result = evalrs.evaluate(
            model, data, split=NextItem(at=TRAIN_EVENTS), suite=evalrs.Suite(["MRR@20"]), verbose=False
        )
        (fold,) = result.folds
        seconds = time.perf_counter() - started - fold.train_seconds
        if isinstance(model, Fixed):
            seconds -= fold.predict_seconds
        times.append(1000 * seconds / fold.test_users)
    return min(times)


def main() -> None:
    size = TRAIN_EVENTS + EVENTS
    events = {
        "session_id": np.minimum(np.arange(size), TRAIN_EVENTS) // 5,
        "item_id": np.random.default_rng(0).integers(1, 500, size),
        "timestamp": np.arange(size),
    }
    data = evalrs.Dataset.read(pd.DataFrame(events))
    models: dict[str, Any] = {form: Fixed(form) for form in FORMS}
    models |= {kind.__name__: kind() for kind in (Popular, Markov, ItemKNN)}
    print("| Answer | A round |\n|---|--:|")
    for name, model in models.items():
        print(f"| {name} | {milliseconds(model, data):.2f} ms |")


if __name__ == "__main__":
    main()
