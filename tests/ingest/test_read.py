import gzip
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.ingest import reader
from tests.support import shared
from tests.support.tables import refusal, saved, use_small_blocks

FRAME = pd.DataFrame(
    {
        "user_id": ["007", "7", "NA"],
        "item_id": [10, 2**60 + 1, 10],
        "timestamp": [1_706_702_400, 1_706_702_460, 1_706_788_800],
        "weight": [4.5, 1234.0, 3.0],
        "shop": ["Köln", "b", "b"],
    }
)
GERMAN = (
    "Export;;;;\r\nShop;Customer ID;Product-Id;Date;Time;Rating\r\nKöln;007;10;31.01.2024;12:00;4,5\r\n"
    f"b;7;{2**60 + 1};31.01.2024;12:01;1.234,0\r\nb;NA;10;01.02.2024;12:00;3\r\n"
)


def columns_of(dataset):
    return dataset.events().to_dict("list")


def test_the_form_changes_neither_the_content_nor_its_hash(tmp_path):
    FRAME.to_parquet(tmp_path / "e.parquet")
    forms = [
        FRAME.assign(timestamp=pd.to_datetime(FRAME.timestamp, unit="s")).set_index("user_id"),
        tmp_path / "e.parquet",
        saved(tmp_path, FRAME.to_csv(), "with index.csv"),
        saved(tmp_path, gzip.compress(FRAME.to_csv(sep="\t", index=False).encode()), "e.tsv.gz"),
        saved(tmp_path, FRAME.to_json(orient="records", lines=True), "e.jsonl"),
        saved(tmp_path, GERMAN.encode("cp1252"), "excel.csv"),
    ]
    expected = Dataset.read(FRAME).content_hash
    for form in forms:
        dataset = Dataset.read(form)
        assert (columns_of(dataset), dataset.content_hash) == (FRAME.to_dict("list"), expected)
    for name in FRAME:
        assert (
            Dataset.read(FRAME.assign(**{name: FRAME[name].to_numpy()[[1, 0, 2]]})).content_hash != expected
        )


def test_two_columns_are_enough(tmp_path):
    dataset = Dataset.read(saved(tmp_path, "1,10\n2,11\n"))
    assert columns_of(dataset) == {"user_id": [1, 2], "item_id": [10, 11]}
    assert "no header" in dataset.notes[0] and dataset.name == "t.csv"
    assert (
        dataset.tables.trains_vectors and not Dataset.read(FRAME, train_vectors=False).tables.trains_vectors
    )
    wider = saved(tmp_path, "5,1,10\n")
    assert "header=" in refusal(Dataset.read, wider)
    assert columns_of(Dataset.read(wider, header=["weight", "user", "item"]))["item_id"] == [10]


def test_a_frame_of_digit_strings_keeps_its_strings():
    frame = pd.DataFrame({"user": ["1", "2"], "item": [3, 4], "zip": ["10115", "20095"]})
    assert columns_of(Dataset.read(frame)) == {
        "user_id": ["1", "2"],
        "item_id": [3, 4],
        "zip": ["10115", "20095"],
    }


def test_the_mapping_settles_roles_and_no_other_column_takes_one():
    frame = pd.DataFrame({"who": [1], "what": [2], "Stars": [5], "weight": [80], "timestamp": ["never"]})
    mapping = {"user": "who", "item": "what", "relevance": "stars", "weight": None, "time": None}
    dataset = Dataset.read(frame, columns=mapping)
    assert list(dataset.events()) == [
        "user_id",
        "item_id",
        "relevance",
        "weight_original",
        "timestamp_original",
    ]
    assert dataset.columns.weight is dataset.columns.time is None
    assert "'starz' as the relevance" in refusal(
        Dataset.read, frame, columns=mapping | {"relevance": "starz"}
    )


def test_other_columns_keep_their_values(tmp_path):
    content = f'user,item,zip,price,land,big,odd\n1,1,01234,1.5,NA,{2**60 + 1},"1,234"\n1,2,99999,n/a,NA,,5\n'
    dataset = Dataset.read(saved(tmp_path, content))
    events = dataset.events()
    assert events.iloc[0, 2:].tolist() == ["01234", 1.5, "NA", str(2**60 + 1), "1,234"]
    assert events.iloc[1].isna().tolist() == [False, False, False, True, False, True, False]
    assert "kept as text" in dataset.notes[0]


