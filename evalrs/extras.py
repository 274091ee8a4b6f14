"""Libraries that may be absent, imported when used; and one pair that pip installs but cannot be imported."""

import importlib
import sys
from importlib.metadata import PackageNotFoundError, version
from types import ModuleType
from typing import Any

from evalrs.errors import MissingExtra, MissingInput

# The first Python for which each has no wheel. From there on, pyproject.toml leaves it out.
NO_WHEEL_FROM = {"gensim": "3.14", "implicit": "3.15", "reclist": "3.12"}


class MissingWheel(MissingExtra, MissingInput):
    """A model that needs the library fails, and a test that does is skipped."""


def require(module: str, *, extra: str, purpose: str = "This") -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        only = f", on a Python before {NO_WHEEL_FROM[extra]}" if extra in NO_WHEEL_FROM else ""
        raise MissingExtra(
            f"{purpose} needs the '{extra}' extra ({error}){only}. "
            f'In your evalrs checkout, run: pip install ".[{extra}]"'
        ) from error


def require_wheel(module: str, purpose: str) -> ModuleType:
    """Import a library that comes with evalrs, except on the newest Pythons."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = module.partition(".")[0]
        raise MissingWheel(
            f"{purpose} needs {name} ({error}). It has no wheel from Python {NO_WHEEL_FROM[name]} on, so evalrs "
            f"does not install it there. Use an earlier Python, or try: pip install {name}"
        ) from error


def check_arrow() -> None:
    """Neither library declares the conflict. Their versions are read without importing them, which is slow."""
    try:
        arrow, numpy = (int(version(name).partition(".")[0]) for name in ("pyarrow", "numpy"))
    except (PackageNotFoundError, ValueError):
        return
    hint = "pyarrow<26" if numpy < 2 and arrow >= 26 else "pyarrow>=16" if numpy >= 2 and arrow < 16 else None
    if hint is None:
        return
    problem = MissingExtra(
        f'pyarrow {arrow} cannot be imported beside numpy {numpy}. Run: pip install "{hint}"'
    )
    usual = sys.excepthook

    def without_traceback(kind: Any, error: BaseException, trace: Any) -> None:
        if error is problem:  # raised on import, before any command could catch it
            print(f"error: {error}", file=sys.stderr)
        else:
            usual(kind, error, trace)

    sys.excepthook = without_traceback
    raise problem
