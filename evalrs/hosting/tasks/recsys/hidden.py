"""The task `evalrs/hidden`: teams send lists, and the board scores them with the suite of its split."""

import zipfile
from contextlib import suppress
from pathlib import Path

from evalrs.errors import InputError
from evalrs.hosting.tasks.base import Column, Recipe, Sample, Scored, Task
from evalrs.hosting.tasks.recsys import recipes
from evalrs.hosting.tasks.recsys.about import UNREADABLE, About, BoardSuite, SuiteColumn, read_about
from evalrs.hosting.tasks.recsys.rules import ROUNDED, RULE_HELP, SCORE, NineTests, Options
from evalrs.io.wording import plural
from evalrs.metrics.rectest import RecTestInfo

_SCORES_OF_THE_CHALLENGE = ("mean", "anchored", "rounded")
_TASKS = {
    "": "Recommend items to each test user, some of whose events were held out.",
    "session": "Each query shows the start of a session. Predict the item that comes next.",
    "basket": "Each query names a shopper, and may show part of a basket. Predict the basket's other items.",
    "similar": "Each query shows an item. List the items that go with it.",
    "impressions": "Each query has the items that a user was shown together. Rank first those that were clicked.",
}
_ASKED = {
    "session": "No session is asked about twice.",
    "basket": "No session is asked about twice.",
    "similar": "Every item is asked about, and only those with targets are scored.",
    "impressions": "Impressions with no click are asked about too, and the means that need a click leave them out.",
}
_WHO_HAS_WHAT = "You get the events to train on; the board keeps the answers."


class HiddenLists(NineTests):
    """The task of a hidden split. It has the rules of `NineTests` only where the suite is the challenge's.

    Until there is a split, it has no column but the score, and takes any rule.
    """

    name = "evalrs/hidden"
    summary = "Send a ranked list for each test user or query; the board keeps the truth."
    max_bytes = 128 << 20
    option_help = {  # noqa: RUF012
        "rule": 'a column of the board, or any accuracy metric, such as "nDCG@5". By default, the suite\'s own.',
        "anchors": f"with the challenge's suite, {RULE_HELP['anchors']}",
    }

    def __init__(self, about: About | None = None) -> None:
        self._about = about
        self._suite = about.suite if about else BoardSuite(source="", columns=[], rule="")
        self.task_help = f"{_TASKS[about.task if about else '']} {_WHO_HAS_WHAT}"
        self.file_help = _file_help(about, self._suite.depth)
        self.board_defaults = {"counts": "chosen"}
        own_help = {column.name: _help(column) for column in self._suite.columns}
        if self._suite.is_challenge:
            self.board_defaults = {"counts": "chosen", "options": {"rule": "rounded"}}
            self.metric_help = {**own_help, **NineTests.metric_help}
        else:
            self.metric_help = {SCORE: NineTests.metric_help[SCORE], **own_help}
            self._plot_against_coverage()

    def _plot_against_coverage(self) -> None:
        """Plot the default rule's column against the catalogue's coverage, if the board shows both."""
        self.plot_axes = None
        self.plot_labels = None
        shown = [column for column in self._suite.columns if not column.is_held_back]
        headline = next((column.name for column in shown if column.name == self._suite.rule), None)
        coverage = next((column.name for column in shown if column.key.startswith("Coverage@")), None)
        if headline and coverage and headline != coverage:
            self.plot_axes = (headline, coverage)
            self.plot_labels = (headline, f"Share of the catalogue used ({coverage})")

    def _for_reference(self, reference: Path) -> Task:
        with suppress(*UNREADABLE):  # a fault in the file is left for scoring to report
            return HiddenLists(read_about(reference))
        return self

    def columns(self) -> list[Column]:
        own = [
            Column(column.name, column.higher_is_better, column.is_held_back)
            for column in self._suite.columns
        ]
        if self._suite.is_challenge:
            own.append(Column(ROUNDED))
        return [Column(SCORE), *own]

    def resolve_options(self, options: Options, folder: Path) -> Options:
        if unknown := options.keys() - self.option_help.keys():
            raise InputError(
                f"There is no option {min(unknown)!r}. There are: {', '.join(self.option_help)}."
            )
        if self._about is None:
            return options
        rule = self._rule(options)
        if self._is_score_of_the_challenge(rule):
            return super().resolve_options({**options, "rule": rule}, folder)
        self._suite.ranking_column(rule)
        return {"rule": rule}

    def _rule(self, options: Options) -> str:
        rule = str(options.get("rule", self._suite.rule))
        return "rounded" if self._suite.is_challenge and rule == ROUNDED else rule

    def _is_score_of_the_challenge(self, rule: str) -> bool:
        return self._suite.is_challenge and rule in _SCORES_OF_THE_CHALLENGE

    def describe(self, options: Options) -> list[str]:
        about = self._about
        if about is None:
            return ["The organizer has yet to make the split."]
        rule = self._rule(options)
        if self._is_score_of_the_challenge(rule):
            lines = super().describe({**options, "rule": rule})
        elif (column := self._suite.ranking_column(rule)).higher_is_better:
            lines = [f"SCORE is {column.name}."]
        else:
            lines = [f"SCORE is minus {column.name}, so that higher is better."]
        if about.task:
            lines.append(f"Send a list for each query_id of queries.parquet. {_ASKED[about.task]}")
        units = plural(about.unit)
        return [
            *lines,
            f"Teams first see scores on the public part of the {units}. The private part ranks in the end.",
        ]

    def sample_submission(self, options: Options, public: Path) -> Sample | None:
        return recipes.lists_sample(public)

    def _recipe(self, options: Options, public: Path, source: str) -> Recipe | None:
        return recipes.lists_recipe(public, self._about) if self._about else None

    def check_reference(self, reference: Path) -> None:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(reference) as archive:
            if "about.npy" in archive.namelist():
                return
        raise InputError(
            f"{reference} is not a hidden split. Leave out --reference, and then run `evalrs board split`."
        )

    def check(self, submission: Path, options: Options) -> None:
        from evalrs.hosting.tasks.recsys.parts import check_lists

        check_lists(submission, self._about.picks if self._about else None)

    def score(self, reference: Path, submission: Path, options: Options) -> Scored:
        from evalrs.hosting.tasks.recsys.hidden_scoring import score_entry

        return score_entry(reference, submission, options)


def _help(column: SuiteColumn) -> str:
    text = column.description or "The organizer's own measure."
    if k := RecTestInfo(key=column.key).k:
        text += f" Only the first {k} recommendations count."
    if column.is_held_back:
        text += " It would reveal held-out items, so it is shown only with the private ranking."
    return text


def _file_help(about: About | None, depth: int) -> str:
    if about and about.has_candidates:
        return (
            f"One table, as Parquet or CSV, that ranks the candidates of each query; the first {depth} count. Give "
            "`query_id` and a column of lists, best first, or a row for each candidate with `query_id`, `item_id` "
            "and `score`, where higher is better. A query with no list counts as a miss."
        )
    noun = about.key if about else "user"
    return (
        f"One table, as Parquet or CSV, with up to {depth} recommendations for each {noun}, best first. Give "
        f"`{noun}_id` and a column of lists, or `{noun}_id` and a column for each place, or a row for each "
        f"recommendation with `{noun}_id`, `item_id` and `rank`. A {noun} with no list counts as a miss."
    )
