"""What the user should know of how their files were read."""

import numpy as np
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.scorer.ids import examples
from evalrs.scorer.layout import Layout
from evalrs.scorer.tally import Tally

_MAX_FILE_NOTES = 10


def refuse_strangers(tally: Tally, layout: Layout, where: object) -> None:
    """Stop where a score would say nothing of the lists."""
    missing = tally.missing
    if not tally.shards:
        raise InputError(f"{where} has no rows. Check that the lists were saved.")
    # Row numbers match some user ids by chance, and would give those users another's list.
    if layout.users_are_row_numbers and missing.any() and (layout.frame is not None or tally.surplus_rows):
        raise InputError(
            f"{where} has no user ids, and its row numbers leave out users of the truth, such as "
            f"{examples(tally.truth.users.filter(pa.array(missing)))}. Name the ids' column or index user_id."
        )
    if missing.all():
        raise InputError(
            f"{where} has no user of the truth. It has users such as {tally.shards[min(tally.shards)].some_users}, "
            f"and the truth such as {examples(tally.truth.users)}. Write the same ids in both."
        )


def warnings_of(tally: Tally) -> list[str]:
    """What lowers the score, and may well be a slip."""
    truth, missing, found = tally.truth, tally.missing, []
    if n_missing := int(missing.sum()):
        found.append(
            f"{n_missing:,} of {len(missing):,} users have no list and count as misses, such as "
            f"{examples(truth.users.filter(pa.array(missing)))}."
        )
    if not tally.ranks.any():
        found.append(
            "Every score is 0: no list holds a target. Check that both sides use the same item ids. The lists "
            f"hold: {tally.shards[min(tally.shards)].some_items}, and the truth: {examples(truth.items)}."
        )
    return found


def remarks_of(tally: Tally, layout: Layout) -> list[str]:
    tied = "in reverse as text, as trec_eval does" if layout.trec else "the lowest first"
    texts = {
        "ties": f"Tied {'ranks' if 'rank' in layout.numbers else 'scores'} are ordered by item id, {tied}",
        "copies": "A row that only repeats another counts once",
        "gaps": "Ranks only order a list, so their gaps are closed",
    }
    found = [
        f"{text} ({_users(count)})."
        for name, text in texts.items()
        if name in tally.oddities and (count := int(tally.oddities[name].sum()))
    ]
    if count := int(np.count_nonzero(tally.truth.starts[1:] == tally.truth.starts[:-1])):
        found.append(
            f"A user of the truth with no relevant item scores 0, as in trec_eval ({_users(count)})."
        )
    if tally.surplus_rows:
        found.append(f"{tally.surplus_rows:,} row(s) of users who are not in the truth are left out.")
    return found


def first_few(notes: list[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    more = len(notes) - _MAX_FILE_NOTES
    return notes[:_MAX_FILE_NOTES] + [f"There are {more:,} more notes on the files."] * (more > 0)


def _users(count: int) -> str:
    return "1 user" if count == 1 else f"{count:,} users"
