"""Finished folds, kept on disk until their run ends well. Each is a result file of one fold."""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalrs.data.sources import cache_directory
from evalrs.errors import InputError
from evalrs.files import StrPath, write_atomic
from evalrs.results.reading import load_record
from evalrs.results.record import FoldRecord, Record
from evalrs.results.writing import encode_record

_PATTERN = "fold-*.json"


class Checkpoints:
    """Only a user who names the folder resumes from it: nothing else can tell that the model is the same."""

    def __init__(self, resume: StrPath | None) -> None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self.folder = Path(resume).expanduser() if resume else cache_directory() / "runs" / name
        self.earlier = [load_record(path) for path in sorted(self.folder.glob(_PATTERN))]
        if resume and not self.earlier:
            raise InputError(
                f"{resume} holds no finished folds; a run that ends well removes them. "
                "Name the folder that the failed run printed, or start anew without resume or EVALRS_RESUME."
            )

    def finished(self, run: Record) -> list[FoldRecord]:
        """The folds that `run` need not repeat."""
        for earlier in self.earlier:
            for what, then, now in (
                ("data", earlier.data.hash, run.data.hash),
                ("seed", earlier.seed, run.seed),
                ("split", earlier.split, run.split),
                ("limit", earlier.limit, run.limit),
                ("tests", list(earlier.tests), list(run.tests)),
                ("model", earlier.model, run.model or earlier.model),
            ):
                if then != now:
                    raise InputError(
                        f"{self.folder} is from a run with the {what} {then}, and this one has {now}. "
                        "Use the same, or start anew without resume or EVALRS_RESUME."
                    )
        return [fold for earlier in self.earlier for fold in earlier.folds]

    def keep(self, run: Record, fold: FoldRecord) -> None:
        write_atomic(self.folder / f"fold-{fold.number + 1}.json", encode_record(replace(run, folds=[fold])))

    def advice(self) -> str:
        count = len(list(self.folder.glob(_PATTERN)))
        if not count:
            return ""
        return (
            f"{count} finished fold(s) are kept. To go on from them, set EVALRS_RESUME={self.folder} "
            "(or pass it to evaluate as resume=) and run again."
        )

    def clear(self) -> None:
        with suppress(OSError):
            for path in self.folder.glob(_PATTERN):
                path.unlink()
            self.folder.rmdir()
