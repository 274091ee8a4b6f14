"""An untrained model for each fold, so that no fold's model has seen another's targets."""

import copy
import dataclasses
import gc
import inspect
import operator
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.notes import Note

_HOLD_CODE = (FunctionType, MethodType, partial, tuple)


class ModelSource:
    """Gives untrained models: from a class, from a function that builds one, or by copying the user's object."""

    def __init__(self, model: Any, dataset: Dataset) -> None:
        self.builds = is_builder(model)
        if not self.builds and not is_model(model):
            raise InputError(
                f"The model is a {type(model).__name__}, which lacks train(train_df) or predict(user_ids). "
                "Pass an object with both, its class, or a function that builds one."
            )
        self.original = model
        self.notes: list[Note] = []  # for the result
        self._dataset = dataset
        self._last_built: Callable[[], Any] = lambda: None

    def check(self) -> None:
        """Refuse an object that cannot be copied, before any fold is made."""
        if not self.builds:
            self.fresh()

    def for_fold(self, *, is_last: bool) -> Any:
        """Return the model that a fold trains in the user's own process."""
        return self.fresh()

    def fresh(self) -> Any:
        if not self.builds:
            return self._copy(self.original)
        model = self.original()
        if _is_held_by(self.original, model):  # as in `lambda: model`
            return self._copy(model)
        if model is not None and model is self._last_built():
            raise InputError("It is the object that an earlier fold trained. Build a new one at each call.")
        with suppress(TypeError):  # a class with __slots__ takes no weak reference
            self._last_built = weakref.ref(model)
        return model

    def _copy(self, model: Any) -> Any:
        try:
            # A model may hold the dataset, whose read-only arrays need no copy.
            clone = deep_copy(model, sharing=[self._dataset.tables])
        except Exception as error:
            raise _not_copyable(model, f"{type(error).__name__}: {error}") from None
        if clone is model:
            raise _not_copyable(model, "its __deepcopy__ returns the object itself")
        return clone


def _not_copyable(model: Any, reason: str) -> InputError:
    name = type(model).__name__
    return InputError(
        f"Each fold trains a copy, and this {name} cannot be copied ({reason}). Pass its class, {name}, or a "
        f"function that builds one, such as lambda: {name}(...)."
    )


def _is_held_by(builder: Any, model: Any) -> bool:
    if not isinstance(builder, FunctionType):
        return False
    held = [value for cell in builder.__closure__ or () for value in gc.get_referents(cell)]
    held += builder.__defaults__ or ()
    held += [builder.__globals__.get(name) for name in builder.__code__.co_names]
    return model is not None and any(value is model for value in held)


def deep_copy(model: Any, *, sharing: Iterable[object] = ()) -> Any:
    """`deepcopy` shares functions, so in its copy `self.f = lambda: self.x` would read the untrained original."""
    shared = {id(kept): kept for kept in sharing}
    copies: dict[int, Any] = dict(shared)
    clone = copy.deepcopy(model, copies)
    originals = copies.pop(id(copies), None)  # while they live, no other object has their ids
    copies = {key: part for key, part in copies.items() if key not in shared}

    def rebound(value: Any) -> Any:
        """`value`, reading the copies of whatever it holds."""
        if type(value) is tuple and any(isinstance(entry, _HOLD_CODE) for entry in value):
            return tuple(map(rebound, value))
        if type(value) is partial:
            keywords = {key: rebound(entry) for key, entry in value.keywords.items()}
            return partial(rebound(value.func), *map(rebound, value.args), **keywords)
        if isinstance(value, MethodType):
            return MethodType(rebound(value.__func__), value.__self__)
        if not isinstance(value, FunctionType) or id(value) in copies:
            return copies[id(value)] if isinstance(value, FunctionType) else value
        copies[id(value)] = value  # it may hold itself
        held = [gc.get_referents(cell) for cell in value.__closure__ or ()]  # empty for a name not bound yet
        held += [[default] for default in value.__defaults__ or ()]
        now = [
            [copies.get(id(it), rebound(it) if isinstance(it, FunctionType) else it) for it in one]
            for one in held
        ]
        keywords = {key: copies.get(id(it), it) for key, it in (value.__kwdefaults__ or {}).items()}
        same = [all(map(operator.is_, *pair)) for pair in zip(held, now, strict=True)]
        if not all(same) or not all(
            map(operator.is_, keywords.values(), (value.__kwdefaults__ or {}).values())
        ):
            cells = tuple(
                cell if same[at] else CellType(*now[at]) for at, cell in enumerate(value.__closure__ or ())
            )
            defaults = tuple(one[0] for one in now[len(cells) :])
            new = copies[id(value)] = FunctionType(
                value.__code__, value.__globals__, value.__name__, defaults, cells
            )
            new.__kwdefaults__ = keywords
            vars(new).update(vars(value))
        return copies[id(value)]

    for part in list(copies.values()):
        if isinstance(part, dict | list):
            for key, value in list(part.items() if isinstance(part, dict) else enumerate(part)):
                if isinstance(value, _HOLD_CODE):
                    part[key] = rebound(value)
        slots = (
            ("default_factory",) if isinstance(part, defaultdict) else getattr(type(part), "__slots__", ())
        )
        for name in (*getattr(part, "__dict__", ()), *slots):
            with suppress(AttributeError, TypeError):
                if isinstance(value := object.__getattribute__(part, name), _HOLD_CODE):
                    object.__setattr__(part, name, rebound(value))
    del originals
    return clone


def is_model(candidate: Any) -> bool:
    return all(callable(getattr(candidate, method, None)) for method in ("train", "predict"))


def is_builder(model: Any) -> bool:
    """Whether it is a class or a function that gives a model, and not one itself."""
    return inspect.isclass(model) or (callable(model) and not is_model(model))


def build(model: Any, params: Mapping[str, Any]) -> Any:
    """A new model from a builder, or from a dataclass object with these fields changed. It gets its own `params`."""
    params = deep_copy(dict(params))
    return model(**params) if is_builder(model) else dataclasses.replace(deep_copy(model), **params)


class _WithSettings(partial[Any]):
    """Its signature still shows the builder's arguments, and each model gets its own copy of the settings."""

    def __call__(self, /, *more: Any, **settings: Any) -> Any:
        return self.func(*self.args, *more, **deep_copy({**self.keywords, **settings}))


def with_settings(builder: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(builder, partial):
        return type(builder)(builder.func, *builder.args, **{**builder.keywords, **settings})
    return _WithSettings(builder, **settings)


def check_arguments(builder: Any, names: Iterable[str]) -> None:
    signature = inspect.signature(builder)
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        known = ", ".join(signature.parameters) or "no arguments"
        raise InputError(f"Cannot build {model_name(builder)}: {error}. It takes {known}.") from None


def model_name(model: Any) -> str:
    model = model.func if isinstance(model, partial) else model
    return getattr(model, "__name__", type(model).__name__)
