"""The command line that confines a program: what it is shown, and the system calls that it may not make."""

import errno
import functools
import os
import platform
import secrets
import shutil
import stat
import struct
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from evalrs.errors import InputError
from evalrs.hosting.sandbox.limits import GIB, Limits, SandboxUnavailable

# Not the whole prefix: a virtual environment may be the very folder that holds a project and its keys.
_PYTHON_PARTS = ("bin", "lib", "lib64", "include", "pyvenv.cfg")

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column below, the audit id
_CLONE = (56, 220)
_REFUSED = {  # the numbers on each machine, and the error that makes callers take their other route
    # In a user namespace of its own, a program could mount file systems of any size.
    "unshare": ((272, 97), errno.EPERM),
    "clone3": ((435, 435), errno.ENOSYS),
    # The kernel's keyrings are inherited from the organizer's session.
    "add_key": ((248, 217), errno.EPERM),
    "request_key": ((249, 218), errno.EPERM),
    "keyctl": ((250, 219), errno.EPERM),
    # These hold memory that belongs to no process.
    "memfd_create": ((319, 279), errno.ENOSYS),
    "memfd_secret": ((447, 447), errno.ENOSYS),
    "shmget": ((29, 194), errno.ENOSYS),
    "msgget": ((68, 186), errno.ENOSYS),
    "semget": ((64, 190), errno.ENOSYS),
    # This fills a disk in an instant.
    "fallocate": ((285, 47), errno.EOPNOTSUPP),
    # Large parts of the kernel that no model needs.
    "io_uring_setup": ((425, 425), errno.ENOSYS),
    "bpf": ((321, 280), errno.EPERM),
    "perf_event_open": ((298, 241), errno.EPERM),
    "userfaultfd": ((323, 282), errno.EPERM),
}

_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_BITS = 0x45
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_FAIL = 0x00050000
_NUMBER = 0
_ARCHITECTURE = 4
_FIRST_ARGUMENT = 16
_X32_CALLS = 0x40000000
_CLONE_NEWUSER = 0x10000000

SCRATCH = "/tmp"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_NOBODY = 65534
_SPARE_IDS = range(0x70000000, 0x7FFE0000)

# Not the whole of /usr or /etc: people keep projects in /usr/src, and keys in /etc.
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
SYSTEM = (
    *(Path(root, part) for root in ("/usr", "/usr/local", "/") for part in _PARTS),
    Path("/etc/alternatives"),
    Path("/etc/ld.so.cache"),
    Path("/sys/devices/system/cpu"),
)
_NETWORK = ("resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")


def python_paths(executable: str = sys.executable, prefixes: Iterable[str] | None = None) -> list[Path]:
    """The folders of an interpreter and its installed libraries; by default, of this one."""
    roots = {Path(prefix) for prefix in prefixes or (sys.prefix, sys.base_prefix)}
    link = Path(executable)
    roots.add(link.parent.parent)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if link.is_relative_to("/etc"):
            link = link.resolve()
        roots.add(link.parent.parent)
    return sorted(root / part for root in roots for part in _PYTHON_PARTS if (root / part).exists())


def seccomp_filter() -> bytes:
    """The classic BPF program that `bwrap --seccomp` reads."""
    if platform.machine() not in _MACHINES:
        raise SandboxUnavailable(f"the sandbox runs on x86_64 and aarch64, not on {platform.machine()}")
    column, architecture = _MACHINES[platform.machine()]
    # Each step: the operation, the steps to skip if true and if false, the operand.
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for numbers, error in _REFUSED.values():
        steps += [(_IF_EQUAL, 0, 1, numbers[column]), (_RETURN, 0, 0, _FAIL | error)]
    steps += [
        (_IF_EQUAL, 0, 3, _CLONE[column]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_BITS, 0, 1, _CLONE_NEWUSER),
        (_RETURN, 0, 0, _FAIL | errno.EPERM),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)


def program(name: str) -> str:
    path = shutil.which(name, path=None if name == "bwrap" else SYSTEM_PATH)
    if sys.platform != "linux" or path is None:
        raise SandboxUnavailable(f"it needs Linux and the program {name}")
    return path


def guest_id() -> int | None:
    """Return the user that a program becomes under root, since the limit on processes does not bind root.

    An id of its own also gives it a count of its own.
    """
    if os.geteuid() != 0:
        return None
    spare = secrets.choice(_SPARE_IDS)
    ranges = [[int(n) for n in line.split()] for line in Path("/proc/self/uid_map").read_text().splitlines()]
    return spare if any(first <= spare < first + count for first, _, count in ranges) else _NOBODY


