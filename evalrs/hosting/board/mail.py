"""What the board writes to teams, and sending it. A mail waits until the server takes it, or refuses it for good."""

import base64
import hashlib
import logging
import os
import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from typing import TYPE_CHECKING, Any

from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import Config, Mail
from evalrs.hosting.board.entities import Entry, Team
from evalrs.hosting.board.store import outbox, teams
from evalrs.hosting.board.text import local_time
from evalrs.hosting.tasks.base import Scored
from evalrs.io.wording import excerpt, typeset

if TYPE_CHECKING:
    from sqlalchemy import Connection

logger = logging.getLogger(__name__)

PASSWORD_VARIABLE = "EVALRS_SMTP_PASSWORD"
BATCH = 200
# A token's line must reach the team unbroken, however the mail is read.
_POLICY = SMTP.clone(max_line_length=200, cte_type="7bit")
_LOGGED_IN = 235
_GO_ON = 334
_CLOSING = 421
_LOGIN_NEEDED = 530  # SMTP replies


def settings_for(config: Config, team: Team, email: str, token: str) -> str:
    """The lines of a team's upload.env."""
    lines = [f"EMAIL={email}"] if email else []
    lines += ["UPLOAD=1", f"LEADERBOARD_URL={config.url}", f"PARTICIPANT_ID={team.id}"]
    return "\n".join([*lines, f"LEADERBOARD_TOKEN={token}"])


def token_letter(config: Config, team: Team, email: str, token: str) -> str:
    return (
        f"Your team is registered for {config.title}.\n\n"
        "Paste these lines into upload.env, and keep them out of version control:\n\n"
        f"{settings_for(config, team, email, token)}\n\n"
        f"Then send a file with `evalrs upload FILE`, or at {config.url}/submit\n"
        "If you did not ask for this mail, ignore it.\n"
    )


def entry_letter(config: Config, entry: Entry, scored: Scored | None) -> tuple[str, str]:
    """The subject and the text. A private score is never in it."""
    arrived = f"{local_time(entry.arrived_at, config.zone)} {config.time_zone}"
    lines = [
        f"Entry {entry.id}: {entry.label or entry.file_name}",
        f"Arrived: {arrived}",
        f"Phase: {entry.phase or 'none'}",
        "",
    ]
    if scored is None:
        lines += [entry.fault or "", "", "This entry has no rank and takes nothing from your quota."]
        return f"entry {entry.id} failed", "\n".join(lines) + "\n"
    for name, value in scored.metrics.items():
        interval = scored.intervals.get(name)
        bounds = f"  (95%: {typeset(interval[0])} to {typeset(interval[1])})" if interval else ""
        lines.append(f"{name}: {typeset(value)}{bounds}")
    lines += [f"{name}: not computed. {reason}" for name, reason in scored.not_computed.items()]
    lines += ["", *scored.notes, f"Details: {config.url}/entries/{entry.id}"]
    return f"entry {entry.id} is scored", "\n".join(lines) + "\n"


def ban_letter(config: Config, banned: bool) -> tuple[str, str]:
    """The subject and the text that tell a team of its ban, or of the end of it."""
    if banned:
        return "your team is banned", f"{ban_notice(config)}\n"
    return (
        "your team is readmitted",
        "The organizer has lifted the ban. Your entries and tokens count again.\n",
    )


def ban_notice(config: Config) -> str:
    return (
        f"The organizer has banned your team: its entries are hidden, and it can send no more. {config.ask}"
    )


def deliver(board: Board) -> int:
    """Send what is due, and return how many went. Raises `OSError` if the mail server is down."""
    config = board.config
    with board.database.reading() as connection:
        due = outbox.due(connection, board.now(), limit=BATCH)
    if not due or config.mail is None:
        return 0
    with _session(config.mail) as server:
        return sum(_send(board, config, config.mail, server, mail) for mail in due)


@contextmanager
def _session(settings: Mail) -> Iterator[smtplib.SMTP]:
    name = settings.sender.partition("@")[2]
    address = (settings.host, settings.port, name)
    if settings.security == "tls":
        server: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=20, context=ssl.create_default_context())
    else:
        server = smtplib.SMTP(*address, timeout=20)
    with server:
        if settings.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if settings.user:
            _log_in(server, settings.user, os.environ.get(PASSWORD_VARIABLE, ""))
        yield server


