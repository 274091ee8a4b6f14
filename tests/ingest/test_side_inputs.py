import numpy as np
import pandas as pd
import pytest

from evalrs.data.dataset import Dataset
from tests.support.tables import refusal, saved

EVENTS = pd.DataFrame({"user": [7, 8], "item": [1, 2]})


def test_integer_ids_join_a_table_that_has_text_ids_too(tmp_path):
    users = saved(tmp_path, "id,Country,Sex\n007,us,F\n7,NA,M\n", "u.csv")
    dataset = Dataset.read(EVENTS, users=users, items=saved(tmp_path, "item\nx\n1\n2\n"))
    labels = dataset.users().reindex(dataset.events().user_id)
    assert labels.iloc[0].tolist() == ["NA", "m"] and labels.iloc[1].isna().all()
    assert dataset.users().country["007"] == "US"
    assert dataset.tables.item_ids.values.tolist() == ["1", "2", "x"]
    assert dataset.notes[0].startswith("1 of the 2 values of user_id")


def test_text_ids_join_a_table_of_integers():
    dataset = Dataset.read(
        EVENTS.assign(user=["7", "x"]), users=pd.DataFrame({"age": [30, 40]}, index=[7, 9])
    )
    assert dataset.users().age["7"] == 30


def test_the_order_of_a_table_does_not_change_the_hash():
    users = pd.DataFrame({"user": [7, 8], "age": [1, 2]})
    assert len({Dataset.read(EVENTS, users=table).content_hash for table in (users, users[::-1])}) == 1


def test_repeated_and_foreign_ids(tmp_path):
    assert len(Dataset.read(EVENTS, users=saved(tmp_path, "user,age\n7,1\n7,1\n")).users()) == 1
    assert "line 3: 'user' is '7'" in refusal(
        Dataset.read, EVENTS, users=saved(tmp_path, "user,age\n7,1\n7,2\n")
    )
    assert "none of the users" in refusal(Dataset.read, EVENTS, users=saved(tmp_path, "user,age\n007,1\n"))
    assert "no user column" in refusal(Dataset.read, EVENTS, users=pd.DataFrame({"age": [7, 8]}))


def test_labels_and_artists_are_found_wherever_they_are():
    flat = Dataset.read(EVENTS.assign(country=["de", None], Artist=["Abba", "Blur"]))
    assert flat.users().country[7] == "DE" and pd.isna(flat.users().country[8])
    assert flat.events().artist_id.tolist() == ["Abba", "Blur"]
    items = pd.DataFrame({"item": [1, 2], "artist_id": ["5", "x"], "artist": ["Abba", "Blur"]})
    assert Dataset.read(EVENTS, items=items).items().artist_id.tolist() == ["5", "x"]
    assert Dataset.read(EVENTS.assign(artist_id=5), items=items).events().artist_id.tolist() == ["5", "5"]
    by_name = Dataset.read(EVENTS.assign(artist="Abba"), items=items)
    assert by_name.items().artist_id.tolist() == ["Abba", "Blur"]


def test_train_and_test_files_share_one_kind_of_id(tmp_path):
    saved(tmp_path, "user,item,ts\n7,1,5\n7,2,6\n", "train.csv")
    saved(tmp_path, "item;user;relevance\n3;7;2\n1;007;1\n", "test.csv")
    dataset = Dataset.read(tmp_path)
    assert dataset.events().to_dict("list") == {
        "user_id": ["7", "7", "7", "007"],
        "item_id": [1, 2, 3, 1],
        "timestamp": [5, 6, 6, 6],
        "relevance": [1, 1, 2, 1],
        "is_test": [0, 0, 1, 1],
    }
    assert "1 of the 2 test users have no train rows." in dataset.notes


MATRIX = np.array([[0.5, 1.0], [2.0, -1.0]], dtype=np.float32)


def vectors_of(given, events=EVENTS):
    dataset = Dataset.read(events, vectors=given)
    assert not dataset.tables.trains_vectors
    vectors = dataset.shared_vectors
    return vectors.matrix[vectors.rows[dataset.tables.item_codes]].tolist()


@pytest.mark.wheels
def test_vectors_as_objects_and_tables(tmp_path):
    lists = pd.DataFrame({"id": [2, 1], "embedding": list(MATRIX[::-1])})
    lists.to_parquet(tmp_path / "v.parquet")
    forms = [
        {2: MATRIX[1], "1": MATRIX[0]},
        ([1, 2], MATRIX),
        pd.DataFrame(MATRIX, index=[1, 2]),
        lists,
        tmp_path / "v.parquet",
        saved(tmp_path, pd.DataFrame(MATRIX, index=[1, 2]).to_csv(), "pandas.csv"),
        saved(tmp_path, "Item;a;b\n1;0,5;1\n2;2;-1\n", "excel.csv"),
        saved(tmp_path, "Key,,Parts,\nitem,title,a,b\n1,Up,0.5,1\n2,Top Gun,2,-1\n", "titled.csv"),
        saved(tmp_path, "1 0.5 1\n2 2 -1\n", "glove.txt"),
        saved(tmp_path, "3 2\n</s> 1 1\n1 0.5 1\n2 2 -1\n", "word2vec.txt"),
        saved(tmp_path, "iid:token\titem_emb:float_seq\n1\t0.5 1\n2\t2 -1\n", "ml.itememb"),
    ]
    for form in forms:
        assert vectors_of(form) == MATRIX.tolist()
    assert vectors_of(pd.DataFrame(MATRIX), EVENTS.assign(item=[0, 1])) == MATRIX.tolist()
    assert vectors_of(([1, 2], MATRIX), EVENTS.assign(item=["1", "2"])) == MATRIX.tolist()


@pytest.mark.wheels
def test_vectors_from_gensim(tmp_path):
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(2)
    keyed.add_vectors(["007", "NA"], MATRIX)
    keyed.save(str(tmp_path / "v.wv"), separately=["vectors"])
    keyed.save_word2vec_format(tmp_path / "v.txt")
    keyed.save_word2vec_format(tmp_path / "v.bin", binary=True)
    for form in (keyed, *(tmp_path / name for name in ("v.wv", "v.txt", "v.bin"))):
        assert vectors_of(form, EVENTS.assign(item=["007", "NA"])) == MATRIX.tolist()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (MATRIX, "has no ids"),
        (([1], MATRIX), "a vector for each id"),
        (([1, 1], MATRIX), "Keep one vector"),
        (([8, 9], MATRIX), "none of the items"),
        ({"a": [1.0]}, "no id that is an item"),
        ({1: [1.0], 2: [1.0, 2.0]}, "all of one length"),
        ({1: [np.nan]}, "not finite"),
        ("3 2\n1 0.5 1\n", "says it has 3"),
        ("2 2\n1 0.5 1\n2 0.5\n", "line 3"),
    ],
)
@pytest.mark.wheels
def test_bad_vectors(given, words, tmp_path):
    given = saved(tmp_path, given) if isinstance(given, str) else given
    assert words in refusal(Dataset.read, EVENTS, vectors=given)
