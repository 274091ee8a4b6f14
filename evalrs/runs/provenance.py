"""What a result says of where it came from."""

import json
import platform
import sys
import time

from evalrs.data.dataset import Dataset
from evalrs.results.record import DataInfo, Record, RecTestInfo
from evalrs.runs.fold_run import Plan
from evalrs.suites.rectest import RecTest
from evalrs.version import __version__

_OFFICIAL_SIZE = (37_926_429, 119_555)
_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "gensim", "implicit", "torch", "optuna", "ray")


def new_record(plan: Plan, dataset: Dataset, *, model: str) -> Record:
    """A record with no folds yet."""
    official = not dataset.synthetic and (len(dataset), len(dataset.tables.user_ids)) == _OFFICIAL_SIZE
    return Record(
        model=model,
        data=DataInfo(dataset.name, dataset.content_hash, dataset.synthetic, official),
        seed=plan.seed,
        split=json.loads(json.dumps(plan.split.describe())),  # as it will be when read back
        tests=describe_tests(plan.tests),
        folds=[],
        limit=plan.limit,
        catalogue=dataset.tables.item_ids.values,
        versions=versions(),
        created=time.time(),
        notes=list(dataset.tables.notes),
    )


def describe_tests(tests: list[RecTest]) -> dict[str, RecTestInfo]:
    return {test.name: RecTestInfo(test.description, test.higher_is_better, test.method) for test in tests}


def versions() -> dict[str, str]:
    """Of the libraries that can change a result, those in use."""
    loaded = {
        name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules
    }
    return {"evalrs": __version__, "python": platform.python_version(), **loaded}
