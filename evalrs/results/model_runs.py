"""What `compare` and the gate are given, a result or one model of an experiment, as that model's trainings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from evalrs.errors import InputError
from evalrs.io.files import StrPath
from evalrs.io.wording import listed, printable
from evalrs.results.differences import Differences, with_others
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.experiment_folder import INDEX, load_experiment
from evalrs.results.loading import load_result
from evalrs.results.result import Result

Source = Result | Experiment | StrPath | tuple["Experiment | StrPath", str]


@dataclass(frozen=True, eq=False)
class ModelRuns:
    """A result is a model with one training."""

    trainings: list[Result]
    model: str
    place: str = ""  # its file or folder, and its setting where there are several
    steady: bool = False  # its lists are known not to change with the seed
    beside_failed: tuple[str, ...] = ()  # the models that were asked for with it, and failed
    setting: Setting | None = None  # where it is one model of an experiment
    origin: object = None  # the same for two models of one setting, however often its folder was opened

    @property
    def record(self) -> Result:
        return self.trainings[0]

    @property
    def shows_seed_variance(self) -> bool:
        return self.steady or len(self.trainings) > 1


def model_runs_of(source: Source, *, several: bool = False) -> list[ModelRuns]:
    """Return the runs of one model, or with `several` those of all the models of one data set and split."""
    source, *names = source if isinstance(source, tuple) and source else (source,)
    place = ""
    if isinstance(source, Result) and not names:
        return [ModelRuns([source], source.model)]
    if isinstance(source, str | os.PathLike):
        folder, names = _folder_and_names(os.path.expanduser(source), names)
        if folder is None and not names and Path(source).name != INDEX:
            record = load_result(source)
            return [ModelRuns([record], record.model, Path(source).stem)]
        place = folder or str(source)
        source = load_experiment(Path(folder or source))
    if not isinstance(source, Experiment):
        raise InputError(
            f"A {type(source).__name__} is not {'an experiment' if names else 'a result'}. "
            "Pass what evaluate or experiment returns, or its file or folder."
        )
    return _selected(source, ":".join(map(str, names)), place, several)


def unpicked(sides: Sequence[ModelRuns]) -> list[list[Result]]:
    """Return the other models of the experiment that all `sides` are from, if there is one.

    To pick two models after seeing the table must not make their verdict any clearer than it was there.
    """
    setting = sides[0].setting
    if setting is None or any(side.origin != sides[0].origin for side in sides):
        return []
    picked = {side.model for side in sides}
    return [trainings for name, trainings in setting.counted.items() if name not in picked]


def differences_of(sides: Mapping[str, ModelRuns], *, paired: bool) -> Differences:
    models = {name: side.trainings for name, side in sides.items()}
    return Differences(with_others(models, unpicked(list(sides.values()))), paired=paired)


def _folder_and_names(path: str, names: list[str]) -> tuple[str | None, list[str]]:
    """Reads FOLDER:MODEL. Either may hold a colon of its own."""
    parts = path.split(":")
    for end in range(len(parts), 0, -1):
        if os.path.exists(start := ":".join(parts[:end])):
            return (start, [*parts[end:], *names]) if os.path.isdir(start) else (None, names)
    return None, names


def _selected(study: Experiment, wanted: str, place: str, several: bool) -> list[ModelRuns]:
    """Select models from an experiment. `wanted` has any of a model, a data set and a split, with colons between them."""
    everything = [
        (setting, model) for setting in study.settings for model in (*setting.trainings, *setting.failed)
    ]
    found = [
        (setting, model)
        for setting, model in everything
        if wanted in {":".join(names) for n in range(4) for names in permutations(_names(setting, model), n)}
    ]
    failed: tuple[str, ...] = ()
    if several and len({id(setting) for setting, _ in found}) == 1 < len(found):
        failed = tuple(model for setting, model in found if model in setting.failed)
        found = [(setting, model) for setting, model in found if model not in setting.failed] or found[:1]
    elif len(found) != 1:
        choices = [_telling(study, *choice) for choice in found or everything]
        fault = "has several to choose from" if found else f"has no model, data set or split {wanted!r}"
        example = choices[0] if choices else "MODEL"
        raise InputError(
            printable(
                f"{place or 'The experiment'} {fault}. It has {listed(choices, 12) or 'none'}. Name one, "
                f"as in {f'{place}:{example}' if place else f'(experiment, {example!r})'}."
            )
        )
    for setting, model in found:
        if not setting.trainings.get(model):
            raise InputError(
                printable(f"{model} failed in {place or 'the experiment'}: {setting.failed.get(model)}")
            )
    folder = Path(place).absolute().name if place else ""
    return [
        ModelRuns(
            setting.trainings[model][: 1 if model in setting.steady else None],
            model,
            ":".join(filter(None, (folder, _telling(study, setting)))),
            model in setting.steady,
            failed,
            setting,
            (Path(place).resolve() if place else id(study), setting.data, setting.split),
        )
        for setting, model in found
    ]


def _names(setting: Setting, model: str) -> Sequence[str]:
    return model, setting.data, setting.split


def _telling(study: Experiment, setting: Setting, model: str = "") -> str:
    """The model, and what tells its setting from the others."""
    parts = [
        getattr(setting, part)
        for part in ("data", "split")
        if len({getattr(one, part) for one in study.settings}) > 1
    ]
    return ":".join(filter(None, (model, *parts)))
