"""What several test folders share."""

import importlib.metadata
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip where an optional part is absent. CI has them all, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"may not skip in CI: {reason}")
    pytest.skip(reason, allow_module_level=True)


def need_reclist():
    """Skip without the released library. Importing it proves nothing, since the kit's aliases answer to its name."""
    try:
        importlib.metadata.version("reclist")
    except importlib.metadata.PackageNotFoundError:
        unavailable("the optional library reclist is not installed")


def shared(*parts):
    path = SHARED.joinpath("data", *parts)
    if not SHARED.exists():  # it is not public, so an outside contributor's CI lacks it too
        pytest.skip("../shared is absent", allow_module_level=True)
    if not path.exists():
        unavailable(f"../shared/data/{'/'.join(parts)} is absent")
    return path


def need_module(name):
    import importlib.util

    if importlib.util.find_spec(name) is None:
        unavailable(f"the optional library {name} is not installed")


def need_program(name):
    import shutil

    path = shutil.which(name)
    if path is None:
        unavailable(f"the program {name} is not on PATH")
    return path


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def certificate_in(folder):
    """The file of a new authority, and that of a key with its certificate for 127.0.0.1."""
    need_module("trustme")
    import trustme

    authority, paths = trustme.CA(), (folder / "authority.pem", folder / "server.pem")
    authority.cert_pem.write_to_path(paths[0])
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(paths[1])
    return paths


def run_python(*arguments, cwd=None, env=None, timeout=240):
    """A new interpreter, as a user would start it."""
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout)


class Finished:
    def __init__(self, returncode, stdout, stderr):
        self.returncode, self.stdout, self.stderr = returncode, stdout, stderr

    def __repr__(self):
        return f"exit {self.returncode}\n{self.stdout}\n{self.stderr}"


def run_cli(*arguments):
    """`evalrs ...` in this process, which saves the start-up time."""
    import contextlib
    import io

    from evalrs.cli.main import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    return Finished(code, out.getvalue(), err.getvalue())
