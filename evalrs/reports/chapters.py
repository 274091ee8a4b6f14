"""The models that faced the same folds, and so can be set against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalrs.metrics.rectest import RecTestInfo
from evalrs.reports.reported_model import ReportedModel
from evalrs.results.differences import Difference
from evalrs.results.experiment import Setting
from evalrs.results.standings import Standing
from evalrs.results.weak_slices import WeakGroups, hurt_groups, searchable_test

MAX_FEATURED = 4  # as many as can be told apart where their lines and points overlap


@dataclass(frozen=True, eq=False)
class Change:
    """The change from the first model to another. `hurt` is None where no groups can be searched."""

    old: ReportedModel
    new: ReportedModel
    differences: dict[str, Difference]
    hurt: WeakGroups | None


class Chapter:
    """One setting on a page. `everyone` names the page's models. If they are few, each has one colour in all chapters."""

    def __init__(self, setting: Setting, everyone: Sequence[str], *, private: bool = False) -> None:
        self.setting = setting
        self.private = private
        self.subjects = [
            ReportedModel(name, setting, private) for name, own in setting.trainings.items() if own
        ]
        for place, subject in enumerate(self.featured):
            subject.series = everyone.index(subject.name) if len(everyone) <= MAX_FEATURED else place

    @property
    def first(self) -> ReportedModel:
        return self.subjects[0]

    @property
    def headline(self) -> str:
        return self.first.record.suite.headline

    @cached_property
    def tests(self) -> dict[str, RecTestInfo]:
        """The tests, and then the scores."""
        parts = [
            *(subject.tests for subject in self.subjects),
            *(subject.scores for subject in self.subjects),
        ]
        return {name: info for part in parts for name, info in part.items()}

    @property
    def leading(self) -> list[str]:
        """What the models are summed up by: the headline, and the suite's first score."""
        return [self.headline, *self.first.scores][:2]

    def standing(self, test: str | None = None) -> Standing:
        return self.setting.standings[test or self.headline]

    @cached_property
    def ranked(self) -> list[ReportedModel]:
        if len(self.subjects) < 2:
            return self.subjects
        by_name = {subject.name: subject for subject in self.subjects}
        return [by_name[name] for name in self.standing().in_order(list(by_name))]

    def place(self, name: str) -> int:
        return [subject.name for subject in self.ranked].index(name) + 1

    @cached_property
    def featured(self) -> list[ReportedModel]:
        """The models that are looked at closely: the first, and the best of the others."""
        others = [subject for subject in self.ranked if subject is not self.first][: MAX_FEATURED - 1]
        return [subject for subject in self.subjects if subject is self.first or subject in others]

    @cached_property
    def changes(self) -> list[Change]:
        """The changes from the first model to each of the others, the best first."""
        others = [subject for subject in self.ranked if subject is not self.first]
        found = []
        for new in others:
            sides = self.first.trainings, new.trainings
            test = searchable_test([*sides[0], *sides[1]])
            hurt = hurt_groups(*sides, test, models=len(others)) if test else None
            found.append(Change(self.first, new, self._differences(new), hurt))
        return found

    @property
    def changes_in_detail(self) -> list[Change]:
        """The changes to the featured models, and to any other that hurt a group."""
        return [
            change
            for change in self.changes
            if change.new in self.featured or (change.hurt and change.hurt.groups)
        ]

    @property
    def failed(self) -> dict[str, str]:
        """An error may quote an id."""
        return {name: "" if self.private else error for name, error in self.setting.failed.items()}

    def _differences(self, new: ReportedModel) -> dict[str, Difference]:
        found = {row.test: row for row in self.setting.differences.between(new.name, self.first.name)}
        return {
            test: found[test] for test in self.tests if test in found and found[test].difference is not None
        }
