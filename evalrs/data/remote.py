"""A dataset at a URL. Its archive is kept, so that a damaged cache entry can be made again offline."""

from contextlib import suppress

from evalrs.data.archive import Archive
from evalrs.data.arrays import Tables
from evalrs.data.cache import Slot, cache_path
from evalrs.data.download import Transfer, Unreachable
from evalrs.data.entry import read_record, write_record
from evalrs.data.layout_reader import read_layout
from evalrs.errors import InputError
from evalrs.files import file_digest


class Remote:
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

    def _convert(self, transfer: Transfer) -> Tables:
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
        except (InputError, Unreachable):
            transfer.discard()
            raise
