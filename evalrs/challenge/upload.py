"""Sending a file to a board over HTTP, or as in 2022 to the organizer's bucket."""

import base64
import hashlib
import time
from typing import Any
from urllib.parse import quote

import requests

from evalrs.challenge.upload_env import UploadSettings
from evalrs.errors import EvalRSError, InputError
from evalrs.io.s3 import s3_client
from evalrs.io.wording import excerpt, number, spans

PAUSES = (0.5, 1, 2, 4)  # between tries; the board counts a repeated upload once
LONGEST_RETRY_AFTER = 30
SCORE_WAIT_SECONDS = 120

DEFAULT_REGION = "us-west-2"


class _Connection:
    """A team's authorized connection to a board's API."""

    def __init__(self, url: str, team_id: str, token: str) -> None:
        self.url = url.strip().rstrip("/")
        self.token = token.strip()
        if not self.url.startswith(("http://", "https://")):
            raise InputError(
                "LEADERBOARD_URL must start with https:// or http://. Copy it again into upload.env."
            )
        if not (self.token.isascii() and self.token.isprintable()):
            raise InputError("LEADERBOARD_TOKEN holds stray characters. Copy it again into upload.env.")
        self.base = f"{self.url}/api/v1/teams/{quote(team_id.strip(), safe='')}"

    def _authorize(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self.token}"  # given as `auth`, or ~/.netrc would win
        return request

    def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        """Send one request to the board, and return its JSON."""
        for pause in (*PAUSES, None):
            try:
                response = requests.request(
                    method,
                    self.base + path,
                    auth=self._authorize,
                    timeout=(10, 120),
                    allow_redirects=False,
                    **options,
                )
            except requests.RequestException as error:
                trouble = type(error).__name__
            else:
                wait = response.headers.get("Retry-After", "")
                busy = response.status_code == 429 and wait.isdecimal() and int(wait) <= LONGEST_RETRY_AFTER
                if response.status_code < 500 and (not busy or pause is None):
                    return self._read(response)
                trouble = f"HTTP {response.status_code}"
                pause = int(wait) if busy else pause
            if pause is not None:
                time.sleep(pause)
        raise EvalRSError(
            f"The board at {self.url} does not answer ({trouble}). Check the URL, or try later."
        )

    def _read(self, response: requests.Response) -> dict[str, Any]:
        """Return a response's JSON, or raise the board's refusal."""
        if response.is_redirect:
            moved = excerpt(response.headers["Location"], limit=200)
            raise EvalRSError(f"{self.url} redirects to {moved}. Correct LEADERBOARD_URL in upload.env.")
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and not response.ok and "detail" in answer:
            raise EvalRSError(f"The board refused it: {excerpt(str(answer['detail']))}")
        if not (isinstance(answer, dict) and response.ok and {"id", "status", "ranked_by"} <= answer.keys()):
            raise EvalRSError(
                f"{self.url} did not answer as a board does (HTTP {response.status_code}). Check LEADERBOARD_URL."
            )
        return answer


def upload_over_http(
    content: bytes, *, file_name: str, url: str, team_id: str, token: str, label: str = ""
) -> str:
    """Send a file for any task, wait for its score, and return the text to print."""
    board = _Connection(url, team_id, token)
    entry = board.call("POST", "/entries", data=content, params={"file_name": file_name, "label": label})
    opening = "The board has this file already, as" if entry.get("repeated") else "Uploaded as"
    deadline = time.monotonic() + SCORE_WAIT_SECONDS
    pause = 0.2
    while entry["status"] == "queued" and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 3)
        try:
            entry = board.call("GET", f"/entries/{entry['id']}")
        except EvalRSError:
            break  # it was acknowledged, so it is safe: this is no failed upload
    if entry["status"] == "failed":
        raise EvalRSError(f"The board could not score entry {entry['id']}: {excerpt(entry['fault'])}")
    lines = [f"{opening} entry {entry['id']} of phase {entry['phase']}.", *_outcome(entry)]
    return excerpt("\n".join([*lines, f"{board.url}/entries/{entry['id']}"]), limit=10_000)


def _outcome(entry: dict[str, Any]) -> list[str]:
    """Describe what came of an entry, line by line."""
    if entry["status"] != "scored":
        return [
            "It waits to be scored." if entry["status"] == "queued" else "The organizer has withdrawn it."
        ]
    name = entry["ranked_by"]
    interval = entry["intervals"].get(name)
    bounds = f" (95%: {number(interval[0])} to {number(interval[1])})" if interval else ""
    lines = [f"{name}: {number(entry['metrics'][name])}{bounds}", *entry["notes"]]
    if entry["rank"]:
        other = "" if entry["counted_entry"] == entry["id"] else f", with entry {entry['counted_entry']}"
        lines.append(f"Your team is in place {entry['rank']} of {entry['teams']}{other}.")
    if entry["not_apart_from"]:
        lines.append(f"There is no significant difference from place {spans(entry['not_apart_from'])}.")
    return lines


def upload_to_s3(content: bytes, *, file_name: str, settings: UploadSettings) -> str:
    """Put a file in the organizer's bucket under the team's prefix."""
    from botocore.exceptions import BotoCoreError, ClientError

    key = f"{settings['PARTICIPANT_ID']}/{file_name}"
    place = f"s3://{settings['BUCKET_NAME']}/{key}"
    try:
        keys = (settings["AWS_ACCESS_KEY"], settings["AWS_SECRET_KEY"])
        client = s3_client(
            settings["AWS_DEFAULT_REGION"] or DEFAULT_REGION, settings["AWS_ENDPOINT_URL"], keys
        )
        checksum = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        client.put_object(
            Bucket=settings["BUCKET_NAME"],
            Key=key,
            Body=content,
            ContentType="application/json",
            ContentMD5=checksum,
        )
    except (BotoCoreError, ClientError, ValueError) as error:
        reason = " ".join(str(error).split())
        for name in ("AWS_SECRET_KEY", "AWS_ACCESS_KEY"):  # some servers quote the key back
            reason = reason.replace(settings[name], f"<{name}>")
        raise EvalRSError(
            f"Cannot upload to {place}: {reason}. Check the values in {settings.origin}."
        ) from None
    return f"Uploaded to {place}"
