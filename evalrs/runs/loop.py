"""The one loop over data sets, splits, models and seeds, behind `evaluate`, `evaluate_many` and `experiment`."""

import dataclasses
import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.io.wording import count, say
from evalrs.lists.ranked import MAX_K
from evalrs.metrics.rectest import RecTest
from evalrs.metrics.service import SERVICE_TESTS
from evalrs.metrics.suite import BUILT_IN_SUITES, WherePossible, select, tests_of
from evalrs.models.baseline import Baseline
from evalrs.models.copying import ModelSource, is_builder, with_settings
from evalrs.models.private import is_built_in
from evalrs.notes import Note, warning
from evalrs.results.experiment import Setting
from evalrs.results.finishing import finish
from evalrs.results.further_tests import context_of
from evalrs.results.recipe import DataEntry, ModelEntry, Recipe, SplitEntry, located, search_space
from evalrs.results.result import Result
from evalrs.runs.fold import Plan
from evalrs.runs.provenance import new_result, versions
from evalrs.runs.run import Run
from evalrs.runs.scheduler import Execution, Scheduler
from evalrs.runs.store import Store
from evalrs.runs.training import Training, asks_a_service
from evalrs.runs.tuned import Tuned, open_space
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.built_in import BuiltIn
from evalrs.splits.choice import choose_split
from evalrs.splits.registry import SPLITS
from evalrs.splits.split import Split


class Loop:
    """All the runs of a recipe whose entries hold their objects. A wrong name or setting is refused at once."""

    def __init__(self, recipe: Recipe) -> None:
        splits = recipe.split or [SplitEntry()]
        with located(recipe.file):
            self._cells = [_ExperimentCell(recipe, data, split) for data in recipe.data for split in splits]
        if recipe.tune and not any(cell.setting.tuned for cell in self._cells):
            say("No model has a search space with a setting left open, so none is tuned.")
        self.file_names: dict[Result, str] = {}  # in the store

    def admit_to(self, store: Store) -> None:
        """Decide what is reused. This refuses to resume what has changed."""
        for cell in self._cells:
            cell.admit_to(store)
        store.check_all_are_resumed()

    def run(self, store: Store, execution: Execution) -> Iterator[Setting]:
        while self._cells:
            cell = self._cells.pop(0)  # so that its folds can be freed
            yield cell.run(store, execution, self.file_names)


class _ExperimentCell:
    """The runs of one data set under one split."""

    def __init__(self, recipe: Recipe, data: DataEntry, split: SplitEntry) -> None:
        self._recipe = recipe
        self._dataset: Dataset = data.dataset
        choice = choose_split(split.made, self._dataset, with_times=recipe.split_with_times)
        self._suite, self._info, tests = select(
            recipe.suite_used, recipe.tests_used, self._dataset, choice.split
        )
        given = {entry.label: entry.model_for(self._dataset) for entry in recipe.models}
        self._services = {name for name, model in given.items() if asks_a_service(model)}
        if self._services:
            tests = _for_a_service(tests)
        seeds = recipe.fold_seeds or [recipe.seed]
        notes = [*choice.notes, *_shared_folds(choice.split, seeds)]
        options = recipe.train_options
        self._plans = [
            Plan(
                choice.split,
                seed,
                tests,
                recipe.limit,
                options,
                self._info.depth,
                why=choice.reason,
                notes=notes,
            )
            for seed in seeds
        ]
        self._blank = new_result(self._plans[0], self._info, self._dataset, model="")
        self.setting = Setting(data.label, split.label or str(choice.split), {})
        self._models = {entry.label: self._model(entry, given[entry.label]) for entry in recipe.models}
        self._runs = {
            name: [self._trainings(name, model, plan) for plan in self._plans]
            for name, model in self._models.items()
        }

    def _model(self, entry: ModelEntry, model: Any) -> Any:
        self._source(model)  # refuses what is no model
        plan = self._plans[0]
        model = _with_long_lists(model, min(max(map(_depth_of, plan.tests)), MAX_K))
        if self._recipe.tune and (space := search_space(entry.space) if entry.space else open_space(model)):
            objective = next(test for test in plan.tests if test.name == self._info.headline)
            model = Tuned(
                model, space, trials=self._recipe.tune, objective=objective, limit=plan.limit, seed=plan.seed
            )
        if isinstance(model, Tuned):
            self.setting.tuned[entry.label] = model._trials
        return model

    def _source(self, model: Any) -> ModelSource:
        return model if isinstance(model, ModelSource) else ModelSource(model, self._dataset)

    def _trainings(self, name: str, model: Any, plan: Plan) -> list[Run]:
        """Return the model's runs on the folds of one seed."""
        if not self._recipe.reseeds:
            title = name if len(self._models) > 1 else ""
            if len(self._plans) > 1:
                title = f"{name}, seed {plan.seed}"
            return [self._run(name, model, replace(plan, title=title))]
        runs: list[Run] = []
        n_trainings = 1 if name in self._services else self._recipe.seeds
        for repeat in range(n_trainings):
            training, seeded = Training.of(model, repeat, plan.seed)
            title = f"{name}, training {repeat + 1}" if n_trainings > 1 else name
            run = self._run(name, seeded, replace(plan, title=title, training=training))
            run.before = list(runs)
            run.follows = bool(runs) and isinstance(model, Tuned)
            runs.append(run)
        return runs

    def _run(self, name: str, model: Any, plan: Plan) -> Run:
        result = replace(self._blank, model=name, seed=plan.seed, folds=[], notes=list(self._blank.notes))
        return Run(plan, self._source(model), result)

    def admit_to(self, store: Store) -> None:
        """Register each run with the store, which decides what may be reused."""
        plan = self._plans[0]
        is_ours = (
            type(plan.split) in SPLITS.values()
            and all(test.info.key for test in plan.tests)
            and (self._suite.name in BUILT_IN_SUITES or not self._suite.scores)
        )
        labels = (self.setting.data, self._dataset.name, self.setting.split) if self._recipe.reseeds else ()
        for name, by_seed in self._runs.items():
            model = self._source(self._models[name]).original
            code = (
                model,
                self._dataset.tables,
                plan.split,
                plan.tests,
                self._suite.scores,
                plan.train_options,
            )
            for runs in by_seed:
                built_in = is_ours and _is_baseline(model)
                store.admit(runs, labels, code, built_in=built_in, reusable=name not in self._services)

    def run(self, store: Store, execution: Execution, file_names: dict[Result, str]) -> Setting:
        """Run all the models on this data set and split."""
        runs = [run for by_seed in self._runs.values() for trainings in by_seed for run in trainings]
        for run in runs:
            store.restore(run)
        if execution.verbose:
            for line in runs[0].record.reading:
                say(line)
            if kept := sum(len(run.folds) for run in runs):
                say(f"Kept from an earlier run: {count(kept, 'trained fold')}.")
        Scheduler(runs, self._dataset, store, execution).run()
        for name, by_seed in self._runs.items():
            for trainings in by_seed:
                if failure := trainings[0].failure:
                    self.setting.failed[name] = failure.line
                    continue
                if name in self._services or (len(trainings) > 1 and not trainings[1].varies):
                    self.setting.steady.add(name)
                for run in trainings[:2] if name in self.setting.steady else trainings:
                    result = self._result(run, store)
                    self.setting.trainings.setdefault(name, []).append(result)
                    file_names[result] = run.file_name
        return self.setting

    def _result(self, run: Run, store: Store) -> Result:
        """Assemble a run's finished folds into its result, and keep it."""
        split = run.plan.split
        if run.stored:
            return replace(run.stored, _dataset=self._dataset, _split=split)
        record = run.record
        record.notes += run.source.notes
        record.folds.sort(key=lambda fold: fold.number)
        record.versions = {**versions(), **run.worker_versions}
        for fold in record.folds:
            resumed = fold.query_facts is None  # its file keeps no facts of queries
            if resumed and (fold.key == "query" or "context" in record.split):
                fold.query_facts = context_of(record, fold, self._dataset, split).query_facts
        result = finish(record, self._dataset, split, self._suite)
        if run.trained_models:
            result.trained_models = [run.trained_models.get(fold.number) for fold in result.folds]
        store.keep_result(run, result)
        return result


