"""Building an entry's own Python environment, in two confined steps.

The first step has the network and runs only pip, which downloads ready-made wheels. The second runs the
entry's build scripts, and has no network.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalrs.errors import EvalRSError, InputError
from evalrs.hosting.sandbox.bubblewrap import python_paths
from evalrs.hosting.sandbox.limits import GIB, Limits, Outcome
from evalrs.hosting.sandbox.runner import Sandbox
from evalrs.hosting.verify.requirements import Requirements, own_requirements, repairs
from evalrs.io.files import explained, write_atomic
from evalrs.io.wording import printable, without_passwords

BUILD_LIMITS = Limits(seconds=1800, disk=20 * GIB)

_PIP_SETTINGS = re.compile(
    r"(extra-)?index-url|find-links|no-index|constraint|trusted-host|cert|proxy|.*timeout"
)
_OTHER_PINS = "--requirements FILE replaces the entry's pins"
_NOT_BUILT = f"{{}} could not be built. {_OTHER_PINS}, and --python names an older interpreter."
# What pip says, the likeliest cause first, and what then helps.
_PIP_FAILURES = {
    r"No matching distribution found for (\S+)": "The index has no wheel of {} for this Python. "
    f"{_OTHER_PINS}, --python names an older interpreter, and --build-online builds from source.",
    r"Cannot install (.+) because": f"These cannot be installed together: {{}}. {_OTHER_PINS}.",
    r"Failed building wheel for (\S+)": _NOT_BUILT,
    r"(?s)Collecting (\S+)(?:(?!Collecting ).)*subprocess-exited": _NOT_BUILT,
}
_DESCRIBE = (
    "import json, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix, sys.version_info[:2]]))"
)


class EntryFailed(EvalRSError):
    """The entry could not be installed or run. `detail`, its own output, and `advice` are not for the public."""

    def __init__(self, message: str, detail: str = "", advice: str = "") -> None:
        super().__init__(message)
        self.detail = detail
        self.advice = advice


@dataclass(frozen=True)
class Environment:
    """The Python environment in which an entry runs."""

    python: str
    paths: Sequence[Path]  # what a sandbox must show of it


def existing_environment(python: str | None) -> Environment:
    """An interpreter that the organizer chose, or else this one, with the libraries that it has."""
    if python is None:
        return Environment(sys.executable, python_paths())
    try:
        said = subprocess.run([python, "-I", "-c", _DESCRIBE], capture_output=True, check=True, timeout=60)
        executable, prefix, base, version = json.loads(said.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise InputError(f"{python} does not run as Python. Give --python an interpreter.") from error
    if version < [3, 10]:
        raise InputError(f"{python} is Python {version[0]}.{version[1]}. Give --python 3.10 or later.")
    return Environment(executable, python_paths(executable, (prefix, base)))


def built_in(folder: Path, base: Environment) -> Environment:
    return Environment(str(folder / "venv" / "bin" / "python"), [*base.paths, folder / "venv"])


def build_environment(
    entry: Path, needs: Requirements, folder: Path, base: Environment, *, online: bool, allow_unconfined: bool
) -> Environment:
    """Install `needs` in `folder`, in place of what was there. `online` lets build scripts go online."""
    venv = folder / "venv"
    wheels = folder / "wheels"
    built = built_in(folder, base)
    if needs.addresses and not online:
        raise EntryFailed(
            "Its requirements name code outside the package index. Installing that needs --build-online.",
            "\n".join(map(ascii, needs.addresses)),
        )
    with explained(f"write {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as old:  # it also removes what a build made unwritable
            for path in (venv, wheels):
                if os.path.lexists(path):
                    path.rename(Path(old, path.name))
                path.mkdir()
                path.chmod(0o755)
    offline = Sandbox(
        read_only=[*base.paths, entry],
        writable=[venv, wheels],
        environment={"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1", "PIP_NO_INPUT": "1"},
        limits=BUILD_LIMITS,
        allow_unconfined=allow_unconfined,
    )
    if not (made := _run(offline, [base.python, "-m", "venv", str(venv)])).ok:
        raise InputError(f"{base.python} cannot make an environment. Install its venv module.\n{made.tail()}")
    connected = _with_index(offline, built.python)
    constraints = write_atomic(wheels / "constraints.txt", "\n".join(map(str, needs.constraints)))
    named = ["-c", str(constraints), *map(str, needs.named), *own_requirements(needs)]
    pip = [built.python, "-m", "pip"]
    local = [f"./{path}" for path in needs.local]
    if online:
        install = in_a_copy(entry, [*pip, "install", *needs.addresses, *local])
        _resolve(connected, install, named, needs, lambda: venv.glob("lib/*/site-packages/*.dist-info"))
    else:
        tools = ["setuptools", "wheel"] if any(not path.endswith(".whl") for path in local) else []
        download = [*pip, "download", "--only-binary=:all:", "--dest", str(wheels), *tools]
        wanted = _resolve(connected, download, named, needs, wheels.iterdir)
        # From here on the environment holds a stranger's code, so it never gets the network again.
        _step(offline, in_a_copy(entry, [*pip, "install", "--no-index", "-f", str(wheels), *wanted, *local]))
    shutil.rmtree(wheels, ignore_errors=True)
    return built


def in_a_copy(entry: Path, command: Sequence[str]) -> list[str]:
    """Wrap `command` so that it starts in a scratch copy of the entry, since code writes beside itself."""
    script = 'cp -R "$0" evalrs-entry && cd evalrs-entry && exec "$@"'
    return ["sh", "-c", script, str(entry), *command]


def _run(sandbox: Sandbox, command: Sequence[str]) -> Outcome:
    # Under root each sandbox is another user, who must be able to read what this one wrote.
    return sandbox.run(["sh", "-c", 'umask 022 && exec "$@"', "sh", *command])


def _step(sandbox: Sandbox, command: Sequence[str]) -> None:
    if not (outcome := _run(sandbox, command)).ok:
        raise EntryFailed(
            f"Its requirements could not be installed: pip {outcome.reason}.",
            outcome.tail(),
            advice_on((outcome.stdout[-4000:] + outcome.stderr[-20_000:]).decode(errors="replace")),
        )


def advice_on(pip_output: str) -> str:
    for pattern, advice in _PIP_FAILURES.items():
        if found := re.findall(pattern, pip_output):
            return advice.format(printable(found[-1])[:200])
    return f"{_OTHER_PINS}."


def _resolve(
    sandbox: Sandbox,
    command: Sequence[str],
    wanted: Sequence[str],
    needs: Requirements,
    fetched: Callable[[], Iterable[Path]],
) -> list[str]:
    """Run pip, and once more if what it fetched calls for caps. Returns `wanted` with those caps."""
    _step(sandbox, [*command, *wanted])
    if caps := repairs(needs, [path.name for path in fetched()]):
        _step(sandbox, [*command, *wanted, *caps])
    return [*wanted, *caps]


def _with_index(sandbox: Sandbox, fresh_python: str) -> Sandbox:
    """The sandbox with the network and the organizer's package index, but none of the index's passwords."""
    listing = subprocess.run(
        [fresh_python, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True
    )
    found = re.findall(r"^(global|download|install|:env:)\.([\w-]+)=(.*)$", listing.stdout, re.MULTILINE)
    found.sort(key=lambda setting: (setting[0] == ":env:", setting[0] != "global"))  # the last one wins
    settings = {
        f"PIP_{name.upper().replace('-', '_')}": ast.literal_eval(value)
        for _, name, value in found
        if _PIP_SETTINGS.fullmatch(name)
    }
    settings |= {
        name: value for name, value in os.environ.items() if re.fullmatch("(?i)(https?|no)_proxy", name)
    }
    settings = {name: " ".join(map(without_passwords, value.split())) for name, value in settings.items()}
    places = [Path(word.removeprefix("file://")) for value in settings.values() for word in value.split()]
    # An index on disk keeps its files beside its `simple` folder.
    local = [place.parent if place.name == "simple" else place for place in places if place.is_absolute()]
    return replace(
        sandbox,
        network=True,
        read_only=[*sandbox.read_only, *(place for place in local if place.exists())],
        environment={**sandbox.environment, **settings},
    )
