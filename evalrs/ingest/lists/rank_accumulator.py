"""The findings of all shards as one rank for each target, and what the user should know of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.ingest.lists.list_schema import ListSchema, ScanSummary
from evalrs.ingest.lists.parts import PREDICTIONS
from evalrs.ingest.lists.rows import other_form, several_rows
from evalrs.ingest.lists.shards import BlockRanks, Shard
from evalrs.io.wording import count, plural
from evalrs.lists.blocks import ListBlock, MatrixBlock, RaggedBlock, RowBlock, as_ragged
from evalrs.lists.comparable_ids import examples, hashes_of
from evalrs.lists.faults import HARMLESS
from evalrs.lists.targets import Targets
from evalrs.notes import INFO, WARNING, Note, info, warning, warnings_among

_UNSEEN = -1

_MAX_FILE_NOTES = 10


class RankAccumulator:
    """The rank of each target so far, and the lists too while they have at most `max_recommendations`."""

    def __init__(self, truth: Targets, max_recommendations: int = 0) -> None:
        n_users = len(truth.users)
        self.truth = truth
        self.ranks = np.zeros(len(truth.items), dtype=np.int32)
        self.shard_of = np.full(n_users, _UNSEEN, dtype=np.int32)
        self.scattered = np.zeros(n_users, dtype=bool)
        self.anomalies: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(n_users, dtype=bool))
        self.shards: dict[int, Shard] = {}  # without their findings
        self.to_read_again: set[int] = set()
        self.rows = self.surplus_rows = 0
        self.lists: list[ListBlock] | None = [] if max_recommendations else None
        self._room = max_recommendations

    @property
    def missing(self) -> np.ndarray:
        return self.shard_of == _UNSEEN

    def add(self, number: int, shard: Shard) -> None:
        findings = shard.findings
        shard.findings = []
        for finding in findings:
            self.shards[number] = shard
            first = next(iter(self.shards.values()))
            if shard.form != first.form:
                raise other_form(shard.name, shard.form, first.name, first.form)
            self._meet(number, finding)
            self._keep(finding)
            self.rows += finding.rows
            self.surplus_rows += finding.surplus_rows

    def correct(self, findings: Iterable[BlockRanks]) -> None:
        """Replace all that is known of the scattered users."""
        self.ranks[np.repeat(self.scattered, np.diff(self.truth.starts))] = 0
        for marked in self.anomalies.values():
            marked[self.scattered] = False
        if self.lists is not None:
            self.lists = [kept for lists in self.lists if len((kept := self._without_scattered(lists)).users)]
        for finding in findings:
            self._keep(finding)

    def _keep(self, finding: BlockRanks) -> None:
        self.ranks[finding.targets] = finding.ranks
        for name, users in finding.anomalies.items():
            self.anomalies[name][users] = True
        if self.lists is not None and (lists := finding.lists) is not None:
            self.lists.append(lists)
            self._room -= lists.items.size if isinstance(lists, MatrixBlock) else len(lists.items)
            if self._room < 0:
                self.lists = None

    def _without_scattered(self, lists: ListBlock) -> RaggedBlock:
        lists = as_ragged(lists)
        positions = self.truth.positions(lists.users)
        runs = np.flatnonzero((positions >= 0) & ~self.scattered[positions])
        kept = RowBlock(lists.users, lists.starts, lists.items).take(runs)
        return RaggedBlock(kept.users, kept.starts, kept.items)

    def _meet(self, number: int, finding: BlockRanks) -> None:
        users = finding.users
        before = self.shard_of[users]
        again = before != _UNSEEN
        if not self.shards[number].long:
            self._refuse_repeats(number, users, again, before)
        elif finding.scattered or again.any():
            self.scattered[users if finding.scattered else users[again]] = True
            self.to_read_again |= {number, *np.unique(before[again]).tolist()}
        self.shard_of[users] = number

    def _refuse_repeats(self, number: int, users: np.ndarray, again: np.ndarray, before: np.ndarray) -> None:
        self.shard_of[users] = rows = np.arange(len(users), dtype=np.int32)
        again = again | (self.shard_of[users] != rows)  # of two writes to one place, one is lost
        if again.any():
            row = int(again.argmax())
            names = {self.shards[shard].name for shard in (number, int(before[row])) if shard != _UNSEEN}
            user = self.truth.users[int(users[row])].as_py()
            raise several_rows(" and ".join(sorted(names)), user, self.truth.noun)


def refuse_unmatched_users(accumulator: RankAccumulator, schema: ListSchema, where: object) -> None:
    """Stop where a score would say nothing of the lists."""
    missing = accumulator.missing
    noun = accumulator.truth.noun
    nouns = plural(accumulator.truth.noun)
    if not accumulator.shards:
        raise InputError(f"{where} has no rows. Check that the lists were saved.")
    # Row numbers match some user ids by chance, and would give those users another's list.
    if (
        schema.users_are_row_numbers
        and missing.any()
        and (schema.frame is not None or accumulator.surplus_rows)
    ):
        raise InputError(
            f"{where} has no {noun} ids, and its row numbers leave out {nouns} of the truth, such as "
            f"{examples(accumulator.truth.users.filter(pa.array(missing)))}. Name the ids' column or index {noun}_id."
        )
    if missing.all():
        raise InputError(
            f"{where} has no {noun} of the truth. "
            f"It has {nouns} such as {accumulator.shards[min(accumulator.shards)].some_users}, "
            f"and the truth such as {examples(accumulator.truth.users)}. Write the same ids in both."
        )


@dataclass(frozen=True, eq=False)
class ReadingSummary:
    """A line on the truth and one on the lists. The items are counted only when the lines are asked for."""

    truth: tuple[str, str]  # before and after the number of its items
    items: pa.Array
    lists: str

    @classmethod
    def of(
        cls,
        accumulator: RankAccumulator,
        truth: Sequence[ListSchema],
        lists: ListSchema,
        names: Sequence[str],
        **query_owners: str,
    ) -> "ReadingSummary":
        targets = accumulator.truth
        shards = [shard.seen for shard in accumulator.shards.values()]
        size = f"{_size([schema.seen for schema in truth])}, {count(len(targets.users), targets.noun)}"
        before = f"{names[0]} ({size}, {count(len(targets.items), 'target')} among "
        size = f"{_size(shards)}, with lists for {int((~accumulator.missing).sum()):,} of those {plural(targets.noun)}"
        return cls(
            (before, truth[0].described(")", **query_owners)),
            targets.items,
            lists.described(f"{names[1]} ({size})"),
        )

    @cached_property
    def lines(self) -> list[str]:
        hashes = np.sort(hashes_of(self.items))
        n_items = 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
        return [count(n_items, "item").join(self.truth), self.lists]


def _size(files: Sequence[ScanSummary]) -> str:
    return count(sum(seen.rows for seen in files), "row") + (
        f" in {len(files):,} files" if len(files) > 1 else ""
    )


def warnings_of(accumulator: RankAccumulator, schemas: Sequence[ListSchema]) -> list[Note]:
    """What changes the score, and may well be a slip. Each kind is said once for a side."""
    truth = accumulator.truth
    missing = accumulator.missing
    files = [(schema.side, schema.seen) for schema in schemas] + [
        (PREDICTIONS, shard.seen) for shard in accumulator.shards.values()
    ]
    kinds: dict[tuple[str, str], Note] = {}
    for side, seen in files:
        for kind, text in seen.warnings.items():
            shareable = f"There is a doubt about the reading of {side}. The result has the note."
            note = (
                info(kind, text)
                if kind in HARMLESS
                else warning("doubtful_reading", text, shareable=shareable)
            )
            kinds.setdefault((side, kind), note)
    found = first_few(list(kinds.values()))
    if n_missing := int(missing.sum()):
        text = f"{n_missing:,} of {len(missing):,} {plural(truth.noun)} have no list and count as misses"
        some = examples(truth.users.filter(pa.array(missing)))
        found.append(warning("missing_users", f"{text}, such as {some}.", shareable=f"{text}."))
    if not accumulator.ranks.any():
        text = "Every score is 0: no list holds a target. Check that both sides use the same item ids."
        sides = (
            f"The lists hold: {accumulator.shards[min(accumulator.shards)].some_items}, and the truth: "
            f"{examples(truth.items)}."
        )
        found.append(warning("no_hits", f"{text} {sides}", shareable=text))
    return found


def remarks_of(accumulator: RankAccumulator, schema: ListSchema) -> list[Note]:
    """Return the notes on ties, repeats and the order of the lists."""
    tied = "in reverse as text, as trec_eval does" if schema.ties_as_trec else "the lowest first"
    texts = {
        "ties": f"Tied {'ranks' if 'rank' in schema.numbers else 'scores'} are ordered by item id, {tied}",
        "copies": "A row that only repeats another counts once",
        "gaps": "Ranks only order a list, so their gaps are closed",
    }
    found = [
        info(f"list_{name}", f"{text} ({count(users, accumulator.truth.noun)}).")
        for name, text in texts.items()
        if name in accumulator.anomalies and (users := int(accumulator.anomalies[name].sum()))
    ]
    if users := int(np.count_nonzero(accumulator.truth.starts[1:] == accumulator.truth.starts[:-1])):
        found.append(
            info(
                "users_without_targets",
                f"A {accumulator.truth.noun} of the truth with no relevant item scores 0, as in trec_eval "
                f"({count(users, accumulator.truth.noun)}).",
            )
        )
    if accumulator.surplus_rows:
        some = next(shard.some_surplus for shard in accumulator.shards.values() if shard.some_surplus)
        by_query = accumulator.truth.unit or schema.names_queries
        whose, shown = ("queries that", f", such as {some}") if by_query else ("users who", "")
        text = f"{accumulator.surplus_rows:,} row(s) of {whose} are not in the truth are left out"
        found.append(info("surplus_users", f"{text}{shown}.", shareable=f"{text}."))
    return found


def first_few(notes: list[Note]) -> list[Note]:
    notes = list(dict.fromkeys(notes))
    more = len(notes) - _MAX_FILE_NOTES
    if more <= 0:
        return notes
    level = WARNING if warnings_among(notes[_MAX_FILE_NOTES:]) else INFO
    return [
        *notes[:_MAX_FILE_NOTES],
        Note(f"There are {more:,} more notes on the files.", "more_notes", level),
    ]
