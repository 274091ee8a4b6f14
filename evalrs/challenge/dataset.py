"""The challenge's data, with the seed that fixes its folds; and telling it from a user's own in `--data`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import pandas as pd

from evalrs.challenge.layout import EVENTS, VECTORS
from evalrs.challenge.sources import means_official, open_challenge
from evalrs.data.dataset import Dataset
from evalrs.data.tables import USER, Tables
from evalrs.errors import InputError
from evalrs.ingest.description import read_description
from evalrs.io.files import StrPath
from evalrs.io.roles import event_role_mapping
from evalrs.io.source import Source
from evalrs.seeds import given_seed, secret_seed
from evalrs.splits.bootstrap import Bootstrap

_OFFICIAL_SIZE = (37_926_429, 119_555)  # events and users
_FRAMES = ("df_events", "df_tracks", "df_users")

DATA_HELP = (
    "A file of events, a folder or zip of such files, a .toml file that describes them, "
    "or the challenge's data: its folder, zip or URL, 'official' (a 677 MiB download) or 'synthetic'."
)


@dataclass(frozen=True)
class StandIn:
    """While an entry is verified, its script gets `tables` for the data, and its model goes to `take`."""

    tables: Tables
    take: Callable[[Any, Mapping[str, Any]], NoReturn]  # the model, and the options of its train
    current: ClassVar["StandIn | None"] = None


class ChallengeDataset(Dataset):
    """The EvalRS listening data, or other data in its layout, with its folds and the suite `challenge`.

    The `df_*` frames are yours to change: the folds and the tests never read them.

    Args:
        num_folds: How many folds of `Bootstrap`.
        seed: Fixes them. Else `EVALRS_SEED`. With neither, or with 0, each dataset picks a new one, as in 2022.
        force_download: Ask the host for a newer archive. If that fails, the cached copy stays in use.
        source: A folder, a zip, a URL, "official" or "synthetic". Else `EVALRS_DATASET`, else the official data.
        fallback: Allow synthetic data in place of the official data when its host cannot be reached.

    Examples:
        >>> evalrs.ChallengeDataset(source="synthetic:tiny").df_users.index.name
        'user_id'
    """

    suite = "challenge"
    read = Dataset.read  # type: ignore[assignment]  # your own data is not the challenge's

    def __init__(
        self,
        num_folds: int = 4,
        seed: int | None = None,
        force_download: bool = False,
        *,
        source: StrPath | None = None,
        fallback: bool = False,
    ) -> None:
        self.split = Bootstrap(folds=num_folds)
        fixed = given_seed(seed or None)  # by the challenge's rule, 0 is no seed
        self.seed = fixed or secret_seed()
        self._seed_was_picked = not fixed
        if stand_in := StandIn.current:
            # These rows are a fold already. A quarter of them would have no 10-core to try a model on.
            self.split = replace(self.split, fraction=1.0, core=2)
        super().__init__(
            stand_in.tables
            if stand_in
            else open_challenge(source, force_download=force_download, fallback=fallback)
        )
        self._official = not self.synthetic and (len(self), len(self.tables.user_ids)) == _OFFICIAL_SIZE
        if self.split == Bootstrap():
            named = (
                source or os.environ.get("EVALRS_DATASET") or (self.name if self.synthetic else "official")
            )
            self._origin = {"events": Path(named).absolute() if os.path.exists(named) else str(named)}

    @property
    def num_folds(self) -> int:
        return self.split.n_folds

    @cached_property
    def df_events(self) -> pd.DataFrame:
        return self.events()

    @cached_property
    def df_tracks(self) -> pd.DataFrame:
        return self.items()

    @cached_property
    def df_users(self) -> pd.DataFrame:
        return self.users()

    def get_sample_train_test(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The train and test rows of one fold (the second, as in 2022), to try a model on."""
        fold = self.split.fold(self, min(1, self.num_folds - 1), self.seed)
        return fold.train(), fold.test()[[USER, self.columns.item]]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Undo what a model does to the `df_*` frames, so that it does not reach the next fold."""
        attributes = vars(self)
        kept = {name: attributes[name] for name in _FRAMES if name in attributes}
        # From pandas 3 on, a shallow copy is copied when written to.
        deep = int(pd.__version__.split(".")[0]) < 3
        attributes.update({name: frame.copy(deep=deep) for name, frame in kept.items()})
        try:
            yield
        finally:
            for name in _FRAMES:
                attributes.pop(name, None)
            attributes.update(kept)


def open_data(source: StrPath | None = None, *, seed: int | None = None, **options: Any) -> Dataset:
    """Open a data set. With no `source`, it is the challenge's data as `EVALRS_DATASET` names it.

    `options` are those of `Dataset.read`; None means "not given". `seed` is for the challenge's folds.
    """
    options = {key: value for key, value in options.items() if value is not None}
    if source is None or is_challenge(source):
        if options:
            raise InputError(
                f"{min(options)} is only for your own data, not for the challenge's. Leave it out."
            )
        return ChallengeDataset(seed=seed, source=source)
    if os.fspath(source).lower().endswith(".toml"):
        described = read_description(Path(source).expanduser())
        if "columns" in described and "columns" in options:
            options["columns"] = event_role_mapping(described["columns"]) | event_role_mapping(
                options["columns"]
            )
        return Dataset.read(**described | options)
    return Dataset.read(source, **options)


def is_challenge(source: StrPath) -> bool:
    if isinstance(source, str) and re.fullmatch(r"synthetic(:.*)?|(https?|file)://.*", source.strip(), re.I):
        return True
    if isinstance(source, str) and means_official(source):
        return True
    bundle = Source.of(source)
    names = [part.file_name for part in bundle.parts() or []]
    if bundle.path.is_dir():
        names += [path.name for path in bundle.path.glob(f"*/{EVENTS}.*")]
    return any(name == VECTORS or name.startswith(f"{EVENTS}.") for name in names)
