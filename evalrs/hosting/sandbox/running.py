"""A started program: talk to it line by line or wait for its end, while what it uses is measured from outside."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from evalrs.executors.children import kill_tree
from evalrs.hosting.sandbox.bubblewrap import SCRATCH, walk
from evalrs.hosting.sandbox.limits import Breach, Limits, Outcome, Stopped

_BLOCK = 4096  # what an empty file is charged

_POLL_SECONDS = 0.1


class Watch:
    """Measures a program and its children against their limits."""

    def __init__(self, pid: int, limits: Limits, writable: Sequence[Path], *, confined: bool) -> None:
        self.root = psutil.Process(pid)
        self.limits = limits
        self.writable = writable
        self.confined = confined
        self.next_disk_check = 0.0

    def family(self) -> list[psutil.Process]:
        try:
            return [self.root, *self.root.children(recursive=True)]
        except psutil.Error:
            return []

    def breach(self) -> Breach | None:
        """Return the limit that the program has passed, if any."""
        family = self.family()[2 if self.confined else 0 :]  # the first two are bubblewrap itself
        usage = [_usage(process) for process in family]
        if sum(threads for threads, _ in usage) > self.limits.processes:
            return "processes"
        # Forked workers share pages. Counting each page once is slow, so it is only the second opinion.
        resident = [size for _, size in usage]
        if sum(resident) > self.limits.memory and sum(map(_own_share, family, resident)) > self.limits.memory:
            return "memory"
        if self.confined and family and self._scratch_is_full(family[0].pid):
            return "disk"
        if self.writable and (start := time.monotonic()) >= self.next_disk_check:
            full = self.disk_is_full(family)
            self.next_disk_check = start + 10 * (time.monotonic() - start)
            return "disk" if full else None
        return None

    def disk_is_full(self, family: Sequence[psutil.Process] = ()) -> bool:
        try:
            paths = [each for root in self.writable for each in (str(root), *walk(root))]
        except OSError:  # a folder that cannot be listed could hold anything
            return True
        used = sum(_size(path) for path in paths) + _deleted_but_open(family)
        return used > self.limits.disk

    def _scratch_is_full(self, pid: int) -> bool:
        for folder in (SCRATCH, "/dev/shm"):
            with suppress(OSError):
                inside = f"/proc/{pid}/root{folder}"
                # Until the sandbox is set up, that path leads to the machine's own folder.
                if os.path.exists(folder) and os.stat(inside).st_dev == os.stat(folder).st_dev:
                    continue
                space = os.statvfs(inside)
                files = space.f_files - space.f_ffree
                used = (space.f_blocks - space.f_bfree) * space.f_frsize
                if used >= self.limits.disk or files * _BLOCK > self.limits.disk:
                    return True
        return False


def _usage(process: psutil.Process) -> tuple[int, int]:
    """Threads, and bytes of memory other than mapped files, which the kernel can drop."""
    try:
        if not psutil.LINUX:
            return process.num_threads(), process.memory_info().rss
        threads = os.listdir(f"/proc/{process.pid}/task")
        # The first thread may have ended, and then reports no memory.
        status = Path(f"/proc/{process.pid}/task/{threads[-1]}/status")
        return len(threads), _kibibytes(status, (b"RssAnon:", b"RssShmem:", b"VmSwap:", b"VmPTE:"))
    except (OSError, IndexError, psutil.Error):
        return 0, 0


def _own_share(process: psutil.Process, resident: int) -> int:
    try:
        rollup = Path(f"/proc/{process.pid}/smaps_rollup")
        return _kibibytes(rollup, (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:")) or resident
    except OSError:
        return _usage(process)[1]


def _kibibytes(path: Path, keys: tuple[bytes, ...]) -> int:
    return 1024 * sum(
        int(line.split()[1]) for line in path.read_bytes().split(b"\n") if line.startswith(keys)
    )


def _size(path: str) -> int:
    try:
        return max(os.lstat(path).st_size, _BLOCK)
    except OSError:
        return 0


def _deleted_but_open(family: Sequence[psutil.Process]) -> int:
    sizes = {}
    for process in family:
        with suppress(OSError):
            for name in os.listdir(f"/proc/{process.pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{process.pid}/fd/{name}")
                    if status.st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_size
    return sum(sizes.values())


class Running:
    """A confined program that has been started."""

    def __init__(self, process: "subprocess.Popen[bytes]", watch: Watch) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin = process.stdin
        self._watch = watch
        self._started = time.monotonic()
        self._breach: Breach | None = None
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._printed = 0
        self._stdout_ended = False
        self._news = threading.Condition()
        self._ended = threading.Event()
        self._outcome: Outcome | None = None
        self._threads = [
            threading.Thread(target=self._drain, args=(process.stdout, self._stdout), daemon=True),
            threading.Thread(target=self._drain, args=(process.stderr, self._stderr), daemon=True),
            threading.Thread(target=self._supervise, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def send(self, line: str) -> None:
        """Write one line to its stdin. Raises `Stopped` if it has ended."""
        unsent = memoryview(f"{line}\n".encode())
        try:
            while unsent:
                unsent = unsent[self._stdin.write(unsent) :]
        except (OSError, ValueError):
            raise Stopped(self.finish()) from None

    def receive(self) -> str:
        """The next line of its stdout. Raises `Stopped` if it ends first, as it does at the time limit."""
        with self._news:
            searched = 0
            while (end := self._stdout.find(b"\n", searched)) < 0 and not self._stdout_ended:
                searched = len(self._stdout)
                self._news.wait()
            if end >= 0 and self._breach is None:
                line = self._stdout[:end].decode(errors="replace")
                del self._stdout[: end + 1]
                return line
        raise Stopped(self.finish())

    def finish(self) -> Outcome:
        """Close its stdin and wait for its end."""
        if self._outcome is None:
            with suppress(OSError):
                self._stdin.close()
            self._process.wait()
            seconds = time.monotonic() - self._started
            self._ended.set()
            if not self._watch.confined:
                kill_tree(self._process.pid, reaped=True)
            for thread in self._threads:
                # In a sandbox the pipes close when the last process is gone. Outside, one may have got away.
                thread.join(None if self._watch.confined else 5)
            self._outcome = Outcome(
                exit_code=self._process.returncode,
                breach=self._breach or ("disk" if self._watch.disk_is_full() else None),
                stdout=bytes(self._stdout),
                stderr=bytes(self._stderr),
                seconds=seconds,
                limits=self._watch.limits,
            )
        return self._outcome

    def kill(self, breach: Breach | None = None) -> None:
        self._breach = self._breach or breach
        family = self._watch.family()
        # When a sandbox's first process dies, the kernel ends all the others, and then bubblewrap returns.
        if family:
            kill_tree(family[self._watch.confined and len(family) > 1].pid)

    def _drain(self, pipe: IO[bytes], kept: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                with self._news:
                    room = self._watch.limits.output - self._printed
                    self._printed += len(chunk)
                    kept += chunk[: max(room, 0)]
                    self._news.notify_all()
                if len(chunk) > room >= 0:
                    self.kill("output")
        with self._news:
            self._stdout_ended |= kept is self._stdout
            self._news.notify_all()

    def _supervise(self) -> None:
        while not self._ended.wait(_POLL_SECONDS) and self._process.poll() is None:
            late = time.monotonic() - self._started > self._watch.limits.seconds
            if breach := self._breach or ("time" if late else self._watch.breach()):
                self.kill(breach)
