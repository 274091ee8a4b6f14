"""The suite of a hidden board: which of its tests become columns, and loading it again to score an entry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evalrs.challenge.nine import K
from evalrs.data.codes import ranges
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.about import BoardSuite, SuiteColumn, located, place_of
from evalrs.hosting.tasks.recsys.rules import SCORE
from evalrs.io.files import file_digest
from evalrs.io.wording import say
from evalrs.lists.outcomes import PAD
from evalrs.lists.queries import Queries
from evalrs.lists.ranked import Lists
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.measures import Measure, Sliced
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.new_users import names_by_kind_of_user
from evalrs.metrics.rectest import STATS, RecTest, run_tests
from evalrs.metrics.suite import Suite, select
from evalrs.results.estimates import Resampled, StoredScore
from evalrs.runs.command import find_suite, find_tests
from evalrs.seeds import generator
from evalrs.splits.split import Fold, Split

NEED_PROBABILITIES = ("LogLoss", "CalibrationRatio")
_READ_ALL_CANDIDATES = ("AUC", *NEED_PROBABILITIES)
# From one of these, an entry with a single list could read off a property of that query's target.
_DESCRIBE_TARGETS = (
    "ColdItemHR",
    "LogRatio",
    "PriceGap",
    "QueryTargetDistance",
    "Ratio",
    "TargetSimilarity",
    "TaxonomyDistance",
)
_OWN_CODE = re.compile(r"(.+\.py|[\w.]+):(\w+)")


@dataclass(frozen=True)
class LoadedSuite:
    """A board's suite, with the code of its tests and scores."""

    suite: Suite
    tests: list[RecTest]

    def resampled(self, context: MetricContext, measures: dict[str, Measure]) -> Resampled:
        """Return the measures under resampling, with the suite's own scores."""
        infos = {test.name: test.info for test in self.tests}
        keys = {name: info.key for name, info in infos.items()}
        run = Resampled([(context.units, measures)], infos=infos, unit=context.unit)
        run.scores = [StoredScore.of(name, formula, run, keys) for name, formula in self.suite.scores.items()]
        return run


def choose_suite(
    named: str | None, added: Sequence[str], split: Split, fold: Fold, reference: Path
) -> BoardSuite:
    """Return the suite that `evalrs evaluate` would run, less what a board cannot measure on this fold.

    The tests are tried on random lists. One of `added` that cannot run is refused, and any other is left out.
    """
    digests: dict[str, str] = {}
    source = _as_stored(named, reference, digests) if named else ""
    stored_tests = [_as_stored(text, reference, digests) for text in added]
    suite, info, tests = select(find_suite(named), find_tests(added), fold.dataset, split)
    if SCORE in (*suite.scores, *(test.name for test in tests)):
        raise InputError(f"{SCORE} is the column that ranks a board. Give your test or score another name.")

    tests = [test for test in tests if test.name != STATS]
    lists = _random_lists(fold, _depth(tests, fold.test_queries))
    context = MetricContext.of(fold, fold.test_truth, lists, seed=1)
    measures, failed, skipped = run_tests(tests, context)
    for name, error in failed.items():
        raise InputError(f"The test {name} failed on random lists: {error} Mend it, or leave it out.")
    run = LoadedSuite(suite, tests).resampled(context, measures)
    tests = _with_values(tests, run, skipped, required=info.added)

    columns = [SuiteColumn.of(test, is_held_back=_tells_of_targets(test)) for test in tests]
    columns += [SuiteColumn(name=score.name, is_score=True) for score in _checked_scores(run)]
    return BoardSuite(
        source=source if _OWN_CODE.fullmatch(source) else suite.name,
        added=stored_tests,
        digests=digests,
        columns=columns,
        slices=[test.name for test in tests if isinstance(measures[test.name], Sliced)],
        rule="rounded" if suite.name == "challenge" else _default_rule(info.headline, columns),
        depth=_depth(tests, fold.test_queries),
    )


