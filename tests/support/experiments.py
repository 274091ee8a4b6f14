"""Small data for experiments, and a log of trainings in the working folder, which workers share."""

from pathlib import Path

import numpy as np
import pandas as pd


def events(seed=0):
    random = np.random.default_rng(seed)
    items = [random.choice(30, 8, replace=False, p=np.arange(30, 0, -1) / 465) for _ in range(60)]
    times = np.arange(480).reshape(8, 60).T.ravel()  # the users take turns
    return pd.DataFrame({"user": np.repeat(range(60), 8), "item": np.concatenate(items), "timestamp": times})


def logged(line):
    with Path("trained").open("a") as log:
        log.write(f"{line}\n")


def trained():
    return Path("trained").read_text().splitlines() if Path("trained").exists() else []
