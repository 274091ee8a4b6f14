"""The findings of all shards as one rank for each target, whichever way the rows were divided."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from evalrs.scorer.reading import other_form, several_rows
from evalrs.scorer.shards import Finding, Shard
from evalrs.scorer.targets import Targets

_UNSEEN = -1


class Tally:
    def __init__(self, truth: Targets) -> None:
        n_users = len(truth.users)
        self.truth = truth
        self.ranks = np.zeros(len(truth.items), dtype=np.int32)
        self.shard_of = np.full(n_users, _UNSEEN, dtype=np.int32)
        self.scattered = np.zeros(n_users, dtype=bool)
        self.oddities: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(n_users, dtype=bool))
        self.shards: dict[int, Shard] = {}  # without their findings
        self.to_read_again: set[int] = set()
        self.rows = self.surplus_rows = 0

    @property
    def missing(self) -> np.ndarray:
        return self.shard_of == _UNSEEN

    def add(self, number: int, shard: Shard) -> None:
        findings, shard.findings = shard.findings, []
        for finding in findings:
            self.shards[number] = shard
            first = next(iter(self.shards.values()))
            if shard.form != first.form:
                raise other_form(shard.name, shard.form, first.name, first.form)
            self._meet(number, finding)
            self._keep(finding)
            self.rows += finding.rows
            self.surplus_rows += finding.surplus_rows

    def correct(self, findings: Iterable[Finding]) -> None:
        """Replace all that is known of the scattered users."""
        self.ranks[np.repeat(self.scattered, np.diff(self.truth.starts))] = 0
        for marked in self.oddities.values():
            marked[self.scattered] = False
        for finding in findings:
            self._keep(finding)

    def _keep(self, finding: Finding) -> None:
        self.ranks[finding.targets] = finding.ranks
        for name, users in finding.oddities.items():
            self.oddities[name][users] = True

    def _meet(self, number: int, finding: Finding) -> None:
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
            raise several_rows(" and ".join(sorted(names)), self.truth.users[int(users[row])].as_py())
