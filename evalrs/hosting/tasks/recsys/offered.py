"""The task `evalrs`, where a team sends its own result file."""

from dataclasses import replace
from pathlib import Path

from evalrs.errors import InputError
from evalrs.hosting.tasks.base import Recipe, Sample, Scored
from evalrs.hosting.tasks.recsys import recipes
from evalrs.hosting.tasks.recsys.rules import RULE_HELP, NineTests, Options

# These suit the official data. On other data they can put random lists above popular ones.
PHASES_OF_2022 = (
    {"name": "one", "options": {"rule": "mean"}},
    {"name": "two", "options": {"rule": "anchored", "anchors": "anchors.json"}},
)
NO_HASH = "no data hash"
_UNCHECKED_2022 = (
    f"Files from the 2022 kit are ranked too, with the mark “{NO_HASH}”. They hold only stated figures, which the "
    "board cannot check against the data or each user's outcome. Such a file could have been typed in."
)


class ResultFiles(NineTests):
    """The task that ranks the result files which teams computed themselves."""

    name = "evalrs"
    summary = "Send the result file that submission.py writes."
    task_help = (
        "Recommend music. From what people have played, a model recommends 100 tracks for each test user, one of whose "
        "tracks was held out. Nine tests then ask how often it finds that track, whether it serves all groups of "
        "users and tracks alike, and how sensible its misses are. You run the tests yourself and send the result. "
        "The organizer may re-run your code to check it."
    )
    file_help = (
        "The result file that `python submission.py` saves, unedited. Its name ends in a long number and `.json`. "
        "The board works every value out again from each user's outcome."
    )
    max_bytes = 16 << 20
    _max_saved_bytes = 128 << 20
    needs_reference = False
    board_defaults = {  # noqa: RUF012
        "options": {"data_hash": "", "folds": 4, "accept_2022": True},
        "phases": [{"name": "main", "options": {"rule": "rounded"}}],
    }
    option_help = {  # noqa: RUF012
        "data_hash": "results on other data are refused; empty checks nothing",
        "folds": "results with another number of folds are refused",
        "accept_2022": "true also ranks files from the 2022 kit, with a mark. Nothing in them can be checked.",
        **RULE_HELP,
    }

    def resolve_options(self, options: Options, folder: Path) -> Options:
        for name, default in self.board_defaults["options"].items():
            value = options.get(name, default)
            if type(value) is not type(default) or (name == "folds" and value < 1):
                raise InputError(f"{name} is {value!r}. Give a value like {default!r}.")
        return super().resolve_options({**self.board_defaults["options"], **options}, folder)

    def describe(self, options: Options) -> list[str]:
        unchecked = (
            [] if options.get("data_hash") else ["No data hash is set, so results on any data are taken."]
        )
        typed_in = [_UNCHECKED_2022] if options.get("accept_2022", True) else []
        return [*super().describe(options), *unchecked, *typed_in]

    def sample_submission(self, options: Options, public: Path) -> Sample:
        return recipes.result_sample()

    def _recipe(self, options: Options, public: Path, source: str) -> Recipe:
        return recipes.result_recipe(options, public, source)

    def _trimmed(self, content: bytes) -> bytes:
        from evalrs.hosting.tasks.recsys.claims import without_lists

        return without_lists(content)

    def check(self, submission: Path, options: Options) -> None:
        from evalrs.hosting.tasks.recsys.claims import read_claim

        read_claim(submission, options)

    def score(self, reference: Path, submission: Path, options: Options) -> Scored:
        from evalrs.hosting.tasks.recsys.claims import read_claim
        from evalrs.hosting.tasks.recsys.summary import scored_from

        claim = read_claim(submission, options)
        marks = [NO_HASH] if claim.data_hash is None else ["synthetic data"] if claim.synthetic else []
        # Each team runs on its own seed, so the draws of two entries are not pairs.
        scored = replace(scored_from(claim.folds, options), draws=[])
        return replace(scored, marks=marks, basis=claim.data_hash or "", model=claim.model)
