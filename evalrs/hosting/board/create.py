"""`evalrs board init`: a folder with one commented challenge.toml."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.hosting.board.config import CONFIG_NAME, Limits, zone_named
from evalrs.hosting.board.starter_kit import ChallengeData, provide_wheel
from evalrs.hosting.board.text import contact_address, file_suffix
from evalrs.hosting.tasks.base import Task
from evalrs.io.files import explained, write_atomic

PHASE_DAYS = 28
DEFAULT_QUOTA = 5  # each score tells a team a little of the truth, and more entries leave more to chance
RESULT_FILES = "evalrs"
HIDDEN_SPLIT = "evalrs/hidden"

_TEMPLATE = """\
# The rules of this board. A running server takes up edits within seconds; [server] and [s3] need a restart.
# If you change how a phase is scored, all its entries are scored again.
format = 1
title = {title}
contact = {contact}  # your e-mail address, or a URL. A board that others can reach does not open without it.
about = ""  # Markdown, for the top of the board
instructions = ""  # Markdown, for the page on how to take part: prizes and rules
data_source = {data_source}  # the teams' data, unless it is in public/: a URL, "official" or "synthetic"

task = {task}  # {summary}
{reference}
time_zone = {time_zone}  # for the dates below and the quota's day, e.g. "Europe/Rome"
counts = {counts}  # which entry counts for a team: "best", "last" or "chosen"
quota_per_day = {quota}  # entries a team may send in a day; 0 is no limit. Failed entries are free.
registration = "open"  # or "closed": then only `evalrs board team add` makes teams
private_ranking = {private_ranking}  # "on_command": only after `evalrs board reveal`; or "at_close"
{new_ids}# final_entries_close = {final}  # the last day on which teams may send their code

# The task's options. A phase may override any of them.
[options]
{options}
# A bare date is the whole day; 2030-01-31T18:00:00 is a moment. Phases may not overlap.
# A phase may also set its own `counts` and `quota_per_day`, and `ranked_by = "reruns"`.
{phases}
[server]
host = "127.0.0.1"  # only this machine. Put a proxy with HTTPS in front to open it to others.
port = 8000
public_url = ""  # the address that teams use, for mails and links
database = ""  # empty is SQLite, in this folder. Or a postgresql:// URL, here or in EVALRS_BOARD_DATABASE.

# Without a mail server, issue tokens with `evalrs board team token`.
# [mail]
# host = "smtp.example.org"
# port = 587
# security = "starttls"  # or "tls", or "none"
# sender = "board@example.org"
# user = ""  # its password goes in EVALRS_SMTP_PASSWORD

# Also take in the files that teams put in a bucket. boto3 finds your keys; see `evalrs board policy`.
# [s3]
# bucket = "my-challenge"
# region = "us-west-2"
# endpoint_url = ""  # for a server other than AWS
# poll_seconds = 30

