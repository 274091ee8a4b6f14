"""The order of events, by their time and the role `order`."""

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.tables import ORDER


def moments_of(dataset: Dataset) -> np.ndarray | None:
    """Return a number for each event that rises with its time and order, or None if nothing orders the events.

    Events with the same number cannot be told apart in time.
    """
    times = dataset.shared_times
    if not dataset.columns.order:
        return times if times is not None and times.min() < times.max() else None
    order = dataset.tables.values[ORDER]
    if times is None:
        return order
    time_ranks, _ = pd.factorize(times, sort=True)
    order_ranks, distinct = pd.factorize(order, sort=True)
    return time_ranks.astype(np.int64) * len(distinct) + order_ranks
