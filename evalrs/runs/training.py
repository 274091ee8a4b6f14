"""Seed variance: another seed for each training of a model, by whatever way the model takes one."""

import inspect
import numbers
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evalrs.models.copying import is_builder, is_model, with_settings
from evalrs.models.endpoint import Endpoint

_SEEDS = 2**32  # numpy's global generator takes no more


@dataclass(frozen=True)
class Training:
    """One of an experiment's trainings of a model."""

    repeat: int  # from 0
    first_seed: int  # the model's own, if that shows before it is built
    by_argument: bool = False
    choices: Mapping[str, Any] = field(default_factory=dict)  # those of the first training, on this fold

    @classmethod
    def of(cls, model: Any, repeat: int, default: int) -> "tuple[Training, Any]":
        """Return a training's seed and what to train. A class or a function that takes a seed now has it."""
        if not is_builder(model):
            return cls(repeat, seed_of(model, default)), model
        with suppress(KeyError, ValueError):  # a compiled class may have no signature
            own = inspect.signature(model).parameters["seed"].default
            training = cls(repeat, int(own) if _is_whole(own) else default, by_argument=True)
            return training, with_settings(model, {"seed": training.seed})
        return cls(repeat, default), model

    @property
    def seed(self) -> int:
        return self.first_seed + self.repeat

    def seed_globals(self) -> None:
        random.seed(self.seed)
        np.random.seed(self.seed % _SEEDS)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.seed % _SEEDS)

    def reseed(self, model: Any) -> int:
        """Counts up the seeds of an untrained model and of those that it holds. Returns the one to record."""
        if hasattr(type(model), "_repeat_as"):
            return model._repeat_as(self)
        if self.by_argument:
            return self.seed
        first = seed_of(model, self.first_seed)
        for part in _parts(model, {}):
            if hasattr(type(part), "_repeat_as"):
                part._repeat_as(replace(self, choices={}))  # its wrapper may change what it is given
            for name in ("seed", "random_state"):
                own = getattr(part, name, "")
                if _is_whole(own) or (own is None and name == "seed"):
                    with suppress(AttributeError):  # a property, which hands on that of another part
                        object.__setattr__(part, name, (first if own is None else int(own)) + self.repeat)
        return first + self.repeat


def seed_of(model: Any, default: int) -> int:
    """Return the model's own seed, or else that of the first model that it holds."""
    seeds = (getattr(part, "seed", None) for part in _parts(model, {}))
    return next((int(seed) for seed in seeds if isinstance(seed, numbers.Integral)), default)


def asks_a_service(model: Any) -> bool:
    """Return whether the model is an `Endpoint`, or holds one."""
    if isinstance(model, partial):
        return model.func is Endpoint
    return any(isinstance(part, Endpoint) for part in _parts(model, {}))


def _parts(model: Any, seen: dict[int, Any]) -> Iterator[Any]:
    seen[id(model)] = model
    yield model
    if hasattr(type(model), "_repeat_as"):  # it seeds what it holds
        return
    for held in list(getattr(model, "__dict__", {}).values()):
        several = (
            held.values() if isinstance(held, Mapping) else held if isinstance(held, list | tuple) else [held]
        )
        for part in several:
            if id(part) not in seen and not isinstance(part, type | partial) and _learns(part):
                yield from _parts(part, seen)


def _learns(part: Any) -> bool:
    return is_model(type(part)) or callable(getattr(type(part), "fit", None))


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


class GlobalRandomness:
    """The state of the global generators, to put back later or in another process."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy = np.random.get_state()
        self._torch = sys.modules["torch"].get_rng_state().tolist() if "torch" in sys.modules else None

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        if self._torch and (torch := sys.modules.get("torch")):
            torch.set_rng_state(torch.ByteTensor(self._torch))