def load_suite(stored: BoardSuite, dataset: Dataset, reference: Path) -> LoadedSuite:
    """Return the tests of a board's columns and slices. The organizer's own code must be as it was."""
    for place, digest in stored.digests.items():
        if file_digest(Path(located(place, reference))) != digest:
            raise ValueError(f"{place} has changed since the split was made. Put the old code back.")
    added = find_tests(located(text, reference) for text in stored.added)
    suite, _, tests = select(find_suite(located(stored.source, reference)), added, dataset)
    by_name = {test.name: test for test in tests}
    names = [column.name for column in stored.columns if not column.is_score]
    # A built-in suite may have other tests in a later version, and a board keeps its own.
    return LoadedSuite(
        suite, [by_name.get(name) or find_test(name) for name in dict.fromkeys(names + stored.slices)]
    )


def _as_stored(text: str, reference: Path, digests: dict[str, str]) -> str:
    """Return the name of a suite or a test as the split keeps it, and add any file that it names to `digests`."""
    parts = _OWN_CODE.fullmatch(text.strip())
    if not parts:
        return text
    file, name = parts.groups()
    if not file.endswith(".py"):
        raise InputError(
            f"{text} names a module, which the server may not find. Name its file: FILE.py:{name}"
        )
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    place = place_of(file, reference)
    digests[place] = file_digest(path)
    return f"{place}:{name}"


def _depth(tests: Sequence[RecTest], queries: Queries) -> int:
    """Return how far down a list these tests look."""
    depths = [K, *(test.info.k or 0 for test in tests)]
    if queries.candidates and any(test.info.key in _READ_ALL_CANDIDATES for test in tests):
        depths.append(int(queries.candidates.lengths.max()))
    return max(depths)


def _random_lists(fold: Fold, depth: int) -> Lists:
    """Return a list for each query with a truth: its candidates, each with a probability, or else train items."""
    queries = fold.test_queries.only(fold.test_truth.ids)
    candidates = queries.candidates
    if candidates is None:
        codes = generator(1, "trial lists").choice(fold.train_item_codes, (len(queries), depth))
        return Lists(codes.astype(np.int32), fold.dataset.tables.item_ids.values[:0])
    lengths = np.minimum(candidates.lengths, depth)
    items = candidates.items[ranges(candidates.starts[candidates.lists], lengths)]
    codes = np.full((len(queries), depth), PAD, dtype=np.int32)
    codes[np.arange(depth) < lengths[:, None]] = items
    return Lists(codes, candidates.unknown_ids, scores=np.full(len(items), 0.5))


def _with_values(
    tests: Sequence[RecTest], run: Resampled, skipped: dict[str, str], required: Sequence[str]
) -> list[RecTest]:
    """Return the tests that have a value, and say why each of the others has no column."""
    reasons = {
        test.name: skipped.get(test.name, "it has nothing to measure on this split")
        for test in tests
        if run.values.get(test.name) is None
    }
    for test in tests:
        if test.name in reasons and test.name in required:
            raise InputError(f"A hidden board cannot run {test.name}: {reasons[test.name]}. Leave it out.")
        if test.name in reasons and not test.info.optional:
            say(f"The board has no column {test.name}: {reasons[test.name]}.")
    left_out = set(reasons)
    by_kind_of_user = set(names_by_kind_of_user({test.name: test.info for test in tests}))
    if left_out & by_kind_of_user:  # with users of one kind, the other test is the headline again
        left_out |= by_kind_of_user
    return [test for test in tests if test.name not in left_out]


def _checked_scores(run: Resampled) -> Sequence[StoredScore]:
    for score in run.scores:
        if score.note.startswith("failed"):
            raise InputError(
                f"On random lists, the score {score.name} {score.note}. Mend it, or leave it out."
            )
    return run.scores


def _tells_of_targets(test: RecTest) -> bool:
    slicing = getattr(test.run, "keywords", {}).get("slicing")
    family = re.split(r"[(@]", test.info.key)[0]
    return family in _DESCRIBE_TARGETS or (slicing is not None and slicing.of_items)


def _default_rule(headline: str, columns: Sequence[SuiteColumn]) -> str:
    """Return the headline, or else the first column that can rank."""
    names = [column.name for column in columns if column.higher_is_better is not None]
    if not names:
        raise InputError("None of the suite's tests can rank a board. Add one, as in --test nDCG@10.")
    return headline if headline in names else names[0]
