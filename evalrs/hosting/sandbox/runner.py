"""Running a stranger's program where it can reach nothing but what it is shown."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalrs.hosting.sandbox import bubblewrap
from evalrs.hosting.sandbox.bubblewrap import seccomp_filter
from evalrs.hosting.sandbox.limits import Limits, Outcome, SandboxUnavailable
from evalrs.hosting.sandbox.running import Running, Watch
from evalrs.io.files import StrPath, explained


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """The recipe for a sandbox. Each `run` or `start` makes a new one, which keeps nothing from the last.

    The program sees the system's programs and libraries, and `read_only` and `writable` at their own paths.
    It starts in an empty scratch folder, which is also its `HOME` and `TMPDIR`. Of the caller's environment
    it gets nothing.

    `allow_unconfined` matters only on a machine that has no sandbox. There the program then runs with the
    caller's rights, under the same watch on its limits.
    """

    read_only: Sequence[StrPath] = ()
    writable: Sequence[StrPath] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    network: bool = False
    allow_unconfined: bool = False

    def run(self, command: Sequence[StrPath]) -> Outcome:
        with self.start(command) as running:
            return running.finish()

    @contextmanager
    def start(self, command: Sequence[StrPath]) -> Iterator[Running]:
        """Start the program for a conversation. Whatever still runs at the end of the block is killed."""
        with self._launch(command, confined=is_confined(allow_unconfined=self.allow_unconfined)) as running:
            yield running

    def shows(self, path: StrPath) -> bool:
        """Whether a confined program could see this path."""
        roots = (*bubblewrap.SYSTEM, *self.read_only, *self.writable)
        return any(Path(path).resolve().is_relative_to(Path(root).resolve()) for root in roots)

    @contextmanager
    def _launch(self, command: Sequence[StrPath], *, confined: bool) -> Iterator[Running]:
        """Start a command under the limits, and clean up after it."""
        writable = _absolute(self.writable)
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalrs-sandbox-")))
            prefix, descriptors = self._confinement(home, stack) if confined else ([], [])
            scratch = bubblewrap.SCRATCH if confined else str(home)
            basics = {"PATH": bubblewrap.SYSTEM_PATH, "HOME": scratch, "TMPDIR": scratch, "LANG": "C.UTF-8"}
            with explained(f"start {command[0]}", "Check the path."):
                process = subprocess.Popen(
                    [*prefix, *command],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=home,
                    env={**basics, **self.environment},
                    pass_fds=descriptors,
                    start_new_session=True,
                )
            watched = writable if confined else [*writable, home]
            running = Running(process, Watch(process.pid, self.limits, watched, confined=confined))
            try:
                yield running
            finally:
                running.kill()
                running.finish()

    def _confinement(self, home: Path, stack: ExitStack) -> tuple[list[str], list[int]]:
        """Return the command prefix that confines a program, and the descriptors that it needs."""
        line = [bubblewrap.program("bwrap")]
        read_only = _absolute(self.read_only)
        writable = _absolute(self.writable)
        guest = bubblewrap.guest_id()
        for path in read_only:
            bubblewrap.check_readable(path, guest)
        for path in writable:
            bubblewrap.check_readable(path, None)
            if guest is not None:
                stack.callback(bubblewrap.hand_over, path, path.stat().st_uid, path.stat().st_gid)
                bubblewrap.hand_over(path, guest, guest)
        bubblewrap.write_accounts(home, guest)
        (home / "filter").write_bytes(seccomp_filter())
        descriptor = stack.enter_context((home / "filter").open("rb")).fileno()
        line += bubblewrap.isolation(guest=guest, network=self.network, filter_fd=descriptor)
        line += bubblewrap.mounts(
            read_only=read_only, writable=writable, network=self.network, disk=self.limits.disk, home=home
        )
        line += ["--chdir", bubblewrap.SCRATCH, "--", *bubblewrap.restraints(self.limits, guest)]
        return line, [descriptor]


def is_confined(*, allow_unconfined: bool = False) -> bool:
    """Return True where the sandbox works. Elsewhere return False if that is allowed, and otherwise refuse."""
    try:
        _try_sandbox(bubblewrap.program("bwrap"))
    except SandboxUnavailable as error:
        if allow_unconfined:
            return False
        raise SandboxUnavailable(
            f"There is no sandbox on this machine: {error}. {_hint(str(error))} To run a stranger's code with all "
            "of your own rights instead, on a machine that you can throw away, pass --allow-unconfined."
        ) from None
    return True


def _hint(failure: str) -> str:
    if re.search("uid map: Permission denied|RTM_NEWADDR: Operation not permitted", failure):
        return (
            "That is how AppArmor's restriction of user namespaces shows, on Ubuntu 24.04 and later. Give bwrap an "
            "AppArmor profile with `userns,` (see docs/reference/verification.md), or lift the restriction until "
            "the next boot: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    return "Install bubblewrap 0.6 or later (`apt install bubblewrap`) and allow user namespaces."


@functools.cache
def _try_sandbox(bwrap: str) -> None:
    with Sandbox(limits=Limits(seconds=60))._launch(["true"], confined=True) as running:
        outcome = running.finish()
    if not outcome.ok:
        raise SandboxUnavailable(f"{bwrap} {outcome.reason} ({outcome.tail(1)})")


def _absolute(paths: Sequence[StrPath]) -> list[Path]:
    return list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))
