import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.io import text
from evalrs.io.opening import open_table
from evalrs.io.source import Source
from tests.support.tables import refusal, rows_of, saved, use_small_blocks


def notes_of(path):
    table = open_table(path)
    table.read()
    table.read()
    return table.notes


@pytest.mark.parametrize("block", [None, 16])
@pytest.mark.parametrize("separator", ",;| ")
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("ids", ["{}", "u{}"])
@pytest.mark.parametrize("between", [0, 3])
def test_two_stray_quotes_are_refused_with_the_line(
    block, separator, place, ids, between, tmp_path, monkeypatch
):
    if block:
        use_small_blocks(monkeypatch, block)
    rows = [["user", "item"], *([ids.format(n), ids.format(n + 1)] for n in range(between + 6))]
    for row, title in zip(
        rows, ["title", "a", "b", '"Noon', *"c" * between, 'Mix12"', "d", "e"], strict=True
    ):
        row.insert(place, title)
    path = saved(tmp_path, "".join(separator.join(row) + "\n" for row in rows))
    message = refusal(rows_of, path)
    assert "t.csv, line 4: a quote in 'title'" in message and f"next {between + 1} line" in message
    assert rows_of(path, quotes=False)[1] == list(map(tuple, rows[1:]))
    assert len(rows_of(path, quotes=True)[1]) == 5


@pytest.mark.parametrize(
    "review",
    ["Good.\nBad.", "Fine\nYes, really, truly", "Pros\n1, 2, and 3, too", "[1, 2,\n 3, 4, 5]", "Ends here\n"],
)
@pytest.mark.parametrize("user", ["7", "ann"])
def test_a_value_of_several_lines_is_not_reported(review, user, tmp_path):
    path = saved(tmp_path, f'user,item,review\n{user},2,"{review}"\n{user},3,ok\n')
    assert notes_of(path) == []


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r'"The \"Inn\"; a Memoir"', 'The "Inn"; a Memoir'),
        (r'"12\""', '12"'),
        (r'"12\"; single"', '12"; single'),
        (r'"\"Heroes\""', '"Heroes"'),
        (r'"C:\music\"', "C:\\music\\"),  # the last three are standard, or have no quotes around them
        (r'"{""a"": ""\""b\""""}"', r'{"a": "\"b\""}'),
        (r"12\" single", r"12\" single"),
    ],
)
def test_a_backslash_escapes_a_quote_only_where_the_standard_fails(written, value, tmp_path):
    path = saved(tmp_path, f'"item";"title";"by"\n"1";{written};"A"\n"2";"Salt";"B"\n')
    assert rows_of(path)[1] == [("1", value, "A"), ("2", "Salt", "B")]


def rows_from(letters, ends):
    cells = st.builds("x{}{}".format, st.text(letters, max_size=5), st.sampled_from(ends))
    return st.lists(st.tuples(cells, cells), min_size=1, max_size=8)


def read_back(rows, block, **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows([("user", "item"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        use_small_blocks(patch, block)
        return rows_of(Source(Path("t.csv"), content=written.getvalue().encode()), quotes=True)[1]


@given(rows=rows_from('a ,"\n', 'x"'), block=st.integers(3, 200))
def test_reads_what_the_csv_module_escapes_with_backslashes(rows, block):
    assert read_back(rows, block, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL) == rows


@given(rows=rows_from('a ,"\n\\', 'x"\\'), block=st.integers(3, 200))
def test_a_standard_file_keeps_its_backslashes(rows, block):
    assert read_back(rows, block) == rows


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("end", ["", "\n", "\n3,c\n"])
@pytest.mark.parametrize("block", [7, 64, 100])
def test_the_limit_for_a_line_is_exact(quote, end, block, tmp_path, monkeypatch):
    use_small_blocks(monkeypatch, block)
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 100)

    def file(length):
        return saved(tmp_path, f"user,item\n1,a\n2,{quote}{'x' * (length - 2 - 2 * len(quote))}{quote}{end}")

    assert rows_of(file(100))[1][1][0] == "2"
    assert "line 3: over the limit" in refusal(rows_of, file(101))
