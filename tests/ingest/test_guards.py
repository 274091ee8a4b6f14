"""What reading says of the events, and the shapes of them that could pass for others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalrs
from evalrs.data.cache import cache_path
from evalrs.data.dataset import Dataset
from evalrs.ingest import reader
from evalrs.io.files import read_record, write_record
from evalrs.metrics.categories import memberships
from evalrs.splits import LeaveLastN, RollingWindows, TimeCut
from evalrs.splits.choice import choose_split
from tests.support import run_cli, shared
from tests.support.tables import refusal, saved, use_small_blocks

EVENTS = pd.DataFrame({"user_id": np.repeat(np.arange(1, 7), 6), "item_id": np.arange(36) * 5 % 23})
DAYS = pd.Series(pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(36) * 11 % 36, unit="D"))
SECONDS = (DAYS - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
FORMS = {
    "frame": lambda frame, _: frame,
    "csv": lambda frame, folder: saved(folder, frame.to_csv(index=False)),
    "parquet": lambda frame, folder: saved(folder, frame.to_parquet(), "t.parquet"),
    "json": lambda frame, folder: saved(folder, frame.to_json(orient="records", date_format="iso"), "t.json"),
}


def pairs(data):
    return data.events()[["user_id", "item_id"]].values.tolist()


def test_each_file_has_a_line_that_outlives_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALRS_CACHE", str(tmp_path / "cache"))
    parts = {
        "events": saved(tmp_path, "Customer,SKU,Date,Time,Stars,shop\n1,2,2024-01-31,12:00,5,a\n", "log.csv"),
        "test": saved(tmp_path, "user,item,country\n1,3,DE\n", "held.csv"),
        "users": pd.DataFrame({"id": [1], "Sex": "f", "age": 30}),
        "items": saved(tmp_path, "sku,author\n2,Ann\n3,Bob\n", "books.csv"),
        "vectors": saved(tmp_path, "2 0.5 1\n3 1 1\n", "v.txt"),
    }
    lines = (
        "log.csv: user = 'Customer', item = 'SKU', time = 'Date', weight = 'Stars', time of day = 'Time'; "
        "other columns: 'shop'.",
        "held.csv: user = 'user', item = 'item'; other columns: 'country'.",
        "the users frame: user = 'id', gender = 'Sex'; for slices and tests: 'age'.",
        "books.csv: item = 'sku', artist = 'author'.",
        "v.txt: 2 vectors of 2 numbers.",
    )
    assert Dataset.read(**parts).tables.reading == lines
    monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    assert Dataset.read(**parts).tables.reading == lines
    monkeypatch.setattr(reader, "EventStream", None)
    assert Dataset.read(**parts).tables.reading == lines
    [path] = cache_path("sources").iterdir()
    write_record(path, {key: value for key, value in read_record(path).items() if key != "reading"})
    assert Dataset.read(**parts).tables.reading == ()


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%b %d, %Y"),
        DAYS.dt.strftime("%Y%m%d").astype(int),
        SECONDS,
        SECONDS * 1000,
        SECONDS.astype(str),
    ],
)
def test_dates_of_an_unknown_name_are_the_time(form, dates, tmp_path):
    source = FORMS[form](EVENTS.assign(**{"Placed On": dates}), tmp_path)
    data, named = Dataset.read(source), Dataset.read(EVENTS.assign(timestamp=SECONDS))
    assert "read 'Placed On' as the time" in data.notes[0]
    assert choose_split(None, data).split == choose_split(None, named).split
    for split in (LeaveLastN(), TimeCut(at="2024-03-25"), RollingWindows(folds=2, window="5d")):
        assert split.fold(data, 0, 1).test_rows.tolist() == split.fold(named, 0, 1).test_rows.tolist()
    assert data.content_hash == named.content_hash
    off = Dataset.read(source, columns={"time": None})
    assert (off.notes, list(off.events())) == ((), ["user_id", "item_id", "placed_on"])
    assert "no time column" in refusal(LeaveLastN().fold, off, 0, 1)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"paid": DAYS, "sent": SECONDS + 500_000}, "'paid' and 'sent'"),
        ({"paid": DAYS.where(DAYS.index != 4)}, "row 5: 'paid' is empty"),
        ({"paid": 45_352.25 + np.arange(36)}, "a spreadsheet's days"),
        ({"paid": ["01/02/2024", "03/02/2024"] * 18}, "day or the month comes first"),
    ],
)
def test_dates_that_cannot_be_the_time_as_they_are(columns, words):
    assert words in refusal(Dataset.read, EVENTS.assign(**columns))
    assert "paid" in Dataset.read(EVENTS.assign(**columns), columns={"time": None}).events()


def test_other_columns_are_not_taken_for_dates():
    others = {"order_id": SECONDS, "app": ["1.2.10", "1.3.11"] * 18, "exported": "2024-01-31", "year": 2024}
    data = Dataset.read(EVENTS.assign(**others, price=np.arange(36) * 1000.5, size=["S", None] * 18))
    assert data.notes == () and "no time column" in refusal(LeaveLastN().fold, data, 0, 1)
    assert Dataset.read(EVENTS.assign(ts=SECONDS, born=DAYS)).notes == ()


@pytest.mark.parametrize("slip", ["DE.", "ＤＥ"])
def test_a_country_that_looks_like_another_is_noted(slip):
    [note] = Dataset.read(
        EVENTS, users=pd.DataFrame({"user": range(1, 7), "country": ["DE", slip] * 3})
    ).notes
    assert f"'DE' and {slip!r} look alike" in note


def with_visitor(user, rows):
    visits = pd.DataFrame({"user_id": [user] * rows, "item_id": np.arange(rows) % 40})
    events = pd.concat([visits, EVENTS], ignore_index=True)
    return events.astype({"user_id": str}) if isinstance(user, str) else events


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("user", "rows", "share"), [("NA", 84, "70%"), ("guest", 24, "40%"), (0, 36, "50%"), (999, 18, "33.3%")]
)
def test_a_stand_in_for_nobody_is_said_and_can_be_dropped(form, user, rows, share, tmp_path):
    source = FORMS[form](with_visitor(user, rows), tmp_path)
    said = refusal(Dataset.read, source) if isinstance(user, str) else Dataset.read(source).notes[0]
    assert f"{user!r} has {share} of the events" in said and "drop_users=[" in said and "--drop" not in said
    kept = Dataset.read(source, keep_users=[user])
    assert len(kept) == 36 + rows and "outsized_user" not in [note.code for note in kept.notes]
    dropped = Dataset.read(source, drop_users=[user])
    assert len(dropped.notes) == 1 and f"dropped {rows} rows" in dropped.notes[0]
    assert (
        dropped.content_hash
        == Dataset.read(FORMS[form](with_visitor(user, rows)[rows:], tmp_path)).content_hash
    )


def test_two_stand_ins_do_not_hide_each_other():
    events = pd.concat([with_visitor("0", 30), with_visitor("guest", 34)[:34]])
    assert "'guest' has 34%" in refusal(Dataset.read, events)
    assert "'0' has 30%" in Dataset.read(events, keep_users=["guest"]).notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_a_keen_user_is_no_stand_in(seed):
    counts = np.sort(np.random.default_rng(seed).lognormal(2, 1.2, 300).astype(int) + 1)[::-1]
    assert Dataset.read(pd.DataFrame({"user": np.repeat(np.arange(300), counts), "item": 1})).notes == ()


def test_dropping_users(tmp_path, monkeypatch):
    use_small_blocks(monkeypatch)
    monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    path = saved(tmp_path, "user,item\n" + ",1\n" * 9 + "0.0,2\n7.0,3\n8.0,-1\n")
    assert 'drop_users=[""]' in refusal(Dataset.read, path)
    assert "line 13" in refusal(Dataset.read, path, drop_users="")
    assert pairs(Dataset.read(path, drop_users=[None, 8])) == [[0, 2], [7, 3]]
    data = Dataset.read(path, test=pd.DataFrame({"user": [0, 7], "item": 4}), drop_users=["", 0, 8, "gust"])
    assert pairs(data) == [[7, 3], [7, 4]] and "no user 'gust' to drop" in " ".join(data.notes)
    assert "no rows but those that are dropped" in refusal(Dataset.read, path, drop_users=["", 0, 7, 8])
    assert "Give a list of ids" in refusal(Dataset.read, path, drop_users=True)


def test_dropping_users_by_flag_and_by_toml(tmp_path):
    path = saved(tmp_path, with_visitor(-1, 84).to_csv(index=False))
    described = saved(tmp_path, 'events = "t.csv"\ndrop_users = [-1]\n', "data.toml")
    for number, data in enumerate([[path, "--drop-user=-1"], [described]]):
        output = tmp_path / f"{number}.json"
        done = run_cli("evaluate", "--model", "popular", "--no-train-vectors", "-o", output, "--data", *data)
        assert done.returncode == 0 and Dataset.read(EVENTS).content_hash in output.read_text()


LISTS = st.lists(st.lists(st.integers(0, 99), max_size=9), max_size=6)


@given(
    lists=LISTS,
    gaps=st.sampled_from(["  ", ",,", "\t\t", ";;", "\t ", ", ", "\t,"]),
    letters=st.sampled_from([("", ""), ("u", "i")]),
)
def test_a_line_of_a_user_and_then_items(lists, gaps, letters, tmp_path_factory):
    lists = [*lists, *(list(range(20, 29 - n)) for n in range(7))]
    rows = [[f"{letters[0]}{n}", *(f"{letters[1]}{it}" for it in items)] for n, items in enumerate(lists)]
    content = "".join(f"{user}{gaps[0]}{gaps[1].join(items)}\n" for user, *items in rows)
    events = Dataset.read(saved(tmp_path_factory.mktemp("lines"), content)).events()
    assert events.astype(str).values.tolist() == [[user, item] for user, *items in rows for item in items]


@pytest.mark.parametrize(
    "content",
    [
        "1 10 5\n2 11 3\n3 12 4\n",
        "1 10 5\n1 11\n2 12 4 7\n",
        "1,10,4.5,7\n2,11\n3,12,4\n",
        "2 10 11\n1 12\n5 1 2 3 4 5\n",
    ],
)
def test_rows_that_may_be_one_event_each_are_not_guessed(content, tmp_path):
    path = saved(tmp_path, content)
    assert '{"item": "rest"}' in refusal(Dataset.read, path)
    items = len(content.replace(",", " ").split()) - 3
    assert len(Dataset.read(path, columns={"item": "rest"})) == items


def test_titles_stay_whole_and_words_can_be_split(tmp_path):
    assert pairs(Dataset.read(saved(tmp_path, "1\tApollo 13\n2\tToy Story 2\n")))[0] == [1, "Apollo 13"]
    for header in ("", "user items\n"):
        data = Dataset.read(saved(tmp_path, f"{header}ann tea jam\nbob milk\n"), columns={"item": "rest"})
        assert pairs(data) == [["ann", "tea"], ["ann", "jam"], ["bob", "milk"]]


@pytest.mark.parametrize("form", FORMS)
def test_lists_under_a_header_are_not_taken_for_items_in_silence(form, tmp_path):
    source = FORMS[form](pd.DataFrame({"user": [1, 2], "basket": ["1 2 3", "4 5"]}), tmp_path)
    assert list(map(int, Dataset.read(source, columns={"item": "basket"}).events().item_id)) == [
        1,
        2,
        3,
        4,
        5,
    ]
    assert form != "csv" or len(Dataset.read(source, columns={"item": "rest"})) == 5


def test_lightgcn_folder_whose_test_lines_have_one_length(tmp_path):
    saved(tmp_path, "0 1\n1 1 2\n# new users\n2 1 2 3 \n", "train.txt")
    saved(tmp_path, "0\n1 7 8\n2 8 9\n", "test.txt")
    data = Dataset.read(tmp_path)
    assert pairs(data)[6:] == [[1, 7], [1, 8], [2, 8], [2, 9]] and data.events().is_test.sum() == 4
    saved(tmp_path, "0 1\n1 1 -1\n2 1 2 3 \n", "train.txt")
    assert "train.txt, line 2" in refusal(Dataset.read, tmp_path)


@pytest.mark.parametrize(
    "items",
    [
        "item_id:token\tclass:token_seq\n1\tDrama War\n2\tWar\n3\t\n",
        "item_id:token\tclass:token_seq\n1\t1 234\n2\t234\n3\t\n",
        pd.DataFrame({"item": [1, 2, 3], "class": [["Film Noir", "War"], ["War"], []]}),
        pd.DataFrame({"item": [1, 2, 3], "class": [[4, 5], [5], None]}),
    ],
)
def test_a_sequence_is_several_categories(items, tmp_path):
    data = Dataset.read(EVENTS, items=saved(tmp_path, items) if isinstance(items, str) else items)
    assert memberships(data.shared_items["class"]).toarray().tolist() == [[0.5, 0.5], [0, 1], [0, 0]]


def test_a_sequence_keeps_its_hash_but_not_the_cache_entry_of_plain_text(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CACHE_FROM_BYTES", 1)
    events = saved(tmp_path, EVENTS.to_csv())
    plain, several = (
        Dataset.read(events, items=pd.DataFrame({"item": [5], f"class:{kind}": "Drama War"}))
        for kind in ("token", "token_seq")
    )
    assert (plain.shared_items["class"][5], several.shared_items["class"][5]) == ("Drama War", "Drama|War")
    assert several.items()["class"][5] == "Drama War"
    assert plain.content_hash == several.content_hash


def test_miscalibration_of_recbole_classes(tmp_path):
    items = saved(tmp_path, "item_id:token\tclass:token_seq\n1\tDrama War\n2\tWar\n")
    train, lists = (pd.DataFrame({"user_id": [1], "item_id": [item]}) for item in (1, 2))
    scores = evalrs.score(lists, lists, ["Miscalibration(item.class)@1"], train=train, items=items)
    # The history is half Drama and half War, and the list all War.
    assert scores["Miscalibration(item.class)@1"].value == pytest.approx(
        0.5 * np.log2(0.5 / 0.005) + 0.5 * np.log2(0.5 / 0.995)
    )


@pytest.mark.parametrize(
    ("folder", "files", "columns", "sizes"),
    [
        ("movielens", {"events": "ratings.csv", "items": "movies.csv"}, None, (100_836, 610, 9_742)),
        (
            "shop",
            {"events": "transactions.parquet", "users": "demographics.parquet", "items": "products.parquet"},
            {"user": "household_id"},
            (1_469_307, 801, 92_331),
        ),
    ],
)
def test_real_data_reads_as_it_is(folder, files, columns, sizes):
    whole = Dataset.read(shared(folder), columns=columns)
    apart = Dataset.read(**{part: shared(folder, name) for part, name in files.items()}, columns=columns)
    assert whole.content_hash == apart.content_hash
    assert (len(whole), len(whole.users()), len(whole.items())) == sizes
    assert [line.partition(":")[0] for line in whole.tables.reading] == list(files.values())
    assert not any("nobody" in note or "quote" in note for note in whole.notes)
    assert len(LeaveLastN().fold(whole, 0, 1).test_rows) > 600
