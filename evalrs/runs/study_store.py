"""What an experiment's folder keeps of each training, so that none is done twice."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalrs.errors import InputError
from evalrs.io.files import write_atomic
from evalrs.io.wording import say
from evalrs.results.experiment_folder import RESULTS, WORK, kept_result
from evalrs.results.reading import load_result
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result
from evalrs.results.writing import encode_result


class StudyStore:
    """The `Keeper` of one setting's runs. A file's name holds a digest of all that its numbers depend on."""

    note = ""

    def __init__(self, folder: Path | None, names: list[str]) -> None:
        self._folder, self.names = folder, names
        self.whole: dict[int, Result] = {}  # the runs that had finished

    def finished(self, run: Result, index: int) -> list[Result]:
        if self._folder is None:
            return []
        if (path := kept_result(self._folder, self.names[index])) and (whole := _loaded([path])):
            self.whole[index] = whole[0]
            return whole
        return _loaded(self._folds(index))

    def keep(self, run: Result, index: int, fold: FoldRecord) -> None:
        if self._folder:
            path = self._folder / WORK / "folds" / f"{fold.number + 1}-{self.names[index]}"
            write_atomic(path, encode_result(replace(run, folds=[fold])))

    def keep_result(self, index: int, result: Result) -> None:
        if self._folder:
            write_atomic(self._folder / RESULTS / self.names[index], encode_result(result))
            for path in self._folds(index):
                with suppress(OSError):
                    os.unlink(path)

    def advice(self) -> str:
        return f"What has finished is kept in {self._folder}. Run the same again to go on." * bool(
            self._folder
        )

    def clear(self) -> None:
        """The folds of a model that failed stay, since the cause may pass."""

    def _folds(self, index: int) -> list[Path]:
        assert self._folder
        paths = (self._folder / WORK / "folds").glob(f"[0-9]*-{self.names[index]}")
        return sorted(paths)


def _loaded(paths: list[Path]) -> list[Result]:
    records = []
    for path in paths:
        try:
            records.append(load_result(path))
        except InputError:
            say(f"{path} is damaged, so it is made again.")
    return records
