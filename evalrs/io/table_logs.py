"""The folders whose log says which of their files hold the table: Delta tables, and Spark's streaming output."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.io.files import read_bytes

DELTA_LOG = "_delta_log"
SPARK_LOG = "_spark_metadata"
_MAX_LOG_BYTES = 1 << 30


def has_log(folder: Path) -> bool:
    return (folder / DELTA_LOG).is_dir() or (folder / SPARK_LOG).is_dir()


def refuse_versioned_files(folder: Path) -> None:
    """Refuse a folder that may hold rows which a log has since replaced, where that log would not be read."""
    table = folder.absolute()
    while "=" in table.name and not has_log(table):
        table = table.parent
    if table != folder.absolute() and has_log(table):
        raise InputError(
            f"{folder} is one partition of a table with a log. Name the table's folder, {table}."
        )
    is_iceberg = table.name == "data" and any(table.parent.glob("metadata/*.metadata.json"))
    if is_iceberg or (table / ".hoodie").is_dir():
        raise InputError(
            f"{folder} belongs to {'an Iceberg' if is_iceberg else 'a Hudi'} table, whose files may hold replaced "
            "rows. Export it as Parquet."
        )


def logged_files(folder: Path) -> list[Path]:
    """Return the files that hold the table's current rows."""
    files = _delta_files(folder) if (folder / DELTA_LOG).is_dir() else _streamed_files(folder)
    for file in files:
        if not file.is_file():
            raise InputError(f"{folder} lacks {file.name}, which its log lists. Copy the whole folder again.")
    return sorted(files)


def _delta_files(folder: Path) -> list[Path]:
    deltalake = require("deltalake", extra="delta", purpose=f"The Delta table {folder}")
    try:
        # This refuses the features under which a file's rows are not the table's, such as deletion vectors.
        fragments = deltalake.DeltaTable(str(folder.absolute())).to_pyarrow_dataset().get_fragments()
        return [folder / fragment.path for fragment in fragments]
    except (deltalake.exceptions.DeltaError, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The Delta table {folder} cannot be read ({reason}). Export it as Parquet."
        ) from error


def _streamed_files(folder: Path) -> list[Path]:
    logs = [log for log in (folder / SPARK_LOG).iterdir() if re.fullmatch(r"\d+(\.compact)?", log.name)]
    actions: dict[Path, str] = {}
    for log in sorted(logs, key=lambda log: int(log.stem)):
        _version, *lines = read_bytes(log, limit=_MAX_LOG_BYTES).splitlines() or [b""]
        try:
            for entry in map(json.loads, filter(None, lines)):
                actions[_in_folder(folder, entry["path"])] = entry.get("action", "add")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{log} is damaged ({error}). Copy the whole folder again.") from error
    return [file for file, action in actions.items() if action == "add"]


def _in_folder(folder: Path, address: str) -> Path:
    """The log has the address at which a file was written. Its partitions and its name still hold."""
    *above, name = unquote(address).split("/")
    partitions: list[str] = []
    while above and "=" in above[-1] and not folder.joinpath(*partitions, name).is_file():
        partitions.insert(0, above.pop())
    return folder.joinpath(*partitions, name)
