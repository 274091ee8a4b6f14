"""What crosses the wall of the sandbox: a fold's train rows go in, and a block of item codes comes out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather

from evalrs.challenge.nine import K
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER
from evalrs.io.files import read_bytes
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists
from evalrs.splits.split import Fold

# What does not come from counting events, and so says nothing of a held-out one.
_EVENT_COLUMNS = (USER, "artist_id", "album_id", "track_id", "timestamp", "user_track_count")
_USER_FACTS = ("country", "age", "gender", "registered_unixtime", "country_id", "gender_id")
_TRACK_FACTS = ("track", "artist_id", "artist", "albums_id", "albums")
_LEVELS = 10


def write_tables(data: Dataset, folder: Path) -> None:
    """The part that is the same for every fold, and so gives none of them away."""
    _write(pd.DataFrame({"id": data.tables.item_ids.values}), folder / "catalogue")
    _write(_blurred(data.shared_users, _USER_FACTS).reset_index(), folder / "users")
    _write(_blurred(data.shared_items, _TRACK_FACTS).reset_index(), folder / "tracks")


def write_fold(fold: Fold, folder: Path) -> np.ndarray:
    """Write the train rows and the test users. Returns those users, ascending.

    The rows lose their index, whose gaps mark the held-out rows. They are sorted by user and time, with ties
    in a random order, so their order says nothing that their values do not.
    """
    data = fold.dataset
    rows = np.random.default_rng().permutation(fold.train_rows)
    times = [data.column(data.columns.time, rows)] if data.columns.time else []
    rows = rows[np.lexsort([*times, data.tables.user_codes.take(rows)])]
    names = [name for name in data.tables.column_names if name in _EVENT_COLUMNS]
    _write(pd.DataFrame({name: data.column(name, rows) for name in names}), folder / "train")
    users = np.unique(data.column(USER, fold.test_rows))
    _write(pd.DataFrame({USER: users}), folder / "test_users")
    return users


def read_frame(path: Path) -> pd.DataFrame:
    """A private, writable frame, with missing text as NaN, as `read_csv` gives it."""
    frame = pyarrow.feather.read_table(path, use_threads=False).to_pandas(use_threads=False).copy()
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].where(frame[name].notna(), np.nan)
    return frame


def write_lists(predictions: Lists, path: Path) -> None:
    block = np.full((len(predictions.codes), K), PAD, dtype="<i4")
    block[:, : predictions.codes.shape[1]] = predictions.codes[:, :K]
    path.write_bytes(block.tobytes())


def read_lists(path: Path, users: int, catalogue: int) -> Lists | None:
    """Read the lists that an entry wrote, or return None unless they are one block of the right size. The file's
    numbers are only ever used as recommendations.
    """
    size = users * K * 4
    if path.stat().st_size != size:
        return None
    codes = np.frombuffer(read_bytes(path, limit=size), dtype="<i4").reshape(users, K).clip(min=PAD)
    unknown_codes = codes >= catalogue
    unknown, numbers = np.unique(codes[unknown_codes], return_inverse=True)
    codes[unknown_codes] = catalogue + numbers
    return Lists(codes, -2 - np.arange(len(unknown)))


def _blurred(table: pd.DataFrame, facts: tuple[str, ...]) -> pd.DataFrame:
    """Other columns may sum over all events: less the train rows, that leaves the held-out one."""
    table = table.copy()
    for name in table.columns.difference(facts):
        column = table[name]
        table[name] = _coarse(column) if column.dtype.kind in "iuf" else np.nan
    return table


def _coarse(column: pd.Series) -> pd.Series:
    """Each value becomes the middle one of its tenth: still a feature, but no longer a sum."""
    tenth = np.floor((column.rank(method="average") - 0.5) / max(column.count(), 1) * _LEVELS)
    middles = column.groupby(tenth).quantile(0.5, interpolation="lower")
    return tenth.map(middles).astype(column.dtype)


def _write(frame: pd.DataFrame, path: Path) -> None:
    # Without pandas' metadata, which an older pandas in the entry's environment may not read.
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    pyarrow.feather.write_feather(table, path, compression="uncompressed")
    path.chmod(0o644)
