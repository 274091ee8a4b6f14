import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.metrics.measures import Mean
from evalrs.results.gate import check
from evalrs.results.per_query import slice_table
from tests.support.simulated import Baskets, Plans, labels, run_of

(OLD,), (NEW,) = Plans(folds=2).sample(np.random.default_rng(0), None, (0.1, 0.68, 0.68, 0.68))


def rows_of(record):
    """Worked out from the ranks alone."""
    folds = [
        {"user": it.users, "plan": it.user_attributes["plan"].codes, "rank": it.outcomes.ranks}
        for it in record.folds
    ]
    table = pd.concat(map(pd.DataFrame, folds), ignore_index=True)
    return table.assign(mrr=(1 / table["rank"]).replace(np.inf, 0))


def failed(record, rule, against=None):
    return [it.name for it in check(record, {"rule": [rule]}, against=against) if not it.passed]


def test_a_slice_has_the_tests_own_mean():
    table, plans = slice_table(OLD, "mrr", "plan"), rows_of(OLD).groupby("plan")
    assert table.slice.tolist() == [f"plan = s{it}" for it in range(4)]
    assert table.value.tolist() == pytest.approx(plans.mrr.mean().tolist())
    assert table.users.tolist() == plans.user.nunique().tolist()
    assert ((table.low < table.value) & (table.value < table.high)).all()


def test_a_slice_of_items_is_judged_on_its_own_targets():
    record = Baskets(100).sample(np.random.default_rng(0), folds=1)
    (fold,) = record.folds
    genre, ranks = fold.target_attributes["genre"], fold.outcomes.ranks
    own = ranks[genre.rows][genre.codes == 2]
    expected = np.sum(1 / np.log2(1 + own[own > 0])) / len(own)
    found = slice_table(record, "nDCG@100", "genre").iloc[2]
    assert (found.per, found["size"], found.value) == ("target", len(own), pytest.approx(expected))
    table = evalrs.compare(record, record, test="nDCG@100", by="genre").table()
    assert table.query("slice == 'genre = s2'").value.item() == pytest.approx(expected)


def test_a_comparison_slices_the_test_that_is_named():
    table = evalrs.compare(OLD, NEW, test="MRR", by="plan").table().query("test == 'MRR'")[1:]
    change = (rows_of(NEW).mrr - rows_of(OLD).mrr).groupby(rows_of(OLD).plan).mean()
    assert table.difference.tolist() == pytest.approx(change.tolist())
    assert table.verdict.tolist() == ["worse", "unclear", "unclear", "unclear"]
    assert evalrs.compare(OLD, NEW).table().query("test == 'MRR'").slice.isna().all()


def test_the_users_whose_value_changed():
    change = rows_of(NEW).mrr - rows_of(OLD).mrr
    users = evalrs.compare(OLD, NEW).users("MRR")
    assert users.user_id.tolist() == rows_of(OLD).user[change != 0].tolist()
    assert users.difference.tolist() == pytest.approx(change[change != 0].tolist())
    assert (users.change == "gained").tolist() == (users.difference > 0).tolist()


def test_rules_on_the_slices_of_any_test():
    lowest = rows_of(NEW).query("plan == 0").mrr.mean()
    every = {"test": "MRR", "slice": "plan = *"}
    assert not failed(NEW, {**every, "min": lowest})
    assert len(failed(NEW, {**every, "min": lowest + 1e-6})) == 1
    assert not failed(NEW, {**every, "min": lowest + 1e-6, "min_users": 200})
    assert failed(NEW, {**every, "max_regression": 0}, OLD) == ["MRR [plan = s0] does not regress"]
    assert not failed(NEW, {**every, "max_regression": 0.2}, OLD)


def test_a_slice_of_a_test_whose_values_are_negative_and_lower_is_better():
    old, new = (
        run_of([1] * 60, cost=Mean(np.linspace(-2, -1, 60) + by * (np.arange(60) % 2))) for by in (0, 0.5)
    )
    for it in (old, new):
        it.folds[0].user_attributes = {"plan": labels(np.arange(60) % 2)}
        it.tests["cost"] = type(it.tests["cost"])(higher_is_better=False)
    rule = {"test": "cost", "slice": "plan = *"}
    assert failed(new, {**rule, "min": -1.2}) == ["cost [plan = s0] >= -1.2"]
    assert failed(new, {**rule, "max_regression": 0}, old) == ["cost [plan = s1] does not regress"]
    assert not failed(old, {**rule, "max_regression": 0}, new)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "MRED_COUNTRY"}, "no value for each user. Use one of: HIT_RATE, MRR"),
        ({"by": "plans"}, "no slices by 'plans'. It can be sliced by c0, c1, c2, genre, MRED_COUNTRY, plan"),
    ],
)
def test_what_cannot_be_sliced_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evalrs.compare(OLD, NEW, **options)
