"""What a leaderboard needs to know about a kind of challenge."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Column:
    """A metric that the board shows. A `detail`, such as one label's F1, is held back until the close."""

    name: str
    higher_is_better: bool | None = True  # None: neither way is better, so it cannot rank
    detail: bool = False


@dataclass(frozen=True)
class Scored:
    """What scoring one submission found. All of it may be shown to the team, so none of it quotes the truth.

    If the task has a reference, the board holds back the tables, the figures and the metrics that are no
    column until the challenge has closed.
    """

    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95%, where a metric has one
    not_computed: dict[str, str] = field(default_factory=dict)  # metric name -> reason
    notes: list[str] = field(default_factory=list)
    tables: dict[str, list[dict[str, Any]]] = field(
        default_factory=dict
    )  # title -> rows of plain JSON values
    figures: dict[str, str] = field(default_factory=dict)  # title -> SVG that the task drew itself
    marks: list[str] = field(default_factory=list)  # a few words each, shown beside the team's name
    # The ranking metric under resamples that are the same for every submission. With these, the board
    # compares two entries as a pair; without them, as independent estimates.
    draws: list[float] = field(default_factory=list)
    basis: str = ""  # where teams score themselves: what on. Scores of different bases are not comparable.
    private: "Scored | None" = None  # nobody sees this until the challenge has closed
    model: str = ""  # what the submission calls its model, for the team's history
    # What the score is made of, where `metrics` lack it.
    terms: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """One step of the instructions for taking part."""

    text: str  # Markdown
    commands: str = ""  # for a shell


@dataclass(frozen=True)
class Recipe:
    """The steps from the downloaded data to a file that can be sent."""

    steps: list[Step]
    file: str  # what the steps leave, as a shell names it
    uploads: bool = False  # whether the steps need evalrs, which can then send the file too
    files: Mapping[str, str] = field(default_factory=dict)  # a file of public/ -> what it holds
    columns: Mapping[str, Mapping[str, str]] = field(
        default_factory=dict
    )  # a file -> a column -> its meaning
    facts: list[str] = field(default_factory=list)  # about the data as a whole, in plain text


@dataclass(frozen=True)
class Sample:
    """An example submission that a team can download."""

    name: str
    content: bytes
    note: str = ""  # Markdown: what it holds


class Task(ABC):
    """A package offers tasks by listing them in an `evalrs.tasks` entry point: `module:TASKS`.

    Importing that module must stay cheap: heavy libraries are imported inside `check` and `score`.
    A fault in a submission is an `InputError` that names the place and the fix. Any other
    exception, a fault in the reference included, is the organizer's to read and is kept from the team.
    """

    name: str
    summary: str
    max_bytes: int = 64 << 20
    _max_saved_bytes = 0  # what the form takes, where `_trimmed` makes a file smaller
    needs_reference: bool = True
    plot_axes: tuple[str, str] | None = None  # two metrics that the board plots against each other

    # What `evalrs board init` writes into challenge.toml: "counts" ("best", "last" or "chosen"),
    # "quota_per_day" (else 5), "options", and "phases" (a list of {"name", "options", and, for a phase that
    # takes no uploads but scores each team's counted entry of an earlier phase again, "rescores": its name}).
    board_defaults: Mapping[str, Any] = {}
    option_help: Mapping[str, str] = {}  # option -> its comment in challenge.toml

    # For the page on how to take part. The first two are Markdown.
    task_help: str = ""  # what the task is. Without it, `summary` stands in.
    file_help: str = ""  # what file to send
    metric_help: Mapping[str, str] = {}  # metric -> a line on what it measures
    plot_labels: tuple[str, str] | None = None  # `plot_axes`, in words

    def resolve_options(self, options: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
        """Check the organizer's options, and read any file that they name in the board's `folder`.

        Raises `InputError` for a wrong option, and `MissingInput` if scoring has to wait for something.
        """
        return options

    def describe(self, options: Mapping[str, Any]) -> list[str]:
        """What a reader of the board should know about how this phase is scored."""
        return []

    def check_reference(self, reference: Path) -> None:  # noqa: B027
        """Raise if the reference cannot be read, so that the organizer learns of it before any team does."""

    def _for_reference(self, reference: Path) -> "Task":
        """The task to use, where the columns and the options depend on the reference. That may not exist yet."""
        return self

    @abstractmethod
    def columns(self) -> list[Column]:
        """The columns of the board. The first one ranks."""

    @abstractmethod
    def check(self, submission: Path, options: Mapping[str, Any]) -> None:
        """Test the submission's form, quickly and without the truth."""

    @abstractmethod
    def score(self, reference: Path, submission: Path, options: Mapping[str, Any]) -> Scored:
        """Score against the hidden reference. `options` are the organizer's, for this phase."""

    def sample_submission(self, options: Mapping[str, Any], public: Path) -> Sample | None:
        """A file in the right form, for anyone to download. It may read the folder `public`, never the truth."""
        return None

    def _recipe(self, options: Mapping[str, Any], public: Path, source: str) -> Recipe | None:
        """The team has fetched the files of `public`. `source` is the organizer's `data_source`."""
        return None

    def _shares(self, scored: Scored, options: Mapping[str, Any]) -> dict[str, float]:
        """What each metric puts into the one that ranks. They add up to it. Empty if that has no parts."""
        return {}

    def _share_values(self, scored: Scored, options: Mapping[str, Any]) -> dict[str, float]:
        """The values that the shares follow from, under the shares' names."""
        return scored.metrics

    def _gaps(self, ours: Scored, theirs: Scored, options: Mapping[str, Any]) -> dict[str, float]:
        """How much of our score less theirs comes from each metric."""
        first = self._shares(ours, options)
        second = self._shares(theirs, options)
        return {name: first.get(name, 0.0) - second.get(name, 0.0) for name in first | second}

    def _trimmed(self, content: bytes) -> bytes:
        """A saved file as `evalrs upload` would send it."""
        return content
