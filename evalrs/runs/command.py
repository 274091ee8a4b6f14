"""The choices that `evalrs evaluate` makes for its user."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.models.by_name import model_name
from evalrs.seeds import resolve_seed

DEFAULT_SEED = 42


def command_seed(seed: int | None, *, resume: Path | None) -> int | None:
    """Fixed unless given, so that two runs share their folds. A resumed run keeps the seed that it had."""
    if seed or os.environ.get("EVALRS_SEED", "").strip() not in ("", "0"):
        return resolve_seed(seed)
    return None if resume or os.environ.get("EVALRS_RESUME") else DEFAULT_SEED


def run_name(model: Any, params: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{key}={value!r}" for key, value in sorted(params.items()))
    return f"{model_name(model)}({settings})" if params else model_name(model)


def check_output(output: Path | None, *, inputs: Iterable[Any]) -> None:
    """Find out before the run, and not after it, that the result cannot be saved."""
    folder = Path()
    if output is not None:
        if os.path.isdir(output):
            raise InputError(f"--output {output} is a folder. Name a file, such as {output / 'result.json'}.")
        given = [os.path.expanduser(path) for path in inputs if path]
        if os.path.exists(output) and any(os.path.exists(path) and output.samefile(path) for path in given):
            raise InputError(f"--output {output} is one of the inputs. Name another file.")
        folder = next(parent for parent in output.absolute().parents if os.path.exists(parent))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder.absolute()}: {error.strerror or error}. Choose another place with --output."
        ) from error


def unused_path(name: str) -> Path:
    """als.json, or else als-2.json and so on."""
    stem = re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:100] or "result"
    paths = (Path(f"{stem}-{number}.json" if number > 1 else f"{stem}.json") for number in count(1))
    return next(path for path in paths if not path.exists())
