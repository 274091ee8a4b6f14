"""`evaluate` and `evaluate_many`: each model, as it is, trained once on each fold."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.executors.executor import Executor
from evalrs.executors.resources import whole_number
from evalrs.executors.selection import choose_executor
from evalrs.io.files import StrPath
from evalrs.io.wording import escape_unprintable, say, show
from evalrs.metrics.suite import Suite
from evalrs.models.copying import ModelSource, is_builder
from evalrs.models.model import Model
from evalrs.results.recipe import Recipe
from evalrs.results.result import Result
from evalrs.runs.loop import Loop
from evalrs.runs.recipes import recipe_from
from evalrs.runs.scheduler import Execution
from evalrs.runs.store import Store
from evalrs.seeds import resolve_seed
from evalrs.splits.split import Split


def evaluate(
    model: Model | Callable[[], Model],
    data: Dataset,
    *,
    suite: Suite | str | None = None,
    tests: Any = (),
    split: Split | str | None = None,
    seed: int | None = None,
    limit: int = 0,
    name: str | None = None,
    train_options: Mapping[str, Any] | None = None,
    resume: StrPath | None = None,
    executor: Executor | str | None = None,
    shards: int = 1,
    save: Callable[[Result], object] | None = None,
    keep_models: bool = False,
    verbose: bool = True,
) -> Result:
    """Train and test `model` on each fold of `data`.

    Args:
        model: An untrained `Model`; or a class or function that builds one. Each fold trains a copy, so your own
            object stays untrained.
        data: From `Dataset.read` or `ChallengeDataset`.
        suite: "ranking", "challenge" or your own `Suite`. By default the split's or the data's, else "ranking".
        tests: Those to run beside the suite's: names such as "nDCG@20", `rec_test` functions, `RecList` classes.
        split: How folds are made. By default, the one that suits the data.
        seed: Fixes the folds. By default the data's, else `EVALRS_SEED`, else 42.
        limit: Test only this many users of each fold.
        name: What the result calls the model. By default, its class.
        train_options: Keyword arguments for `train`.
        resume: The folder that a failed run printed (else `EVALRS_RESUME`), whose finished folds are not repeated.
            It is refused if the model's code or settings have changed.
        executor: "serial" (the default), "processes", "ray", "ray:HOST:PORT", or one of `evalrs.executors`.
        shards: Ask for each fold's lists in this many tasks.
        save: Such as `lambda result: result.save("als.json")`. The folds are kept for `resume` until it has returned.
        keep_models: Give each fold's trained model back, in `result.trained_models`.
        verbose: Show progress, and print the table at the end.

    Raises:
        ModelError: If the model raises, or its lists cannot be read. A test that raises is only reported.

    Examples:
        >>> result = evalrs.evaluate(evalrs.models.Popular(), data, suite="ranking", verbose=False)
        >>> result.suite.headline, "recall@10" in result
        ('nDCG@10', True)
    """
    original = model.original if isinstance(model, ModelSource) else model
    # A model that is built takes the name of its class once it is there.
    name = name or ("" if is_builder(original) else type(original).__name__)
    recipe = recipe_from(
        {name: model}, [data], [split], suite, tests, limit=limit, train_options=train_options
    )
    execution = _execution(executor, shards, keep_models, verbose)
    return _evaluate(recipe, None if seed is None else [seed], resume, execution, save)[0]


def evaluate_many(
    models: Model | Callable[[], Model] | Sequence[Any] | Mapping[str, Any],
    data: Dataset,
    *,
    seeds: Iterable[int] | None = None,
    suite: Suite | str | None = None,
    tests: Any = (),
    split: Split | str | None = None,
    limit: int = 0,
    train_options: Mapping[str, Any] | None = None,
    resume: StrPath | None = None,
    executor: Executor | str | None = None,
    shards: int = 1,
    keep_models: bool = False,
    verbose: bool = True,
) -> list[Result]:
    """Evaluate each model under each seed, with all their folds as tasks of one pool.

    The other arguments are those of `evaluate`. The results are in the order of the models, then of the seeds.

    Args:
        models: One, a list, or a dict from names to models.
        seeds: They fix the folds, which the models share. By default one, chosen as in `evaluate`. Under
            `Bootstrap`, seeds that are too close to have folds of their own are refused.

    Examples:
        >>> results = evalrs.evaluate_many({"top": evalrs.models.Popular()}, data, seeds=[10, 20], verbose=False)
        >>> [(result.model, result.seed) for result in results]
        [('top', 10), ('top', 20)]
    """
    recipe = recipe_from(models, [data], [split], suite, tests, limit=limit, train_options=train_options)
    execution = _execution(executor, shards, keep_models, verbose)
    return _evaluate(recipe, None if seeds is None else _distinct(seeds), resume, execution, None)


def _evaluate(
    recipe: Recipe,
    seeds: list[int] | None,
    resume: StrPath | None,
    execution: Execution,
    save: Callable[[Result], object] | None,
) -> list[Result]:
    """Run a recipe's models on one data set and split."""
    data = recipe.data[0].dataset
    store = Store.temporary(resume or os.environ.get("EVALRS_RESUME"))
    recipe.fold_seeds = (
        list(map(resolve_seed, seeds)) if seeds else [resolve_seed(_default_seed(data, store))]
    )
    recipe.reseeds = False
    loop = Loop(recipe)
    loop.admit_to(store)
    if execution.verbose:
        kind = " (synthetic data)" if data.synthetic else ""
        say(
            f"Evaluating on {data.name}{kind}: {len(data):,} events, seed {', '.join(map(str, recipe.fold_seeds))}"
        )
    with store.advising():
        [setting] = loop.run(store, execution)
        for result in setting.records:
            if execution.verbose:
                escape_unprintable()
                show(result)
            if save:
                save(result)
    return setting.records


def _execution(executor: Executor | str | None, shards: int, keep_models: bool, verbose: bool) -> Execution:
    return Execution(choose_executor(executor), whole_number("shards", shards, least=1), keep_models, verbose)


def _distinct(seeds: Any) -> list[int]:
    given = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else []
    checked = [whole_number("A seed", seed, least=0) for seed in given]
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"seeds is {seeds!r}. Give a list of different seeds, such as [100, 200, 300].")
    return checked


def _default_seed(data: Dataset, store: Store) -> int | None:
    """Return the seed that the data was given, else that of a run that is resumed, else the one that the data picked."""
    if store.seed is not None and (data.seed is None or data._seed_was_picked):
        return store.seed
    return data.seed
