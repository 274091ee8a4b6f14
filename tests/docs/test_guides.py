"""The README and the guides show what their commands really print."""

import re

import pytest

from tests.docs.guides import GUIDES, follow
from tests.support import need_module
from tests.support.board import need_server


def without_times(text):
    """Leave out the seconds at the end of a table's rows, the time in a file's name, and what they do to the layout."""
    text = re.sub(r"(?m)(?<=[\d*~\]]) +\d[\d.e-]*$(?=(?:\n.*\[.*)*\n- )", "", text)
    return re.sub(r"-{4,}|\d{13,}", "", text).split()


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_shows_what_its_commands_print(page, tmp_path):
    text = page.read_text("utf-8")
    if "tune =" in text:
        need_module("optuna")
    if "evalrs board" in text:
        need_server()
    assert without_times(follow(page, tmp_path)) == without_times(text)


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_has_its_picture(page):
    (picture,) = re.findall(r"!\[.*\]\((.*)\)", page.read_text("utf-8"))
    assert (page.parent / picture).read_bytes().startswith(b"\x89PNG")
