"""Exports that read as they are, through general mechanisms."""

import datetime
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalrs
from evalrs import Dataset
from evalrs.io.source import Source
from evalrs.splits import Given
from evalrs.splits.choice import choose_split
from tests.support import need_module, shared
from tests.support.tables import refusal, saved, use_small_blocks

LOG = pd.DataFrame(
    {
        "user_id": [1, 1, 2, 2, 3],
        "item_id": ["é1", "b2", "é1", "c3", "b2"],
        "timestamp": pd.to_datetime(
            ["2024-03-12 21:06:10", "2024-05-01 08:00:00"] * 2 + ["2024-01-31 00:00:01"]
        ),
    }
)


def hash_of(source, **options):
    return Dataset.read(source, **options).content_hash


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from([",", ";", "\t", "|"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    name=st.sampled_from(["timestamp", "rated_on", "Wann"]),
    spelling=st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%a %b %d %H:%M:%S +0000 %Y",
            "%a %b %d %H:%M:%S %Y",
            "%d/%b/%Y:%H:%M:%S +0000",
            "%Y%m%dT%H%M%SZ",
            "%Y%m%d%H%M%S",
        ]
    ),
)
def test_a_file_that_is_saved_again_reads_the_same(separator, encoding, name, spelling, tmp_path_factory):
    again = LOG.drop(columns="timestamp").assign(**{name: LOG.timestamp.dt.strftime(spelling)})
    path = saved(tmp_path_factory.mktemp("again"), again.to_csv(sep=separator, index=False).encode(encoding))
    assert hash_of(path) == hash_of(LOG)


def test_dates_that_cannot_be_read_are_not_passed_over():
    odd = LOG.drop(columns="timestamp").assign(seen=LOG.timestamp.dt.strftime("%H:%M:%S on day %j of %Y"))
    assert "pass a pattern" in refusal(Dataset.read, odd)
    assert hash_of(odd, date_format="%H:%M:%S on day %j of %Y") == hash_of(LOG)


@pytest.mark.parametrize("day", ["date", "day", "timestamp"])
def test_of_a_day_and_a_finer_time_the_finer_is_the_time(day):
    events = LOG.drop(columns="timestamp").assign(
        **{day: LOG.timestamp.dt.strftime("%Y%m%d"), "at": LOG.timestamp}
    )
    assert Dataset.read(events).schemas[0].roles["time"] == "at"


def test_a_day_and_its_clock_are_one_time():
    stamps = LOG.timestamp.dt
    events = LOG.drop(columns="timestamp").assign(
        order_date=stamps.date, order_time=stamps.strftime("%H:%M:%S")
    )
    assert hash_of(events) == hash_of(LOG)


def test_a_duration_called_time_does_not_hide_the_dates():
    events = LOG.rename(columns={"timestamp": "played"}).assign(time=[30, 200, 15, 7, 90])
    assert "'time' and 'played' could each be the time" in refusal(Dataset.read, events)


@pytest.mark.parametrize("small_blocks", [False, True])
def test_nested_objects_are_dotted_columns_and_lists_are_rows(small_blocks, tmp_path, monkeypatch):
    records = [
        {
            "user": {"id": 1},
            "at": "2024-01-01",
            "lines": [{"sku": 5, "quantity": 2}, {"sku": 6}],
            "tags": ["a"],
        },
        {"user": {"id": 2}, "at": "2024-01-02", "lines": [], "tags": []},
        {"user": {"id": 3}, "at": "2024-01-03", "lines": [{"sku": 5, "quantity": 3}], "tags": ["b", "c"]},
    ]
    if small_blocks:
        use_small_blocks(monkeypatch)
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "t.parquet")
    for source in (saved(tmp_path, lines(records), "t.json"), tmp_path / "t.parquet", pd.DataFrame(records)):
        data = Dataset.read(source)
        roles = {"user": "user.id", "item": "lines.sku", "time": "at", "weight": "lines.quantity"}
        assert data.schemas[0].roles == roles
        assert data.events()[["user_id", "item_id", "weight"]].values.tolist() == [
            [1, 5, 2],
            [1, 6, 1],
            [3, 5, 3],
        ]


