"""An experiment on disk: `study.json`, which lists ordinary result files under `results/`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

import filelock
import pydantic

from evalrs.errors import InputError
from evalrs.io.files import StrPath, digest_of, explained, read_text, write_atomic
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.loading import load_result
from evalrs.results.recipe import Recipe
from evalrs.results.result import Result
from evalrs.results.saving import encode_result

FORMAT_VERSION = 1
INDEX = "study.json"
RECIPE = "recipe.toml"
REPORT = "report.html"
RESULTS = "results"
WORK = ".evalrs"  # the lock, the folds of unfinished trainings, and results that the index no longer lists

_NAME = r"[\w.-]*-[0-9a-f]{16}\.json"
_FileName = Annotated[str, pydantic.StringConstraints(pattern=f"^{_NAME}$")]


class _StoredSetting(pydantic.BaseModel):
    """One data set and split, as `study.json` stores it."""

    data: str
    split: str
    trainings: dict[str, Annotated[list[_FileName], pydantic.Field(min_length=1)]]
    failed: dict[str, str] = {}
    tuned: dict[str, int] = {}
    steady: list[str] = []


class _Index(pydantic.BaseModel):
    """The content of `study.json`."""

    format: Literal["evalrs-experiment"]
    format_version: Literal[1]
    settings: Annotated[list[_StoredSetting], pydantic.Field(min_length=1)]


def is_experiment(path: StrPath) -> bool:
    """Whether it is the folder of an experiment, finished or not."""
    return (Path(path) / INDEX).is_file() or (Path(path) / WORK).is_dir()


def folder_of(path: StrPath) -> Path:
    path = Path(path).expanduser()
    return path.parent if path.name == INDEX and path.is_file() else path


def load_experiment(folder: StrPath) -> Experiment:
    """Load an experiment. `folder` may also be its `study.json`."""
    folder = folder_of(folder)
    settings = []
    for stored in _index(folder).settings:
        trainings = {
            model: [load_result(folder / RESULTS / name) for name in names]
            for model, names in stored.trainings.items()
        }
        settings.append(
            Setting(stored.data, stored.split, trainings, stored.failed, stored.tuned, set(stored.steady))
        )
    experiment = Experiment(settings)
    with suppress(InputError):  # the results need no recipe
        experiment._recipe = Recipe.read(folder / RECIPE, whole=False)
    return experiment


def _index(folder: Path) -> _Index:
    """Read `study.json`, and refuse a folder that holds no finished experiment."""
    path = folder / INDEX
    if not path.is_file():
        if is_experiment(folder):
            raise InputError(f"The experiment in {folder} has not finished. Run it again, and it goes on.")
        raise InputError(f"{folder} has no {INDEX}. Name the folder that an experiment was saved in.")
    text = read_text(path, limit=64 << 20)
    try:
        return _Index.model_validate_json(text)
    except pydantic.ValidationError as error:
        faults = {".".join(str(part)[:60] for part in fault["loc"]): fault for fault in error.errors()}
        version = faults.get("format_version", {"input": None})["input"]
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}; this evalrs reads up to {FORMAT_VERSION}. Upgrade evalrs."
            ) from None
        place, fault = next(iter(faults.items()))
        raise InputError(
            f"{path} does not describe an experiment: {f'at {place}: ' if place else ''}{fault['msg']}. "
            "Use the file as it was written, or name another folder."
        ) from None


def check_folder(folder: Path, writes: Sequence[str] = (RECIPE,)) -> None:
    """Refuse a folder in which anything but an earlier experiment would be overwritten."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and an experiment is saved in a folder. Name another.")
    if (folder / INDEX).exists():
        _index(folder)
    elif not is_experiment(folder) and (theirs := [name for name in writes if (folder / name).exists()]):
        raise InputError(
            f"{folder} is no experiment's folder, and its {theirs[0]} would be lost. Name a new one."
        )


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Lock the folder for one writer at a time."""
    check_folder(folder)
    with explained(f"write in {folder}", "Name another folder."):
        (folder / WORK).mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(folder / WORK / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"Another experiment is running in {folder}. Wait for it to end, or name another folder."
            ) from None
    with lock:
        yield


def result_name(model: str, repeat: int, key: str) -> str:
    stem = re.sub(r"[^a-z0-9.]+", "-", model.lower())[:80].strip("-.") or "model"
    return f"{stem}-{repeat + 1}-{key[:16]}.json"


def kept_result(folder: Path, name: str) -> Path | None:
    """A result that an earlier experiment in the folder had, even one that the last did not list."""
    path = folder / RESULTS / name
    earlier = folder / WORK / RESULTS / name
    if earlier.is_file():
        _move(earlier, path)
    return path if path.is_file() else None


def write_experiment(
    experiment: Experiment, folder: Path, written: Mapping[Result, str] | None = None, *, report: bool = False
) -> None:
    """Write into a `claimed` folder. `written` names the results that are there already."""
    has_old_report = (folder / INDEX).exists() and (folder / REPORT).exists()
    _write_results(experiment, folder, written or {})
    if experiment._recipe:
        experiment._recipe.write(folder / RECIPE)
    else:
        (folder / RECIPE).unlink(missing_ok=True)
    if report or has_old_report:
        (folder / REPORT).unlink(missing_ok=True)
        experiment.report(folder / REPORT)


def _write_results(study: Experiment, folder: Path, written: Mapping[Result, str]) -> None:
    """The index comes last, so that it never lists a file that is not there."""
    names = dict(written)
    settings = []
    for setting in study.settings:
        for model, records in setting.trainings.items():
            for repeat, record in enumerate(records):
                if record not in names:
                    content = encode_result(record)
                    names[record] = result_name(model, repeat, digest_of(content))
                    write_atomic(folder / RESULTS / names[record], content)
        files = {model: [names[record] for record in records] for model, records in setting.trainings.items()}
        facts = {"failed": setting.failed, "tuned": setting.tuned, "steady": sorted(setting.steady)}
        settings.append({"data": setting.data, "split": setting.split, "trainings": files, **facts})
    index = {"format": "evalrs-experiment", "format_version": FORMAT_VERSION, "settings": settings}
    write_atomic(folder / INDEX, json.dumps(index, indent=1))
    listed = {
        names[record]
        for setting in study.settings
        for records in setting.trainings.values()
        for record in records
    }
    for path in list((folder / RESULTS).glob("*.json")):
        if path.name not in listed and re.fullmatch(_NAME, path.name):
            _move(path, folder / WORK / RESULTS / path.name)


def _move(source: Path, target: Path) -> None:
    with explained(f"write {target}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
