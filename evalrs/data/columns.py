"""Which column plays which part. The challenge keeps its 2022 names; other data gets plain ones."""

from collections.abc import Collection
from dataclasses import dataclass

from evalrs.errors import InputError

USER = "user_id"
ITEM = "item_id"
IS_TEST = "is_test"  # 1 for the rows of the user's own test file


@dataclass(frozen=True)
class Columns:
    item: str
    time: str | None = None
    weight: str | None = None
    relevance: str | None = None
    creator: str | None = None

    @classmethod
    def of(cls, names: Collection[str]) -> "Columns":
        """Read the parts off the column names of an events table, such as a model's train frame."""

        def first(*candidates: str) -> str | None:
            return next((name for name in candidates if name in names), None)

        item = first("item_id", "track_id")
        if item is None or USER not in names:
            raise InputError(
                f"Events need the columns user_id and item_id (or track_id), but have {list(names)}. "
                "Read them with evalrs.Dataset.read, which recognises other names."
            )
        return cls(
            item=item,
            time=first("timestamp"),
            weight=first("weight", "user_track_count"),
            relevance=first("relevance"),
            creator=first("artist_id"),
        )