def test_parallel_lists_become_rows_together(tmp_path):
    texts = LOG.assign(timestamp=LOG.timestamp.astype(str))
    lists = texts.groupby("user_id", as_index=False).agg(list).rename(columns={"item_id": "items"})
    assert hash_of(lists) == hash_of(saved(tmp_path, lists.to_csv(index=False))) == hash_of(LOG)
    uneven = pd.concat([lists] * 10, ignore_index=True)
    uneven.at[29, "timestamp"] = []
    assert "row 30: 'timestamp'" in refusal(Dataset.read, uneven)


@pytest.mark.parametrize(("suffix", "library"), [("xlsx", "openpyxl"), ("ods", "odf")])
def test_a_workbook_reads_as_its_table(suffix, library, tmp_path):
    need_module(library)
    path = tmp_path / f"sales.{suffix}"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame([["Sales of the year"]]).to_excel(writer, sheet_name="log", header=False, index=False)
        LOG.to_excel(writer, sheet_name="log", startrow=2, startcol=1, index=False)
    assert hash_of(path) == hash_of(LOG)
    with pd.ExcelWriter(path) as writer:
        LOG.to_excel(writer, sheet_name="2023", index=False)
        LOG.assign(user_id=1234567890123456789).to_excel(writer, sheet_name="2024", index=False)
    assert "has the sheets '2023' and '2024'" in refusal(Dataset.read, path)
    assert hash_of(path / "2023") == hash_of(LOG)
    assert "too large to be an exact id" in refusal(Dataset.read, path / "2024")
    assert "over the limit" in refusal(Source.of(path, limit=1000).head, 4)


def test_only_what_the_log_of_a_spark_stream_lists_is_read(tmp_path):
    for name, user in (("day=1/part-0.csv", 1), ("day=1/part-1.csv", 2), ("day=2/part-0.csv", 3)):
        saved(tmp_path, f"user,item\n{user},7\n", name)
    for number, name in enumerate(["day=1/part-0.csv", "day=2/part-0.csv"]):
        entry = {"path": f"hdfs://old/env=prod/log/{name}", "action": "add"}
        saved(tmp_path, f"v1\n{json.dumps(entry)}\n", f"_spark_metadata/{number}")
    assert Dataset.read(tmp_path).events().values.tolist() == [[1, 7, 1], [3, 7, 2]]
    (tmp_path / "day=2/part-0.csv").unlink()
    assert "which its log lists" in refusal(Dataset.read, tmp_path)


def test_hive_writes_null_as_backslash_n(tmp_path):
    path = saved(tmp_path, "1\x017\x01\\N\n2\x01\\N\x013\n")
    names = ["user_id", "item_id", "quantity"]
    assert "line 2: 'item_id' is empty (\\N)" in refusal(Dataset.read, path, header=names)
    assert Dataset.read(path, header=names, drop_items=[""]).events().values.tolist() == [[1, 7, 1]]


def test_int96_times_do_not_overflow(tmp_path):
    times = pa.array([datetime.datetime(2024, 1, 1), datetime.datetime(9999, 12, 31)], pa.timestamp("us"))
    table = pa.table({"user": [1, 1], "item": [5, 6], "time": times})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert Dataset.read(tmp_path / "t.parquet").events().timestamp.tolist() == [
        1_704_067_200,
        253_402_214_400,
    ]


def test_polars_integers_of_128_bits(tmp_path):
    import polars

    frame = polars.DataFrame(
        {"user": [1, 2], "item": [2**100, 5]}, {"user": polars.Int128, "item": polars.Int128}
    )
    assert Dataset.read(frame).events().values.tolist() == [[1, str(2**100)], [2, "5"]]
    frame.write_parquet(tmp_path / "t.parquet")
    assert "128 bits" in refusal(Dataset.read, tmp_path / "t.parquet")


def test_python_dicts_are_refused_for_what_they_are(tmp_path):
    assert "which are not JSON" in refusal(Dataset.read, saved(tmp_path, "{'user': 1, 'item': 2}\n"))


