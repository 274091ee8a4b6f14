from evalrs.compat.dataset import ChallengeDataset
from evalrs.compat.runner import EvalRSRunner, PhaseOne

__all__ = ["ChallengeDataset", "EvalRSRunner", "PhaseOne"]
