"""`evalrs.experiment`: many models, data sets, splits and seeds in one call."""

import dataclasses
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, ModelError
from evalrs.executors.base import Executor
from evalrs.executors.choice import choose_executor
from evalrs.executors.resources import whole_number
from evalrs.io.files import StrPath, digest_of
from evalrs.io.wording import count, say
from evalrs.metrics.suite import Suite, entries_of, select
from evalrs.models.base import Model
from evalrs.models.copying import ModelSource, is_builder
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.experiment_folder import (
    INDEX,
    RECIPE,
    claimed,
    result_name,
    write_experiment,
)
from evalrs.results.recipe import Recipe, located
from evalrs.results.result import Result
from evalrs.runs.evaluation import check_run, named_models, numbered, result_of, run_folds
from evalrs.runs.fingerprint import fingerprint
from evalrs.runs.fold import Plan
from evalrs.runs.progress import Progress, Run
from evalrs.runs.provenance import new_result
from evalrs.runs.recipe_writing import recipe_of
from evalrs.runs.study_store import StudyStore
from evalrs.runs.training import GlobalRandomness, Training
from evalrs.runs.tuned import Tuned
from evalrs.seeds import resolve_seed
from evalrs.splits.registry import as_split, choose_split, notes_under, split_text
from evalrs.splits.split import Split

DEFAULT_SEEDS, MAX_SEEDS = 3, 1000


def experiment(
    models: Model | Callable[[], Model] | Sequence[Any] | Mapping[str, Any],
    data: Dataset | Sequence[Dataset] | Mapping[str, Dataset],
    split: Split | str | Sequence[Split | str] | Mapping[str, Split | str] | None = None,
    suite: Suite | str | None = None,
    tests: Any = (),
    seeds: int = DEFAULT_SEEDS,
    seed: int = 42,
    executor: Executor | str | None = None,
    *,
    tune: int = 0,
    limit: int = 0,
    folder: StrPath | None = None,
    verbose: bool = True,
) -> Experiment:
    """Train and test each model, several times over, on the same folds of each data set and split.

    A model that raises is shown as failed, and the others finish. Your own objects stay untrained.

    Args:
        models: A list, or a dict from names to models. Each is as for `evaluate`.
        data: One data set, a list, or a dict by name.
        split: One split, a list, or a dict by name. By default, the one that suits each data set.
        suite: By default the split's or the data's own, else "ranking".
        tests: Those to run beside the suite's.
        seeds: How often each model is trained on each fold, with another seed each time.
        seed: Fixes the folds.
        executor: As for `evaluate`.
        tune: The trials of each fold's search, for each model whose class has a `search_space`.
        limit: Test only this many users of each fold.
        folder: Saves the experiment there as it goes. Another call then trains only what is missing or has changed.
        verbose: Print progress.

    Raises:
        ModelError: If every model fails.

    Examples:
        >>> models = {"top": evalrs.models.Popular(), "knn": evalrs.models.ItemKNN()}
        >>> study = evalrs.experiment(models, data, split=["last", "random"], seeds=1, verbose=False)
        >>> [(setting.split, list(setting.trainings)) for setting in study.settings]
        [('last', ['top', 'knn']), ('random', ['top', 'knn'])]
    """
    numbers, runner = Numbers(seeds, seed, tune, limit), choose_executor(executor)
    given, datasets, splits, tests = (
        named_models(models),
        _named_data(data),
        _named_splits(split),
        entries_of(tests),
    )
    recipe = recipe_of(given, datasets, splits, suite, tests, **vars(numbers))
    entrants = {name: Entrant(partial(_given, model)) for name, model in given.items()}
    path = None if folder is None else Path(folder).expanduser().absolute()
    return Design(entrants, datasets, splits, suite, tests, numbers).run(
        runner, path, recipe, verbose=verbose
    )


def _given(model: Any, data: Dataset) -> Any:
    return model


@dataclass(frozen=True)
class Entrant:
    model_for: Callable[[Dataset], Any]  # a model may take the data's tables
    space: Mapping[str, Any] | None = None  # in place of its own


@dataclass
class Numbers:
    seeds: int
    seed: int
    tune: int
    limit: int

    def __post_init__(self) -> None:
        if not isinstance(self.seeds, str) and isinstance(self.seeds, Iterable):
            raise InputError(f"seeds is {self.seeds!r}. Give how often to train each model, such as 3.")
        for name, least in (("seeds", 1), ("tune", 0), ("limit", 0)):
            setattr(self, name, whole_number(name, getattr(self, name), least=least))
        if self.seeds > MAX_SEEDS:
            raise InputError(
                f"seeds is {self.seeds}: how often each model is trained. Give at most {MAX_SEEDS}."
            )
        self.seed = resolve_seed(self.seed)


@dataclass(frozen=True)
class Design:
    """All that decides an experiment's numbers."""

    models: dict[str, Entrant]
    data: dict[str, Dataset]
    splits: dict[str, Split | None]
    suite: Any
    tests: Any
    numbers: Numbers

    def run(
        self,
        executor: Executor,
        folder: Path | None,
        recipe: Recipe,
        *,
        report: bool = False,
        verbose: bool = True,
    ) -> Experiment:
        # All are laid out first, so that a wrong name or setting shows before anything is trained.
        with located(recipe.file):
            heats = [_Heat(self, data, split, folder) for data in self.data for split in self.splits]
        if self.numbers.tune and not any(heat.setting.tuned for heat in heats):
            say("No model has a search space with a setting left open, so none is tuned.")
        study, written = Experiment([]), dict[Result, str]()
        study._recipe = recipe
        with ExitStack() as stack:
            stack.callback(GlobalRandomness().restore)
            if folder:
                stack.enter_context(claimed(folder))
                if not (
                    folder / INDEX
                ).exists():  # else it stays that of the results, until there are new ones
                    recipe.write(folder / RECIPE)
            while heats:
                study.settings.append(heats.pop(0).run(executor, written, verbose=verbose))
            if not any(setting.trainings for setting in study.settings):
                model, error = next(iter(study.settings[0].failed.items()))
                raise ModelError(f"Every model failed. {model}: {error}")
            if folder:
                write_experiment(study, folder, written, report=report)
        return study


