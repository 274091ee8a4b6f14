"""`ChallengeDataset` with the further arguments and attributes that 2022 and 2023 code uses."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalrs.challenge import dataset as challenge
from evalrs.challenge.export import challenge_folder
from evalrs.challenge.layout import EVENTS, TRACKS, USERS, open_layout, source_in
from evalrs.challenge.sources import files_of_2023
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER
from evalrs.errors import InputError
from evalrs.io.files import StrPath
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.split import Fold


@dataclass(frozen=True, kw_only=True)
class Unfolded(Bootstrap):
    """The 2023 single split: the users that seed 42 draws, each tested on all rows at their latest time."""

    def _fold_of(self, dataset: Dataset, number: int, seed: int) -> Fold:
        drawn = super()._fold_of(dataset, 0, 42)
        rows = np.union1d(drawn.train_rows, drawn.test_rows)
        times = pd.Series(dataset.column(str(dataset.columns.time), rows))
        latest = (times == times.groupby(dataset.tables.user_codes[rows]).transform("max")).to_numpy()
        return Fold(dataset, number, rows[~latest], rows[latest], drawn.dropped)


def _frame_of_2023(name: str, key: str) -> Any:
    """Return a property that reads one of the further tables of the 2023 data."""

    def read(self: "ChallengeDataset") -> pd.DataFrame:
        if self._parquet is None:
            raise InputError(
                f"Only the 2023 data has df_{name}, and {self.name} is not that. "
                "Set EVALRS_DATASET to its folder or zip."
            )
        with open_layout(self._parquet) as (files, folder):
            source = source_in(files, f"{folder}evalrs_{name}.parquet")
        try:
            frame = pd.read_parquet(io.BytesIO(source.whole()))
            return frame if frame.index.name == key else frame.set_index(key)
        except (ValueError, KeyError, OSError) as error:
            raise InputError(f"Cannot read {source} by {key} ({error}). Download the data again.") from error

    return cached_property(read)


class ChallengeDataset(challenge.ChallengeDataset):
    """The challenge's data, with the interface of the 2022 kit."""

    _parquet: Path | None = None  # the folder or zip, if the data is the 2023 edition
    df_topics = _frame_of_2023("topics", "urlSong")
    df_song_embeddings = _frame_of_2023("song_embeddings", "urlSong")
    df_emotion_tags = _frame_of_2023("emotion_tags", "lastfm_id")
    df_social_tags = _frame_of_2023("social_tags", "lastfm_id")

    def __init__(
        self,
        num_folds: int = 4,
        seed: int | None = None,
        force_download: bool = False,
        dataset_out_path: StrPath | None = None,
        folded_dataset_split: bool = True,
        sample_users_perc: float = Bootstrap.fraction,
        min_user_item_freq: int = Bootstrap.core,
        *,
        source: StrPath | None = None,
        fallback: bool = False,
    ) -> None:
        if not challenge.StandIn.current:
            source = self._find(source, dataset_out_path)
        super().__init__(num_folds, seed, force_download, source=source, fallback=fallback)
        self._out_path = dataset_out_path
        self._parquet = files_of_2023(source)
        self.folded_dataset_split = folded_dataset_split
        drawn: Any = {"fraction": sample_users_perc, "core": min_user_item_freq}
        split = Bootstrap(folds=num_folds, **drawn) if folded_dataset_split else Unfolded(folds=1, **drawn)
        if split != Bootstrap(folds=num_folds):
            self.split = split
            vars(self).pop("_origin", None)

    @staticmethod
    def _find(source: StrPath | None, folder: StrPath | None) -> StrPath | None:
        return source

    @property
    def _random_state(self) -> int:
        return self.seed

    @property
    def num_folds(self) -> int:
        return self.split.n_folds

    @num_folds.setter
    def num_folds(self, folds: int) -> None:
        self.split = replace(self.split, folds=folds)
        for name in ("_test_set", "_train_set"):
            vars(self).pop(name, None)

    @property
    def path_to_dataset(self) -> str:
        return str(challenge_folder(self.tables))

    @property
    def path_to_events(self) -> str:
        return self._path_to(EVENTS)

    @property
    def path_to_tracks(self) -> str:
        return self._path_to(TRACKS)

    @property
    def path_to_users(self) -> str:
        return self._path_to(USERS)

    @cached_property
    def unique_user_ids_df(self) -> pd.DataFrame:
        return pd.DataFrame({USER: self.tables.user_ids.values[self.tables._segments.by_first_appearance()]})

    @cached_property
    def _test_set(self) -> pd.DataFrame:
        return pd.concat([self._get_test_set(fold).assign(fold=fold) for fold in range(self.num_folds)])

    @cached_property
    def _train_set(self) -> pd.DataFrame:
        parts = [
            pd.DataFrame({"index": self._get_train_set(fold).index, "fold": fold})
            for fold in range(self.num_folds)
        ]
        return pd.concat(parts)

    def _get_train_set(self, fold: int | None = None) -> pd.DataFrame:
        return self._fold(fold).train()

    def _get_test_set(
        self,
        fold: int | None = None,
        limit: int | None = None,
        seed: int = 0,
        subset_of_cols_to_return: Sequence[str] | None = (USER, "track_id"),
    ) -> pd.DataFrame:
        test = self._fold(fold).test()
        test = test[list(subset_of_cols_to_return or test.columns)]
        return test.sample(n=min(limit, len(test)), random_state=seed) if limit else test

    def _fold(self, number: int | None) -> Fold:
        number = 0 if number is None and self.num_folds == 1 else number
        if number is None or not 0 <= number < self.num_folds:
            raise InputError(f"fold is {number}. Give a number from 0 to {self.num_folds - 1}.")
        return self.split.fold(self, number, self.seed)

    def _path_to(self, stem: str) -> str:
        return str(challenge_folder(self.tables) / f"{stem}.csv")
