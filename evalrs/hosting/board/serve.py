"""`evalrs board serve`: the web application, and one thread each for scoring, mail and the bucket."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import filelock

from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.hosting.board import mail
from evalrs.hosting.board.board import Board
from evalrs.hosting.board.config import CONFIG_NAME
from evalrs.hosting.board.create import RESULT_FILES
from evalrs.hosting.board.intake import Intake
from evalrs.hosting.board.scorer import Scorer
from evalrs.hosting.board.scoring_process import ScoringProcess
from evalrs.hosting.board.starter_kit import provide_wheel
from evalrs.hosting.board.web.app import create_app
from evalrs.io.files import explained

logger = logging.getLogger(__name__)

LONGEST_PAUSE = 60


def _repeat(
    name: str, work: Callable[[], object], seconds: float, stop: threading.Event, wake: threading.Event
) -> None:
    """Run `work` at intervals until stopped. Whatever goes wrong, say so and try again, less and less often."""
    pause = seconds
    while not stop.is_set():
        try:
            work()
        except Exception as error:
            pause = min(pause * 2, max(seconds, LONGEST_PAUSE))
            logger.error(
                "%s failed, and will be tried again in %g s: %s: %s", name, pause, type(error).__name__, error
            )
            stop.wait(pause)
        else:
            pause = seconds
            if wake.wait(seconds) and wake is not stop:
                wake.clear()


@contextmanager
def background_work(board: Board) -> Iterator[None]:
    """Run scoring, e-mail and the bucket's intake beside the web server."""
    process = ScoringProcess()
    stop = threading.Event()
    scorer = Scorer(board, process)
    jobs: list[tuple[str, Callable[[], object], float, threading.Event]] = [
        ("Scoring", scorer.drain, 1, board.arrivals),
        ("Sending mail", lambda: mail.deliver(board), 1, stop),
    ]
    if bucket := board.config.s3:
        jobs.append(("Reading the bucket", Intake(board, bucket).poll, bucket.poll_seconds, stop))
    threads = [
        threading.Thread(target=_repeat, args=(name, work, seconds, stop, wake), name=name, daemon=True)
        for name, work, seconds, wake in jobs
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        scorer.stopping = True
        stop.set()
        board.arrivals.set()
        process.close()
        for thread in threads:
            thread.join(5)
        process.close()  # in case the scorer began one more job as we stopped


@contextmanager
def _only_server(board: Board) -> Iterator[None]:
    try:
        held = filelock.FileLock(board.folder / "serve.lock").acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(f"{board.folder} is being served already. Stop that server first.") from error
    with held:
        yield


def _listen(host: str, port: int) -> socket.socket:
    with explained(f"listen on {host}, port {port}", "Try another --port."):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _prepare_guide(board: Board) -> None:
    """See to it that a team can follow the page "Take part" to an entry."""
    config = board.config
    if config.contact == "" and config.server.is_open_to_others:
        raise InputError(
            f"Teams would have nobody to ask for a token or for help. In {board.folder / CONFIG_NAME}, "
            "set contact to your e-mail address or to the URL of a page."
        )
    if config.task == RESULT_FILES:
        provide_wheel(board.folder / "public")  # evalrs may have been upgraded since `board init`


def serve(board: Board, *, host: str | None = None, port: int | None = None) -> None:
    """Run until interrupted."""
    uvicorn = require("uvicorn", extra="server")
    require("python_multipart", extra="server")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    settings = board.config.server
    settings = settings.model_copy(update={"host": host or settings.host, "port": port or settings.port})
    board.config.server = settings
    _prepare_guide(board)
    with _only_server(board), _listen(settings.host, settings.port) as listener, background_work(board):
        for notice in board.describe(board.phase().name):
            print(notice)
        if board.config.mail is None:
            print("No mail server is set: issue tokens with `evalrs board team token`.")
        if board.config.contact == "":
            print(
                f"Only this machine can reach the board. Set contact in {CONFIG_NAME} to open it to others."
            )
        print(f"Your own pages are at {board.config.url}/organizer, behind `evalrs board organizer-token`.")
        print(f"Serving {board.config.title} at {board.config.url} (Ctrl-C stops it)", flush=True)
        options = {"log_level": "warning", "server_header": False, "timeout_graceful_shutdown": 10}
        uvicorn.Server(uvicorn.Config(create_app(board), **options)).run([listener])
