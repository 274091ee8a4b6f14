"""`evalrs.experiment`: many models, data sets, splits and seeds in one call."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, ModelError
from evalrs.executors.executor import Executor
from evalrs.executors.selection import choose_executor
from evalrs.io.files import StrPath
from evalrs.metrics.suite import Suite
from evalrs.models.model import Model
from evalrs.results.experiment import Experiment
from evalrs.results.experiment_folder import INDEX, RECIPE, claimed, write_experiment
from evalrs.results.recipe import DEFAULT_SEEDS, Recipe
from evalrs.runs.loop import Loop
from evalrs.runs.recipe_writing import add_text
from evalrs.runs.recipes import recipe_from
from evalrs.runs.scheduler import Execution
from evalrs.runs.store import Store
from evalrs.runs.training import GlobalRandomness
from evalrs.seeds import DEFAULT_SEED, resolve_seed
from evalrs.splits.split import Split


def experiment(
    models: Model | Callable[[], Model] | Sequence[Any] | Mapping[str, Any],
    data: Dataset | Sequence[Dataset] | Mapping[str, Dataset],
    split: Split | str | Sequence[Split | str] | Mapping[str, Split | str] | None = None,
    suite: Suite | str | None = None,
    tests: Any = (),
    seeds: int = DEFAULT_SEEDS,
    seed: int = DEFAULT_SEED,
    executor: Executor | str | None = None,
    *,
    tune: int = 0,
    limit: int = 0,
    folder: StrPath | None = None,
    resume: bool = False,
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
        folder: Saves the experiment there as it goes. Another call reuses the built-in baselines' results.
        resume: Reuse what the folder has of your own models too. It is refused if their code has changed.
        verbose: Show progress.

    Raises:
        ModelError: If every model fails.

    Examples:
        >>> models = {"top": evalrs.models.Popular(), "knn": evalrs.models.ItemKNN()}
        >>> study = evalrs.experiment(models, data, split=["last", "random"], seeds=1, verbose=False)
        >>> [(setting.split, list(setting.trainings)) for setting in study.settings]
        [('last', ['top', 'knn']), ('random', ['top', 'knn'])]
    """
    if not isinstance(resume, bool) or (resume and folder is None):
        raise InputError("To resume an experiment, give its folder as folder=, and resume=True.")
    recipe = recipe_from(
        models, data, split, suite, tests, seeds=seeds, seed=resolve_seed(seed), tune=tune, limit=limit
    )
    execution = Execution(choose_executor(executor), verbose=verbose)
    add_text(recipe)
    path = None if folder is None else Path(folder).expanduser().absolute()
    return run_experiment(recipe, execution, path, resume=resume)


def run_experiment(
    recipe: Recipe, execution: Execution, folder: Path | None, *, resume: bool, report: bool = False
) -> Experiment:
    """Run a recipe whose entries hold both their objects and their text."""
    loop = Loop(recipe)
    with ExitStack() as stack:
        stack.callback(GlobalRandomness().restore)
        if folder:
            stack.enter_context(claimed(folder))
        store = Store(folder, resume=resume)
        loop.admit_to(store)
        if (
            folder and not (folder / INDEX).exists()
        ):  # else it stays that of the results, until there are new ones
            recipe.write(folder / RECIPE)
        with store.advising():
            study = Experiment(list(loop.run(store, execution)), recipe.without_objects())
            if folder and study.results:
                write_experiment(study, folder, loop.file_names, report=report)
    if not study.results:
        model, error = next(iter(study.settings[0].failed.items()))
        raise ModelError(f"Every model failed. {model}: {error}")
    return study
