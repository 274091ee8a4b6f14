import bz2
import csv
import gzip
import io
import lzma
import threading
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.errors import InputError
from evalrs.io import text
from evalrs.io.opening import open_table
from evalrs.io.source import Source, read_ahead
from tests.support.tables import refusal, rows_of, saved, use_small_blocks

CLEAN = "user_id,item_id,note\n1,10,café\n2,11,b c\n3,12,d\n"
NAMES = ["user_id", "item_id", "note"]
ROWS = [("1", "10", "café"), ("2", "11", "b c"), ("3", "12", "d")]


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


FORMS = {
    "clean": CLEAN,
    **{f"separator {s!r}": CLEAN.replace(",", s) for s in (";", "\t", "|", "::", ", ")},
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "title": "Plays in May,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-01,by me\n# Source: shop\n\n" + CLEAN,
    "two header rows": "Who,,What\n" + CLEAN,
    "units": CLEAN.replace("note\n", "note\n,,(text)\n"),
    "totals": CLEAN + "Total,33,\n",
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
    "joined files": CLEAN.replace("\n2", "\n\ufeffuser_id,item_id,note\n2"),
    "quoted": '"user_id","item_id","note"\n"1","10","café"\n"2", "11" ,"b c"\n"3","12","d"\n',
    "spaced": 'user_id  item_id note\n 1 10 café\n2\t11 "b c"\n3 12 d \n',
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "x", "README.txt": "x"}),
}


@pytest.mark.parametrize("block", [None, 7])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form, block, tmp_path, monkeypatch):
    if block:
        use_small_blocks(monkeypatch, block)
    assert rows_of(saved(tmp_path, FORMS[form])) == (NAMES, ROWS)


CELLS = st.text('ab 1,;\t"\né', min_size=1, max_size=6).map(lambda cell: f"x{cell}x")


@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8),
    separator=st.sampled_from(",;|"),
    block=st.integers(3, 200),
    blank=st.booleans(),
)
def test_reads_what_the_csv_module_writes(rows, separator, block, blank):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows([("user", "item"), *rows])
    content = written.getvalue() + " \n" * blank  # a line of spaces takes the block to the plain parser
    with pytest.MonkeyPatch.context() as patch:
        use_small_blocks(patch, block)
        assert rows_of(Source(Path("t.csv"), content=content.encode()), quotes=True) == (
            ["user", "item"],
            rows,
        )


def test_stray_quotes_swallow_no_rows(tmp_path):
    lines = ['1\t"Heroes" live', '2\t"unclosed', "3\tplain", '4\t12"']
    _, rows = rows_of(saved(tmp_path, "user\titem\n" + "\n".join(lines)))
    assert rows == [tuple(line.split("\t")) for line in lines]


@pytest.mark.parametrize("block", [None, 9])
def test_a_row_knows_its_line(block, tmp_path, monkeypatch):
    if block:
        use_small_blocks(monkeypatch, block)
    path = saved(tmp_path, 'Title\r\n\r\nuser,item\r\n1,"a\r\nb"\r\n\r\n,\r\n2,c\r\n3,d\r\n')
    batch = open_table(path).read()
    assert [batch.place(row) for row in range(3)] == [f"{path}, line {line}" for line in (4, 8, 9)]


@pytest.mark.parametrize(
    ("content", "has_header"),
    [
        ("1,10\n2,11\n", False),
        ("u1,i1\nu2,i2\n", False),
        ("ann,tea\nann,jam\n", False),
        ("who,what\nann,tea\n", True),
        ("who,0,1\nu1,7,8\n", True),
        (",1,2\n5,7,8\n", True),
        ("q1 Q0 d1 1 2.5 run\nq1 Q0 d2 2 1.5 run\n", False),
    ],
)
def test_tells_a_header_from_data(content, has_header, tmp_path):
    table = open_table(saved(tmp_path, content))
    assert (table.has_header, len(table.read())) == (has_header, 2 - has_header)


@pytest.mark.parametrize(
    "content",
    [
        "user_id,0,1\nann,Time,Game\nbob,Song,Rank\n",
        ",0,1\nu1,Time,Game\nu2,Song,Rank\n",
        "u1,Time,Game\nu2,Song,Rank\n",
        "user,item,price\n,,USD\nann,tea,2\nbob,jam,3\n",
    ],
)
def test_only_the_data_rows_are_data(content, tmp_path):
    assert len(rows_of(saved(tmp_path, content))[1]) == 2


def test_a_user_called_total_is_kept(tmp_path):
    assert rows_of(saved(tmp_path, "user,item\nann,1\nTotal,2\n"))[1] == [("ann", "1"), ("Total", "2")]


def test_short_rows_need_ragged(tmp_path):
    path = saved(tmp_path, "1,7\n2,7,8,9\n")
    assert rows_of(path, ragged=True)[1] == [("1", "7", None, None), ("2", "7", "8", "9")]
    assert "line 1: 2 field(s)" in refusal(rows_of, path)


