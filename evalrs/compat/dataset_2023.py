"""The 2023 edition's `ChallengeDataset`: its defaults, its data, and paths to its Parquet files."""

from functools import cached_property
from pathlib import Path
from typing import Any

from evalrs.challenge.layout import open_layout
from evalrs.challenge.sources import FOLDER_OF_2023, source_of_2023
from evalrs.compat import dataset
from evalrs.compat.runner import EvalRSRunner, PhaseOne
from evalrs.data.cache import cache_path, locked
from evalrs.io.archive import Archive
from evalrs.io.files import StrPath

__all__ = ["ChallengeDataset", "EvalRSRunner", "PhaseOne"]


class ChallengeDataset(dataset.ChallengeDataset):
    """The challenge's data, with the interface of the 2023 kit."""

    _find = staticmethod(source_of_2023)

    def __init__(self, num_folds: int = 1, seed: int | None = 42, *others: Any, **options: Any) -> None:
        super().__init__(num_folds, seed, *others, **options)

    @cached_property
    def path_to_dataset(self) -> str:
        if self._parquet is None:
            return super().path_to_dataset
        with open_layout(self._parquet) as (files, inner):
            if not isinstance(files, Archive):
                return str(self._parquet / inner)
            name = f"2023-{self.content_hash[:24]}"
            folder = Path(self._out_path, FOLDER_OF_2023) if self._out_path else cache_path("files", name)
            with locked(name):
                if not all(_size(folder / name) == files.size(name) for name in files.names):
                    files.unpack(folder)
            return str(folder / inner)

    def _path_to(self, stem: str) -> str:
        return str(Path(self.path_to_dataset, f"{stem}.parquet")) if self._parquet else super()._path_to(stem)


def _size(path: StrPath) -> int | None:
    return Path(path).stat().st_size if Path(path).is_file() else None
