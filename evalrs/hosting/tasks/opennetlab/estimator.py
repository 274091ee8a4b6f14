"""Running a submitted estimator. The trace, the simulator and the score all stay outside its sandbox."""

import ast
import json
import math
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from evalrs.errors import InputError
from evalrs.hosting.sandbox.bubblewrap import python_paths
from evalrs.hosting.sandbox.limits import GIB, MIB, Limits, Stopped
from evalrs.hosting.sandbox.runner import Sandbox
from evalrs.hosting.sandbox.running import Running
from evalrs.hosting.tasks.bundle import Bundle, refusal
from evalrs.hosting.tasks.opennetlab.network import Packet
from evalrs.hosting.tasks.opennetlab.simulator import HEADER_BYTES, Estimate
from evalrs.io.wording import printable

ENTRY_FILE = "BandwidthEstimator.py"
_PAYLOAD_TYPE = 125
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def entry_file(bundle: Bundle) -> str | None:
    """The board renames uploads, so a bare Python file counts whatever its name."""
    if bundle.names == [bundle.name] and bundle.ending_in(".py"):
        return bundle.name
    return ENTRY_FILE if ENTRY_FILE in bundle.names else None


def check_estimator(bundle: Bundle) -> None:
    """Parses the code, and runs none of it."""
    name = entry_file(bundle)
    if name is None:
        raise bundle.fault(f"it has no {ENTRY_FILE}. Put that file at the top of the zip.")
    document = bundle.document(name, limit=MIB)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(document.content)
    except SyntaxError as error:
        raise document.fault(f"this is not valid Python ({error.msg}). Correct it.", error.lineno) from None
    except (ValueError, RecursionError, MemoryError):
        raise document.fault("this cannot be read as Python. Save it as UTF-8 text.") from None
    if b"Estimator" not in document.content:
        raise document.fault("it has no class Estimator. Define it there.")


class SandboxedEstimator:
    """A submitted estimator, called through a pipe into its sandbox."""

    def __init__(self, folder: Path, sandbox: Sandbox) -> None:
        self._folder = folder
        self._sandbox = sandbox

    @contextmanager
    def call(self) -> Iterator[Estimate]:
        """A new process for one call. It knows nothing of the last."""
        guest = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")
        with self._sandbox.start([sys.executable, "-B", "-c", guest, self._folder]) as running:
            yield partial(_ask, running)


@contextmanager
def sandboxed(
    bundle: Bundle, *, hide: Path, seconds: float, allow_unconfined: bool
) -> Iterator[SandboxedEstimator]:
    """Start a submitted estimator in the sandbox. `hide` is the reference. `seconds` is the time that each call may
    take by the clock.
    """
    with tempfile.TemporaryDirectory(prefix="evalrs-estimator-") as scratch:
        folder = Path(scratch).resolve() / "estimator"
        limits = Limits(seconds=seconds, memory=2 * GIB, processes=64, output=MIB, disk=256 * MIB)
        sandbox = Sandbox(
            read_only=[*python_paths(), folder],
            environment=_ENVIRONMENT,
            limits=limits,
            allow_unconfined=allow_unconfined,
        )
        sources = [bundle.path(name).resolve() for name in bundle.names]
        if sandbox.shows(hide) or any(source.is_relative_to(hide.resolve()) for source in sources):
            raise refusal(
                f"The estimator could read {hide.name}. Keep the traces apart from the submission, "
                "and out of Python's and the system's folders.",
                hidden=True,
            )
        entry = entry_file(bundle)
        for name in bundle.names:
            bundle.copy(name, folder / (ENTRY_FILE if name == entry else name))
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
        yield SandboxedEstimator(folder, sandbox)


def _ask(running: Running, packets: list[Packet]) -> float:
    try:
        running.send(json.dumps([_stats(packet) for packet in packets]))
    except Stopped as stop:
        # It may have said why before it ended.
        raise _failure(stop.outcome.stdout.decode(errors="replace"), stop) from None
    try:
        line = running.receive()
    except Stopped as stop:
        raise _failure("", stop) from None
    reply = _parsed(line)
    if isinstance(reply, float) and 0 <= reply < math.inf:
        return reply
    raise _failure(line, None)


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _failure(line: str, stop: Stopped | None) -> InputError:
    reply = _parsed(line)
    if isinstance(reply, str):
        what = f"failed: {printable(reply[:300])}"
    else:
        what = stop.outcome.reason if stop else "gave a reply that is not an estimate"
    return InputError(f"The estimator {what}. Try it on a trace of your own with `evalrs task score`.")


def _stats(packet: Packet) -> dict[str, float]:
    return {
        "send_time_ms": packet.sent_ms,
        "arrival_time_ms": packet.arrived_ms,
        "payload_type": _PAYLOAD_TYPE,
        "sequence_number": packet.sequence % (1 << 16),
        "ssrc": packet.ssrc,
        "padding_length": 0,
        "header_length": HEADER_BYTES,
        "payload_size": packet.payload,
    }
