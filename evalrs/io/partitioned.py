"""One table in many files, as Spark and Hive write it. A folder named key=value gives its files a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from evalrs.errors import InputError
from evalrs.io.hints import option
from evalrs.io.ids import exact_integers
from evalrs.io.roles import find_roles
from evalrs.io.source import Source
from evalrs.io.table import Batch, ReadOptions, Table
from evalrs.io.wording import listed
from evalrs.notes import warning

Opener = Callable[[Source, ReadOptions], Table]


def joined_files(files: Sequence[Source], name: str, options: ReadOptions, open_file: Opener) -> Table:
    first = open_file(files[0], options)
    partitions = {key: values for key, values in _partition_values(files).items() if key not in first.names}
    if partitions and not first.has_header:
        # Columns with no names are told by their places, so one more would be taken for an id.
        message = (
            f"{name} has no header, so the folders' {listed(list(partitions))} cannot be a column. "
            f"Write the files with a header, or name their columns, as in {option('header', ['user_id', 'item_id'])}."
        )
        if find_roles(list(partitions), required=[], optional=["user", "item"], where=name):
            raise InputError(message)
        first.note(warning("unread_partitions", message))
        partitions = {}
    return PartitionedTable(name, first, files, partitions, open_file) if partitions or files[1:] else first


class PartitionedTable(Table):
    """The first file settles the columns and the form. The others are opened as they are read."""

    def __init__(
        self,
        name: str,
        first: Table,
        files: Sequence[Source],
        partitions: dict[str, pa.Array],
        open_file: Opener,
    ) -> None:
        super().__init__(name, first.options)
        self._first = first
        self._files = files
        self._partitions = partitions
        self._open_file = open_file
        self._take_form_of(first)
        self.partition_names = list(self._partitions)
        self.set_names([*first.names, *self._partitions])

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        names = self.names if names is None else names
        stored = [name for name in names if name not in self._partitions] or self._first.names[:1]
        for number in range(len(self._files)):
            for batch in self._part(number, stored).batches(stored):
                made = {key: pa.repeat(value[number], len(batch)) for key, value in self._partitions.items()}
                arrays = batch.arrays | made
                yield Batch(self, {name: arrays[name] for name in names}, batch.place)

    def _part(self, number: int, wanted: Sequence[str]) -> Table:
        """Open one file of the folder, and check that it has the wanted columns."""
        first = part = self._first
        if number:
            # A small part may have too few rows to show its own form.
            header = first.options.header or first.has_header
            options = replace(self.options, separator=first.separator, header=header)
            part = self._open_file(self._files[number], options)
            if absent := [name for name in wanted if name in first.names and name not in part.names]:
                raise InputError(f"{part} has no column {absent[0]!r}, as {first} has. Add it.")
            if more := [name for name in part.names if name not in self.names]:
                self.note(
                    warning(
                        "unread_column",
                        f"{self}: {more[0]!r} is not read, since only some of the files have it.",
                    )
                )
            for note in part.notes:
                self.note(note)
        part.notes = self.notes
        part.integer_columns = self.integer_columns
        part.batch_rows = self.batch_rows
        return part


def _partition_values(files: Sequence[Source]) -> dict[str, pa.Array]:
    """Return each partition key's value for each file: integers if all are, and otherwise text."""
    keys = dict.fromkeys(unquote(folder.partition("=")[0]) for file in files for folder in file.partitions)
    if not keys:
        return {}
    from pyarrow import dataset

    hive = dataset.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    rows = []
    for file in files:
        try:
            rows.append(dataset.get_partition_keys(hive.parse("/".join([*file.partitions, "file"]))))
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise InputError(f"{file} is in a folder whose name is not UTF-8. Rename the folder.") from error
    texts = {key: pa.array([row.get(key) for row in rows], pa.string()) for key in keys}
    return {key: exact_integers(text) or text for key, text in texts.items()}
