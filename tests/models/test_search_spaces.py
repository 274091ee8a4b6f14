import dataclasses
from itertools import product

import pytest

from evalrs import models
from evalrs.runs.command import BASELINES
from evalrs.runs.search import check_space
from tests.models.test_baselines import lists, tastes, trained

KINDS = [getattr(models, name) for name in BASELINES.values()]
COMMON = {field.name for field in dataclasses.fields(models.Baseline)}
TUNABLE = [kind for kind in KINDS if {field.name for field in dataclasses.fields(kind)} - COMMON]
SLOW = (models.CBOW, models.TwoTower, models.SASRec)
NEED_ITEMS = (models.Content,)


def corners(space):
    ends = [entry[:2] if isinstance(entry, tuple) else entry for entry in space.values()]
    return [dict(zip(space, values, strict=True)) for values in product(*ends)]


def test_a_baseline_has_a_space_if_it_has_settings():
    assert [kind for kind in KINDS if hasattr(kind, "search_space")] == TUNABLE


@pytest.mark.slow
@pytest.mark.parametrize("kind", TUNABLE)
def test_every_corner_builds_and_the_quick_ones_train(kind):
    check_space(kind.search_space)
    train = tastes().head(200)
    for settings in corners(kind.search_space):
        model = kind(k=3, **settings)
        if kind not in SLOW + NEED_ITEMS:
            assert len(lists(trained(model, train), [0])[0]) == 3


@pytest.mark.parametrize("kind", TUNABLE)
def test_a_space_holds_the_defaults_and_draws_their_types(kind):
    for name, entry in kind.search_space.items():
        default = getattr(kind, name)
        assert default in entry if isinstance(entry, list) else entry[0] <= default <= entry[1]
        assert type(entry[0]) is type(entry[1]) is type(default)
