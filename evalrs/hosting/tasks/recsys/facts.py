"""What the board tells teams of what a hidden split held out."""

from evalrs.io.wording import time_text
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.by_time import LeaveLastN
from evalrs.splits.by_user import RandomHoldout, UserKFold
from evalrs.splits.cold_items import ColdItems
from evalrs.splits.split import Fold, Split


def held_out(split: Split, fold: Fold) -> str:
    """Return a few sentences for teams on which events were held out, and which of those are targets."""
    sentences = [_which_events(split, fold)]
    repeats = getattr(split, "repeats", None)
    if fold.test_queries.key == "user" and repeats is not None:
        verb = "can be" if repeats else "is never"
        sentences.append(f"An item that the user already has in train {verb} a target.")
    return " ".join(sentences)


def _which_events(split: Split, fold: Fold) -> str:
    """Say which events a split held out."""
    times = fold.dataset.shared_times
    if isinstance(split, ColdItems):
        return "All events of some items were held out. Those items are the candidates, and train has none of them."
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
