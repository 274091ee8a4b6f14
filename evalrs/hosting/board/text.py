"""Names, addresses and messages that come from strangers."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo

from evalrs.errors import InputError
from evalrs.io.wording import JOINERS, printable

MAX_NAME = 60
TEAM_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_ATOMS = r"[A-Za-z0-9_'+%-]+(\.[A-Za-z0-9_'+%-]+)*"
_ADDRESS = re.compile(rf"{_ATOMS}@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")


def team_name(text: str) -> str:
    name = _one_line(text)
    if not name_key(name) or len(name) > MAX_NAME or printable(name) != name:
        raise InputError(f"A team's name has 1 to {MAX_NAME} visible characters. Choose another name.")
    return name


def entry_label(text: str) -> str:
    """A team's label for an entry, on one line. It may be empty."""
    label = _one_line(text)
    if len(label) > MAX_NAME or printable(label) != label:
        raise InputError(f"A label has up to {MAX_NAME} visible characters. Choose another label.")
    return label


def _one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def pasted_token(text: str) -> str:
    """The token in what a team pasted: the token alone, its line of upload.env, or all of that file."""
    line = re.search(r"""LEADERBOARD_TOKEN\s*=\s*["']?(\w+)""", text)
    return line[1] if line else text.strip()


def name_key(name: str) -> str:
    """Names that differ only in case, spacing, joiners or letter width are one name."""
    return "".join(unicodedata.normalize("NFKC", JOINERS.sub("", name)).casefold().split())


def email_address(text: str) -> str:
    address = text.strip()
    if len(address) > 254 or not _ADDRESS.fullmatch(address):
        raise InputError("That is not one e-mail address. Write it like name@example.org.")
    return address.lower()


def contact_address(text: str) -> str:
    """Where teams reach the organizer: an e-mail address, or the URL of a page."""
    contact = text.strip()
    if not (_ADDRESS.fullmatch(contact) or re.fullmatch(r"https?://[!-~]+", contact)):
        raise InputError("A contact is an e-mail address or a URL. Write it like name@example.org.")
    return contact


def file_suffix(file_name: str) -> str:
    """The only part of an upload's name that a task sees. The rest may hold an e-mail address."""
    found = re.search(r"(\.[a-z]{2,7}\.(gz|bz2|xz|zst)|\.[a-z0-9]{1,8})\Z", file_name[-20:].lower())
    return found[0] if found else ""


def local_time(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def local_deadline(moment: datetime, zone: tzinfo) -> str:
    """Midnight is named by the day that it ends, as the organizer wrote it."""
    local = moment.astimezone(zone)
    return (
        f"the end of {local.date() - timedelta(days=1)}"
        if local.time() == time()
        else local_time(moment, zone)
    )


def aligned(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A table for the terminal, in plain text."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (headings, *rows)]
    columns = []
    for column in zip(*cells, strict=True):
        numeric = all(re.fullmatch(r"[-\d.,%]+", cell) for cell in column[1:])
        width = max(map(len, column))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
