"""The result file. The keys of `File2022` are those of the 2022 kit, and the rest are added to them.

Arrays are bytes grouped by significance, then zstd, then base64. Nothing in them is executed.
"""

import base64
import json
import math
from dataclasses import fields
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from evalrs.metrics.labels import MAX_SLICES, NO_SLICE, Labels
from evalrs.metrics.measures import KINDS, SUMMARIES, Fixed, Measure, Sliced, Weighted
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.suite import SuiteInfo
from evalrs.notes import Level
from evalrs.offpolicy.no_interval import FAULTS
from evalrs.results.record import DataInfo

Count = Annotated[int, Field(ge=0, lt=2**53)]
Dtype = Literal["<i4", "<i8", "<f8", "text"]

# JSON text costs far more memory once it is parsed.
_TEXT_COST = 16

_OPTION_TYPES: dict[str, dict[str, type]] = {
    "pooled": {"estimate": float},
    "sliced": {"summary": str},
    "weighted": {"support": str, "estimator": str, "fault": str},
}

FORMAT_VERSION = 2
# A record's fields that are stored as they are, and a fold's that are not.
PLAIN_FIELDS = (
    "model",
    "data",
    "seed",
    "training_seed",
    "limit",
    "versions",
    "created",
    "seconds",
    "reading",
    "dates_and_ids",
    "estimates",
)
FOLD_TABLES = {"outcomes", "measures", "lists", "slices", "unit"}

