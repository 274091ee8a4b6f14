"""What the board tells teams of a hidden split: what was held out, and which tests its data allows."""

import numpy as np

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.challenge.scores import GROUPS
from evalrs.io.wording import time_text
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists
from evalrs.metrics.evidence import Evidence
from evalrs.metrics.rectest import run_tests
from evalrs.runs.fold import truth_of
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.by_time import LeaveLastN
from evalrs.splits.by_user import RandomHoldout, UserKFold
from evalrs.splits.split import Fold, Split


def held_out(split: Split, fold: Fold) -> str:
    """A few sentences for teams on which events were held out, and which of those are targets."""
    sentences = [_which_events(split, fold)]
    repeats = getattr(split, "repeats", None)
    if fold.truth is None and repeats is not None:
        verb = "can be" if repeats else "is never"
        sentences.append(f"An item that the user already has in train {verb} a target.")
    return " ".join(sentences)


def _which_events(split: Split, fold: Fold) -> str:
    times = fold.dataset.shared_times
    if isinstance(split, LeaveLastN):
        return "Each test user's last events were held out."
    if isinstance(split, Bootstrap | RandomHoldout | UserKFold):
        return "Some events of each test user were drawn at random and held out."
    if times is not None and len(fold.train_rows):
        end_of_train = times[fold.train_rows].max()
        if (times[fold.test_rows] > end_of_train).all():
            return (
                f"The latest events were held out: all come after {time_text(end_of_train)}, when train ends."
            )
    return "Some events of each test user or session were held out."


def possible_tests(fold: Fold, seed: int) -> list[str]:
    """Those of the nine tests that a split of users has the columns and the vectors for."""
    dataset = fold.dataset
    truth = truth_of(fold)
    no_picks = Lists(np.full((len(truth.ids), 1), PAD, np.int32), dataset.tables.item_ids.values[:0])
    slicings = [test for test in CHALLENGE_TESTS if test.name in GROUPS["fairness"]]
    measures, _, _ = run_tests(slicings, Evidence.of(fold, truth, no_picks, seed))
    fairness = [name for name, measure in measures.items() if measure.value is not None]
    has_vectors = dataset.shared_vectors is not None or dataset.tables.trains_vectors
    return [*GROUPS["accuracy"], *fairness, *(GROUPS["behaviour"] if has_vectors else ())]
