"""An untrained model for each fold, so that no fold's model has seen another's targets."""

import inspect
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, MissingInput
from evalrs.runs.copying import deep_copy

REUSED = (
    "The model could not be copied ({reason}), so one object was trained on every fold, and later folds may "
    "have seen earlier targets. Pass a function that builds the model instead."
)
TRAINED_BEFORE = (
    "An earlier evaluation trained this model object. Unless its train forgets all that it has learnt, it has "
    "seen targets of these folds. Pass a new object, or a function that builds one."
)

_trained: "WeakValueDictionary[int, Any]" = WeakValueDictionary()  # by id, since a model may be unhashable


class ModelSource:
    """Gives models from a class, from a function that builds one, or by copying an untrained object."""

    def __init__(self, model: Any, dataset: Dataset) -> None:
        self.builds = inspect.isclass(model) or (callable(model) and not is_model(model))
        if not self.builds and not is_model(model):
            raise InputError(
                f"The model is a {type(model).__name__}, which lacks train(train_df) or predict(user_ids). "
                "Pass an object with both, its class, or a function that builds one."
            )
        self.original = model
        self.reuse_note: str | None = None
        ours = type(model).__module__.startswith("evalrs.")  # these start afresh in each train
        self.trained_before = id(model) in _trained and not ours
        self._dataset = dataset
        self._untrained: Any = None

    def fresh(self) -> Any:
        if self.builds:
            return self.original()
        if self.reuse_note is None:
            try:
                return self._copy(self.original if self._untrained is None else self._untrained)
            except Exception as error:
                self.reuse_note = REUSED.format(reason=f"{type(error).__name__}: {error}")
        return self.original

    def spare(self) -> Any:
        """Another untrained model, which is never the user's own object."""
        model = self.fresh()
        if model is self.original:
            raise MissingInput("it trains a second model, and this one cannot be copied")
        return model

    def for_last_fold(self, *, keep_untrained: bool) -> Any:
        """People go on using their object after an evaluation, so the last fold trains that very one."""
        if self.builds:
            return self.original()
        if keep_untrained:
            self._untrained = self.fresh()
        with suppress(TypeError):  # a class with __slots__ takes no weak reference
            _trained[id(self.original)] = self.original
        return self.original

    def _copy(self, model: Any) -> Any:
        # A model may hold the dataset, whose read-only arrays need no copy.
        return deep_copy(model, sharing=self._dataset.tables)


def is_model(candidate: Any) -> bool:
    return all(callable(getattr(candidate, method, None)) for method in ("train", "predict"))