[limits]  # a rate of 0 is no limit
upload_mib = {upload_mib:g}
final_entry_mib = {limits.final_entry_mib:g}
requests_per_minute = {limits.requests_per_minute}  # for each network address
uploads_per_minute = {limits.uploads_per_minute}  # for each team
registrations_per_hour = {limits.registrations_per_hour}  # for each network address
scoring_minutes = {limits.scoring_minutes:g}  # for one entry
"""


def create_board(
    folder: Path,
    task: Task,
    *,
    title: str | None = None,
    reference: Path | None = None,
    options: Mapping[str, Any] | None = None,
    time_zone: str = "UTC",
    strict: bool = True,
    contact: str = "",
    data: ChallengeData | None = None,
    phases: Sequence[Mapping[str, Any]] | None = None,
) -> Path:
    """Write a new board's folder, and return the path of its challenge.toml. `phases` replace the task's own."""
    task = task._for_reference(reference) if reference else task
    path = folder / CONFIG_NAME
    defaults = task.board_defaults
    if path.exists():
        raise InputError(f"{path} exists. Edit it, or name another folder.")
    if reference and not task.needs_reference:
        raise InputError(f"The task {task.name} has no hidden reference. Leave out --reference.")
    if reference and reference.exists():
        task.check_reference(reference)
    today = datetime.now(zone_named(time_zone)).date()
    phases_text, end = _phases(phases or defaults.get("phases") or [{"name": "main"}], today)
    contact = contact and contact_address(contact)
    kept_as = _make_folder(folder, reference)
    hidden = f"reference = {_toml(kept_as)}  # the hidden truth: a file or folder that is never served\n"
    written = {**defaults.get("options", {}), **(options or {})}
    if data:
        written["data_hash"] = data.content_hash
        data.publish(folder / "public")
        provide_wheel(folder / "public")
    if strict and "accept_2022" in written:
        written["accept_2022"] = False
    new_ids = f"new_ids = {_toml(strict)}  # whether `evalrs board split` gives users and items random ids\n"
    text = _TEMPLATE.format(
        title=_toml(title or folder.resolve().name or "Leaderboard"),
        contact=_toml(contact),
        data_source=_toml(data.name if data else ""),
        task=_toml(task.name),
        summary=" ".join(task.summary.split()),
        reference=hidden if task.needs_reference else "",
        time_zone=_toml(time_zone),
        counts=_toml(defaults.get("counts", "best")),
        quota=defaults.get("quota_per_day", DEFAULT_QUOTA),
        private_ranking=_toml("on_command" if strict else "at_close"),
        new_ids=new_ids if task.name == HIDDEN_SPLIT else "",
        final=end + timedelta(days=7),
        options=_options(written, task.option_help),
        phases=phases_text,
        upload_mib=task.max_bytes / 2**20,
        limits=Limits(),
    )
    return write_atomic(path, text)


def left_open(task: Task) -> list[str]:
    """How a board of this task can be beaten without `strict`, and the setting that prevents each."""
    risks = {
        "A typed-in file in the 2022 format is ranked, though nothing in it can be checked (accept_2022 = false).": (
            "accept_2022" in task.board_defaults.get("options", {})
        ),
        "The split keeps your ids, whose order and gaps can give targets away (new_ids = true).": (
            task.name == HIDDEN_SPLIT
        ),
        'A closing date that is mistyped into the past publishes any private ranking (private_ranking = "on_command").': (
            task.needs_reference
        ),
    }
    return [risk for risk, applies in risks.items() if applies]


def _make_folder(folder: Path, reference: Path | None) -> str:
    """Create a board's folder, which only its owner can look inside since it will hold addresses and the truth."""
    name = f"reference{file_suffix(reference.name) if reference and reference.is_file() else ''}"
    if reference and not reference.exists():
        raise InputError(f"{reference} does not exist. Check the path after --reference.")
    if reference and folder.resolve().is_relative_to(reference.resolve()):
        raise InputError(f"{folder} is inside the reference. Put the board somewhere else.")
    with explained(f"write {folder}"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if reference and reference.resolve() != (folder / name).resolve():
            if os.path.lexists(folder / name):
                raise InputError(f"{folder / name} exists. Remove it, or leave out --reference.")
            (shutil.copytree if reference.is_dir() else shutil.copyfile)(reference, folder / name)
    return name


def _phases(phases: Sequence[Mapping[str, Any]], start: date) -> tuple[str, date]:
    """Write the phases of a new challenge.toml."""
    blocks = []
    for phase in phases:
        lines = ["[[phases]]", f"name = {_toml(phase['name'])}"]
        if "rescores" in phase:
            lines.append(
                f"rescores = {_toml(phase['rescores'])}  # no uploads: scores its counted entries again"
            )
        else:
            lines += [f"opens = {start}", f"closes = {start + timedelta(days=PHASE_DAYS - 1)}"]
            start += timedelta(days=PHASE_DAYS)
        if phase.get("options"):
            lines.append(f"options = {_toml(phase['options'])}")
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks), start - timedelta(days=1)


def _options(options: Mapping[str, Any], comments: Mapping[str, str]) -> str:
    lines = [
        f"{_key(name)} = {_toml(value)}" + (f"  # {comments[name]}" if name in comments else "")
        for name, value in options.items()
        if value is not None
    ]
    lines += [f"# {name}: {comment}" for name, comment in comments.items() if options.get(name) is None]
    return "".join(f"{line}\n" for line in lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(name)} = {_toml(entry)}" for name, entry in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's scalars are TOML's
