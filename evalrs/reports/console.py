"""Terminals and pipes that are not UTF-8."""

import io
import sys


def escape_unprintable() -> None:
    """From now on, print what the output's encoding lacks as an escape, as stderr does, and do not raise."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")
