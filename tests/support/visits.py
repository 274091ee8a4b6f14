"""A synthetic click log with text ids."""

import numpy as np
import pandas as pd


def visits(*, users=True, sessions=300):
    """Visits of 1 to 7 clicks, in time order. Some share a time, and some items first occur late."""
    random, rows = np.random.default_rng(0), []
    for session in range(sessions):
        user, device = f"u{random.integers(40)}", random.choice(["phone", "desk"])
        for click, item in enumerate(random.zipf(1.3, random.integers(1, 8)) % (20 + session // 2)):
            rows.append((user, 5000 + session, f"{item:03}", 100 * session + click - (click == 2), device))
    events = pd.DataFrame(rows, columns=["user_id", "session_id", "item_id", "timestamp", "device"])
    return events if users else events.drop(columns="user_id")
