"""Results, or an experiment, as one HTML page that needs no data, no network and no script."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.io import wording
from evalrs.io.files import StrPath, check_output, write_output
from evalrs.reports import background, bars, cases, charts, grids, verdict
from evalrs.reports.chapters import MAX_FEATURED, Chapter
from evalrs.reports.estimate_page import PolicySection, pair_rows
from evalrs.reports.html import templates
from evalrs.results import experiment_text
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.experiment_folder import INDEX, load_experiment
from evalrs.results.model_runs import ModelRuns, model_runs_of, unpicked
from evalrs.results.pairing import why_other_candidates, why_unpaired
from evalrs.results.policy_estimate import PolicyEstimate
from evalrs.results.result import Result
from evalrs.results.time_series import TimeSeries
from evalrs.version import __version__

MAX_MODELS = 50

# None shows examples without ids, True shows their ids, and False shows none. Ids add those users, by name.
Users = bool | str | int | Iterable[str | int] | None


def write_report(shown: Experiment | Sequence[Result], path: StrPath, *, users: Users = None) -> Path:
    """Write the HTML report. Of several results, the first is the baseline."""
    if not isinstance(shown, Experiment):
        _check(len(shown), path)
        return _write_sides([ModelRuns([side], side.model) for side in shown], path, users)
    _check(max((len(setting.models) for setting in shown.settings), default=0), path)
    return _write(shown.settings, path, users, study=shown)


def write_report_of_files(files: Sequence[Path], path: Path, *, users: Users = None) -> Path:
    """Each is a result, an experiment's folder or FOLDER:MODEL."""
    _check(len(files), path)
    check_output(path, inputs=files)
    if len(files) == 1 and (files[0].is_dir() or files[0].name == INDEX):
        return write_report(load_experiment(files[0]), path, users=users)
    sides = [side for file in files for side in model_runs_of(file, several=True)]
    _check(len(sides), path)
    return _write_sides(sides, path, users)


def notebook_html(result: Result) -> str:
    """The verdict and the tests, with styles that reach nothing else in the notebook."""
    if isinstance(result, PolicyEstimate):
        return _render("estimate_cell.html", section=PolicySection(result))
    name = result.model or "unnamed model"
    return _render("notebook.html", chapter=Chapter(Setting(result.data.name, "", {name: [result]}), [name]))


def _check(models: int, path: StrPath) -> None:
    if not 1 <= models <= MAX_MODELS:
        raise InputError(
            f"A report shows 1 to {MAX_MODELS} models, not {models:,}. Name those to show; "
            "of an experiment, as FOLDER:MODEL. `evalrs compare` takes any number."
        )
    if Path(path).suffix.lower() == ".json":
        raise InputError(f"{path} is a name for a result. End the report's name in .html.")


def _write_sides(sides: Sequence[ModelRuns], path: StrPath, users: Users) -> Path:
    """Write the report of several runs. Those that faced the same folds share a setting."""
    if any(isinstance(side.record, PolicyEstimate) for side in sides):
        return _write_estimates(sides, path, users)
    settings: list[Setting] = []
    reasons = []
    names = _names(sides)
    for name, side in zip(names, sides, strict=True):
        if side is not sides[0] and (reason := why_other_candidates(sides[0].record, side.record)):
            raise InputError(wording.printable(f"{names[0]} and {name} cannot share a report: {reason}."))
        setting = next(
            (setting for setting in settings if not why_unpaired(setting.records[0], side.record)), None
        )
        if setting is None:
            if settings:
                reasons.append((name, names[0], why_unpaired(sides[0].record, side.record)))
            settings.append(setting := Setting(side.record.data.name, "", {}))
        setting.trainings[name] = side.trainings
        setting.steady |= {name} if side.steady else set()
    settings[0].others = unpicked(sides)
    return _write(settings, path, users, reasons=reasons)


def _write_estimates(sides: Sequence[ModelRuns], path: StrPath, users: Users) -> Path:
    estimates = {}
    for name, side in zip(_names(sides), sides, strict=True):
        if not isinstance(side.record, PolicyEstimate):
            raise InputError(
                wording.printable(
                    f"{name} is of held-out items, and cannot share a report with an off-policy estimate."
                )
            )
        estimates[name] = side.record
    if _ids(users):
        raise InputError("An off-policy estimate keeps no user ids and no lists, so it cannot show a user.")
    sections = {name: PolicySection(estimate) for name, estimate in estimates.items()}
    return write_output(path, _render("estimates.html", sections=sections, pairs=pair_rows(estimates)))


def _names(sides: Sequence[ModelRuns]) -> list[str]:
    """Where models have the same name, their files or their places tell them apart."""
    models = [side.model for side in sides]
    names = list[str]()
    for number, side in enumerate(sides, start=1):
        name = (side.model if models.count(side.model) == 1 else "") or side.place or side.model
        name = name or "unnamed model"
        while name in names:
            name = f"{name} ({number})"
        names.append(name)
    return names


def _write(
    settings: Sequence[Setting],
    path: StrPath,
    users: Users,
    study: Experiment | None = None,
    reasons: Sequence[Any] = (),
) -> Path:
    """Render the report's page and write it."""
    private = users is not True
    ids = _ids(users)
    everyone = list(dict.fromkeys(name for setting in settings for name in setting.models))
    chapters = [Chapter(setting, everyone, private=private) for setting in settings if setting.records]
    if not chapters:
        raise InputError("Every model of the experiment failed, so there is nothing to report.")
    page = _render(
        "report.html",
        chapters=chapters,
        everyone=everyone,
        private=private,
        examples=users is not False,
        labels=cases.UserLabels(ids, show_all=users is True),
        named=_named(chapters, ids),
        experiment=study is not None,
        orders=experiment_text.orders(study, [chapter.headline for chapter in chapters]) if study else [],
        empty=[setting for setting in settings if not setting.records],
        reasons=reasons,
    )
    return write_output(path, page)


def _ids(users: Users) -> list[str]:
    if users is None or isinstance(users, bool):
        return []
    if isinstance(users, str) or not isinstance(users, Iterable):
        return [str(users)]
    return list(dict.fromkeys(map(str, users)))


def _named(
    chapters: Sequence[Chapter], ids: Sequence[str]
) -> dict[Chapter, list[cases.Case | cases.SessionExample]]:
    """Find the users that were asked for by id, and refuse an id that was not tested."""
    found: dict[Chapter, list[cases.Case | cases.SessionExample]] = {chapter: [] for chapter in chapters}
    for user in ids:
        own = {chapter: cases.named(chapter.featured, user) for chapter in chapters}
        if not any(own.values()):
            first = chapters[0].first
            hint = f"Name a {first.unit} that was tested: result.outcomes() lists them."
            raise InputError(
                wording.printable(
                    f"No list is kept for {user[:100]!r}. {hint if first.has_lists else first.lack}"
                )
            )
        for chapter, more in own.items():
            found[chapter] += more
    return found


def _render(template: str, **parts: Any) -> str:
    tools = (background, bars, cases, charts, grids, experiment_text, verdict, wording)
    names = {module.__name__.rpartition(".")[2]: module for module in tools}
    page = templates("evalrs.reports").get_template(template)
    return page.render(**names, **parts, version=__version__, most_featured=MAX_FEATURED)


def write_history(found: TimeSeries, folder: Path, path: StrPath) -> Path:
    """Write a chart over time for each test."""
    _check(1, path)
    check_output(Path(path), inputs=[folder])
    return write_output(path, _render("history.html", history=found, name=folder.resolve().name))
