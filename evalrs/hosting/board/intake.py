"""The 2022 route: teams put files in an S3 bucket, each under its own prefix."""

import hashlib
import json
import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import Bucket
from evalrs.hosting.board.entities import NotFound, Team, TooLarge
from evalrs.hosting.board.store.schema import bucket_objects
from evalrs.hosting.board.uploads import receive
from evalrs.io.s3 import s3_client

if TYPE_CHECKING:
    from sqlalchemy import Connection

logger = logging.getLogger(__name__)


class Intake:
    """Reads the bucket with the organizer's keys, which boto3 finds in its usual places."""

    def __init__(self, board: Board, settings: Bucket, *, page_size: int = 1000) -> None:
        self.board = board
        self.settings = settings
        self.page_size = page_size
        self.client = s3_client(settings.region, settings.endpoint_url)
        self._first_seen: dict[str, datetime | None] = {}
        self._last_listed: datetime | None = None
        self._strangers: set[str] = set()

    def poll(self) -> int:
        """Take in each object that is new, oldest first, so that a quota goes to the earliest."""
        started = self.board.now()
        with self.board.database.reading() as connection:
            taken = set(
                connection.scalars(bucket_objects.select().with_only_columns(bucket_objects.c.fingerprint))
            )
        new = {mark: stored for stored in self._objects() if (mark := self._fingerprint(stored)) not in taken}
        self._first_seen = {mark: self._first_seen.get(mark, self._last_listed) for mark in new}
        self._last_listed = started
        in_order = sorted((self._arrival(mark, stored), stored["Key"], mark) for mark, stored in new.items())
        return sum(self._take(new[mark], mark, arrived_at) for arrived_at, _, mark in in_order)

    def _objects(self) -> Iterator[dict[str, Any]]:
        paging = {"PageSize": self.page_size}
        paginator = self.client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self.settings.bucket, PaginationConfig=paging):
            yield from (stored for stored in page.get("Contents", []) if not stored["Key"].endswith("/"))

    def _fingerprint(self, listed: dict[str, Any]) -> str:
        identity = [
            self.settings.bucket,
            listed["Key"],
            listed["ETag"],
            int(listed["LastModified"].timestamp()),
        ]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()

    def _arrival(self, mark: str, listed: dict[str, Any]) -> datetime:
        """S3 dates a multipart upload by its start, so one could be begun in time and finished late."""
        absent_at = self._first_seen[mark]
        if "-" in listed["ETag"] and absent_at:
            return max(listed["LastModified"], absent_at)
        return listed["LastModified"]

    def _owner(self, key: str) -> Team | None:
        """Return the team whose prefix a file has. The prefix is all that the bucket's policy vouches for."""
        prefix, slash, rest = key.partition("/")
        try:
            if slash and ".." not in rest.split("/"):
                return self.board.team(prefix)
        except NotFound:
            pass
        if prefix not in self._strangers:
            self._strangers.add(prefix)
            logger.warning("Leaving %r in the bucket: it is under no team's prefix.", key[:200])
        return None

    def _take(self, listed: dict[str, Any], mark: str, arrived_at: datetime) -> bool:
        """Fetch one file from the bucket and take it in as an upload."""
        from botocore.exceptions import ClientError

        board = self.board
        key = listed["Key"]
        team = self._owner(listed["Key"])
        if team is None:
            return False
        refusal = None
        content = mark.encode()
        if listed["Size"] > board.max_bytes:
            refusal = TooLarge(board.max_bytes)
        else:
            try:
                found = self.client.get_object(Bucket=self.settings.bucket, Key=key, IfMatch=listed["ETag"])
            except ClientError as error:  # replaced since the listing, or unreadable: the others go on
                logger.warning("Cannot fetch %r for now: %s", key[:200], error)
                return False
            with found["Body"] as body:
                content = body.read()
        noted = partial(_note_taken, mark, board.now())
        receive(
            board, team, content, key.rpartition("/")[2], arrived_at=arrived_at, refusal=refusal, also=noted
        )
        return True


def _note_taken(mark: str, now: datetime, connection: "Connection") -> None:
    connection.execute(bucket_objects.insert(), {"fingerprint": mark, "taken_at": now})
