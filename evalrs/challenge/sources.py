"""Finding the challenge's data: a folder, a zip, a URL, the official download or the synthetic generator."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evalrs.challenge import synthetic
from evalrs.challenge.layout import Folder, edition_of, read_layout
from evalrs.data.cache import Slot, cache_directory, cache_path, cached, stamp_of
from evalrs.data.tables import Tables
from evalrs.errors import EvalRSError, InputError
from evalrs.io.archive import Archive
from evalrs.io.files import StrPath, file_digest, read_record, write_record
from evalrs.io.wording import say
from evalrs.notes import warning

if TYPE_CHECKING:  # requests takes a twentieth of a second to import
    from evalrs.io.download import Transfer

OFFICIAL_URL = "https://evarl-2022-public-dataset.s3.us-east-1.amazonaws.com/evalrs_dataset.zip"
OFFICIAL = "official"
FOLDER_OF_2023 = "evalrs_dataset_KDD_2023"

# How long a host may take to answer when there is other data to go on with.
SHORT_PATIENCE = 5.0

_SYNTHETIC = "synthetic(?::(.*))?"


def open_challenge(
    source: StrPath | None = None, *, force_download: bool = False, fallback: bool = False
) -> Tables:
    """The data that `source` names, else `EVALRS_DATASET`, else the official data.

    A source is a folder, a zip, a URL, `official`, `synthetic` or `synthetic:SIZE`. `force_download` asks the
    host for a newer archive; if that fails, the cached copy stays in use. With `fallback`, and only if nothing
    was named, a host that cannot be reached gives synthetic data and a note that says so.
    """
    named = _named(source)
    if isinstance(named, Path):
        return _open_path(named)
    if not named or means_official(named):
        return _open_url(OFFICIAL_URL, force_download=force_download, fallback=fallback and not named)
    if match := re.fullmatch(_SYNTHETIC, named.lower()):
        return _open_synthetic(match[1] or "default")
    return _open_url(named, force_download=force_download, fallback=False)


def _named(source: StrPath | None) -> Path | str:
    """A path; or else a URL, `official`, a synthetic set or nothing, as text."""
    if isinstance(source, os.PathLike):
        return Path(source)
    if source is not None and not (isinstance(source, str) and source.strip()):
        raise InputError(f"source is {source!r}. Give a folder, a zip, a URL, 'official' or 'synthetic'.")
    named = (source or os.environ.get("EVALRS_DATASET", "")).strip()
    if not named or means_official(named) or re.fullmatch(f"{_SYNTHETIC}|https?://.*", named, re.IGNORECASE):
        return named
    if named.startswith("file://"):
        from urllib.request import url2pathname

        named = url2pathname(urlsplit(named).path)
    return Path(named)


def source_of_2023(source: StrPath | None, folder: StrPath | None) -> StrPath:
    """What is named, else what the 2023 kit left in `folder` or the cache. We know of no address for it."""
    found = _named(source) or next(_left_by_kit(2023, *([Path(folder)] if folder else [])), None)
    if found is None:
        raise InputError(
            f"The 2023 data is not in {folder or cache_directory()}, and evalrs does not download it by itself. "
            f"Set EVALRS_DATASET to the folder {FOLDER_OF_2023}, to its zip or to the zip's URL; or to 'official' "
            "for the 2022 data."
        )
    return found


def local_files(source: StrPath | None) -> Path:
    """The folder or zip on this machine of a source that has been opened."""
    named = _named(source)
    if isinstance(named, Path):
        return Path(os.path.abspath(named.expanduser()))
    return Remote(named, name="")._archive


def files_of_2023(source: StrPath | None) -> Path | None:
    """The folder or zip of a source that has been opened, if it holds the 2023 edition."""
    path = local_files(source)
    with suppress(InputError):
        return path if edition_of(path) == 2023 else None
    return None


def means_official(source: str) -> bool:
    """A file or folder of that name comes first."""
    return source.strip().lower() == OFFICIAL and not os.path.exists(source)


def _open_synthetic(size_name: str) -> Tables:
    size = synthetic.size_named(size_name)
    name = "synthetic" if size_name == "default" else f"synthetic:{size_name}"
    return cached(name, f"{synthetic.VERSION} {size}", lambda: synthetic.generate(size), name=name)


def _open_path(given: Path, *, name: str | None = None) -> Tables:
    """Open a folder or a zip through the cache."""
    path = Path(os.path.realpath(os.path.expanduser(given)))
    # Results are shared, so they get the file's name but not the folders above it.
    name = name or path.name
    if os.path.isdir(path):
        folder = Folder(path)
        return cached(str(path), stamp_of(folder.paths()), lambda: read_layout(folder), name=name)
    if not os.path.isfile(path):
        raise InputError(
            f"There is no dataset at {given}. Set EVALRS_DATASET (or source=) to a folder, a zip, "
            "an http(s) URL, 'official' or 'synthetic'."
        )
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".jsonl"):
        raise InputError(
            f"{given} is one table, but the challenge's data is a folder or a zip. For your own data, use "
            "evalrs.Dataset.read, or: evalrs evaluate --model MODEL --data FILE"
        )
    with ExitStack() as stack:
        return cached(
            str(path), stamp_of([path]), lambda: read_layout(stack.enter_context(Archive(path))), name=name
        )


def _open_url(url: str, *, force_download: bool, fallback: bool) -> Tables:
    """Open a data set at a URL, from the cache where the address cannot be reached."""
    from evalrs.io.download import Unreachable, public_url

    official = url == OFFICIAL_URL
    remote = Remote(url, name=OFFICIAL if official else public_url(url))
    here = remote.cached() or (_left_by_2022_kit() if official else None)
    if here and not force_download:
        return here
    try:
        return remote.fetch(refresh=force_download, patience=SHORT_PATIENCE if here or fallback else None)
    except EvalRSError as error:
        if here:
            return _noted(here, f"{error} Going on with the cached copy.")
        if not (fallback and isinstance(error, Unreachable)):
            raise
        note = f"{error} Going on with synthetic data, whose scores say nothing about the official data."
    return _noted(_open_synthetic("default"), note)


def _left_by_kit(edition: int, *folders: Path) -> Iterator[Path]:
    names = (FOLDER_OF_2023, f"evalrs_dataset/{FOLDER_OF_2023}", "evalrs_dataset", "evalrs_dataset.zip")
    for path in (folder / name for folder in (*folders, cache_directory()) for name in names):
        with suppress(InputError):  # the kits leave half-written files behind
            if edition_of(path) == edition:
                yield path


def _left_by_2022_kit() -> Tables | None:
    for path in _left_by_kit(2022):
        with suppress(InputError):
            return _open_path(path, name=OFFICIAL)
    return None


def _noted(tables: Tables, note: str) -> Tables:
    say(note)
    return replace(tables, notes=(*tables.notes, warning("other_data", note)))


class Remote:
    """A data set that is downloaded once and then read from the cache."""

    def __init__(self, url: str, *, name: str) -> None:
        self._url = url
        self._slot = Slot(url, name=name)
        self._archive = cache_path("downloads", f"{self._slot.id}.zip")

    def cached(self) -> Tables | None:
        """The copy that is here, without asking the host."""
        if (tables := self._slot.open()) or not self._archive.exists():
            return tables
        with self._slot.locked(), suppress(InputError), Archive(self._archive) as archive:
            return self._slot.open() or self._slot.fill(read_layout(archive), file_digest(self._archive))
        return None

    def fetch(self, *, refresh: bool, patience: float | None) -> Tables:
        """Download and convert. The copy that is here is replaced only by one that has been read whole."""
        from evalrs.io.download import Transfer

        with self._slot.locked():
            tables = self._slot.open()
            if tables and not refresh:  # another process has just fetched it
                return tables
            self._archive.parent.mkdir(exist_ok=True)
            transfer = Transfer(self._url, self._archive.with_suffix(".part"), patience=patience)
            known = read_record(self._archive.with_suffix(".json")) if tables else None
            if not transfer.run(unless=known) and tables:
                return tables
            tables = self._convert(transfer)
            transfer.part.replace(self._archive)
            write_record(self._archive.with_suffix(".json"), transfer.version)
            transfer.discard()
            return tables

    def _convert(self, transfer: "Transfer") -> Tables:
        """Convert a finished download into the cache."""
        from evalrs.io.download import Unreachable

        digest = file_digest(transfer.part)
        with transfer.part.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        try:
            if not is_zip:
                raise Unreachable(
                    f"Cannot reach the data at {transfer.name}: what it sent is not a zip file. "
                    "Check the address, or set EVALRS_DATASET to a folder or a zip of the data."
                )
            with Archive(transfer.part, name=transfer.name) as archive:
                return self._slot.open(digest) or self._slot.fill(read_layout(archive), digest)
        except (InputError, Unreachable) as error:
            kept = transfer.part.replace(self._archive.with_suffix(".refused.zip"))
            transfer.discard()
            raise type(error)(
                f"{error} The download is kept as {kept}; EVALRS_DATASET can name a mended copy."
            ) from error
