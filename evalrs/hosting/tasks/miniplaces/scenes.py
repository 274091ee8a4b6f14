"""Scoring up to five guesses for each image, and the plot of error against their number."""

import copy
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from evalrs.hosting.tasks.base import Column, Sample, Scored, Task
from evalrs.hosting.tasks.bundle import BrokenReference, Bundle, Document, require_same_examples, whole_number
from evalrs.hosting.tasks.means import Interval, scored_means
from evalrs.hosting.tasks.options import Options, read_options

CATEGORIES = 100
GUESSES = 5

_SEPARATORS = re.compile(r"[\s,;|]+")
_GAP = re.compile(r'[^,;|][,;|](?:""|\s*)[,;|]+"?\d')  # closing it would promote the later guesses

NAMES = [f"Top-{count} error" for count in range(1, GUESSES + 1)]
_CATEGORY_FILE = "categories.txt"


def read_labels(document: Document, *, most: int) -> dict[str, list[int]]:
    """Each name's labels: at least one, and at most `most`."""
    labels: dict[str, list[int]] = {}
    first_seen: dict[str, int] = {}
    for number, line in document.filled_lines():
        cells = [cell for cell in _SEPARATORS.split(line.replace('"', " ")) if cell]
        if not cells:
            continue
        if _GAP.search(line):
            raise document.fault("a cell before a label is empty. Move the labels up to fill it.", number)
        name = cells[0].replace("\\", "/")
        values = cells[1:]
        if not 1 <= len(values) <= most:
            wanted = "one label" if most == 1 else f"1 to {most} labels, best first"
            problem = f"{document.quote(name)} has {len(values)} labels. Give a name, then {wanted}."
            raise document.fault(problem, number)
        if first_seen.setdefault(name, number) != number:
            raise document.fault(f"{document.quote(name)} repeats line {first_seen[name]}. Keep one.", number)
        labels[name] = [_label(document, number, value) for value in values]
    if not labels:
        raise document.fault("it is empty. Check that it is the right file.")
    return labels


def _label(document: Document, line: int, cell: str) -> int:
    label = whole_number(cell)
    if label is None or label >= CATEGORIES:
        problem = f"{document.quote(cell)} is not a label. Give whole numbers from 0 to 99, with no header."
        raise document.fault(problem, line)
    return label


def error_plot(errors: Sequence[float], intervals: Sequence[Interval]) -> str:
    """An `<svg>` element, with chance drawn for scale."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    guesses = range(1, len(errors) + 1)
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(guesses, [1 - count / CATEGORIES for count in guesses], "--", color="0.5", label="Chance")
    axes.plot(guesses, errors, "o-", color="#0b6bcb", label="Submission")
    if intervals:
        low, high = zip(*intervals, strict=True)
        axes.fill_between(guesses, low, high, color="#0b6bcb", alpha=0.15, linewidth=0, label="95% interval")
    axes.set(xlabel="Guesses", ylabel="Error (lower is better)", xticks=list(guesses))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    drawn = io.StringIO()
    with rc_context({"svg.hashsalt": "miniplaces"}):
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = drawn.getvalue()
    return svg[svg.index("<svg") :]


class MiniPlacesOptions(Options):
    """The organizer's settings for the MiniPlaces task."""

    images: int | None = Field(
        None,
        gt=0,
        le=1_000_000,
        description="the size of the test set, so that a short file is refused at once",
    )
    by_category: bool = Field(
        True, description="false leaves out the errors by category, which teams see only after the close"
    )