class _Heat:
    """The runs of one data set under one split."""

    def __init__(self, design: Design, data: str, split: str, folder: Path | None) -> None:
        self._dataset = dataset = design.data[data]
        seeds, seed, tune, limit = dataclasses.astuple(design.numbers)
        chosen, why = choose_split(design.splits[split], dataset)
        own = chosen._suite or dataset.suite or "ranking"  # named, so that no other is stored beside it
        self._suite, info, tests = select(
            own if design.suite is None else design.suite, design.tests, dataset, chosen
        )
        notes = notes_under(design.splits[split], dataset)
        plan = Plan(chosen, seed, tests, limit, {}, info.depth, why=why, notes=notes)
        self.setting = Setting(data, split or split_text(chosen), {})
        self._runs: dict[str, list[Run]] = {}
        shared = (data, split, dataset.name, dataset.tables, chosen, plan.seed, plan.limit, tests, info)
        folds_key, names = folder and _key("The split or a test", (shared, self._suite.scores)), []
        for name, entrant in design.models.items():
            model = entrant.model_for(dataset)
            ModelSource(model, dataset)  # refuses what is no model
            if tune and (space := entrant.space or open_space(model)):
                objective = next(test for test in tests if test.name == info.headline)
                model = Tuned(
                    model, space, trials=tune, objective=objective, limit=plan.limit, seed=plan.seed
                )
            if isinstance(model, Tuned):
                self.setting.tuned[name] = model._trials
            key = digest_of(f"{folds_key} {name} {folder and _key(name, model)}".encode())
            runs = self._runs[name] = []
            for repeat in range(seeds):
                training, seeded = Training.of(model, repeat, plan.seed)
                title = f"{name}, training {repeat + 1}" if seeds > 1 else name
                its = replace(plan, title=title, training=training)
                source, record = (
                    ModelSource(seeded, dataset, reuses=False),
                    new_result(its, info, dataset, model=name),
                )
                follows = bool(runs) and isinstance(model, Tuned)
                runs.append(Run(its, source, record, before=list(runs), follows=follows))
                names.append(result_name(name, repeat, key))
        self._store = StudyStore(folder, names)

    def run(self, executor: Executor, written: dict[Result, str], *, verbose: bool) -> Setting:
        runs, setting, store = [run for its in self._runs.values() for run in its], self.setting, self._store
        progress = Progress(runs, store, verbose=verbose)
        for line in runs[0].record.reading:
            progress.say(line)
        if kept := sum(len(run.folds) for run in runs):
            progress.say(f"Kept from an earlier run: {count(kept, 'trained fold')}.")
        with progress.advising():
            run_folds(progress, self._dataset, executor)
            for name, its in self._runs.items():
                if failure := its[0].failure:
                    setting.failed[name] = failure.line
                    continue
                if len(its) > 1 and not its[1].varies:
                    setting.steady.add(name)
                setting.trainings[name] = []
                for run in its[:2] if name in setting.steady else its:
                    result = self._result(run, index := runs.index(run))
                    setting.trainings[name].append(result)
                    written[result] = store.names[index]
        return setting

    def _result(self, run: Run, index: int) -> Result:
        if whole := self._store.whole.get(index):
            return replace(whole, _dataset=self._dataset, _split=run.plan.split)
        result = result_of(run, self._dataset, self._suite)
        self._store.keep_result(index, result)
        return result


def _key(name: str, value: Any) -> str:
    if key := fingerprint(value):
        return key
    say(
        f"{name} holds an object that cannot be compared with an earlier run's, so no result is reused for it."
    )
    return secrets.token_hex(16)


def open_space(model: Any) -> dict[str, Any]:
    """The model's `search_space`, without the settings that its user has fixed."""
    kind = model.func if isinstance(model, partial) else model
    fixed = set(model.keywords) if isinstance(model, partial) else set()
    if not is_builder(model) and dataclasses.is_dataclass(model):
        plain = [it for it in dataclasses.fields(model) if it.default is not dataclasses.MISSING]
        fixed = {it.name for it in plain if repr(getattr(model, it.name)) != repr(it.default)}
    return {
        name: entry
        for name, entry in (getattr(kind, "search_space", None) or {}).items()
        if name not in fixed
    }


def _named_data(data: Any) -> dict[str, Dataset]:
    if not isinstance(data, Mapping):
        several = data if isinstance(data, list | tuple) else [data]
        data = numbered(
            (dataset.name if isinstance(dataset, Dataset) else "", dataset) for dataset in several
        )
    for dataset in data.values():
        check_run(dataset, 0)
    if not data:
        raise InputError("data is empty. Pass a data set, a list of them, or a dict by name.")
    return {str(name): dataset for name, dataset in data.items()}


def _named_splits(split: Any) -> dict[str, Split | None]:
    """The default has no name yet, since it depends on the data."""
    if isinstance(split, Mapping):
        return {str(name): as_split(one) for name, one in split.items()} or {"": None}
    splits = [as_split(one) for one in (split if isinstance(split, list | tuple) else [split])]
    return numbered((split_text(one) if one else "", one) for one in splits) or {"": None}
