from evalrs.compat.challenge_list import EvalRSDataset, EvalRSRecList

__all__ = ["EvalRSDataset", "EvalRSRecList"]
