"""The result file, format 1. The keys of `File2022` are those of the 2022 kit, and the rest are added to them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from evalrs.results.blocks import Block, Count
from evalrs.results.record import DataInfo, RecTestInfo

FORMAT_VERSION = 1

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Entry(BaseModel):
    test_name: str
    description: str | None = ""
    test_result: Any


class Report(BaseModel):
    metadata: dict[str, Any] = {}
    data: list[Entry]


class File2022(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    reclist_reports: Annotated[list[Report], Field(min_length=1, max_length=1000)]
    results: Any = None
    hash: Any = None
    secret: Any = None
    phase_one_score: Any = None
    SCORE: Any = None


class StoredLabels(BaseModel):
    codes: Block
    names: list[str]


class StoredMeasure(BaseModel):
    """The fields of a measure of this `kind`. That of a "fixed" one stands in the fold's report."""

    kind: Literal["mean", "consistency", "pooled", "correlation", "sliced", "fixed"]
    arrays: dict[str, Block] = {}
    labels: StoredLabels | None = None
    options: dict[str, str | float] = {}


class StoredLists(BaseModel):
    targets: Block
    codes: Block
    unknown_ids: Block
    history_lengths: Block
    target_popularity: Block
    user_traits: dict[str, StoredLabels] = {}
    target_traits: dict[str, StoredLabels] = {}
    samples: list[dict[str, Any]] = []


class StoredOutcomes(BaseModel):
    users: Block
    starts: Block
    ranks: Block
    gains: Block | None = None


class StoredFold(BaseModel):
    number: Count
    train_rows: Count
    test_users: Count
    train_seconds: Seconds
    predict_seconds: Seconds
    failed: dict[str, str] = {}
    skipped: dict[str, str] = {}
    faults: dict[str, Count] = {}
    choices: dict[str, Any] = {}
    outcomes: StoredOutcomes | None = None
    measures: dict[str, StoredMeasure]
    lists: StoredLists | None = None


class ResultFile(File2022):
    format_version: Literal[1]
    model: str
    data: DataInfo
    seed: int | None
    split: dict[str, Any]
    limit: Count = 0
    created: Annotated[float, Field(ge=0, lt=2**36)]
    seconds: Seconds
    over_budget: bool = False
    versions: dict[str, str]
    notes: list[str] = []
    remarks: list[str] = []
    values: Any = None
    estimates: dict[str, Any] = {}
    tests: dict[str, RecTestInfo]
    folds: Annotated[list[StoredFold], Field(min_length=1, max_length=1000)]
    catalogue: Block | None = None