Amount = Annotated[float, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Block(BaseModel):
    """One stored array. `dtype` "text" is a JSON list of strings."""

    dtype: Dtype
    shape: Annotated[list[Count], Field(min_length=1, max_length=2)]
    size: Count  # in bytes, unpacked
    zstd: str


def pack(array: np.ndarray) -> Block:
    dtype: Dtype
    if array.dtype.kind in "OU":
        dtype = "text"
        raw = json.dumps(array.tolist()).encode()
    else:
        dtype = "<f8" if array.dtype.kind == "f" else "<i4" if np.can_cast(array.dtype, np.int32) else "<i8"
        numbers = np.ascontiguousarray(array, dtype=dtype)
        raw = numbers.reshape(-1).view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()
    packed = pa.Codec("zstd", compression_level=1).compress(raw, asbytes=True)
    return Block(dtype=dtype, shape=list(array.shape), size=len(raw), zstd=base64.b64encode(packed).decode())


class Unpacker:
    """Unpacks the blocks of one file, within `limit` bytes in all. A fault is a ValueError."""

    def __init__(self, limit: int) -> None:
        self.limit = self.left = limit

    def __call__(self, block: Block) -> np.ndarray:
        self.left -= block.size * (_TEXT_COST if block.dtype == "text" else 1)
        if self.left < 0:
            raise ValueError(f"its tables unpack to more than the limit of {self.limit / 2**20:g} MiB")
        try:
            raw = pa.decompress(base64.b64decode(block.zstd), block.size, codec="zstd", asbytes=True)
        except (OSError, pa.ArrowException) as error:
            raise ValueError("a table in it cannot be unpacked") from error
        if block.dtype == "text":
            return _texts(raw, block.shape)
        width = np.dtype(block.dtype).itemsize
        if len(raw) != math.prod(block.shape) * width:
            raise ValueError("a table in it does not have the size that it states")
        planes = np.frombuffer(raw, dtype=np.uint8).reshape(width, -1)
        return planes.T.copy().view(block.dtype).reshape(block.shape)


def _texts(raw: bytes, shape: list[int]) -> np.ndarray:
    texts = json.loads(raw)
    if (
        not isinstance(texts, list)
        or [len(texts)] != shape
        or not all(isinstance(text, str) for text in texts)
    ):
        raise ValueError("a table of ids in it is not a list of text")
    return np.array(texts, dtype=object)


class ReportEntry(BaseModel):
    """One test's value in one fold, as in 2022."""

    test_name: str
    description: str | None = ""
    test_result: Any


class Report(BaseModel):
    """One fold's tests, as in 2022."""

    metadata: dict[str, Any] = {}
    data: list[ReportEntry]


class File2022(BaseModel):
    """The keys of the 2022 result file."""

    model_config = ConfigDict(populate_by_name=True)

    reclist_reports: Annotated[list[Report], Field(min_length=1, max_length=1000)]
    results: Any = None
    hash: Any = None
    secret: Any = None
    phase_one_score: Any = None
    SCORE: Any = None


class NoteDetails(BaseModel):
    """The code and the level of a stored note."""

    code: str
    level: Level
    shareable: str


class StoredLabels(BaseModel):
    """The slice of each user or target."""

    codes: Block
    names: list[str]
    starts: Block | None = None


class StoredMeasure(BaseModel):
    """The fields of a measure of this `kind`. That of a "fixed" one stands in the fold's report."""

    kind: Literal["mean", "consistency", "pooled", "ratio", "correlation", "sliced", "weighted", "fixed"]
    arrays: dict[str, Block] = {}
    labels: StoredLabels | None = None
    options: dict[str, str | float] = {}


class StoredSteps(BaseModel):
    """The session and the step of each query."""

    sessions: Block
    numbers: Block
    last_shown: Block


class StoredLists(BaseModel):
    """The lists and targets of one fold."""

    targets: Block
    codes: Block
    unknown_ids: Block
    history_lengths: Block | None  # saved lists may have no train rows
    target_popularity: Block | None
    user_traits: dict[str, StoredLabels] = {}
    target_traits: dict[str, StoredLabels] = {}
    samples: list[dict[str, Any]] = []
    steps: StoredSteps | None = None
    scores: Block | None = None
    unfiltered: Block | None = None
    seconds: Block | None = None
    failed: Block | None = None


class StoredOutcomes(BaseModel):
    """The rank of each target in one fold."""

    users: Block
    units: Block | None = None
    starts: Block
    ranks: Block
    gains: Block | None = None
    skips_empty: bool = False


class StoredFold(BaseModel):
    """One fold of a result."""

    number: Count
    train_rows: Count
    test_users: Count
    train_seconds: Seconds
    predict_seconds: Seconds
    failed: dict[str, str] = {}
    skipped: dict[str, str] = {}
    faults: dict[str, Count] = {}
    dropped: dict[str, Count] = {}
    new_users_left_out: Count = 0
    protocol: dict[str, Amount] = {}
    period: tuple[FiniteFloat, FiniteFloat] | None = None
    yardsticks: dict[str, dict[str, Amount]] = {}
    notes: list[str] = []
    unit: Literal["", "user", "session", "item", "impression", "row"] = ""  # empty where the rows are users
    candidates: tuple[Count, Count] | None = None
    candidates_hash: str = ""
    choices: dict[str, Any] = {}
    outcomes: StoredOutcomes | None = None
    measures: dict[str, StoredMeasure]
    lists: StoredLists | None = None
    slices: dict[str, StoredLabels] = {}  # of an off-policy estimate, which has no lists to keep them with


class SavedScore(BaseModel):
    """A suite's score, with its bootstrap samples."""

    name: str
    value: Annotated[float, Field(allow_inf_nan=False)] | None
    tests: list[str]
    note: str
    draws: Block | None  # a row for each scenario: its true value, then the resamples
    limits: tuple[float, float] | None = None


class ResultFile(File2022):
    """The whole result file."""

    format_version: Literal[1, 2]
    model: str
    data: DataInfo
    seed: int | None
    training_seed: int | None = None
    split: dict[str, Any]
    limit: Count = 0
    created: Annotated[float, Field(ge=0, lt=2**36)]
    seconds: Seconds
    over_budget: bool = False
    versions: dict[str, str]
    notes: list[str] = []
    reading: list[str] = []
    dates_and_ids: list[str] = []
    remarks: list[str] = []
    note_details: dict[str, NoteDetails] = {}  # by the text of a note, the result's or a fold's
    values: Any = None
    estimates: dict[str, Any] = {}
    suite: SuiteInfo | None = None  # format 1 has none
    scores: Annotated[list[SavedScore], Field(max_length=1000)] = []
    tests: dict[str, RecTestInfo]
    folds: Annotated[list[StoredFold], Field(min_length=1, max_length=1000)]
    catalogue: Block | None = None
    titles: tuple[Block, Block] | None = None  # item codes, and their titles


def store_labels(labels: Labels) -> StoredLabels:
    starts = None if labels.starts is None else pack(labels.starts)
    return StoredLabels(codes=pack(labels.codes), names=list(labels.names), starts=starts)


def restore_labels(stored: StoredLabels, rows: int, unpack: Unpacker) -> Labels:
    starts = None if stored.starts is None else offsets(unpack(stored.starts), rows)
    size, low = (rows, NO_SLICE) if starts is None else (int(starts[-1]), 0)
    codes = integers(unpack(stored.codes), (size,), low=low, high=len(stored.names) - 1)
    if len(set(stored.names)) < len(stored.names) or len(stored.names) > MAX_SLICES:
        raise ValueError(f"slices must have distinct names, and number at most {MAX_SLICES}")
    return Labels(codes, tuple(stored.names), starts)


def store_measure(measure: Any) -> StoredMeasure:
    kind: Any = next(kind for kind, cls in KINDS.items() if type(measure) is cls)
    stored = StoredMeasure(kind=kind)
    for field in fields(measure) if kind != "fixed" else ():
        value = getattr(measure, field.name)
        if isinstance(value, np.ndarray):
            stored.arrays[field.name] = pack(value if field.name == "starts" else value.astype(np.float64))
        elif isinstance(value, Labels):
            stored.labels = store_labels(value)
        elif value is not None:
            stored.options[field.name] = value if isinstance(value, str) else float(value)
    return stored


def restore_measure(
    stored: StoredMeasure, stated: Any, n_users: int, n_targets: int, unpack: Unpacker
) -> Measure:
    """Rebuild a measure from its stored form, and check that it is possible."""
    if stored.kind == "fixed":
        return Fixed(stated)
    parts: dict[str, Any] = {name: unpack(block) for name, block in stored.arrays.items()}
    rows = int(offsets(parts["starts"], n_users)[-1]) if "starts" in parts else n_users
    for name, array in parts.items():
        shape = (n_targets if name.startswith("target_") else rows,)
        if name != "starts" and (array.shape != shape or array.dtype != np.float64 or np.isinf(array).any()):
            raise ValueError("it must hold one finite value, or none, for each user")
    if stored.labels:
        parts["labels"] = restore_labels(stored.labels, rows, unpack)
    option_types = _OPTION_TYPES.get(stored.kind, {})
    if {name: type(value) for name, value in stored.options.items()} != option_types or (
        (stored.labels is None) == (stored.kind == "sliced")
    ):
        raise ValueError(f"it does not have the parts of a {stored.kind} measure")
    try:
        measure = KINDS[stored.kind](**parts, **stored.options)
    except TypeError:
        raise ValueError(f"it does not have the parts of a {stored.kind} measure") from None
    if isinstance(measure, Sliced) and (
        measure.summary not in SUMMARIES or (np.abs(measure.misses - 0.5) > 0.5).any()
    ):
        raise ValueError("it must have a known summary, and misses between 0 and 1")
    if isinstance(measure, Weighted) and (
        measure.inside is not None
        or measure.fault not in ("", *FAULTS)
        or any(np.isnan(array).any() for array in parts.values())
    ):
        raise ValueError("it must have a weight and a reward for each row")
    if not all((array >= 0).all() for name, array in parts.items() if name.endswith("weights")):
        raise ValueError("its weights must not be negative")
    return measure


def integers(array: np.ndarray, shape: tuple[int, ...], *, low: int = 0, high: int = 2**62) -> np.ndarray:
    if (
        array.dtype.kind != "i"
        or array.shape != shape
        or (array.size and not low <= array.min() <= array.max() <= high)
    ):
        raise ValueError(f"a table must have the shape {shape} and whole numbers from {low} to {high}")
    return array


def offsets(starts: np.ndarray, n_users: int) -> np.ndarray:
    if integers(starts, (n_users + 1,))[0] != 0 or (np.diff(starts) < 0).any():
        raise ValueError("the targets' offsets must rise from 0")
    return starts
