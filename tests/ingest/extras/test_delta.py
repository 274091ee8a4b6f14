import pandas as pd

import evalrs
from tests.support import need_module


def test_a_delta_table_is_read_by_its_log(tmp_path):
    need_module("deltalake")
    import deltalake

    rows = pd.DataFrame({"user_id": [1, 2, 3], "item_id": ["b2", "c3", "b2"], "site": "a b"})
    deltalake.write_deltalake(tmp_path / "t", rows.assign(user_id=9), partition_by="site")
    deltalake.write_deltalake(tmp_path / "t", rows, partition_by="site", mode="overwrite")
    assert evalrs.Dataset.read(tmp_path / "t").content_hash == evalrs.Dataset.read(rows).content_hash
    assert evalrs.score(tmp_path / "t", {1: ["b2"], 2: ["x"], 3: ["x"]}, "HR@1")["HR@1"].value == 1 / 3
