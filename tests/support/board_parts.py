"""For the board's own tests: a task that does as it is told, a mail server, and a served board."""

import email
import email.policy
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from evalrs.errors import InputError
from evalrs.hosting.tasks.base import Column, Scored, Task
from tests.support import free_port, need_module


class Toy(Task):
    """A submission states its own SCORE, to which a phase may add a `bonus`."""

    name = "toy"
    summary = "State a number."
    max_bytes = 1 << 16
    needs_reference = False
    plot_axes = ("SCORE", "COST")

    def __init__(self, *, lower_is_better=False, **defaults):
        self.lower_is_better = lower_is_better
        self.board_defaults = {"quota_per_day": 0, **defaults}

    def columns(self):
        return [Column("SCORE", not self.lower_is_better), Column("COST", higher_is_better=False)]

    def check(self, submission, options):
        if not submission.read_bytes().startswith(b"{"):
            raise InputError(f"{submission} starts with {submission.read_text()[:30]}. Send JSON.")

    def score(self, reference, submission, options):
        asked = json.loads(submission.read_bytes())
        if "fault" in asked:
            raise InputError(asked["fault"])
        if "crash" in asked:
            raise RuntimeError("the truth is 42")
        if "exit" in asked:
            os._exit(3)
        time.sleep(asked.get("sleep", 0))
        value, width = asked["score"] + options.get("bonus", 0), asked.get("width")
        return Scored(
            {"SCORE": value, "COST": asked.get("cost", 0.0)},
            {"SCORE": (value - width, value + width)} if width else {},
            tables={"Parts": [{"name": asked.get("label", "a"), "value": 0.5}]},
            figures={"Shape": asked["svg"]} if "svg" in asked else {},
            private=Scored({"SCORE": asked["private"]}) if "private" in asked else None,
        )


def toy(score=0.0, **more):
    return json.dumps({"score": score, **more}).encode()


def eventually(probe, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def follow(control):
    """Click, and wait until the next page has loaded: a bare click may return before that."""
    with control.page.expect_navigation():
        control.click()


def rows_of(page, table):
    """The text of each cell in the body of a page's table."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{table} tbody tr").evaluate_all(script)


class Mailbox:
    """A real SMTP server on loopback, which can be stopped and started."""

    def __init__(self):
        need_module("aiosmtpd")
        self.port, self.messages, self._controller = free_port(), [], None
        self.replies = {}  # by step ("MAIL", "RCPT" or "DATA") and address. An empty one drops the connection.

    @property
    def settings(self):
        """For `edits`."""
        lines = f'host = "127.0.0.1"\nport = {self.port}\nsecurity = "none"\nsender = "board@example.org"'
        return {"# [mail]": f"[mail]\n{lines}"}

    def start(self, **options):
        from aiosmtpd.controller import Controller

        where = {"hostname": "127.0.0.1", "port": self.port, "server_hostname": "localhost"}
        self._controller = Controller(self, ready_timeout=60, **where, **options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def _refusal(self, server, step, address):
        if (reply := self.replies.get((step, address))) == "":
            server.transport.abort()
        return reply

    async def handle_MAIL(self, server, session, envelope, address, options):
        if (reply := self._refusal(server, "MAIL", address)) is None:
            envelope.mail_from = address
        return reply or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if (reply := self._refusal(server, "RCPT", address)) is None:
            envelope.rcpt_tos.append(address)
        return reply or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if (reply := self._refusal(server, "DATA", envelope.rcpt_tos[0])) is not None:
            return reply
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"

    def texts(self):
        return [message.get_content().replace("\r\n", "\n") for message in self.messages]


@contextmanager
def listening(app):
    """A web application on a real socket of loopback. Yields its address."""
    import uvicorn

    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def served(folder, port):
    """`evalrs board serve` in a process of its own. Yields it once it answers."""
    import requests

    def answers():
        assert process.poll() is None, (folder.parent / "server.log").read_text()
        try:
            return requests.get(f"http://127.0.0.1:{port}/api/v1/challenge", timeout=60).ok
        except requests.ConnectionError:
            return False

    command = [sys.executable, "-m", "evalrs", "board", "serve", str(folder), "--port", str(port)]
    with (folder.parent / "server.log").open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        eventually(answers)
        yield process
    finally:
        process.kill()
        process.wait()
