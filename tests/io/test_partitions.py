import gzip
import shutil

import pandas as pd
import pytest

import evalrs
from evalrs.data.dataset import Dataset
from evalrs.ingest import reader
from evalrs.io.opening import is_frame, open_table
from tests.support import need_module
from tests.support.tables import refusal, rows_of, saved

LOG = pd.DataFrame(
    {
        "user_id": [1, 2, 1, 3],
        "item_id": ["007", "7", "x", "7"],
        "day": [2, 2, 10, 10],
        "shop": ["a b", "c/d", "a b", "c/d"],
    }
)
WRITERS = {
    "parquet": lambda rows: rows.to_parquet(index=False),
    "csv": lambda rows: rows.to_csv(index=False),
    "csv.gz": lambda rows: gzip.compress(rows.to_csv(index=False).encode()),
    "json": lambda rows: rows.to_json(orient="records", lines=True),
}


def written(folder, frame, keys, form="parquet"):
    """A part for each row, among the clutter that Spark leaves."""
    for number in range(len(frame)):
        row = frame[number : number + 1]
        place = "".join(f"{key}={str(row[key].iloc[0]).replace('/', '%2F')}/" for key in keys)
        saved(folder, WRITERS[form](row.drop(columns=keys)), f"{place}part-{number:05}-c000.{form}")
        saved(folder, b"crc\0", f"{place}.part-{number:05}-c000.{form}.crc")
    for name in ("_SUCCESS", "day=2_$folder$", "_temporary/0/part-00009.csv"):
        saved(folder, "x", name)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("keys", [[], ["day"], ["day", "shop"]])
def test_a_folder_or_its_zip_reads_as_the_frame_that_was_written(form, keys, tmp_path):
    folder = written(tmp_path / "log", LOG, keys, form)
    archive = shutil.make_archive(tmp_path / "z", "zip", tmp_path, "log")
    for source in (folder, archive, f"{archive}/log"):
        data = Dataset.read(source)
        assert (data.events().to_dict("list"), data.notes) == (LOG.to_dict("list"), Dataset.read(LOG).notes)
        assert data.content_hash == Dataset.read(LOG).content_hash


@pytest.mark.parametrize("key", ["user_id", "item_id"])
def test_a_partition_may_hold_the_ids_as_pandas_writes_them(key, tmp_path):
    LOG.to_parquet(tmp_path, partition_cols=[key])
    assert sorted(Dataset.read(tmp_path).events()[list(LOG)].values.tolist()) == sorted(LOG.values.tolist())


def test_only_the_folders_under_the_one_named_are_columns(tmp_path):
    written(tmp_path, LOG, ["day", "shop"], "csv")
    assert rows_of(tmp_path / "day=2")[0] == ["user_id", "item_id", "shop"]
    assert rows_of(next(tmp_path.glob("day=2/*/part-00000*")))[0] == ["user_id", "item_id"]


def test_hive_text_with_nulls_and_empty_parts(tmp_path):
    saved(tmp_path, "", "c=a/000000_0")
    saved(tmp_path, "1\x01Up, up\n", "c=a/000001_0")
    saved(tmp_path, "ann\x01tea\n", "c=__HIVE_DEFAULT_PARTITION__/000000_0")
    assert rows_of(tmp_path, header=["user", "item"])[1] == [("ann", "tea", None), ("1", "Up, up", "a")]


def test_with_no_header_a_partition_is_never_taken_for_an_id(tmp_path):
    saved(tmp_path, "1,10\n", "a/day=1/part-0.csv")
    saved(tmp_path, "ann,tea\n", "a/day=2/part-0.csv")
    data = Dataset.read(tmp_path / "a")
    assert data.events().values.tolist() == [["1", "10"], ["ann", "tea"]] and "header=" in data.notes[0]
    saved(tmp_path, "10,5\n", "b/user=1/part-0.csv")
    assert "folders' user cannot be a column" in refusal(Dataset.read, tmp_path / "b")


def test_parts_that_differ(tmp_path):
    saved(tmp_path, "user,item\n1,2\n", "part-0.csv")
    saved(tmp_path, "item,user,plays\n4,3,9\n", "part-1.csv")
    data = Dataset.read(tmp_path)
    assert data.events().values.tolist() == [[1, 2], [3, 4]] and "'plays' is not read" in data.notes[0]
    saved(tmp_path, "user,item\n5,6\n7,\n", "part-1.csv")
    assert "part-1.csv, line 3" in refusal(Dataset.read, tmp_path)
    saved(tmp_path, "user,thing\n5,6\n", "part-1.csv")
    assert "part-1.csv has no column 'item'" in refusal(Dataset.read, tmp_path)


def test_no_file_or_partition_is_passed_over(tmp_path):
    saved(tmp_path, "user,item\n1,2\n", "a/part-0.csv")
    assert "Name one of its folders" in refusal(rows_of, tmp_path)
    saved(tmp_path, "user,item\n3,4\n", "a/_site=shop.md/part-0.csv")
    saved(tmp_path, "user,item\n5,6\n", "a/part-1.csv._COPYING_")
    assert rows_of(tmp_path / "a") == (["user", "item", "_site"], [("1", "2", None), ("3", "4", "shop.md")])
    saved(tmp_path, "user,item\n7,8\n", "a/_site=shop.md/late/part-0.csv")
    assert "late, which is no partition" in refusal(rows_of, tmp_path / "a")


