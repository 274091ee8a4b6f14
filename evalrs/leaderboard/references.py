"""Reading a hidden reference once, so that the organizer learns of a wrong one before any team does."""

import zipfile
from contextlib import suppress
from pathlib import Path

from evalrs.errors import InputError, MissingExtra
from evalrs.tasks.base import Task
from evalrs.tasks.bundle import Bundle
from evalrs.tasks.miniplaces.labels import read_labels
from evalrs.tasks.miniplaces.task import MiniPlaces
from evalrs.tasks.opennetlab.scenario import read_scenarios
from evalrs.tasks.opennetlab.task import _MEDIA_LIMITS, OpenNetLab
from evalrs.tasks.recsys.hidden import HiddenLists
from evalrs.tasks.slobench.task import SloBenchTask


def check_reference(task: Task, reference: Path) -> None:
    """Raises if a built-in task cannot read it. A plug-in's reference is first read when it scores."""
    if isinstance(task, SloBenchTask):
        with suppress(MissingExtra), Bundle(reference, hidden=True) as bundle:
            task.read(bundle)
    elif isinstance(task, MiniPlaces):
        with Bundle(reference, hidden=True) as bundle:
            read_labels(bundle.only(".txt", besides="categories.txt"), most=1)
    elif isinstance(task, OpenNetLab):
        with Bundle(reference, hidden=True, limits=_MEDIA_LIMITS) as bundle:
            read_scenarios(bundle)
    elif isinstance(task, HiddenLists) and not _is_split(reference):
        raise InputError(
            f"{reference} is not a hidden split. Leave out --reference, and then run `evalrs board split`."
        )


def _is_split(reference: Path) -> bool:
    try:
        with zipfile.ZipFile(reference) as archive:
            return "about.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False
