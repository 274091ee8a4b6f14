import shutil

import pytest

from evalrs.challenge.dataset import ChallengeDataset, open_data
from evalrs.challenge.export import challenge_folder
from evalrs.splits import Bootstrap, Given
from evalrs.splits.choice import choose_split
from tests.support.tables import refusal, saved


def test_the_challenge_is_told_from_own_data(tmp_path):
    synthetic = open_data("synthetic:tiny", seed=5)
    assert synthetic.synthetic and synthetic.seed == 5 and choose_split(None, synthetic).split == Bootstrap()
    folder = shutil.copytree(challenge_folder(synthetic.tables), tmp_path / "outer" / "inner")
    for source in (folder, folder.parent, shutil.make_archive(tmp_path / "z", "zip", folder.parent)):
        assert isinstance(open_data(source), ChallengeDataset)
    assert open_data(str(folder / "evalrs_events.csv")).columns.item == "item_id"
    assert "only for your own data" in refusal(open_data, "synthetic:tiny", users="u.csv")
    assert "absent.csv" in refusal(open_data, str(tmp_path / "absent.csv"))


def test_a_toml_file_describes_own_data(tmp_path):
    saved(tmp_path, "who,what,day\n1,2,01/02/1970\n", "files/a.csv")
    saved(tmp_path, "who,what,day\n1,3,02/02/1970\n", "files/b.csv")
    description = """
    events = "files/a.csv"
    test = "files/b.csv"
    date_format = "day-first"
    columns = { user = "who", item = "what", time = "day" }
    """
    dataset = open_data(saved(tmp_path, description, "data.toml"))
    assert dataset.events().timestamp.tolist() == [31 * 86_400, 32 * 86_400]
    assert choose_split(None, dataset).split == Given()


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ('users = "u.csv"', "does not name the events"),
        ("events = 3", "Give a path"),
        ('events = "a.csv"\nsep = ";"', "has the key 'sep'"),
        ('events = "a.csv"\nname = 3', "name is 3"),
        ('events = "a.csv"\ntrain_vectors = "no"', "train_vectors is 'no'"),
    ],
)
def test_a_bad_description_is_explained(description, words, tmp_path):
    saved(tmp_path, "user,item\n1,2\n", "a.csv")
    assert words in refusal(open_data, saved(tmp_path, description, "data.toml"))
