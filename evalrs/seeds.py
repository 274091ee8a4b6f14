"""The one place where a seed is chosen and turned into a generator."""

import numbers
import os
import secrets
import zlib

import numpy as np

from evalrs.errors import InputError

# The folds use RandomState(seed + fold), which takes 32 bits.
MAX_SEED = 2**32 - 1001
DEFAULT_SEED = 42


def resolve_seed(seed: int | None) -> int:
    """Return the seed that was given, else `EVALRS_SEED`, else 42."""
    given = given_seed(seed)
    return DEFAULT_SEED if given is None else given


def given_seed(seed: int | None) -> int | None:
    """Return the seed that was given, else `EVALRS_SEED`, else None."""
    if seed is not None:
        return _checked(seed, "seed")
    text = os.environ.get("EVALRS_SEED", "").strip()
    if not text:
        return None
    return _checked(int(text) if text.isdecimal() else text, "EVALRS_SEED")


def secret_seed() -> int:
    return 1 + secrets.randbelow(2**31 - 1)


def generator(seed: int, purpose: str, *parts: int) -> np.random.Generator:
    """A random stream that no other `purpose` shares, even under the same seed."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *parts])


def _checked(seed: object, name: str) -> int:
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"{name} is {seed!r}. Give a whole number from 0 to {MAX_SEED}, or leave it unset.")
    return int(seed)
