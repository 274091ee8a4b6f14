"""What a result says of where it came from."""

import platform
import sys
import time

from evalrs.data.dataset import Dataset
from evalrs.data.negative_rows import negative_rows
from evalrs.io.files import plain
from evalrs.io.wording import count
from evalrs.metrics.suite import SuiteInfo
from evalrs.results.record import DataInfo
from evalrs.results.result import Result
from evalrs.runs.fold import Plan
from evalrs.splits.split import Split
from evalrs.version import __version__

LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "gensim", "implicit", "torch", "optuna", "ray")


def new_result(plan: Plan, suite: SuiteInfo, dataset: Dataset, *, model: str) -> Result:
    """A record with no folds yet."""
    negative, _ = negative_rows(dataset, getattr(plan.split, "_options", {}).get("targets"))
    return Result(
        model=model,
        data=DataInfo(
            dataset.name,
            dataset.content_hash,
            dataset.synthetic,
            dataset._official,
            filters=dataset.tables.filters,
            roles={role: name or "" for role, name in dataset.tables.roles.items()},
            negative_rows=len(negative),
            sizes=_sizes(dataset),
        ),
        seed=plan.seed,
        split=plain(plan.split.describe()),  # as it will be when read back
        tests={test.name: test.info for test in plan.tests},
        folds=[],
        limit=plan.limit,
        catalogue=dataset.tables.item_ids.values,
        versions=versions(),
        created=time.time(),
        notes=list(dataset.notes if plan.notes is None else plan.notes),
        suite=suite,
        reading=what_was_read(dataset, plan.split, plan.why),
    )


def what_was_read(dataset: Dataset, split: Split, why: str) -> list[str]:
    lines = [f"Read {dataset.name}: {sizes_of(dataset)}.", *dataset.tables.reading]
    return [*lines, f"Split by {split}: {why}."] if why else lines


def sizes_of(dataset: Dataset) -> str:
    return ", ".join(count(size, noun) for noun, size in _sizes(dataset).items())


def _sizes(dataset: Dataset) -> dict[str, int]:
    return {"event": len(dataset), "user": len(dataset.tables.user_ids), "item": len(dataset.tables.item_ids)}


def versions() -> dict[str, str]:
    """Return the versions of the libraries in use that can change a result."""
    loaded = {
        name: str(getattr(sys.modules[name], "__version__", "")) for name in LIBRARIES if name in sys.modules
    }
    return {"evalrs": __version__, "python": platform.python_version(), **loaded}
