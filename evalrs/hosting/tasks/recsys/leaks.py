"""Publishing only files that no trick beats: item rows that give targets away are dropped, and else it stops."""

import numpy as np

from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit
from evalrs.hosting.tasks.recsys.published import TeamFiles, files_for_teams
from evalrs.hosting.tasks.recsys.tricks import NO_ITEM_TABLE, Leak, find_leaks
from evalrs.hosting.tasks.recsys.visible import items_to_publish, known_items, seen_items
from evalrs.io.wording import count, listed, say
from evalrs.splits.split import Fold


def files_without_leaks(fold: Fold, seed: int, *, new_ids: bool) -> TeamFiles:
    """Return the teams' files. Raises `InputError` if a trick beats popularity on them."""

    def attempt(items: np.ndarray) -> tuple[TeamFiles, list[Leak]]:
        made = files_for_teams(fold, items, new_ids=new_ids)
        all_public = np.ones(len(fold.test_truth.ids), dtype=bool)
        return made, find_leaks(made.files, HiddenSplit(fold, all_public, items, seed, made.key))

    seen = seen_items(fold)
    made, leaks = attempt(items_to_publish(fold, seen))
    if len(made.items) > len(seen) and any(leak.hint == NO_ITEM_TABLE for leak in leaks):
        made, leaks = attempt(seen)
    if leaks:
        hints = dict.fromkeys(leak.hint for leak in leaks)
        raise InputError(f"The split is not published: {leaks[0]}. {'. '.join(hints)}. Then split again.")
    if dropped := len(known_items(fold, seen)) - len(made.items):
        say(
            f"Left {count(dropped, 'row')} out of the item table. Teams see those items nowhere else, "
            "so listing them would give targets away."
        )
    if made.renumbered:
        say(
            f"These columns hold ids too, and got new ones: {listed(made.renumbered, most=len(made.renumbered))}."
        )
    return made
