"""Running a 2022 repository as it is. Each holds a copy of the kit, for which ours stands in."""

import os
import runpy
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from evalrs.compat import challenge_list, utils
from evalrs.compat.aliases import provide_reclist
from evalrs.compat.dataset import ChallengeDataset
from evalrs.compat.runner import EvalRSRunner, PhaseOne
from evalrs.errors import InputError
from evalrs.files import StrPath
from evalrs.suites.reclist import marked_methods
from evalrs.suites.rectest import RecTest
from evalrs.suites.selection import RESERVED_NAMES


def run_script(path: StrPath, arguments: Sequence[str] = (), *, upload: bool = True) -> None:
    """Run it as `python submission.py` would, from its own folder. This changes the process for good."""
    script = Path(path).resolve()
    if script.is_dir():
        script /= "submission.py"
    if not script.is_file():
        raise InputError(f"There is no {script}. Name the repository's submission.py.")
    root = script.parent
    os.chdir(root)
    sys.path.insert(0, str(root))
    sys.argv = [str(script), *arguments]
    provide_reclist(override=True)
    _stand_in_for_kit(root / "evaluation", upload)
    if (root / "submission").is_dir() and not (root / "submission" / "__init__.py").exists():
        _package("submission", root / "submission")  # else the script of the same name would hide it
    runpy.run_path(str(script), run_name="__main__")


def _stand_in_for_kit(kit: Path, upload: bool) -> None:
    has_own_tests = (kit / "EvalRSRecList.py").is_file()

    class RepositoryRunner(EvalRSRunner):
        _may_upload = upload

        def _custom_tests(self, given: type | None) -> list[Any]:
            own = _own_suite() if has_own_tests else None
            inherited = given and isinstance(own, type) and issubclass(given, own)
            return [suite for suite in (None if inherited else own, given) if suite]

    package = _package("evaluation", kit)
    stand_ins = {
        "EvalRSRunner": {
            "ChallengeDataset": ChallengeDataset,
            "EvalRSRunner": RepositoryRunner,
            "PhaseOne": PhaseOne,
        },
        "utils": {name: getattr(utils, name) for name in utils.__all__},
    }
    if not has_own_tests:
        stand_ins["EvalRSRecList"] = {
            name: getattr(challenge_list, name) for name in ("EvalRSDataset", "EvalRSRecList")
        }
    for name, ours in stand_ins.items():
        setattr(package, name, _overlay(f"evaluation.{name}", ours, kit / f"{name}.py"))


def _package(name: str, folder: Path) -> ModuleType:
    package = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    package.__path__ = [str(folder)]
    return package


def _overlay(name: str, ours: dict[str, Any], their_file: Path) -> ModuleType:
    """A module of our names. Only for a name that an entry added to its copy is that copy loaded."""

    @cache
    def theirs() -> ModuleType:
        spec: Any = spec_from_file_location(name, their_file)
        copy = module_from_spec(spec)
        spec.loader.exec_module(copy)
        return copy

    def look_further(attribute: str) -> Any:
        if attribute.startswith("__") or not their_file.is_file():
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        return getattr(theirs(), attribute)

    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None))
    vars(module).update(ours, __getattr__=look_further)
    return module


def _own_suite() -> Any:
    """The repository's `EvalRSRecList`, less its copies of the challenge's tests."""
    try:
        suite = import_module("evaluation.EvalRSRecList").EvalRSRecList
    except Exception as error:
        failure = error

        def fail(evidence: Any) -> Any:
            raise failure

        return RecTest("evaluation/EvalRSRecList.py", fail)
    for method in marked_methods(suite).values():
        method.is_challenge_test = method.test_type in RESERVED_NAMES
    return suite
