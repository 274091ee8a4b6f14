"""The released `reclist` needs numpy 1, so CI runs these in its environment of older libraries."""

import importlib
import json

import pytest

import evalrs
from tests.support import need_reclist
from tests.support.runs import Popular, tiny_data

pytestmark = pytest.mark.reclist


@pytest.fixture
def released():
    need_reclist()
    return importlib.import_module("reclist.reclist")


def test_tests_marked_by_its_decorator_run_in_our_suites(released):
    class Suite(evalrs.RecList):
        @released.rec_test("USERS", display_type=released.CHART_TYPE.SCALAR)
        def users(self):
            return len(self._y_test)

    @released.rec_test("HITS")
    def hits(fold):
        return fold.hit

    result = evalrs.evaluate(Popular(), tiny_data(), tests=[Suite, hits], verbose=False)
    assert result["HITS"] == result["HIT_RATE"]
    assert result.folds[0].results["USERS"] == result.folds[0].test_users


def test_a_result_feeds_its_reclist_and_logger(released, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result, logged = evalrs.evaluate(Popular(), tiny_data(), verbose=False), {}
    suite = result.to_reclist(logger=released.LOGGER.LOCAL)
    monkeypatch.setattr(suite.logger_service, "write", logged.__setitem__)
    suite(verbose=False)
    assert isinstance(suite, released.RecList)
    assert logged.items() >= {**result.values, "SCORE": result.phase_two_score}.items()
    assert str(result["MRR"]) in json.dumps(json.loads(next(tmp_path.rglob("report.json")).read_text()))
