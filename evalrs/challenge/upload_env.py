"""A participant's `upload.env`."""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from dotenv.parser import parse_stream

from evalrs.errors import InputError
from evalrs.io.files import StrPath, read_text

SETTINGS_FILE = "upload.env"

_S3_KEYS = ("PARTICIPANT_ID", "BUCKET_NAME", "AWS_ACCESS_KEY", "AWS_SECRET_KEY")
_HTTP_KEYS = ("PARTICIPANT_ID", "LEADERBOARD_URL", "LEADERBOARD_TOKEN")
KEYS = (*_S3_KEYS, *_HTTP_KEYS, "EMAIL", "UPLOAD", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION")
_YES = ("1", "true", "yes", "on")
_NO = ("0", "false", "no", "off")


@dataclass(frozen=True)
class UploadSettings:
    """Values by their name in `upload.env`. `origin` says, in a message, where to put one."""

    values: dict[str, str] = field(repr=False)
    upload: bool
    origin: str = SETTINGS_FILE
    _forbidden: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self._forbidden:
            object.__setattr__(self, "upload", False)

    @classmethod
    def forbid_uploads(cls) -> None:
        """Forbid uploads for the rest of this process, whatever a script or its files ask."""
        cls._forbidden = True

    @classmethod
    def read(cls, path: StrPath = SETTINGS_FILE) -> "UploadSettings":
        """The file's values, and the environment's for those that it leaves blank. No file is no fault."""
        written = _written(path) if Path(path).exists() else {}
        values = {
            key: value for key in KEYS if (value := written.get(key) or os.environ.get(key, "").strip())
        }
        wish = "0" if turned_off(os.environ.get("UPLOAD")) else values.get("UPLOAD", "").lower()
        if wish and wish not in _YES + _NO:
            raise InputError(f"{path}: UPLOAD must be 1, 0 or blank.")
        # A half-filled file is an attempt to upload, and must not pass in silence.
        begun = any(written.get(key) for key in _S3_KEYS + _HTTP_KEYS) or "LEADERBOARD_URL" in values
        return cls(values, wish in _YES if wish else begun or "BUCKET_NAME" in values, str(path))

    def __getitem__(self, key: str) -> str:
        return self.values.get(key) or ""

    @property
    def over_http(self) -> bool:
        return bool(self["LEADERBOARD_URL"] or self["LEADERBOARD_TOKEN"])

    def check(self) -> None:
        """Refuse now what would otherwise fail only after the training."""
        if re.search(r'[\x00-\x20/\\:*?"<>|]', self["EMAIL"]) or len(self["EMAIL"]) > 200:
            raise InputError(
                f"{self.origin}: EMAIL names the result file, so give a plain address: you@example.org."
            )
        missing = [key for key in (_HTTP_KEYS if self.over_http else _S3_KEYS) if not self[key]]
        if self.upload and missing:
            raise InputError(
                f"To upload, fill in {', '.join(missing)} in {self.origin} (local.env is the template). "
                "To run without uploading, set UPLOAD=0, or pass upload=False."
            )


def turned_off(value: str | None) -> bool:
    return (value or "").strip().lower() in _NO


def _written(path: StrPath) -> dict[str, str]:
    values = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            # The line may hold a key, so it is not quoted.
            raise InputError(f"{path}, line {line}: write it as NAME=value, or begin it with #.")
        if binding.key and binding.value:
            values[binding.key.upper()] = binding.value.strip()
    return values
