from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.hosting.board.entities import Entry, Standing, Summary, Team
from evalrs.hosting.board.source import Closeness, rank
from evalrs.hosting.tasks.base import Column
from evalrs.io.wording import spans

NOON = datetime(2030, 1, 1, 12, tzinfo=timezone.utc)


def rows_of(*teams, higher=True):
    standings = []
    for number, (value, interval, *draws) in enumerate(teams):
        summary = Summary(
            {"S": value}, {"S": interval} if interval else {}, [], np.array(draws, "<f8").tobytes()
        )
        standings.append(Standing(Team(str(number), ""), Entry(number, "", "", NOON, "scored"), summary, 1))
    return rank(standings, Column("S", higher))


def near(rows, paired=True):
    closeness = Closeness(rows, paired=paired)
    return [closeness.places_near(row) for row in rows]


@pytest.mark.parametrize("higher", [True, False])
@pytest.mark.parametrize(("gap", "expected"), [(4.99, [[2], [1]]), (5.01, [[], []])])
def test_independent_margins_add_in_squares_on_the_sides_that_face(gap, expected, higher):
    # The intervals overlap either way: √(3² + 4²) = 5 decides.
    assert near(rows_of((gap, (gap - 3, gap + 50)), (0, (-50, 4)), higher=higher)) == expected


def test_a_steady_lead_on_the_same_examples_is_told_apart():
    noise = np.random.default_rng(0).normal(size=500)
    rows = rows_of((0.1, (-1.9, 2.1), noise + 0.1), (0, (-2, 2), noise), (-0.1, (-2.1, 1.9), -noise))
    assert near(rows) == [[3], [3], [1, 2]]
    assert near(rows, paired=False) == [[2, 3], [1, 3], [1, 2]]


def test_a_team_with_no_interval_is_not_compared():
    assert near(rows_of((3, (0, 6)), (2, None), (1, (0, 2)))) == [[3], [], [1]]


def test_equal_teams_are_told_apart_about_one_time_in_twenty():
    values = np.random.default_rng(1).normal(size=(1000, 2))
    apart = [not near(rows_of(*[(x, (x - 1.96, x + 1.96)) for x in pair]))[0] for pair in values]
    assert 0.03 < np.mean(apart) < 0.07


@given(st.lists(st.integers(-3, 3), max_size=12), st.booleans())
def test_a_place_is_one_more_than_the_number_of_better_teams(values, higher):
    for row in rows_of(*[(value, None) for value in values], higher=higher):
        assert row.rank == 1 + sum(value > row.value if higher else value < row.value for value in values)


def test_spans():
    assert spans([1, 2, 3, 7, 9, 10]) == "1–3, 7, 9–10"


def test_a_team_is_not_compared_with_its_own_place():
    assert near(rows_of((3, (0, 6)), (3, (0, 6)), (2, (0, 4)))) == [[3], [3], [1]]
