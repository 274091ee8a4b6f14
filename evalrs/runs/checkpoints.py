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
        self._earlier: dict[str, list[Record]] = {}
        for path in sorted(self.folder.glob(_PATTERN)):
            self._earlier.setdefault(path.stem.partition("-run-")[2], []).append(load_record(path))
        if resume and not self._earlier:
            raise InputError(
                f"{resume} holds no finished folds; a run that ends well removes them. "
                "Name the folder that the failed run printed, or start anew without resume or EVALRS_RESUME."
            )

    @property
    def seed(self) -> int | None:
        """The seed of a run that is resumed."""
        return next((records[0].seed for records in self._earlier.values()), None)

    def finished(self, run: Record, index: int) -> list[Record]:
        """The folds that `run` need not repeat. `index` is its place among the runs evaluated together."""
        records = self._earlier.get(str(index + 1) if index else "", [])
        for earlier in records:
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
        return records

    def keep(self, run: Record, index: int, fold: FoldRecord) -> None:
        name = f"fold-{fold.number + 1}{f'-run-{index + 1}' if index else ''}.json"
        write_atomic(self.folder / name, encode_record(replace(run, folds=[fold])))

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