def _log_in(server: smtplib.SMTP, user: str, password: str) -> None:
    """SASL takes UTF-8 (RFC 4616), but smtplib sends only ASCII."""
    if (user + password).isascii():
        server.login(user, password)
        return
    server.ehlo_or_helo_if_needed()
    plain = "PLAIN" in server.esmtp_features.get("auth", "").upper().split()
    code, reply = server.docmd("AUTH", "PLAIN" if plain else "LOGIN")
    for answer in [f"\0{user}\0{password}"] if plain else [user, password]:
        if code == _GO_ON:
            code, reply = server.docmd(base64.b64encode(answer.encode(errors="surrogateescape")).decode())
    if code != _LOGGED_IN:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _send(board: Board, config: Config, settings: Mail, server: smtplib.SMTP, mail: Any) -> bool:
    """Send one e-mail of the outbox, and record the outcome."""
    body = mail.body
    token = None
    if body is None:  # made only now, so that the database never holds a token in the clear
        with board.database.writing() as connection:
            token = teams.issue_token(connection, mail.team_id, board.now())
        body = token_letter(config, Team(mail.team_id, mail.name), mail.email, token)
    try:
        server.send_message(_message(config, settings, mail, body), settings.sender, [mail.email])
    except Exception as error:
        code, reply = _refusal(error)
        no_mail_can_go = isinstance(error, smtplib.SMTPSenderRefused)
        with board.database.writing() as connection:
            if token:
                teams.revoke_token(connection, token)
            if no_mail_can_go:  # it stays due, to go as soon as the organizer has mended [mail]
                outbox.postpone(connection, mail.id, board.now(), excerpt(str(error)))
            else:
                for_good = code >= 500 and not _blames_the_board(reply, settings)
                _put_off(connection, mail, error, board.now(), for_good=for_good)
        if no_mail_can_go or code in (0, _CLOSING):  # the session is of no more use
            raise
        return False
    with board.database.writing() as connection:
        outbox.mark_sent(connection, mail.id)
    return True


def _refusal(error: Exception) -> tuple[int, str]:
    """The server's reply to this mail. The code is 0 if there was none, or if it only wants a login first."""
    reply: bytes | str
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, reply = next(iter(error.recipients.values()))
    elif isinstance(error, smtplib.SMTPDataError):
        code = error.smtp_code
        reply = error.smtp_error
    else:
        return 0, ""
    return 0 if code == _LOGIN_NEEDED else code, str(reply)


def _blames_the_board(reply: str, settings: Mail) -> bool:
    """Whether a refusal is about the board's own address. Many servers object to it only at a later step."""
    words = re.sub(r"\S*@\S*", "", reply)  # a team's address may hold any word
    return settings.sender in reply.lower() or bool(re.search("sender|relay", words, re.IGNORECASE))


def _put_off(connection: "Connection", mail: Any, error: Exception, now: datetime, *, for_good: bool) -> None:
    logger.warning("A mail to team %s was not taken: %s", mail.team_id, error)
    wait = timedelta(minutes=min(2 ** min(mail.attempts, 11), 24 * 60))
    outbox.postpone(connection, mail.id, None if for_good else now + wait, excerpt(str(error)))
    if for_good:
        action = f"refused for good the mail {mail.subject!r} to team {mail.team_id}: {error}"
        teams.log(connection, "the mail server", action, now)


def _message(config: Config, settings: Mail, mail: Any, body: str) -> EmailMessage:
    """Compose an e-mail. No header holds anything that a team wrote, except its checked address."""
    message = EmailMessage(_POLICY)
    message["From"] = settings.sender
    message["To"] = mail.email
    message["Subject"] = f"{' '.join(config.title.split())}: {mail.subject}"
    message["Date"] = format_datetime(mail.created_at)
    # The same on a resend after a crash, so that the team's mailbox can drop the double.
    identity = hashlib.sha256(f"{mail.id} {mail.team_id} {body}".encode()).hexdigest()[:32]
    message["Message-ID"] = f"<{identity}@{settings.sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(f"Team: {mail.name}\n\n{body}")
    return message