class MiniPlaces(Task):
    """Top-k error: the share of images whose label is not among their first k guesses, for k = 1 to 5."""

    name = "miniplaces"
    summary = "Scene classification: up to five guesses for each image, ranked by top-5 error."
    option_help = MiniPlacesOptions.help()
    task_help = "Say which of 100 kinds of scene each photograph shows. You have five guesses for each."
    file_help = "A text file with a line for each test image: its name, then one to five labels from 0 to 99, best first."
    metric_help = {  # noqa: RUF012
        name: f"The share of images whose label is missed by the top {count} of the guesses."
        for count, name in enumerate(NAMES, 1)
    }

    _reference: Path | None = None  # which names the images of the sample

    def _for_reference(self, reference: Path) -> Task:
        task = copy.copy(self)
        task._reference = reference
        return task

    def columns(self) -> list[Column]:
        return [Column(name, higher_is_better=False) for name in (NAMES[-1], *NAMES[:-1])]

    def resolve_options(self, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        read_options(MiniPlacesOptions, options)
        return dict(options)

    def sample_submission(self, options: Mapping[str, Any], public: Path) -> Sample:
        if names := self._image_names():
            note = "It makes the same guesses for each image of the test set, and can be sent as it is."
        else:
            images = read_options(MiniPlacesOptions, options).images or 3
            names = [f"test/{number:08}.jpg" for number in range(1, images + 1)]
            note = "It makes the same guesses for each image. Use the test set's names."
        lines = "".join(f"{name} 0 1 2 3 4\n" for name in names)
        return Sample("guesses.txt", lines.encode(), note)

    def _image_names(self) -> list[str]:
        """The test set's names, which every entry must give. Sorted, since their order may follow the labels."""
        if self._reference and self._reference.exists():
            with suppress(BrokenReference), Bundle(self._reference, hidden=True) as bundle:
                return sorted(_read_truth(bundle))
        return []

    def check_reference(self, reference: Path) -> None:
        with Bundle(reference, hidden=True) as bundle:
            _read_truth(bundle)

    def check(self, submission: Path, options: Mapping[str, Any]) -> None:
        images = read_options(MiniPlacesOptions, options).images
        document, guesses = _read_guesses(submission)
        if images is None:
            return
        if all(re.fullmatch(r"test/[0-9]{8}\.jpg", name) for name in guesses):
            official = dict.fromkeys(f"test/{number:08}.jpg" for number in range(1, images + 1))
            require_same_examples(official, guesses, place=document.name, noun="image")
        if len(guesses) != images:
            raise document.fault(f"it has {len(guesses):,} images. Give each of the test set's {images:,}.")

    def score(self, reference: Path, submission: Path, options: Mapping[str, Any]) -> Scored:
        chosen = read_options(MiniPlacesOptions, options)
        document, guesses = _read_guesses(submission)
        with Bundle(reference, hidden=True) as bundle:
            truth = _read_truth(bundle)
            categories = _category_names(bundle, reference)
        require_same_examples(truth, guesses, place=document.name, noun="image")
        labels = np.array([label for (label,) in truth.values()])
        padded = np.array([(guesses[name] + ([-1] * GUESSES))[:GUESSES] for name in truth])
        missed = np.logical_and.accumulate(padded != labels[:, None], axis=1)
        scored = scored_means(dict(zip(NAMES, missed.T, strict=True)), ranks=NAMES[-1])
        plot = error_plot(list(scored.metrics.values()), list(scored.intervals.values()))
        tables = {"Error by category": _by_category(labels, missed, categories)} if chosen.by_category else {}
        return replace(scored, tables=tables, figures={"Error against guesses": plot})


def _read_truth(reference: Bundle) -> dict[str, list[int]]:
    return read_labels(reference.only(".txt", besides=_CATEGORY_FILE), most=1)


def _read_guesses(submission: Path) -> tuple[Document, dict[str, list[int]]]:
    with Bundle(submission) as bundle:
        document = bundle.only(".txt")
    return document, read_labels(document, most=GUESSES)


def _category_names(bundle: Bundle, reference: Path) -> dict[int, str]:
    """Read the names from a categories.txt inside the reference or beside it, if there is one."""
    if _CATEGORY_FILE in bundle.names:
        document = bundle.document(_CATEGORY_FILE)
    elif reference.is_file() and reference.with_name(_CATEGORY_FILE).is_file():
        with Bundle(reference.with_name(_CATEGORY_FILE), hidden=True) as beside:
            document = beside.only(".txt")
    else:
        return {}
    return {label: re.sub("^/./", "", name) for name, (label,) in read_labels(document, most=1).items()}


def _by_category(labels: np.ndarray, missed: np.ndarray, names: dict[int, str]) -> list[dict[str, Any]]:
    rows = []
    for label in np.unique(labels).tolist():
        own = missed[labels == label]
        named = {"Category": names.get(label, "")} if names else {}
        errors = dict(zip(NAMES, own.mean(axis=0).tolist(), strict=True))
        rows.append({"Label": label, **named, "Images": len(own), **errors})
    return rows
