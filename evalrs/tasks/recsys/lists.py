"""A team's lists for the hidden split, in any form that `evalrs score` reads, within the board's limits."""

from pathlib import Path

import pandas as pd

from evalrs.data.table.source import Source
from evalrs.scorer import wide
from evalrs.scorer.inputs import PREDICTIONS, parts_of
from evalrs.scorer.layout import open_layout
from evalrs.suites.challenge import K

MAX_UNPACKED_BYTES = 512 << 20
MAX_PICKS = 50_000_000


def check_lists(path: Path) -> None:
    """This reads only the start of the file."""
    open_layout(parts_of(Source.of(path, limit=MAX_UNPACKED_BYTES), PREDICTIONS)[0])


def read_lists(path: Path) -> pd.DataFrame:
    return wide.read_lists(Source.of(path, limit=MAX_UNPACKED_BYTES), depth=K, max_cells=MAX_PICKS)
