"""What the nine tasks share: both sides are read in the same way, then compared."""

import io
import zipfile
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from evalrs.errors import MissingExtra
from evalrs.extras import require
from evalrs.hosting.tasks.base import Sample, Scored, Task
from evalrs.hosting.tasks.bundle import Bundle
from evalrs.hosting.tasks.options import Options, read_options

Examples = TypeVar("Examples")


def of_labels(noun: str) -> dict[str, str]:
    """What the three usual columns mean."""
    return {
        "F1 score": "The harmonic mean of precision and recall.",
        "Precision": f"Of the {noun} that you give, the share that is right.",
        "Recall": f"Of the true {noun}, the share that you find.",
    }


def library(module: str) -> ModuleType:
    return require(module, extra="slobench")


class SloBenchTask(Task, Generic[Examples]):
    """The base class of the SloBENCH tasks."""

    options_type: type[Options] = Options
    example: Mapping[str, str]  # a submission's files, by name

    @abstractmethod
    def read(self, bundle: Bundle) -> Examples: ...

    @abstractmethod
    def compare(self, truth: Examples, given: Examples, options: Any) -> Scored: ...

    def resolve_options(self, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        read_options(self.options_type, options)
        return dict(options)

    def sample_submission(self, options: Mapping[str, Any], public: Path) -> Sample:
        note = "Its examples are made up, so it shows the form and is no entry."
        if len(self.example) == 1:
            [(name, text)] = self.example.items()
            return Sample(name, text.encode(), note)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, text in self.example.items():
                archive.writestr(name, text)
        return Sample("submission.zip", packed.getvalue(), note)

    def check_reference(self, reference: Path) -> None:
        with suppress(MissingExtra), Bundle(reference, hidden=True) as bundle:
            self.read(bundle)

    def check(self, submission: Path, options: Mapping[str, Any]) -> None:
        with Bundle(submission) as bundle:
            self.read(bundle)

    def score(self, reference: Path, submission: Path, options: Mapping[str, Any]) -> Scored:
        chosen = read_options(self.options_type, options)
        with Bundle(submission) as bundle:
            given = self.read(bundle)
        with Bundle(reference, hidden=True) as bundle:
            truth = self.read(bundle)
        return self.compare(truth, given, chosen)
