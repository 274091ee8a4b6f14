"""How good is a recommender, really? Accuracy, fairness and behaviour, each with its uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalrs import extras
from evalrs.errors import EvalRSError, ModelError
from evalrs.notes import Note
from evalrs.version import __version__

if TYPE_CHECKING:
    from evalrs import executors, models, splits
    from evalrs.challenge.dataset import ChallengeDataset
    from evalrs.challenge.participant import submit
    from evalrs.data.dataset import Dataset
    from evalrs.lists.queries import Queries
    from evalrs.lists.ranked import Lists
    from evalrs.lists.truth import Truth
    from evalrs.metrics.reclist import RecList
    from evalrs.metrics.rectest import rec_test
    from evalrs.metrics.slicing import slice_test
    from evalrs.metrics.suite import Suite
    from evalrs.metrics.view import FoldView
    from evalrs.models.endpoint import Endpoint
    from evalrs.models.model import Model, RecModel
    from evalrs.results.comparison import Comparison, compare
    from evalrs.results.experiment import Experiment
    from evalrs.results.gate import assert_passes
    from evalrs.results.policy_estimate import PolicyEstimate
    from evalrs.results.result import Result
    from evalrs.runs.contract import ModelContract
    from evalrs.runs.estimation import estimate
    from evalrs.runs.evaluation import evaluate, evaluate_many
    from evalrs.runs.experiments import experiment
    from evalrs.runs.scores import Scores
    from evalrs.runs.scoring import score
    from evalrs.runs.tuned import Tuned

extras.check_arrow()

# Each name is imported when it is first used, so that `import evalrs` is quick.
_HOMES = {
    "ChallengeDataset": "challenge.dataset",
    "Comparison": "results.comparison",
    "Dataset": "data.dataset",
    "Endpoint": "models.endpoint",
    "Experiment": "results.experiment",
    "FoldView": "metrics.view",
    "Lists": "lists.ranked",
    "Model": "models.model",
    "ModelContract": "runs.contract",
    "PolicyEstimate": "results.policy_estimate",
    "Queries": "lists.queries",
    "RecList": "metrics.reclist",
    "RecModel": "models.model",
    "Result": "results.result",
    "Scores": "runs.scores",
    "Suite": "metrics.suite",
    "Truth": "lists.truth",
    "Tuned": "runs.tuned",
    "assert_passes": "results.gate",
    "compare": "results.comparison",
    "estimate": "runs.estimation",
    "evaluate": "runs.evaluation",
    "evaluate_many": "runs.evaluation",
    "experiment": "runs.experiments",
    "rec_test": "metrics.rectest",
    "score": "runs.scoring",
    "slice_test": "metrics.slicing",
    "submit": "challenge.participant",
}

__all__ = [
    "ChallengeDataset",
    "Comparison",
    "Dataset",
    "Endpoint",
    "EvalRSError",
    "Experiment",
    "FoldView",
    "Lists",
    "Model",
    "ModelContract",
    "ModelError",
    "Note",
    "PolicyEstimate",
    "Queries",
    "RecList",
    "RecModel",
    "Result",
    "Scores",
    "Suite",
    "Truth",
    "Tuned",
    "__version__",
    "assert_passes",
    "compare",
    "estimate",
    "evaluate",
    "evaluate_many",
    "executors",
    "experiment",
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
