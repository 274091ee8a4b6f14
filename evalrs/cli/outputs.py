"""Care for the files that a command writes."""

from collections.abc import Iterable
from pathlib import Path

from evalrs.errors import InputError


def refuse_overwriting(output: Path, inputs: Iterable[Path | None]) -> None:
    if any(path is not None and path.resolve() == output.resolve() for path in inputs):
        raise InputError(f"{output} is also an input, and would be lost. Choose another name for the output.")
