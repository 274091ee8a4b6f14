"""Scoring lists on the public and the private part of a hidden split."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from evalrs.data.columns import USER
from evalrs.errors import InputError, MissingInput
from evalrs.metrics.faults import describe_faults
from evalrs.metrics.measures import PerUser
from evalrs.metrics.predictions import Predictions, align
from evalrs.runs.assess import truth_of
from evalrs.splits.fold import Fold
from evalrs.suites.challenge import CHALLENGE_TESTS
from evalrs.suites.evidence import Evidence
from evalrs.tasks.base import Scored
from evalrs.tasks.recsys.export import open_split
from evalrs.tasks.recsys.lists import read_lists
from evalrs.tasks.recsys.rules import Options
from evalrs.tasks.recsys.summary import scored_from


def score_lists(reference: Path, submission: Path, options: Options) -> Scored:
    split = open_split(reference)
    dataset = split.public.dataset
    frame = read_lists(submission)
    # Both parts at once: a count of missing users in one part would tell a team who is in it.
    users = np.unique(dataset.column(USER, np.concatenate([split.public.test_rows, split.private.test_rows])))
    try:
        lists = align(frame, users, dataset.tables.item_ids)
    except InputError as error:
        fault = str(error).replace("predict returned", f"{submission.name} holds").partition("Return ")[0]
        raise InputError(f"{fault}Use the ids of test_users.csv and items.parquet.") from error
    public, private = (
        _score_part(part, users, lists, split.seed, options) for part in (split.public, split.private)
    )
    notes, marks = describe_faults(lists.faults), ["synthetic data"] if dataset.synthetic else []
    return replace(public, notes=[*notes, *public.notes], marks=marks, private=replace(private, marks=marks))


def _score_part(fold: Fold, users: np.ndarray, lists: Predictions, seed: int, options: Options) -> Scored:
    dataset, truth = fold.dataset, truth_of(fold)
    own = replace(lists, codes=lists.codes[np.searchsorted(users, truth.users)])
    evidence = Evidence(truth, own, dataset.tables.item_ids.values, seed, fold)
    measures, skipped = {}, {}
    for test in CHALLENGE_TESTS:
        try:
            if isinstance(measure := test.run(evidence), PerUser) and measure.value is not None:
                measures[test.name] = measure
        except MissingInput as reason:
            skipped[test.name] = f"{str(reason).capitalize()}."
    scored = scored_from([(truth.users, measures)], options)
    return replace(scored, not_computed={**scored.not_computed, **skipped})
