"""Optional libraries, imported when used."""

import importlib
from types import ModuleType

from evalrs.errors import MissingExtra


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs the '{extra}' extra ({error}). "
            f'In your evalrs checkout, run: pip install ".[{extra}]"'
        ) from error
