"""How good is a recommender, really? Accuracy, fairness and behaviour, each with its uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalrs.errors import EvalRSError
from evalrs.version import __version__

if TYPE_CHECKING:
    from evalrs import executors, models, splits
    from evalrs.analysis.compare import compare
    from evalrs.analysis.gate import assert_passes
    from evalrs.data.dataset import Dataset
    from evalrs.leaderboard.participant import submit
    from evalrs.models.base import RecModel
    from evalrs.runs.loop import evaluate, evaluate_many
    from evalrs.runs.result import Result
    from evalrs.scorer.api import score
    from evalrs.splits.challenge import ChallengeDataset
    from evalrs.suites.reclist import RecList
    from evalrs.suites.rectest import rec_test
    from evalrs.suites.slices import slice_test
    from evalrs.tuning.tuned import Tuned

# Each name is imported when it is first used, so that `import evalrs` is quick.
_HOMES = {
    "ChallengeDataset": "splits.challenge",
    "Dataset": "data.dataset",
    "RecList": "suites.reclist",
    "RecModel": "models.base",
    "Result": "runs.result",
    "Tuned": "tuning.tuned",
    "assert_passes": "analysis.gate",
    "compare": "analysis.compare",
    "evaluate": "runs.loop",
    "evaluate_many": "runs.loop",
    "rec_test": "suites.rectest",
    "score": "scorer.api",
    "slice_test": "suites.slices",
    "submit": "leaderboard.participant",
}

__all__ = [
    "ChallengeDataset",
    "Dataset",
    "EvalRSError",
    "RecList",
    "RecModel",
    "Result",
    "Tuned",
    "__version__",
    "assert_passes",
    "compare",
    "evaluate",
    "evaluate_many",
    "executors",
    "models",
    "rec_test",
    "score",
    "slice_test",
    "splits",
    "submit",
]


def __getattr__(name: str) -> Any:
    if name in ("executors", "models", "splits"):
        return import_module(f"evalrs.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'evalrs' has no attribute {name!r}")
    return getattr(import_module(f"evalrs.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
