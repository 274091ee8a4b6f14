"""Where finished folds and results are kept, and which of them a later run may reuse.

No fingerprint sees all that a user's code reads, so its results are reused only when the user asks to resume.
Those that involve no code but ours are always reused.
"""

import json
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pydantic

from evalrs.data.cache import cache_directory
from evalrs.errors import EvalRSError, InputError
from evalrs.io.files import StrPath, digest_of, plain, read_text, write_atomic
from evalrs.io.wording import count, say
from evalrs.notes import info
from evalrs.results.experiment_folder import RECIPE, RESULTS, WORK, kept_result, result_name
from evalrs.results.loading import load_result
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result
from evalrs.results.saving import encode_result
from evalrs.runs.fingerprint import fingerprint, source_fingerprint
from evalrs.runs.run import Run

_HALF = 8  # a file's name ends in so many digits of the run's identity, and as many of its token


class _Entry(pydantic.BaseModel):
    """The latest training of one model under one set of `facts`."""

    facts: dict[str, Any]
    code: str  # a fingerprint; empty if none could be taken
    token: str  # tells its files from those of earlier trainings


class _Ledger(pydantic.BaseModel):
    """The index of the results that a store holds."""

    format_version: Literal[1] = 1
    entries: dict[str, _Entry] = {}  # by identity, which is a digest of the facts


