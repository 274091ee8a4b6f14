"""Running a 2022 or 2023 repository as it is. Each holds a copy of the kit, for which ours stands in."""

import os
import re
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from evalrs.challenge.upload_env import KEYS, SETTINGS_FILE, UploadSettings
from evalrs.compat.aliases import KIT_2023, RECLIST_2022, Alias, provide
from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.io.files import StrPath

_NAMES_OF_2023 = rb"\bEvalRSReclist\b|(?:from|import)[ \t]+EvalRSRunner\b"
_TESTS_OF_2023 = {"stats", "HIT_RATE", "MRR", "BEING_LESS_WRONG"} | {
    f"MRED_{slicing}"
    for slicing in ("COUNTRY", "USER_ACTIVITY", "TRACK_POPULARITY", "ARTIST_POPULARITY", "GENDER")
}


def run_script(path: StrPath, arguments: Sequence[str] = (), *, upload: bool = True) -> None:
    """Run it as `python submission.py` would, from its own folder. This changes the process for good."""
    script = Path(path).resolve()
    if script.is_dir():
        script /= "submission.py"
    if not script.is_file():
        raise InputError(f"There is no {script}. Name the repository's submission.py.")
    _anchor_paths()
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    sys.argv = [str(script), *arguments]
    if not upload:
        UploadSettings.forbid_uploads()
    provide(_aliases(script))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (AssertionError, KeyError) as error:
        _name_missing_setting(error, script.parent)
        raise
    except ModuleNotFoundError as error:
        if str(error.name).startswith("reclist."):
            require("reclist.reclist", extra="reclist")
        raise


def _anchor_paths() -> None:
    """Relative paths in our variables were typed in the folder that we are about to leave."""
    for name in ("EVALRS_DATASET", "EVALRS_CACHE", "EVALRS_RESUME"):
        value = os.environ.get(name, "").strip()
        is_path = name != "EVALRS_DATASET" or (os.path.exists(value) and value.lower() != "synthetic")
        if value and is_path:
            os.environ[name] = os.path.abspath(os.path.expanduser(value))


def _aliases(script: Path) -> dict[str, Alias]:
    """Return the modules that a script's kit expects, with ours for each."""
    root = script.parent
    kit = root if root.name == "evaluation" and not (root / "evaluation").is_dir() else root / "evaluation"
    # By the listing, since a file system may ignore the one letter's case that tells the editions apart.
    files = os.listdir(kit) if kit.is_dir() else []
    is_2023 = "EvalRSRecList.py" not in files and (
        "EvalRSReclist.py" in files or re.search(_NAMES_OF_2023, script.read_bytes())
    )
    modules = {"utils": Alias("utils")}
    if is_2023:
        modules |= KIT_2023
        if "EvalRSReclist.py" in files and _has_added_tests(kit / "EvalRSReclist.py"):
            del modules["EvalRSReclist"]
    else:
        modules["EvalRSRunner"] = Alias("repository")
        if "EvalRSRecList.py" not in files:
            modules["EvalRSRecList"] = Alias("challenge_list")
    copies = {name: Alias(module.ours, str(kit / f"{name}.py")) for name, module in modules.items()}
    aliases = {"evaluation": Alias(None, str(kit))} | {
        f"evaluation.{name}": module for name, module in copies.items()
    }
    if is_2023:  # its scripts also import from inside the kit
        aliases |= {name: module for name, module in copies.items() if name in KIT_2023 or root == kit}
    else:
        aliases |= RECLIST_2022
    if (root / "submission").is_dir() and not (root / "submission" / "__init__.py").exists():
        # Else the script of the same name would hide it.
        aliases["submission"] = Alias(None, str(root / "submission"))
    return aliases


def _has_added_tests(path: Path) -> bool:
    marked = re.findall(rb"""(?m)^\s*@rec_test\(\s*(?:test_type\s*=\s*)?['"]([^'"]*)""", path.read_bytes())
    return not {name.decode(errors="replace") for name in marked} <= _TESTS_OF_2023


def _name_missing_setting(error: Exception, root: Path) -> None:
    """The 2022 template checks its settings with a bare `assert`."""
    frames = traceback.extract_tb(error.__traceback__)
    for place in [frame for frame in frames if Path(frame.filename).is_relative_to(root)][-1:]:
        words = re.findall(
            r"\w+", f"{place.line}".upper() if isinstance(error, AssertionError) else str(error)
        )
        if name := next((word for word in words if word in KEYS and not os.environ.get(word)), None):
            raise InputError(
                f"{place.filename}, line {place.lineno}, needs {name}, which is not set. Set it in the "
                f"environment, or add a line {name}=... to {root / SETTINGS_FILE}."
            ) from error
