"""Nested cross-validation: a model that chooses its own settings from its train rows."""

import dataclasses
import math
import numbers
import sys
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import OWN_NAMES
from evalrs.data.tables import Tables
from evalrs.errors import InputError, ModelError
from evalrs.executors.executor import Executor
from evalrs.executors.selection import choose_executor
from evalrs.io.files import plain
from evalrs.models.copying import build, check_arguments, is_builder, with_settings
from evalrs.models.fold_context import current_fold
from evalrs.models.model import RecModel
from evalrs.models.private import private_settings, without_private_text
from evalrs.runs.fold import Plan, PreparedFold
from evalrs.runs.search import SearchSetup, Trial, check_space, import_optuna, objective_test, search
from evalrs.runs.training import Training
from evalrs.seeds import MAX_SEED
from evalrs.splits.built_in import fold_of
from evalrs.splits.by_time import LeaveLastN, has_times
from evalrs.splits.by_user import RandomHoldout
from evalrs.splits.registry import as_split
from evalrs.splits.split import Split


class Tuned(RecModel):
    """Searches `space` on inner splits of the frame that `train` gets, then refits the best on all of it.

    After `train`, `.model` is the refitted model and `.choices_` says what was tried and chosen. The first trial
    has the model's own settings, where the space holds them. A trial that fails is passed over, unless all do.
    It needs the extra `tune`.

    Args:
        model: A class or function that takes the settings as keywords, or a baseline such as `ALS(epochs=5)`.
        space: For each setting, a list of choices, a range `(low, high)`, or `(low, high, "log")`.
        trials: How many settings to ask for.
        objective: A test's name, or a function of a `FoldView`.
        seconds: For each fold's search. No trial starts after it; those that have started finish.
        split: Makes the inner folds. By default it follows the run's split, in kind, targets and repeats.
        limit: Score only this many users of each inner fold.
        seed: Fixes the inner folds and the search.
        executor: Runs the trials.

    Examples:
        >>> model = evalrs.Tuned(evalrs.models.Popular, {"k": [1, 50]}, trials=4, objective="recall_50")
        >>> model.train(data.events())
        >>> model.choices_["params"]
        {'k': 50}
    """

    _training: Training | None = None

    def __init__(
        self,
        model: Any,
        space: Mapping[str, Any],
        *,
        trials: int = 20,
        objective: Any = "nDCG@100",
        seconds: float | None = None,
        split: Split | str | None = None,
        limit: int = 0,
        seed: int = 0,
        executor: Executor | str | None = None,
    ) -> None:
        import_optuna()
        check_space(space)
        _check_model(model, space)
        for name, value, low in (("trials", trials, 1), ("limit", limit, 0), ("seed", seed, 0)):
            if not isinstance(value, numbers.Integral) or not low <= value <= MAX_SEED:
                raise InputError(f"{name} is {value!r}. Give a whole number from {low} to {MAX_SEED}.")
        if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
            raise InputError(f"seconds is {seconds!r}. Give a number above 0, or leave it out.")
        self._untuned = model
        self._space = dict(space)
        self._objective = objective_test(objective)
        self._trials = trials
        self._seconds = seconds or math.inf
        self._limit = limit
        self._seed = seed
        self._split = as_split(split)
        self._executor = choose_executor(executor)

    def train(self, train_df: pd.DataFrame, **kwargs: Any) -> None:
        self._model = None
        best = self._chosen_before() or self._search(train_df, kwargs)
        model = self._refit(best)
        model.train(train_df, **kwargs)
        self._model = model

    def _repeat_as(self, training: Training) -> int:
        """Set which training of an experiment this is, and return its seed. The seed is for the refit, and the search
        is the same in each training.
        """
        self._training = training
        return self._own_training(self._untuned)[0].seed

    def _own_training(self, model: Any) -> tuple[Training, Any]:
        assert self._training
        return Training.of(model, self._training.repeat, self._training.first_seed)

    def _refit(self, best: Mapping[str, Any]) -> Any:
        if self._training is None:
            return build(self._untuned, best)
        builds = is_builder(self._untuned)
        training, model = self._own_training(
            with_settings(self._untuned, best) if builds else build(self._untuned, best)
        )
        training.seed_globals()  # whether or not a search has drawn from them
        model = model() if builds else model
        training.reseed(model)
        return model

    def _chosen_before(self) -> dict[str, Any] | None:
        """What the first training chose on these rows, if its JSON tells the choices apart."""
        choices = self._training.choices if self._training else {}
        if set(stored := choices.get("params", ())) != set(self._space):
            return None
        best = {}
        for name, entry in self._space.items():
            among = [stored[name]] if isinstance(entry, tuple) else entry
            found = [choice for choice in among if plain(self._shown({name: choice}))[name] == stored[name]]
            if len(found) != 1:
                return None
            best[name] = found[0]
        self.choices_ = dict(choices)
        return best

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        if self.model is None:
            raise InputError("This Tuned is not trained. Call train(train_df) first.")
        return self.model.predict(user_ids)

    def _search(self, train_df: pd.DataFrame, train_options: Mapping[str, Any]) -> dict[str, Any]:
        """Search on the fold's own train rows, and return the best settings."""
        deadline = time.time() + self._seconds
        dataset = inner_dataset(train_df)
        split = self._split or _like_the_outer(dataset)
        try:
            folds = [fold_of(split, dataset, number, self._seed) for number in range(split.n_folds)]
        except InputError as error:
            raise InputError(
                f"Tuned cannot split its rows by {split}. {error} Or give Tuned another split=."
            ) from None
        plan = Plan(split, self._seed, [self._objective], self._limit, train_options)
        if self._training:
            dataclasses.replace(self._training, repeat=0).seed_globals()
        bench = SearchSetup(self._untuned, [PreparedFold(fold, self._limit) for fold in folds], plan)
        trials = []
        for trial in search(
            bench, self._space, trials=self._trials, deadline=deadline, executor=self._executor
        ):
            trials.append(trial)
            if trial.outcome.error:
                print(f"The trial of {trial.params} failed. {trial.outcome.error}", file=sys.stderr)
        best = self._best(trials)
        self.choices_ = {
            "params": self._shown(best.params),
            "objective": self._objective.name,
            "inner_value": best.outcome.value,
            "inner_split": split.describe(),
            "out_of_time": time.time() >= deadline,
            "failed_trials": sum(trial.outcome.value is None for trial in trials),
            "trials": [
                {
                    "params": self._shown(trial.params),
                    "value": trial.outcome.value,
                    "error": self._error(trial),
                }
                for trial in trials
            ],
        }
        return best.params

    def _shown(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Results are shared, so a text choice of a user's model is given by its place in the space."""
        shown = dict(params)
        for name, value in private_settings(self._untuned, params).items():
            if isinstance(choices := self._space[name], list):
                place = next(at for at, choice in enumerate(choices) if plain(choice) == plain(value))
                shown[name] = f"choice {place + 1}"
        return shown

    def _error(self, trial: Trial) -> str | None:
        error = trial.outcome.error
        return error and without_private_text(error, partial(build, **trial.params))

    def _best(self, trials: list[Trial]) -> Trial:
        scored = [trial for trial in trials if trial.outcome.value is not None]
        if not scored:
            first = trials[0]
            raise ModelError(
                f"All {len(trials)} trial(s) failed. The first, of {first.params}: "
                f"{first.outcome.trace.rstrip() or first.outcome.error}"
            )
        return (max if self._objective.info.higher_is_better else min)(
            scored, key=lambda each: each.outcome.value or 0.0
        )


def _check_model(model: Any, space: Mapping[str, Any]) -> None:
    if is_builder(model):
        check_arguments(model, space)
    elif "__dataclass_fields__" in vars(type(model)):  # a plain subclass may have arguments of its own
        names = [field.name for field in dataclasses.fields(model) if field.init]
        if unknown := [name for name in space if name not in names]:
            raise InputError(
                f"{type(model).__name__} has no setting {unknown[0]!r}. It has {', '.join(names)}."
            )
    else:
        raise InputError(
            f"Tuned cannot tell how to build a {type(model).__name__} with other settings. Pass its class, "
            "or a function that builds it, such as functools.partial(MyModel, items=items)."
        )


def inner_dataset(train_df: pd.DataFrame) -> Dataset:
    """Return the data set that trials run on. Its frames have the columns and the index of `train_df`, so a model sees
    in a trial what it will later.
    """
    index = train_df.index.to_numpy() if train_df.index.dtype.kind == "i" else None
    roles = {role: name for role, name in OWN_NAMES.items() if name in train_df}
    return Dataset(Tables.of(train_df, name="the train rows", row_index=index, roles=roles))


def _like_the_outer(dataset: Dataset) -> Split:
    """Outside a run, one target for each user, chosen as the data's default split would."""
    if fold := current_fold():
        return fold.inner_split()
    return LeaveLastN() if has_times(dataset) and not dataset.columns.totals else RandomHoldout()


def open_space(model: Any) -> dict[str, Any]:
    """The model's `search_space`, without the settings that its user has fixed."""
    kind = model.func if isinstance(model, partial) else model
    fixed = set(model.keywords) if isinstance(model, partial) else set()
    if not is_builder(model) and dataclasses.is_dataclass(model):
        plain = [
            setting for setting in dataclasses.fields(model) if setting.default is not dataclasses.MISSING
        ]
        fixed = {
            setting.name for setting in plain if repr(getattr(model, setting.name)) != repr(setting.default)
        }
    return {
        name: entry
        for name, entry in (getattr(kind, "search_space", None) or {}).items()
        if name not in fixed
    }
