import re
import smtplib
import ssl
from datetime import timedelta

import pytest

from tests.support import certificate_in
from tests.support.board import Member, need_server
from tests.support.board_parts import toy

need_server()

from evalrs.hosting.board.mail import deliver  # noqa: E402


def member_from(text):
    values = dict(re.findall(r"^([A-Z_]+)=(.*)$", text, re.MULTILINE))
    return Member(values["PARTICIPANT_ID"], "", values["LEADERBOARD_TOKEN"])


def test_a_mail_server_that_is_down_delays_mail_and_loses_none(start_on_each, mailbox):
    host = start_on_each(mailbox.settings)
    host.http.post("/register", data={"name": "Čebele\r\nBcc: x@example.org", "email": "bee@example.org"})
    with pytest.raises(ConnectionRefusedError):
        deliver(host.board)
    mailbox.start()
    assert (deliver(host.board), deliver(host.board)) == (1, 0)
    team = member_from(mailbox.texts()[0])
    mailbox.stop()

    for file in (toy(0.25, width=0.05, private=0.777), b"junk", toy(fault="Row 3 is wrong.")) * 2:
        host.upload(team, file)
    with pytest.raises(ConnectionRefusedError):
        deliver(host.board)
    mailbox.start()
    assert deliver(host.board) == 3  # the retries add none
    _, scored, refused, failed = mailbox.texts()
    assert "SCORE: 0.25000  (95%: 0.20000 to 0.30000)" in scored and "0.777" not in scored
    assert "upload starts with junk" in refused and "Row 3 is wrong." in failed
    for message in mailbox.messages:
        assert message.recipients == ["bee@example.org"] and "ebele" not in str(message.items())
    assert scored.startswith("Team: Čebele Bcc: x@example.org\n")


def test_one_refused_mail_waits_and_holds_up_no_other(start, mailbox):
    host = start(mailbox.settings)
    mailbox.start()
    mailbox.replies = {("DATA", "a@example.org"): "452 Mailbox full"}
    for name in "ab":
        host.http.post("/register", data={"name": name, "email": f"{name}@example.org"})
    assert deliver(host.board) == 1
    mailbox.replies = {}
    assert deliver(host.board) == 0
    host.time = host.board.now() + timedelta(minutes=2)
    assert deliver(host.board) == 1
    assert [team["tokens"] for team in host.organizer.teams()] == [1, 1]


def test_a_lost_token_is_sent_again_without_telling_who_is_registered(start, mailbox):
    host = start(mailbox.settings)
    mailbox.start()
    team = host.team("A", "a@example.org")
    pages = {host.http.post("/resend", data={"email": f"{name}@example.org"}).text for name in "aaaaab"}
    assert len(pages) == 1 and deliver(host.board) == 3
    for member in (team, member_from(mailbox.texts()[0])):
        assert host.send(member, toy()).status_code == 202


def registered(start, mailbox, replies):
    host, mailbox.replies = start(mailbox.settings), replies
    mailbox.start()
    for name in "ab":
        host.http.post("/register", data={"name": name, "email": f"{name}@example.org"})
    return host


def tokens(host):
    return {team["name"]: team["tokens"] for team in host.organizer.teams()}


@pytest.mark.parametrize("step", ["RCPT", "DATA"])
def test_a_mail_that_is_refused_for_good_is_logged_and_not_tried_again(start, mailbox, step):
    host = registered(start, mailbox, {(step, "a@example.org"): "550 No such user"})
    assert deliver(host.board) == 1 and "No such user" in host.organizer.log()[-1]["action"]
    mailbox.replies, host.time = {}, host.board.now() + timedelta(days=2)
    assert deliver(host.board) == host.organizer.backlog()["mails_to_send"] == 0
    assert tokens(host) == {"a": 0, "b": 1}


@pytest.mark.parametrize(
    ("step", "reply"),
    [("MAIL", "530 Log in first"), ("RCPT", "421 Closing"), ("DATA", "421 Closing"), ("DATA", "")],
)
def test_a_session_that_ends_early_leaves_no_token_and_loses_no_mail(start, mailbox, step, reply):
    address = "board@example.org" if step == "MAIL" else "a@example.org"
    host = registered(start, mailbox, {(step, address): reply})
    with pytest.raises(OSError):
        deliver(host.board)
    assert tokens(host) == {"a": 0, "b": 0}
    mailbox.replies, host.time = {}, host.board.now() + timedelta(minutes=2)
    assert deliver(host.board) == 2 and tokens(host) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("password", "without"), [("sesame", []), ("sézame 芝麻", ["LOGIN"]), ("sézame 芝麻", ["PLAIN"])]
)
def test_starttls_checks_the_certificate_and_logs_in(
    start, mailbox, tmp_path, monkeypatch, password, without
):
    from aiosmtpd.smtp import AuthResult

    authority, own = certificate_in(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"me", password.encode()), handled=False)

    login = {"auth_required": True, "authenticator": check, "auth_exclude_mechanism": without}
    mailbox.start(tls_context=context, require_starttls=True, **login)
    host = start({**mailbox.settings, 'security = "none"': 'security = "starttls"\nuser = "me"'})
    host.upload(host.team("A"), toy())
    monkeypatch.setenv("EVALRS_SMTP_PASSWORD", f"{password}!")
    with pytest.raises(ssl.SSLCertVerificationError):
        deliver(host.board)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with pytest.raises(smtplib.SMTPAuthenticationError):  # a 535 is about the password, so the mail waits
        deliver(host.board)
    monkeypatch.setenv("EVALRS_SMTP_PASSWORD", password)
    assert deliver(host.board) == 1


@pytest.mark.parametrize("reply", ["550 Sender unknown", "553 5.7.1 Not allowed"])
def test_a_refusal_of_the_boards_own_address_keeps_every_mail_due(start_on_each, mailbox, reply):
    host = registered(start_on_each, mailbox, {("MAIL", "board@example.org"): reply})
    for _ in range(3):
        with pytest.raises(smtplib.SMTPSenderRefused):
            deliver(host.board)
    assert tokens(host) == {"a": 0, "b": 0}
    assert [reply[4:] in mail["error"] for mail in host.organizer.undelivered_mail()] == [True, True]
    mailbox.replies = {}
    assert deliver(host.board) == 2 and tokens(host) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("step", "reply", "kept"),
    [
        ("RCPT", "550 5.1.0 Sender address rejected: User unknown", 1),
        ("RCPT", "554 5.7.1 Relay access denied", 1),
        ("DATA", "554 Not verified: Board@example.org", 1),
        ("RCPT", "550 <sender@example.org>: No such user", 0),
    ],
)
def test_a_mail_is_kept_if_a_later_step_objects_to_the_boards_address(start, mailbox, step, reply, kept):
    host = registered(start, mailbox, {(step, "a@example.org"): reply})
    assert deliver(host.board) == 1
    mailbox.replies, host.time = {}, host.board.now() + timedelta(minutes=2)
    assert deliver(host.board) == kept