class Store:
    """An experiment's folder; or a `temporary` one, which goes when its run has ended well. None keeps nothing."""

    def __init__(self, folder: Path | None, *, resume: bool, temporary: bool = False) -> None:
        self.folder = folder
        self._resume = resume
        self._temporary = temporary
        self._ledger = self._read_ledger()
        self._entries: dict[Run, tuple[str, _Entry]] = {}
        self._replaced: set[str] = set()  # the keys of trainings that this run does again
        self._unkept: list[tuple[Run, FoldRecord]] = []

    @classmethod
    def temporary(cls, resume: StrPath | bool | None) -> "Store":
        """Return the store that a failed run left in the folder `resume`, or else a new one in the cache."""
        if resume is True:
            raise InputError("resume is True. Give the folder that the failed run printed.")
        if not resume:
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
            return cls(cache_directory() / "runs" / name, resume=False, temporary=True)
        store = cls(Path(resume).expanduser().absolute(), resume=True, temporary=True)
        if store._path(RECIPE).exists():
            raise InputError(
                f"{resume} is an experiment's folder. To go on there: evalrs experiment {resume}"
            )
        if not store._ledger.entries or not store._fold_files("*"):
            raise InputError(
                f"{resume} holds no finished folds; a run that ends well removes them. "
                "Name the folder that the failed run printed, or start anew without resume or EVALRS_RESUME."
            )
        return store

    @property
    def seed(self) -> int | None:
        """The seed of the run that is resumed."""
        return next((entry.facts["seed"] for entry in self._ledger.entries.values()), None)

    def admit(
        self, runs: Sequence[Run], labels: Sequence[str], code: Any, *, built_in: bool, reusable: bool
    ) -> None:
        """Name the files of one model's trainings, which decides what they reuse.

        Args:
            labels: What the data and the split are called.
            code: The model, and all else that may hold the user's code.
            built_in: Whether all of that is ours.
            reusable: False for a service, which may have changed without a sign.
        """
        if self.folder is None:
            return
        facts = _facts(runs[0].record, labels)
        identity = digest_of(json.dumps(facts, sort_keys=True).encode())[:_HALF]
        digest = fingerprint(code) or source_fingerprint(runs[0].source.original)
        entry = _Entry(facts=facts, code=digest, token=secrets.token_hex(_HALF // 2))
        earlier = self._ledger.entries.get(identity)
        if built_in and entry.code and not self._temporary:
            entry.token = entry.code[:_HALF]
        elif earlier and reusable and self._resume and self._has_files(identity + earlier.token):
            if earlier.code != entry.code:
                raise self._changed(runs[0].record.model)
            entry = earlier
        elif earlier:
            self._replaced.add(identity + earlier.token)
        for repeat, run in enumerate(runs):
            self._entries[run] = identity, entry
            run.file_name = result_name(facts["model"], repeat, identity + entry.token)

    def check_all_are_resumed(self) -> None:
        """Refuse the folder of a failed run if it has folds of a run that differs from these."""
        now = dict(self._entries.values())
        for identity, then in self._ledger.entries.items():
            if self._temporary and identity not in now:
                changes = [_changes(then.facts, entry.facts) for entry in now.values()]
                what, old, new = min(changes, key=len)[0]
                raise InputError(
                    f"{self.folder} is from a run with the {what} {old}, and this one has {new}. "
                    "Use the same, or start anew without resume or EVALRS_RESUME."
                )

    def restore(self, run: Run) -> None:
        """Give the run what was kept of it."""
        if self.folder is None:
            return
        path = kept_result(self.folder, run.file_name)
        whole = _loaded([path] if path else [])
        if earlier := whole or _loaded(self._fold_files(run.file_name)):
            run.resume_from(earlier)
        run.stored = whole[0] if whole else None
        if earlier and self._temporary:
            text = f"{count(len(run.folds), 'fold')} came from an earlier run, which was resumed."
            run.record.notes.append(info("resumed", text))

    def keep_fold(self, run: Run, fold: FoldRecord, *, is_last: bool) -> None:
        if self.folder is None:
            return
        self._unkept.append((run, fold))
        if not (is_last and self._temporary):  # that one is written only if what follows it fails
            self._write_folds()

    def keep_result(self, run: Run, result: Result) -> None:
        if self.folder is None or self._temporary:
            return
        write_atomic(self._path(RESULTS, run.file_name), encode_result(result))
        for path in self._fold_files(run.file_name):
            with suppress(OSError):
                path.unlink()

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Say how to resume if anything stops the runs or their saving.

        If nothing does, remove what is of no more use.
        """
        try:
            yield
        except EvalRSError as error:
            self._write_folds()
            error.args = (f"{error}\n{self._advice()}".rstrip(),)
            raise
        except BaseException:
            self._write_folds()
            if advice := self._advice():
                say(advice)
            raise
        self._tidy()

    def _write_folds(self) -> None:
        try:
            while self._unkept:
                run, fold = self._unkept[0]
                self._enter(*self._entries[run])
                path = self._path(WORK, "folds", f"{fold.number + 1}-{run.file_name}")
                write_atomic(path, encode_result(replace(run.record, folds=[fold])))
                del self._unkept[0]
        except InputError as error:  # a full disk should not end a run that can finish in memory
            say(f"This fold could not be kept for resuming. {error}")

    def _enter(self, identity: str, entry: _Entry) -> None:
        if self._ledger.entries.get(identity) != entry:
            ledger = _Ledger(entries={**self._ledger.entries, identity: entry})
            write_atomic(self._path(WORK, "ledger.json"), json.dumps(ledger.model_dump()))
            self._ledger = ledger

    def _read_ledger(self) -> _Ledger:
        if self.folder is None or not (path := self._path(WORK, "ledger.json")).is_file():
            return _Ledger()
        try:
            return _Ledger.model_validate(json.loads(read_text(path, limit=64 << 20)))
        except ValueError:
            say(f"{path} is damaged, so no training of your own code is reused.")
            return _Ledger()

    def _tidy(self) -> None:
        if self.folder is None:
            return
        with suppress(OSError):
            if self._temporary:
                shutil.rmtree(self._path(WORK))
                self.folder.rmdir()
            latest = {identity + entry.token for identity, entry in self._ledger.entries.items()}
            for key in self._replaced - latest:
                for path in self._path(WORK).glob(f"*/*-{key}.json"):
                    path.unlink()

    def _advice(self) -> str:
        if self.folder is None or not self._ledger.entries:
            return ""
        if not self._temporary:
            return f"What has finished is kept in {self.folder}. To go on, run again with --resume (resume=True)."
        return (
            f"{len(self._fold_files('*'))} finished fold(s) are kept. To go on from them, set "
            f"EVALRS_RESUME={self.folder} (or pass it to evaluate as resume=) and run again."
        )

    def _changed(self, model: str) -> InputError:
        if self._temporary:
            hint = "Start anew without resume or EVALRS_RESUME."
        else:
            hint = f"To train it again, leave out --resume (resume=True), or name {self._path(RECIPE)} for the folder."
        return InputError(
            f"{self.folder} cannot be resumed: the code or the settings of {model or 'the model'}, of the split or "
            f"of a test have changed since its folds were trained, or a library has. {hint}"
        )

    def _has_files(self, key: str) -> bool:
        places = (RESULTS, f"{WORK}/*")
        return any(any(self._path().glob(f"{place}/*-{key}.json")) for place in places)

    def _fold_files(self, name: str) -> list[Path]:
        return sorted(self._path(WORK, "folds").glob(f"[0-9]*-{name}"))

    def _path(self, *parts: str) -> Path:
        assert self.folder is not None
        return self.folder.joinpath(*parts)


def _facts(result: Result, labels: Sequence[str]) -> dict[str, Any]:
    """Return what must be the same for a kept fold to belong to a run, in the words of a refusal."""
    facts = {
        "data": result.data.hash,
        "column roles": result.data.roles,
        "seed": result.seed,
        "split": result.split,
        "limit": result.limit,
        "suite": result.suite.name,
        "tests": list(result.tests),
        "model": result.model,
        "names": list(labels),
    }
    return plain(facts)


def _changes(then: dict[str, Any], now: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    return [(what, then.get(what), value) for what, value in now.items() if then.get(what) != value]


def _loaded(paths: list[Path]) -> list[Result]:
    results = []
    for path in paths:
        try:
            results.append(load_result(path))
        except InputError:
            say(f"{path} is damaged, so it is made again.")
    return results
