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
from itertools import islice
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.notes import Note

_HOLD_CODE = (FunctionType, MethodType, partial, tuple)
_DEPTH = 4  # how far a builder is searched for models that exist already
_WIDTH = 50  # and how many entries of a list or a dict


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
        """Return an untrained model for the next fold."""
        if not self.builds:
            return self._copy(self.original)
        builder = self.original
        if hasattr(builder, "cache_info"):  # its cache would hand out a trained model
            builder = builder.__wrapped__
        held = _trainables_in(builder)
        model = builder()
        if held and held.keys() & _trainables_in(model).keys():  # as in `lambda: Wrapper(model)`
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


def _trainables_in(owner: Any) -> dict[int, Any]:
    """Return, by their ids, the models and estimators that an object or a function is or holds."""
    found = {}
    level = [owner]
    for _ in range(_DEPTH):
        found.update({id(value): value for value in level if _is_trainable(value)})
        level = [part for value in level for part in _parts_of(value)]
    return found


def _is_trainable(value: Any) -> bool:
    return any(callable(getattr(type(value), method, None)) for method in ("train", "fit", "partial_fit"))


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in value.__code__.co_names]
        enclosed = [part for cell in value.__closure__ or () for part in gc.get_referents(cell)]
        return [*used, *enclosed, *(value.__defaults__ or ())]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, dict | list | tuple):
        return list(islice(value.values() if isinstance(value, dict) else value, _WIDTH))
    if isinstance(value, type | ModuleType):
        return []
    return list(getattr(value, "__dict__", {}).values())


def deep_copy(model: Any, *, sharing: Iterable[object] = ()) -> Any:
    """Copy a model together with its closures. `deepcopy` shares functions, so in its copy `self.f = lambda: self.x`
    would read the untrained original.
    """
    shared = {id(kept): kept for kept in sharing}
    copies: dict[int, Any] = dict(shared)
    clone = copy.deepcopy(model, copies)
    originals = copies.pop(id(copies), None)  # while they live, no other object has their ids
    copies = {key: part for key, part in copies.items() if key not in shared}

    def rebound(value: Any) -> Any:
        """Return `value`, changed to read the copies of whatever it holds."""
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
            [
                copies.get(id(value), rebound(value) if isinstance(value, FunctionType) else value)
                for value in one
            ]
            for one in held
        ]
        keywords = {key: copies.get(id(value), value) for key, value in (value.__kwdefaults__ or {}).items()}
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
    """A model's builder with some settings fixed. Its signature still shows the builder's arguments, and each model
    gets its own copy of the settings.
    """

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
