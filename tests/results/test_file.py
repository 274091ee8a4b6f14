import base64
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import evalrs
from evalrs.errors import InputError
from evalrs.results.file_format import Unpacker, pack
from evalrs.results.loading import EditedResult, parse_result
from evalrs.results.saving import encode_result
from tests.support import ROOT
from tests.support.runs import Popular, tiny_data


@evalrs.rec_test
def odd_values(fold):
    return {"nan": float("nan"), 3: np.arange(2), "text": "<b>č</b>"}


@pytest.fixture(scope="module")
def result():
    return evalrs.evaluate(Popular(), tiny_data(), tests=[odd_values], verbose=False)


def parse(document):
    return parse_result(json.dumps(document).encode(), name="r.json")


def test_a_result_comes_back_whole(result, tmp_path):
    loaded = evalrs.Result.load(result.save(tmp_path / "r.json"))
    assert encode_result(loaded) == encode_result(result)
    assert loaded.folds[0].results["odd_values"] == {"nan": None, "3": [0, 1], "text": "<b>č</b>"}
    pd.testing.assert_frame_equal(loaded.outcomes(), result.outcomes())
    pd.testing.assert_frame_equal(loaded.lists(3), result.lists(3))


def test_a_file_of_format_1_opens():
    """The fixture is synthetic, and stays as it is: each later release must read it."""
    path = ROOT / "tests" / "release" / "733d378" / "challenge_result.json"
    loaded, stated = evalrs.Result.load(path), json.loads(path.read_text(encoding="utf-8"))
    assert loaded.values == pytest.approx(stated["values"])
    assert loaded.lists(0).shape == (20, 100)


def test_an_upload_has_the_values_but_no_lists(result):
    sent = parse_result(encode_result(result, lists=False), name="r.json")
    assert sent.values == result.values
    with pytest.raises(InputError, match="no lists"):
        sent.lists(0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_reads_the_same(result, encoding):
    text = encode_result(result).decode().replace("\n", "\r\n")
    assert parse_result(text.encode(encoding), name="r.json").values == result.values


def test_a_stated_score_is_never_read_and_an_edited_fold_is_noticed(result):
    document = json.loads(encode_result(result))
    document["SCORE"] = document["results"]["HIT_RATE"] = 0.99
    assert parse(document).scores["phase-two score"] == result.phase_two_score
    document["reclist_reports"][2]["data"][1]["test_result"] += 0.01
    with pytest.raises(EditedResult, match="fold 3: HIT_RATE"):
        parse(document)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"<html>", "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "not a JSON object"),
        (b"{}", "no reclist_reports"),
        (b'{"reclist_reports": [{"data": []}]}', "HIT_RATE"),
        (b'{"format_version": 3}', "Upgrade evalrs"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_refused_by_name(content, message):
    with pytest.raises(InputError, match=f"r.json.*{message}"):
        parse_result(content, name="r.json")


def test_tables_past_the_limit_are_refused(result):
    with pytest.raises(InputError, match="limit"):
        parse_result(encode_result(result), name="r.json", max_unpacked=1000)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


JUNK = [
    None,
    -1,
    10**30,
    0.5,
    "x",
    [],
    {},
    base64.b64encode(b"junk").decode(),
    pack(np.arange(3)).model_dump(),
]


def test_damage_anywhere_is_a_message_or_harmless(result):
    one_fold = json.loads(encode_result(result))
    one_fold.update(
        folds=one_fold["folds"][:1], reclist_reports=one_fold["reclist_reports"][:1], estimates={}
    )
    rng, refused = np.random.default_rng(0), 0
    spots = list(places(one_fold))
    for position in rng.choice(len(spots), 300):
        node, key = spots[position]
        kept, node[key] = node[key], JUNK[rng.integers(len(JUNK))]
        try:
            assert parse(one_fold).values["HIT_RATE"] == result.folds[0].results["HIT_RATE"]
        except InputError:
            refused += 1
        node[key] = kept
    assert refused > 150


@given(
    arrays(
        st.sampled_from(["int8", "int32", "int64", "float64"]),
        st.tuples(st.integers(0, 5), st.integers(0, 4)),
    )
)
def test_any_array_survives_a_block(array):
    np.testing.assert_array_equal(Unpacker(1000)(pack(array)), array)