def test_text_late_in_a_file_makes_the_whole_column_text(tmp_path, monkeypatch):
    path = saved(tmp_path, "user,item,size,ts\n" + "7,1,1.50,5\n" * 9 + "007,x,large,5.5\n")
    whole = Dataset.read(path)
    use_small_blocks(monkeypatch)
    streamed = Dataset.read(path)
    assert streamed.events().iloc[[0, -1]].to_numpy().tolist() == [
        ["7", "1", 5, "1.50"],
        ["007", "x", 5.5, "large"],
    ]
    assert streamed.content_hash == whole.content_hash


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("user,item\n", "has no rows"),
        ("user,item\n1,2\n,3\n", "line 3: 'user' is empty"),
        ('{"user": [1, 2], "item": 3}', "where one id belongs"),
        ("user,item\n1,-1\n", "pads short lists"),
        ("user,item,plays\n1,2,many\n", "line 2: 'plays' is 'many'"),
        ("user,item,date,time\n1,2,2024-01-01,35\n", "could each be the time"),
    ],
)
def test_refusals(content, words, tmp_path):
    assert words in refusal(Dataset.read, saved(tmp_path, content))


def test_a_large_file_is_converted_once_and_again_when_it_changes(tmp_path, monkeypatch):
    path, users = saved(tmp_path, FRAME.to_csv()), pd.DataFrame({"user": ["7"], "age": [30]})
    in_memory = Dataset.read(path, users=users)
    monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    first = Dataset.read(path, users=users)
    assert first.tables.folder and in_memory.tables.folder is None
    assert (first.content_hash, first.notes) == (in_memory.content_hash, in_memory.notes)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "EventStream", None)
        assert columns_of(Dataset.read(path, users=users)) == FRAME.to_dict("list")
    assert Dataset.read(path, users=users.assign(age=31)).users().age.tolist() == [31]
    assert Dataset.read(path, users=users, columns={"weight": None}).columns.weight is None
    saved(tmp_path, FRAME[:2].to_csv())
    assert len(Dataset.read(path, users=users)) == 2


def test_a_dataset_is_apart_from_its_source_and_can_be_pickled():
    frame = FRAME.copy()
    dataset = Dataset.read(frame, users=frame[["user_id", "shop"]], vectors={10: [1.0, 2.0]})
    frame.loc[0, "weight"] = 0
    copy = pickle.loads(pickle.dumps(dataset))
    assert columns_of(copy) == FRAME.to_dict("list") and copy.users().shop["007"] == "Köln"
    assert not dataset.tables.user_codes.flags.writeable


MOVIELENS = {
    "100k": {
        "u.data": "1\t10\t4\t881250949\n2\t11\t3\t881250950\n",
        "u1.base": "1\t10\t4\t881250949\n",
        "u.user": "1|24|M|technician|85711\n2|53|F|other|T8H1N\n",
        "u.item": "".join(
            f"{row}|01-Jan-1995||x{'|0' * 19}\n" for row in ("10|Misérables, Les", "11|Up")
        ).encode("latin-1"),
    },
    "1m": {
        "ratings.dat": "1::10::4::881250949\n2::11::3::881250950\n",
        "users.dat": "1::M::1::10::48067\n2::F::56::16::70072\n",
        "movies.dat": "10::Misérables, Les::Drama|Musical\n11::Up::Comedy\n".encode("latin-1"),
    },
    "latest": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,10,4.0,881250949\n2,11,3.0,881250950\n",
        "movies.csv": 'movieId,title,genres\n10,"Misérables, Les",Drama\n11,Up,Comedy\n',
        "tags.csv": "userId,movieId,tag,timestamp\n",
    },
    "recbole": {
        "ml.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
        "1\t10\t4\t881250949.0\n2\t11\t3\t881250950.0\n",
        "ml.user": "user_id:token\tgender:token\n1\tM\n2\tF\n",
        "ml.item": "item_id:token\ttitle:token_seq\n10\tMisérables, Les\n11\tUp\n",
    },
}


@pytest.mark.parametrize("edition", MOVIELENS)
def test_movielens_and_recbole_as_folder_and_zip(edition, tmp_path):
    for name, content in MOVIELENS[edition].items():
        saved(tmp_path / "ml", content, name)
    events = {"user_id": [1, 2], "item_id": [10, 11], "timestamp": [881250949, 881250950], "weight": [4, 3]}
    assert columns_of(Dataset.read(tmp_path / "ml" / next(iter(MOVIELENS[edition])))) == events
    for bundle in (tmp_path / "ml", shutil.make_archive(tmp_path / "ml", "zip", tmp_path, "ml")):
        dataset = Dataset.read(bundle)
        assert columns_of(dataset) == events
        assert dataset.items().title.to_dict() == {10: "Misérables, Les", 11: "Up"}
        assert edition == "latest" or dataset.users().gender.tolist() == ["m", "f"]