def isolation(*, guest: int | None, network: bool, filter_fd: int) -> list[str]:
    options = ["--die-with-parent", "--new-session", "--seccomp", str(filter_fd), "--cap-drop", "ALL"]
    options += ["--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try"]
    options += ["--unshare-uts", "--hostname", "sandbox"]
    options += [] if network else ["--unshare-net"]
    if guest is None:
        return [*options, "--unshare-user"]
    return [*options, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]


@functools.cache
def _takes_size(bwrap: str) -> bool:
    """Ubuntu 22.04's bubblewrap, 0.6.1, does not."""
    return b"unknown option" not in subprocess.run([bwrap, "--size", "1"], capture_output=True).stderr.lower()


def mounts(
    *, read_only: Sequence[Path], writable: Sequence[Path], network: bool, disk: int, home: Path
) -> list[str]:
    """Return bubblewrap's arguments for the program's file system."""
    options = ["--proc", "/proc", "--dev", "/dev"]
    size = ["--size", str(disk)] if _takes_size(program("bwrap")) else []  # else only the watch holds it
    for folder in (SCRATCH, "/dev/shm"):
        options += ["--perms", "1777", *size, "--tmpfs", folder]
    steps = [
        (path, "--symlink", os.readlink(path)) if path.is_symlink() else (path, "--ro-bind-try", str(path))
        for path in SYSTEM
    ]
    steps += [(Path("/etc", name), "--ro-bind-try", f"/etc/{name}") for name in _NETWORK if network]
    ours = ("passwd",) if network else ("passwd", "hosts")
    steps += [(Path("/etc", name), "--ro-bind", str(home / name)) for name in ours]
    steps += [(path, "--ro-bind", str(path)) for path in read_only if not _is_system(path)]
    steps += [(path, "--bind", str(path)) for path in writable]
    # Left to itself, bubblewrap makes the folders above a mount private to the user that started it.
    for above in sorted({parent for path, _, _ in steps for parent in path.parents[:-1]}):
        options += [] if above in SYSTEM else ["--dir", str(above)]
    for path, option, source in sorted(steps):
        options += [option, source, str(path)]
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/"]


def restraints(limits: Limits, guest: int | None) -> list[str]:
    """Programs that each tighten something, then run the rest of the line."""
    line = []
    if guest is not None:
        line += [program("setpriv"), f"--reuid={guest}", f"--regid={guest}", "--clear-groups"]
        line += ["--inh-caps=-all", "--"]
    if choom := shutil.which("choom", path=SYSTEM_PATH):
        line += [choom, "-n", "1000", "--"]  # the first to go if the machine runs out of memory
    # The kernel's limits are a little wider than ours, so that the watch sees the breach and can name it.
    # Address space is far wider, since libraries reserve much that they never touch.
    line += [program("prlimit"), "--core=0", f"--nproc={limits.processes + 8}", f"--fsize={limits.disk + 1}"]
    return [*line, f"--data={2 * limits.memory + 2 * GIB}", "--"]


def write_accounts(home: Path, guest: int | None) -> None:
    """Libraries look up the user's name and `localhost`."""
    user = os.getuid() if guest is None else guest
    files = {
        "passwd": f"sandbox:x:{user}:{user}::{SCRATCH}:/bin/sh\n",
        "hosts": "127.0.0.1 localhost sandbox\n",
    }
    for name, text in files.items():
        (home / name).write_text(text)
        (home / name).chmod(0o644)


def check_readable(path: Path, guest: int | None) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist, so the sandbox cannot show it. Check the path.")
    if guest is not None and not path.stat().st_mode & stat.S_IROTH:
        raise InputError(
            f"Under root the sandbox runs as another user, who cannot read {path}. "
            "Run `chmod -R a+rX` on it, or work as an ordinary user."
        )


def hand_over(path: Path, owner: int, group: int) -> None:
    """Change the owner of a tree, following no link. This also clears set-user-id bits."""
    for each in (str(path), *walk(path)):
        os.chown(each, owner, group, follow_symlinks=False)


def walk(root: Path) -> list[str]:
    """Every path below `root`, following no link."""
    found = []
    folders = [str(root)] if root.is_dir() else []
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    found.append(entry.path)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
    return found


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(root) for root in SYSTEM)