WORDS = {
    "cp1252": ["Beyoncé", "Mötley Crüe", "Sigur Rós", "São Paulo", "£5"],
    "cp1251": ["Группа крови", "Звезда по имени Солнце", "Хочу перемен"],
    "cp1253": ["Η θάλασσα είναι μπλε", "Καλημέρα κόσμε", "Το τραγούδι της βροχής"],
    "cp932": ["さくらの花が咲きました", "東京の夜はとても長い", "ありがとうございます"],
    "cp949": ["오늘 날씨가 정말 좋습니다", "사랑하는 사람에게", "봄날의 노래"],
    "gb18030": ["我们的生活充满阳光", "北京欢迎你", "这是一个美丽的地方"],
}


@pytest.mark.parametrize("page", WORDS)
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-16"])
def test_each_script_reads_the_same_in_each_encoding_and_a_guess_is_noted(tmp_path, page, encoding):
    words = WORDS[page] * 10
    text = "user,item\n" + "".join(f"{row},{word}\n" for row, word in enumerate(words))
    table = open_table(saved(tmp_path, text.encode(encoding or page)))
    assert table.read()["item"].text().to_pylist() == words
    assert [f"read as {page}, which is a guess" in note for note in table.notes] == [True] * (not encoding)


@pytest.mark.parametrize("word", WORDS["cp1252"])
def test_one_western_word_is_enough(tmp_path, word):
    assert rows_of(saved(tmp_path, f"user,item\n1,{word}\n".encode("cp1252")))[1] == [("1", word)]


def test_legacy_encodings(tmp_path):
    little = saved(tmp_path, "user,item\n1,Кино\n".encode("cp1251"))
    guessed = open_table(little)
    guessed.read()
    assert all(part in guessed.notes[0] for part in ("line 2", "a guess", "name its encoding"))
    assert rows_of(little, encoding="cp1251")[1] == [("1", "Кино")]
    songs = ["Группа крови", "Звезда по имени Солнце", "Хочу перемен", "Спокойная ночь"] * 8
    table = open_table(saved(tmp_path, ("user,item\n" + "".join(f"1,{s}\n" for s in songs)).encode("cp1251")))
    assert table.read()["item"].text().to_pylist() == songs
    assert "read as cp1251" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        ("\n \n", "is empty"),
        (CLEAN + "4,13", "line 5: 2 field(s)"),
        (CLEAN + "4,13,a,b", "line 5: 4 field(s)"),
        ("user,user\n1,2\n", "two columns named 'user'"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (zipped(a=CLEAN)[:-30], "cut short"),
        (zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
        (zipped(**{"[Content_Types].xml": ""}), "Save the table as CSV"),
        ("<!DOCTYPE html><title>404</title>", "web page"),
        (bytes(range(256)) * 4, "Check the file"),
        (bytes(range(1, 128)) * 4, "not a table"),
        (b"PAR1 and no more", "damaged"),
    ],
)
def test_refusals_name_the_file_and_the_cause(content, words, tmp_path):
    message = refusal(rows_of, saved(tmp_path, content))
    assert "t.csv" in message and words in message


def test_limits(tmp_path, monkeypatch):
    big = b"user,item\n" + b"1,2\n" * 2**19
    for content in (big, gzip.compress(big), zipped(a=big)):
        assert "over the limit of 1 MiB" in refusal(rows_of, Source.of(saved(tmp_path, content), limit=2**20))
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 2**20)
    assert "line 1: over the limit" in refusal(rows_of, saved(tmp_path, b"x" * 2**21))
    assert "10,001 columns" in refusal(rows_of, saved(tmp_path, ",".join(f"c{n}" for n in range(10_001))))


def test_a_member_of_a_zip_is_named_like_a_file(tmp_path):
    archive = saved(tmp_path, zipped(**{"x/a.csv": CLEAN, "b.csv": "other"}), "d.zip")
    assert rows_of(archive / "x" / "a.csv") == (NAMES, ROWS)
    assert "holds no c.csv" in refusal(rows_of, archive / "c.csv")
    assert "Cannot read" in refusal(rows_of, tmp_path / "absent.csv")


@pytest.mark.parametrize("option", ["separator", "encoding", "header", "decimal", "date_format", "time_unit"])
def test_a_bad_option_is_named(option, tmp_path):
    assert refusal(rows_of, saved(tmp_path, CLEAN), **{option: 3}).startswith(f"{option} is 3")


@given(st.lists(st.sampled_from([*',;\t "\n\r#{}[]:1a', "user", "item", "\x00", "\xe9", "::"]), max_size=30))
def test_any_bytes_give_rows_or_a_message(pieces):
    try:
        names, rows = rows_of(Source(Path("t.csv"), content="".join(pieces).encode("latin-1")))
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert all(len(row) == len(names) for row in rows)


def test_an_abandoned_read_waits_for_no_thread():
    """The garbage collector closes it wherever it happens to run, and waiting there can deadlock."""
    release, waited = threading.Event(), []

    def parts():
        yield 1
        waited.append(release.wait(10))

    reading = read_ahead(parts())
    assert next(reading) == 1
    reading.close()
    assert waited == []
    release.set()
