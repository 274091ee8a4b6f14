"""The 2022 kit trained the participant's own object, and code written for it goes on to use that object."""

from contextlib import suppress
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError, MissingInput
from evalrs.models.copying import ModelSource
from evalrs.models.private import is_built_in
from evalrs.notes import warning

_MARK = "_trained_by_evalrs_runner"
_REUSED = warning(
    "model_reused",
    "The model could not be copied, so one object was trained on every fold, and later folds may have seen "
    "earlier targets. Pass a function that builds the model instead.",
)
_TRAINED_BEFORE = warning(
    "model_trained_before",
    "An earlier evaluation trained this model object. Unless its train forgets all that it has learnt, it has "
    "seen targets of these folds. Pass a new object, or a function that builds one.",
)


class KitModel(ModelSource):
    """Earlier folds train copies, and the last fold trains the object itself."""

    def __init__(self, model: Any, dataset: Dataset) -> None:
        super().__init__(model, dataset)
        self._untrained = model
        self._n_trainings = 0  # of the object itself
        if not self.builds and _MARK in getattr(model, "__dict__", ()):
            self.notes.append(_TRAINED_BEFORE)

    def check(self) -> None:
        """The kit took any object."""

    def for_fold(self, *, is_last: bool) -> Any:
        if self.builds:
            return super().fresh()
        with suppress(MissingInput):
            copy = self.fresh()
            if not is_last:
                return copy
            self._untrained = copy  # for the tests that train a second model
        self._n_trainings += 1
        if self._n_trainings == 2:
            self.notes.append(_REUSED)
        if not is_built_in(self.original):  # ours start afresh in each train
            with suppress(AttributeError):
                object.__setattr__(self.original, _MARK, True)
        return self.original

    def fresh(self) -> Any:
        if self.builds:
            return super().fresh()
        try:
            return self._copy(self._untrained)
        except InputError:
            raise MissingInput("it trains a second model, and this one cannot be copied") from None