def _shared_folds(split: Split, seeds: list[int]) -> list[Note]:
    """Refuse seeds whose folds overlap, and say if the seed does not change the folds at all."""
    if isinstance(split, Bootstrap):
        for low, high in pairwise(sorted(seeds)):
            if high - low < split.folds:
                apart = [100 * (number + 1) for number in range(len(seeds))]
                raise InputError(
                    f"Fold i of Bootstrap draws its users with the seed + i, so the seeds {low} and {high} share "
                    f"{split.folds - (high - low)} of {split.folds} folds. Give seeds that are at least "
                    f"{split.folds} apart, such as {apart}."
                )
    if len(seeds) > 1 and isinstance(split, BuiltIn) and not split._draws:
        text = (
            f"The split {split} draws nothing at random, so all seeds have the same folds. To train "
            "with several seeds, use evalrs.experiment."
        )
        return [warning("same_folds", text)]
    return []


def _for_a_service(tests: list[RecTest]) -> list[RecTest]:
    """Add the tests of a service, and leave out a suite's optional ones that would ask it again."""
    kept = {test.name: test for test in tests if not (test.needs_model and test.info.optional)}
    for name, test in tests_of([WherePossible(SERVICE_TESTS)], None).items():
        kept.setdefault(name, test)
    return list(kept.values())


def _depth_of(test: RecTest) -> int:
    """Return how far down a list a test looks, or 0 if that is not known."""
    return MAX_K if test.info.key == "AUC" else test.info.k or 0


def _with_long_lists(model: Any, depth: int) -> Any:
    """Give a baseline whose `k` was left alone lists as long as the tests look, or HR@500 would be HR@100."""
    if depth <= Baseline.k or not is_built_in(model):
        return model
    if not is_builder(model):
        return replace(model, k=depth) if model.k == Baseline.k else model
    return model if "k" in getattr(model, "keywords", ()) else with_settings(model, {"k": depth})


def _is_baseline(model: Any) -> bool:
    """Return whether it is one of our models and holds nothing of the user's, so that its settings say it all."""
    if isinstance(model, Tuned):
        held = [value for values in model._space.values() for value in values]
        own_split = model._split is None or type(model._split) in SPLITS.values()
        is_ours = own_split and bool(model._objective.info.key) and _is_baseline(model._untuned)
        return is_ours and all(map(_is_plain, held))
    if not is_built_in(model):
        return False
    if is_builder(model):
        settings = [*model.args, *model.keywords.values()] if isinstance(model, partial) else []
        return all(map(_is_plain, settings))
    return dataclasses.is_dataclass(model) and all(
        _is_plain(getattr(model, setting.name)) for setting in dataclasses.fields(model)
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, numbers.Number | str | None)