def test_a_date_partition_is_the_time_only_if_the_files_have_none(tmp_path):
    log = pd.DataFrame({"user": 1, "item": [1, 2], "ts": [5, 6], "date": ["1970-01-02", "1970-01-03"]})
    for name, rows, times in (("a", log, [5, 6]), ("b", log.drop(columns="ts"), [86_400, 172_800])):
        assert Dataset.read(written(tmp_path / name, rows, ["date"])).events().timestamp.tolist() == times


def test_a_folder_of_folders_brings_the_side_tables(tmp_path):
    users, items = pd.DataFrame({"user_id": [1, 2, 3], "country": ["DE", "US", "DE"]}), LOG[["item_id"]][:3]
    written(tmp_path / "orders/events", LOG, ["day", "shop"])
    written(tmp_path / "orders/users.csv", users, ["country"], "csv")
    saved(tmp_path, items.to_csv(index=False), "orders/items.csv")
    expected = Dataset.read(LOG, users=users, items=items).content_hash
    for source in (tmp_path / "orders", shutil.make_archive(tmp_path / "z", "zip", tmp_path, "orders")):
        assert Dataset.read(source).content_hash == expected


def test_a_name_of_events_takes_no_file_out_of_one_table(tmp_path):
    for name in ("orders/orders.parquet", "orders/orders2.parquet"):
        saved(tmp_path, LOG.to_parquet(), name)
    for source in (tmp_path / "orders", shutil.make_archive(tmp_path / "z", "zip", tmp_path, "orders")):
        assert len(Dataset.read(source)) == 8


def test_the_cache_sees_a_new_partition(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    assert Dataset.read(written(tmp_path, LOG[:2], ["day"])).tables.folder
    assert len(Dataset.read(written(tmp_path, LOG, ["day"]))) == 4


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("key", ["user_id", "rank"])
def test_score_gets_the_partitions_of_truth_and_lists(form, key, tmp_path):
    truth = pd.DataFrame({"user_id": [1, 2], "item_id": [11, 12]})
    lists = pd.DataFrame({"user_id": [1, 1, 2, 2], "item_id": [11, 12, 11, 12], "rank": [1, 2, 1, 2]})
    for value, rows in lists.groupby(key):
        saved(tmp_path, WRITERS[form](rows.drop(columns=key)), f"lists/{key}={value}/part-0.{form}")
    scores = evalrs.score(
        written(tmp_path / "truth", truth, ["user_id"], form), tmp_path / "lists", ["MRR@2"]
    )
    assert scores["MRR@2"].value == (1 + 1 / 2) / 2


def test_lists_with_no_header_read_in_a_partition_as_elsewhere(tmp_path):
    saved(tmp_path, "1,11\n2,11,13,12\n", "shard=12/part-0.csv")
    assert evalrs.score({1: [12], 2: [12]}, tmp_path, ["MRR@5"])["MRR@5"].value == pytest.approx(
        (0 + 1 / 3) / 2
    )


@pytest.mark.parametrize(
    "lists", ["user,picks\n1,11 12\n2,11 12\n", ",0,1\n1,11,12\n2,11,12\n", "user,0,1\n1,11\n2,11,12\n"]
)
def test_a_partition_hides_no_column_of_lists(lists, tmp_path):
    saved(tmp_path, lists, "shard=0/part-0.csv")
    assert evalrs.score({1: [11], 2: [12]}, tmp_path, ["MRR@2"])["MRR@2"].value == (1 + 1 / 2) / 2


def test_polars_frames_lazy_or_not():
    need_module("polars")
    import polars

    frame = polars.DataFrame(LOG.to_dict("list"))
    users = frame.select("user_id").unique()
    expected = Dataset.read(LOG, users=pd.DataFrame({"user_id": [1, 2, 3]})).content_hash
    assert Dataset.read(frame, users=users).content_hash == expected
    assert Dataset.read(frame.lazy(), users=users.lazy()).content_hash == expected
    lists = frame[:2].lazy()
    assert evalrs.score(lists, lists, ["HR@1"])["HR@1"].value == 1
    assert is_frame(frame.lazy()) and is_frame(LOG) and not is_frame({}) and not is_frame("log.csv")


def test_a_spark_3_frame_keeps_the_names_in_its_structs():
    class Row(tuple):
        def asDict(self, recursive):
            return {"item": self[0], "score": self[1]}

    class SparkFrame:
        def toPandas(self):
            return pd.DataFrame({"user": ["a"], "recs": [[Row((7, 0.5))]]})

    assert is_frame(SparkFrame())
    assert open_table(SparkFrame()).read()["recs"].values.to_pylist() == [[{"item": 7, "score": 0.5}]]
