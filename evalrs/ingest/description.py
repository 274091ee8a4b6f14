"""The TOML file that describes a data set by the arguments of `Dataset.read`."""

import inspect
import os
from pathlib import Path
from typing import Any

import tomli_w

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.files import plain, read_toml, write_output
from evalrs.io.roles import event_role_mapping

FORMAT_VERSION = 1


def read_description(path: Path) -> dict[str, Any]:
    """Return the arguments of `Dataset.read`, with paths taken from the file's own folder."""
    settings = {key.lower().replace("-", "_"): value for key, value in read_toml(path).items()}
    if (version := settings.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(
            f"{path} has version {version!r}; this evalrs reads {FORMAT_VERSION}. Upgrade evalrs."
        )
    known = list(inspect.signature(Dataset.read).parameters)
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{path} has the key {unknown[0]!r}. The keys are {', '.join(known)}.")
    if "events" not in settings:
        raise InputError(f'{path} does not name the events. Add a line such as events = "plays.csv".')
    for key in set(Dataset._PARTS) & set(settings):
        if not isinstance(settings[key], str):
            raise InputError(f"{path}: {key} is {settings[key]!r}. Give a path, in quotes.")
        settings[key] = path.parent / os.path.expanduser(settings[key])
    return settings


def write_description(dataset: Dataset, path: Path) -> None:
    """Save the arguments that `dataset` was read with, and the role that each column was taken for."""
    if type(dataset) is not Dataset or dataset._origin is None:
        raise InputError(
            f"{dataset.name} is not read from your own files, so {path} would have nothing to say."
        )
    settings: dict[str, Any] = {"version": FORMAT_VERSION}
    for key, value in dataset._origin.items():
        is_path = isinstance(value, Path)
        settings[key] = (
            Path(os.path.relpath(value, path.absolute().parent)).as_posix() if is_path else plain(value)
        )
    given = event_role_mapping(settings.pop("columns", None))
    settings["columns"] = {role: name or "" for role, name in (_decided_roles(dataset) | given).items()}
    comment = "# Pass this file as --data. Its paths start from its own folder.\n"
    write_output(path, (comment + tomli_w.dumps(settings)).encode(errors="replace"))


def _decided_roles(dataset: Dataset) -> dict[str, str | None]:
    """Return the roles that one mapping can state for all the files."""
    roles: dict[str, str | None] = {}
    for schema in dataset.schemas[::-1]:
        roles |= schema.roles
    if roles.pop("time of day", None):  # the two columns are found again together
        del roles["time"]
    return {role: roles[role] for role in [*dataset.schemas[0].roles, *roles] if role in roles}