def test_the_real_sample_reads_as_pandas_reads_it(tmp_path):
    shutil.unpack_archive(shared("lfm2b", "evalrs_dataset.zip"), tmp_path)
    expected = pd.read_csv(path := next(tmp_path.rglob("evalrs_events.csv")))
    events = Dataset.read(path).events()
    for ours, theirs in (("user_id", "user_id"), ("item_id", "track_id"), ("artist_id", "artist_id")):
        assert np.array_equal(events[ours], expected[theirs])


def test_dates_in_other_columns_get_one_spelling(tmp_path):
    content = "user,item,born,app,paid\n1,1,31 Jan 2024,1.2.10,1/2/2024\n1,2,,1.2.11,1/3/2024\n"
    dataset = Dataset.read(saved(tmp_path, content), columns={"time": None})
    assert dataset.events().iloc[0, 2:].tolist() == ["2024-01-31", "1.2.10", "1/2/2024"]
    assert pd.isna(dataset.events().born[1]) and "'paid' is '1/2/2024'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("user,item\nann,1\nANN.,2\n", "'ANN.' and 'ann' look alike"),
        ("user,item\n1,1\n2,1\n３,1\n", "because of '３'"),
        ("user,item,price\n1,1,$5\n", "line 2: 'price' is '$5'"),
        ("user,item,artist\n1,1,Blur\n1,2,\n1,3,BLUR\n", "'BLUR' and 'Blur' look alike"),
        ("user,item,label\n1,1,0\n", "'label' as relevance"),
    ],
)
def test_what_may_be_a_slip_is_noted(content, words, tmp_path):
    [note] = Dataset.read(saved(tmp_path, content)).notes
    assert words in note


def test_movielens_as_a_spreadsheet_saves_it(tmp_path):
    path = saved(tmp_path, "My ratings\t\t\t\t\n1\t10\t4\t5\t\n2\t11\t3\t6\t\n", "u.data")
    assert columns_of(Dataset.read(path))["item_id"] == [10, 11]


def test_a_label_of_many_names_is_not_relevance_but_one_of_few_words_might_be(tmp_path):
    rows = "".join(f"{n},{n},Studio {n}\n" for n in range(11))
    dataset = Dataset.read(saved(tmp_path, f"user,item,label\n{rows}"))
    assert dataset.columns.relevance is None
    assert columns_of(dataset)["label"][0] == "Studio 0"
    verdicts = saved(tmp_path, "user,item,label\n1,1,like\n1,2,dislike\n")
    with pytest.raises(InputError, match=r'line 2.*columns=\{"relevance": None\}'):
        Dataset.read(verdicts)
    assert len(Dataset.read(verdicts, columns={"relevance": ""})) == 2


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (["2024013100", "2024021500"], {}),
        (["31-01-24", "15-02-24"], {}),
        (["01/31/24", "02/15/24"], {}),
        (["24-01-31", "24-02-15"], {"date_format": "%y-%m-%d"}),
    ],
)
def test_short_spellings_of_a_date(tmp_path, times, options):
    path = saved(tmp_path, "user,item,time\n" + "".join(f"1,2,{time}\n" for time in times))
    assert columns_of(Dataset.read(path, **options))["timestamp"] == [1_706_659_200, 1_707_955_200]


@pytest.mark.parametrize("mark", "-/.")
def test_a_date_that_may_start_with_a_two_digit_year_is_not_guessed(tmp_path, mark):
    path = saved(tmp_path, "user,item,time\n1,2,24-01-31 10:00\n1,3,24-02-15 10:00\n".replace("-", mark))
    with pytest.raises(InputError, match=r"line 2.*could start with the year"):
        Dataset.read(path)
    assert len(Dataset.read(path, date_format="day-first")) == 2


@pytest.mark.parametrize("flags", [[1, 0], [True, False], ["yes", "no"], [1, None]], ids=str)
@pytest.mark.parametrize(
    ("name", "is_outcome"), [("clicked", True), ("is_purchased", True), ("is_mobile", False)]
)
def test_a_column_of_yes_and_no_is_the_relevance_if_it_is_named_as_an_outcome(flags, name, is_outcome):
    rows = pd.DataFrame({"user_id": [1, 1], "item_id": [6, 7], name: flags})
    train = pd.DataFrame({"user_id": [1], "item_id": [5]})
    for data in (Dataset.read(rows), Dataset.read(train, test=rows)):
        assert ("relevance" in data.events()) == is_outcome
        assert not is_outcome or data.events()["relevance"].tolist()[-2:] == [1, 0]
    assert "relevance" not in Dataset.read(rows, columns={"relevance": None}).events()
