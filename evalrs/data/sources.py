"""Finding the challenge's data: a folder, a zip, a URL, the official download or the synthetic generator."""

import os
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from evalrs.data import synthetic
from evalrs.data.archive import Archive
from evalrs.data.arrays import Tables
from evalrs.data.cache import cache_directory, cached, stamp_of
from evalrs.data.layout import Folder
from evalrs.data.layout_reader import read_layout
from evalrs.data.progress import say
from evalrs.errors import EvalRSError, InputError
from evalrs.files import StrPath

OFFICIAL_URL = "https://evarl-2022-public-dataset.s3.us-east-1.amazonaws.com/evalrs_dataset.zip"
OFFICIAL = "official"

# How long a host may take to answer when there is other data to go on with.
SHORT_PATIENCE = 5.0


def open_challenge(
    source: StrPath | None = None, *, force_download: bool = False, fallback: bool = False
) -> Tables:
    """The data that `source` names, else `EVALRS_DATASET`, else the official data.

    A source is a folder, a zip, a URL, `synthetic` or `synthetic:SIZE`. `force_download` asks the host for a
    newer archive; if that fails, the cached copy stays in use. With `fallback`, and only if nothing was
    named, a host that cannot be reached gives synthetic data and a note that says so.
    """
    if isinstance(source, os.PathLike):
        return _open_path(Path(source))
    if source is not None and not (isinstance(source, str) and source.strip()):
        raise InputError(f"source is {source!r}. Give a folder, a zip, a URL or 'synthetic'.")
    named = (source or os.environ.get("EVALRS_DATASET", "")).strip()
    if not named:
        return _open_url(OFFICIAL_URL, force_download=force_download, fallback=fallback)
    if match := re.fullmatch("synthetic(?::(.*))?", named.lower()):
        return _open_synthetic(match[1] or "default")
    if re.match("https?://", named, re.IGNORECASE):
        return _open_url(named, force_download=force_download, fallback=False)
    if named.startswith("file://"):
        from urllib.request import url2pathname

        named = url2pathname(urlsplit(named).path)
    return _open_path(Path(named))


def _open_synthetic(size_name: str) -> Tables:
    size = synthetic.size_named(size_name)
    name = "synthetic" if size_name == "default" else f"synthetic:{size_name}"
    return cached(name, f"{synthetic.VERSION} {size}", lambda: synthetic.generate(size), name=name)


def _open_path(given: Path, *, name: str | None = None) -> Tables:
    path = Path(os.path.realpath(os.path.expanduser(given)))
    # Results are shared, so they get the file's name but not the folders above it.
    name = name or path.name
    if os.path.isdir(path):
        folder = Folder(path)
        return cached(str(path), stamp_of(folder.paths()), lambda: read_layout(folder), name=name)
    if not os.path.isfile(path):
        raise InputError(
            f"There is no dataset at {given}. Set EVALRS_DATASET (or source=) to a folder, a zip, "
            "an http(s) URL or 'synthetic'."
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
    from evalrs.data.download import Unreachable, public_url
    from evalrs.data.remote import Remote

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


def _left_by_2022_kit() -> Tables | None:
    for name in ("evalrs_dataset", "evalrs_dataset.zip"):
        if os.path.exists(path := cache_directory() / name):
            with suppress(InputError):  # that kit leaves half-written files behind
                return _open_path(path, name=OFFICIAL)
    return None


def _noted(tables: Tables, note: str) -> Tables:
    say(note)
    return replace(tables, notes=(*tables.notes, note))
