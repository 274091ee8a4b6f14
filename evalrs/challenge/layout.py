"""Finding the challenge's files in a folder or a zip: the 2022 CSV layout, and the 2023 Parquet one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from evalrs.challenge.columns import ChallengeOpener
from evalrs.data.convert import SourceContent
from evalrs.errors import InputError
from evalrs.ingest.inputs import Inputs
from evalrs.ingest.reader import DatasetReader
from evalrs.io.archive import Archive
from evalrs.io.files import explained
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions
from evalrs.io.wording import say
from evalrs.notes import Note, warning

EVENTS = "evalrs_events"
TRACKS = "evalrs_tracks"
USERS = "evalrs_users"
VECTORS = "song2vec.wv"
SYNTHETIC_MARKER = "SYNTHETIC.txt"

_SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv")

_SLOW_FROM_BYTES = 100 << 20


class Folder:
    """The dataset's files in a folder or just below it, listed as an `Archive` lists them."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with explained(f"read {path}", "Check its permissions."):
            self.names = _dataset_files(path)
            if not any(_is_table(name, EVENTS) for name in self.names):
                folders = [entry.name for entry in os.scandir(path) if entry.is_dir()]
                readable = [name for name in folders if os.access(path / name, os.R_OK)]
                self.names = sorted(
                    f"{sub}/{name}" for sub in readable for name in _dataset_files(path / sub)
                )

    def paths(self) -> list[Path]:
        return [Path(self.name, name) for name in self.names]

    def size(self, name: str) -> int:
        return Path(self.name, name).stat().st_size


def _dataset_files(folder: Path) -> list[str]:
    return sorted(
        name
        for name in os.listdir(folder)
        if name.startswith((VECTORS, SYNTHETIC_MARKER))
        or any(_is_table(name, stem) for stem in (EVENTS, TRACKS, USERS))
    )


def _is_table(path: str, stem: str) -> bool:
    name = PurePosixPath(path).name.lower()
    return any(name in (stem + suffix, stem.removeprefix("evalrs_") + suffix) for suffix in _SUFFIXES)


def _folder_of(name: str) -> str:
    return name[: name.rfind("/") + 1]


def dataset_folder(files: Folder | Archive) -> str:
    folders = sorted({_folder_of(name) for name in files.names if _is_table(name, EVENTS)})
    if not folders:
        raise InputError(
            f"{files.name} has no {EVENTS}.csv or {EVENTS}.parquet. Name the folder or the zip that holds "
            "the challenge's files. For data in another layout, use evalrs.Dataset.read."
        )
    if len(folders) > 1 and folders[0]:
        raise InputError(
            f"{files.name} holds several datasets: {folders}. Name a folder or a zip of just one."
        )
    return folders[0]


@contextmanager
def open_layout(path: Path) -> Iterator[tuple[Folder | Archive, str]]:
    """The files of a folder or a zip, and the folder among them that holds the data."""
    with ExitStack() as stack:
        files = Folder(path) if path.is_dir() else stack.enter_context(Archive(path))
        yield files, dataset_folder(files)


def edition_of(path: Path) -> int:
    """Return the year of the data's edition. It is read from the content, since the 2023 kit saves its Parquet files
    under the name of the 2022 zip.
    """
    with open_layout(path) as (files, folder):
        return 2023 if table_name(files, folder, EVENTS, []).lower().endswith(".parquet") else 2022


def table_name(files: Folder | Archive, folder: str, stem: str, notes: list[Note]) -> str:
    names = [name for name in files.names if _folder_of(name) == folder and _is_table(name, stem)]
    if not names:
        raise InputError(
            f"{files.name} has no {stem}.csv or {stem}.parquet. Put that file beside the events."
        )
    names.sort(key=lambda name: (stem not in name.lower(), name))
    if len(names) > 1:
        notes.append(warning("unread_file", f"Read {names[0]}, and not {', '.join(names[1:])}."))
    return names[0]


def read_layout(files: Folder | Archive) -> SourceContent:
    """Read the files of the challenge's layout."""
    folder = dataset_folder(files)
    notes = list[Note]()
    names = [table_name(files, folder, stem, notes) for stem in (EVENTS, TRACKS, USERS)]
    if files.size(names[0]) >= _SLOW_FROM_BYTES:
        say(f"Converting {files.name} into the cache. This is done once.")
    events, tracks, users = (source_in(files, name) for name in names)
    vectors = source_in(files, folder + VECTORS) if folder + VECTORS in files.names else None
    if vectors is None:
        notes.append(
            warning(
                "trained_vectors",
                f"The data has no {VECTORS}, so track vectors are trained on each fold's train rows.",
            )
        )
    content = DatasetReader(
        Inputs(events, None, users, tracks, vectors, {}, ReadOptions()), ChallengeOpener()
    ).content()
    content.notes.extend(notes)
    return replace(content, synthetic=folder + SYNTHETIC_MARKER in files.names)


def source_in(files: Folder | Archive, name: str) -> Source:
    if isinstance(files, Folder):
        return Source(Path(files.name, name))
    return Source(Path(str(files.path)), files.stored_name(name), label=os.path.join(files.name, name))