def test_ids_that_must_join_are_not_read_under_a_guess(tmp_path):
    events = saved(tmp_path, "user,item\n1,Dvořák\n2,Janáček\n".encode("cp1250"))
    items = saved(tmp_path, "item,genre\nDvořák,a\nJanáček,b\n", "items.csv")
    assert "which is a guess" in refusal(Dataset.read, events, items=items)
    assert "which is a guess" in refusal(evalrs.score, events, {1: ["Dvořák"]})
    assert len(Dataset.read(events, items=items, encoding="cp1250").tables.item_ids) == 2


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("part", ["train", "Test", "valid", "test", "train"]),
        ("stage", ["train", "dev", "train", "dev", "train"]),
        ("is_train", [1, 0, 1, 0, 1]),
        ("is_test_set", [None, 1, None, 1, None]),
        ("kind", ["train_set", "test_set", "train_set", "test_set", "train_set"]),
        ("is_test", [False, True, False, True, False]),
    ],
)
def test_a_column_that_marks_train_and_test_rows_is_the_split(name, marks):
    data = Dataset.read(LOG.assign(**{name: marks}))
    assert choose_split(None, data).split.fold(data, 0, 1).test_rows.tolist() == [1, 3]
    off = Dataset.read(LOG.assign(**{name: marks}), columns={"split": None})
    assert not isinstance(choose_split(None, off).split, Given)


def test_a_split_column_in_doubt_is_refused():
    assert "may mark the train and test rows" in refusal(Dataset.read, LOG.assign(split=[0, 1, 0, 1, 0]))
    stacked = pd.concat([LOG.assign(fold=fold, split=["train", "test"] * 2 + ["train"]) for fold in (0, 1)])
    assert "several values of 'fold'" in refusal(Dataset.read, stacked)


def test_the_validation_file_of_a_folder_joins_train(tmp_path):
    for name, rows in {"train": LOG[:1], "valid": LOG[1:3], "test": LOG[3:], "notes": LOG}.items():
        saved(tmp_path, rows.to_csv(index=False), f"{name}.csv")
    data = Dataset.read(tmp_path)
    assert data.content_hash == hash_of(LOG[:3], test=LOG[3:])
    assert "notes.csv went unread" in " ".join(data.notes)
    assert hash_of(tmp_path, test=tmp_path / "valid.csv") == hash_of(LOG[:1], test=LOG[1:3])


def test_the_item_is_the_column_that_the_item_table_is_keyed_by():
    events = pd.DataFrame({"user": [1, 2], "asin": ["a1", "a2"], "parent_asin": "a0"})
    data = Dataset.read(events, items=pd.DataFrame({"parent_asin": ["a0"], "store": "s"}))
    assert data.events().item_id.tolist() == ["a0", "a0"]


def test_one_column_can_have_two_roles():
    days = ["2024-01-13", "2024-01-13", "2024-01-20", "2024-01-27"]
    events = pd.DataFrame({"user": 1, "item": [5, 6, 7, 8], "day": days})
    data = Dataset.read(events, columns={"session": "day", "time": "day"})
    fold = evalrs.splits.NextBasket(last=True).fold(data, 0, 1)
    assert fold.test()[["item_id", "session_id", "timestamp"]].values.tolist() == [
        [8, days[3], 1_706_313_600]
    ]


def test_the_targets_are_added_to_negatives(tmp_path):
    train = pd.DataFrame({"user": [1, 2, 3, 3], "item": [5, 5, 8, 9]})
    test = pd.DataFrame({"user": [1, 2], "item": [6, 7]})

    def offered(**options):
        asked = Given().fold(Dataset.read(train, test=test, **options), 0, 1).asked()
        return list(map(sorted, asked["candidates"]))

    assert "nothing but targets" in refusal(offered, negatives=test)
    for negatives in (
        {1: [8, 9], 2: [9]},
        test.assign(neg_items=[[8, 9], [9]]),
        test.assign(neg_1=9, neg_2=[8, -1]),
        saved(tmp_path, "(1,6)\t8\t9\n(2,7)\t9\n"),
    ):
        assert offered(negatives=negatives) == [[6, 8, 9], [7, 9]]
    assert "hold no target" in refusal(offered, candidates={1: [8, 9], 2: [9]})
    assert "user 2 has no negatives" in refusal(offered, negatives={1: [8, 9]})
    assert "no held-out pair" in refusal(offered, negatives=saved(tmp_path, "(1,5)\t8\t9\n(2,7)\t9\t8\n"))


