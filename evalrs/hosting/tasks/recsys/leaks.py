"""Publishing only files that no trick beats: item rows that give targets away are dropped, and else it stops."""

import numpy as np

from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.hidden_queries import items_to_publish, known_items, seen_items
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit
from evalrs.hosting.tasks.recsys.new_ids import Key
from evalrs.hosting.tasks.recsys.published import Files, TeamFiles, files_for_teams
from evalrs.hosting.tasks.recsys.tricks import NO_ITEM_TABLE, Leak, find_leaks
from evalrs.io.wording import count, listed, say
from evalrs.lists.queries import Queries
from evalrs.splits.split import Fold


def files_without_leaks(
    fold: Fold, queries: Queries, seed: int, *, new_ids: bool
) -> tuple[Files, Key | None]:
    """The teams' files, and the key to their new ids. Raises `InputError` if a trick beats popularity on them."""

    def attempt(items: np.ndarray) -> tuple[TeamFiles, list[Leak]]:
        made = files_for_teams(fold, queries, items, new_ids=new_ids)
        # Nothing is public or private yet, so both parts are the whole fold.
        return made, find_leaks(made.files, HiddenSplit(fold, fold, seed, queries, made.key))

    seen = seen_items(fold, queries)
    items = items_to_publish(fold, queries)
    made, leaks = attempt(items)
    if len(items) > len(seen) and any(leak.cure == NO_ITEM_TABLE for leak in leaks):
        items = seen
        made, leaks = attempt(items)
    if leaks:
        cures = dict.fromkeys(leak.cure for leak in leaks)
        raise InputError(f"The split is not published: {leaks[0]}. {'. '.join(cures)}. Then split again.")
    if dropped := len(known_items(fold, queries)) - len(items):
        say(
            f"Left {count(dropped, 'row')} out of the item table. Teams see those items nowhere else, "
            "so listing them would give targets away."
        )
    if made.renumbered:
        say(
            f"These columns hold ids too, and got new ones: {listed(made.renumbered, most=len(made.renumbered))}."
        )
    return made.files, made.key
