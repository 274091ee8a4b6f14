"""The three tables of the challenge's layout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv


@dataclass(frozen=True)
class File:
    open: Callable[[], IO[bytes]]
    name: str
    size: int


def read_events(file: File) -> Iterator[dict[str, np.ndarray]]:
    with file.open() as stream:
        for batch in pyarrow.csv.open_csv(stream):
            yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}


def read_side_table(file: File, key: str, notes: list[str]) -> pa.Table:
    with file.open() as stream:
        return pyarrow.csv.read_csv(
            stream, convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True)
        )
