"""Checks of a split's settings. Each also stores the value as a plain one, fit for JSON."""

import numbers

import numpy as np

from evalrs.errors import InputError
from evalrs.splits.fold import Split


def check_count(split: Split, name: str, *, low: int = 1, high: int = 1_000_000) -> None:
    value = getattr(split, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} is {value!r}. Give a whole number from {low} to {high:,}.")
    object.__setattr__(split, name, int(value))


def check_share(split: Split, name: str) -> None:
    value = getattr(split, name)
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a number between 0 and 1, such as 0.2.")
    object.__setattr__(split, name, float(value))


def check_flags(split: Split, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(split, name), bool | np.bool_):
            raise InputError(f"{name} is {value!r}. Give true or false.")
        object.__setattr__(split, name, bool(value))


def check_choice(split: Split, name: str, *choices: str) -> None:
    if (value := getattr(split, name)) not in choices:
        raise InputError(f"{name} is {value!r}. Give one of {', '.join(choices)}.")


def check_one_of(split: Split, first: str, second: str) -> None:
    if getattr(split, first) is not None and getattr(split, second) is not None:
        raise InputError(f"{type(split).__name__} has both {first} and {second}. Give only one.")


def check_number(split: Split, number: int) -> None:
    if not 0 <= number < split.n_folds:
        raise InputError(f"There is no fold {number}. {split} has folds 0 to {split.n_folds - 1}.")
