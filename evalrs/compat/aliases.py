"""The `reclist.*` names of 2022, in this process only. No file is installed under that package's name."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULES = {
    "reclist.abstractions": "evalrs.compat.abstractions",
    "reclist.metrics.standard_metrics": "evalrs.compat.standard_metrics",
    "reclist.utils.train_w2v": "evalrs.compat.train_w2v",
}
_PACKAGES = dict.fromkeys(("reclist", "reclist.metrics", "reclist.utils"))


class _StandIns(MetaPathFinder, Loader):
    """Each name is a copy of the module of ours that it maps to, or an empty package for None."""

    def __init__(self, names: Mapping[str, str | None]) -> None:
        self.names = names

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname not in self.names:
            return None
        return ModuleSpec(fullname, self, is_package=self.names[fullname] is None)

    def exec_module(self, module: ModuleType) -> None:
        if ours := self.names[module.__name__]:
            names = vars(import_module(ours))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})


_WHERE_ABSENT = _StandIns({**_PACKAGES, **_MODULES})
_ALWAYS = _StandIns(_MODULES)


def provide_reclist(*, override: bool = False) -> None:
    """Make the 2022 names importable. An installed `reclist` keeps those that it has, unless `override`."""
    if _WHERE_ABSENT not in sys.meta_path:
        sys.meta_path.append(_WHERE_ABSENT)
    if override and _ALWAYS not in sys.meta_path:
        sys.meta_path.insert(0, _ALWAYS)