def test_read_returns_the_subclass():
    class Shop(Dataset):
        seed = 7

    class Fixed(Dataset):
        def __init__(self):
            super().__init__(self.read(LOG).tables)

    assert (type(Shop.read(LOG, core=1)), Shop.read(LOG).seed) == (Shop, 7)
    assert type(Fixed.read(LOG)) is Fixed and len(Fixed()) == 5


def test_the_shop_reads_with_no_flag():
    data = Dataset.read(shared("shop"))
    roles = {
        "user": "household_id",
        "item": "product_id",
        "time": "transaction_timestamp",
        "weight": "quantity",
    }
    assert data.schemas[0].roles == roles
    assert (len(data), len(data.tables.user_ids)) == (1_469_307, 2_469)


@pytest.mark.parametrize("name", ["is_booking", "click_bool", "voted_up", "clk", "label_click", "y_true"])
def test_outcomes_as_public_logs_name_them(name):
    assert Dataset.read(LOG.assign(**{name: [0, 1, 1, 0, 1]})).schemas[0].roles["relevance"] == name


@pytest.mark.parametrize("cells", [[0, 3, 1, 0, 1], ["0", "1", "#DIV/0!", "0", "1"]])
def test_an_outcome_that_is_not_only_yes_and_no_is_not_passed_over(cells):
    assert "'clicked' holds 0" in refusal(Dataset.read, LOG.assign(clicked=cells))


def test_a_test_file_has_the_rules_of_a_truth():
    test = pd.DataFrame({"user_id": [1, 1], "item_id": ["x", "y"]})
    assert Dataset.read(LOG, test=test.assign(score=[0, 2])).events().relevance.tolist()[-2:] == [0, 2]
    for more, words in (({"user_rating": [0, 4]}, "holds 0"), ({"set": ["train", "test"]}, "marks both")):
        assert words in refusal(Dataset.read, LOG, test=test.assign(**more))
        assert words in refusal(evalrs.score, test.assign(**more), {1: ["x"]})


@pytest.mark.parametrize(
    "names", [("train-00000-of-00001", "test-00000-of-00001"), ("Beauty.train", "Beauty.test")]
)
def test_files_that_are_named_as_a_split_are_not_pooled(names, tmp_path):
    for name, rows in zip(names, (LOG[:3], LOG[3:]), strict=True):
        rows.to_parquet(tmp_path / f"{name}.parquet", index=False)
    assert hash_of(tmp_path) == hash_of(LOG[:3], test=LOG[3:])
    assert "several parts of a split" in refusal(evalrs.score, tmp_path, {1: ["b2"]})


def test_dates_of_a_user_and_large_amounts_are_not_the_time():
    events = LOG.drop(columns="timestamp")
    born = events.user_id.map({1: "1990-01-13", 2: "1985-05-20", 3: "2000-12-31"})
    assert (
        Dataset.read(events.assign(date_of_birth=born, size_bytes=10**9 + events.index)).columns.time is None
    )


def test_names_replace_a_header(tmp_path):
    path = saved(tmp_path, "user_id,item_id\n1,2\n")
    assert Dataset.read(path, header=["item", "user"]).events().values.tolist() == [[2, 1]]


def test_files_whose_log_would_go_unread_are_refused(tmp_path):
    saved(tmp_path, "user,item\n1,2\n", "delta/day=1/part-0.csv")
    saved(tmp_path, "", "delta/_delta_log/0.json")
    assert "one partition of a table with a log" in refusal(Dataset.read, tmp_path / "delta" / "day=1")
    saved(tmp_path, "", "hudi/.hoodie/hoodie.properties")
    assert "a Hudi table" in refusal(Dataset.read, tmp_path / "hudi")
