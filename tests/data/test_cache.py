import os
import pickle
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrs.challenge.sources import open_challenge
from evalrs.data import convert as converting
from evalrs.data.cache import cache_directory, cached
from evalrs.data.convert import SourceContent, convert
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from tests.support import run_python
from tests.support.challenge_files import cache, changed, write_folder  # noqa: F401

pytestmark = pytest.mark.usefixtures("cache")

OPEN = "from evalrs.challenge.sources import open_challenge\n"


def streamed(frame, size):
    parts = (frame[start : start + size] for start in range(0, len(frame), size))
    return SourceContent(
        events=({name: part[name].to_numpy() for name in part} for part in parts), item="item_id"
    )


def test_the_cache_moves(monkeypatch, tmp_path):
    assert open_challenge("synthetic:tiny").folder.is_relative_to(tmp_path / "cache")
    monkeypatch.setenv("EVALRS_CACHE", "")
    assert "evalrs" in cache_directory().parts


def test_arrays_are_narrow_mapped_and_read_only():
    tables = open_challenge("synthetic:tiny")
    for array in (tables.user_codes, tables.item_codes, tables.row_index, *tables.values.values()):
        assert (array.dtype, type(array.base), array.flags.writeable) == (np.int32, np.memmap, False)


def test_loaders_can_be_pickled():
    tables = open_challenge("synthetic:tiny")
    copy = pickle.loads(pickle.dumps(tables))
    pd.testing.assert_frame_equal(copy.load_items(), tables.load_items())
    assert np.array_equal(copy.load_vectors().matrix, tables.load_vectors().matrix)


def test_a_changed_source_is_noticed_even_with_its_old_size_and_date(tmp_path):
    events = write_folder(tmp_path / "data") / "evalrs_events.csv"
    before, status = open_challenge(events.parent), events.stat()
    while events.stat().st_ctime_ns == status.st_ctime_ns:
        write_folder(events.parent, changed(events.name, ",31\n", ",32\n"))
        os.utime(events, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = open_challenge(events.parent)
    assert (before.values["user_track_count"][2], after.values["user_track_count"][2]) == (31, 32)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["removed", "cut", "overwritten"])
def test_any_damaged_file_is_rebuilt(tmp_path, cache, damage):  # noqa: F811
    source = write_folder(tmp_path / "data")
    good = Dataset(open_challenge(source))
    events, users = good.events(), good.users()
    for path in [*good.tables.folder.iterdir(), *cache.glob("*/sources/*")]:
        content = path.read_bytes()
        path.unlink()
        if damage != "removed":
            path.write_bytes(content[:-4] if damage == "cut" else bytes(len(content)))
        again = Dataset(open_challenge(source))
        pd.testing.assert_frame_equal(again.events(), events)
        pd.testing.assert_frame_equal(again.users(), users)
        assert len(again.items()) == 4


def test_a_copied_cache_is_still_good(cache, tmp_path, monkeypatch):  # noqa: F811
    frame = pd.DataFrame({"user_id": [1], "item_id": [2]})
    cached("key", "stamp", lambda: streamed(frame, 1), name="x")
    monkeypatch.setenv("EVALRS_CACHE", str(shutil.copytree(cache, tmp_path / "b", copy_function=shutil.copy)))
    assert cached("key", "stamp", lambda: pytest.fail("converted again"), name="x").item_ids.values == [2]


def test_an_entry_that_no_source_uses_goes_after_two_days(tmp_path):
    old = open_challenge(write_folder(tmp_path / "a")).folder
    new = open_challenge(write_folder(tmp_path / "a", changed("evalrs_users.csv", "UK", "SI"))).folder
    assert old.exists()
    for folder in (old, new):
        os.utime(folder, (0, 0))
    open_challenge("synthetic:tiny")
    assert (old.exists(), new.exists()) == (False, True)


def test_a_full_disk_or_a_kill_harms_nothing(cache):  # noqa: F811
    good = open_challenge("synthetic:tiny")
    script = OPEN + (
        "import os, resource\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, -1))\n"
        "try: open_challenge('synthetic:small')\n"
        "except ValueError as error: print(error, flush=True)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "open_challenge('synthetic:small')\n"
    )
    finished = run_python("-c", script)
    assert finished.returncode == 9 and "Free some space, or set EVALRS_CACHE" in finished.stdout
    assert list(cache.glob("*/entries/*")) == [good.folder]
    assert len(open_challenge("synthetic:small").user_ids) == 4_000
    assert list(cache.glob("*/scratch/*")) == []


def test_processes_at_once_agree_and_import_no_gensim(tmp_path, cache):  # noqa: F811
    script = OPEN + (
        "import sys\n"
        "tables = open_challenge('synthetic:small')\n"
        "print(tables.user_codes.sum(), tables.load_vectors().matrix.shape, 'gensim' in sys.modules)"
    )
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: run_python("-c", script).stdout, range(2)))
    assert outputs == [f"{open_challenge('synthetic:small').user_codes.sum()} (4000, 24) False\n"] * 2
    assert len(list(cache.glob("*/entries/*"))) == 1


def test_a_cache_that_cannot_be_made_says_how_to_move_it(cache):  # noqa: F811
    cache.write_text("a file")
    with pytest.raises(InputError, match="EVALRS_CACHE"):
        open_challenge("synthetic:tiny")


NUMBERS = st.sampled_from([-5, 0, 1, 7, 2**26, 2**31 - 1, 2**31, 2**53 + 1])


@pytest.mark.slow
@given(st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, st.text("abč", min_size=1)), min_size=1), st.booleans())
def test_any_batching_gives_back_the_events_under_one_hash(rows, text_ids):
    names = (
        ["user_id", "label", "weight", "item_id"] if text_ids else ["user_id", "item_id", "weight", "label"]
    )
    frame = pd.DataFrame(rows, columns=names)
    small, large = (
        cached(f"{size}", repr(frame.to_dict()), lambda size=size: streamed(frame, size), name="x")
        for size in (2, 99)
    )
    assert Dataset(small).events().to_dict("list") == frame.to_dict("list")
    assert small.content_hash == large.content_hash


def test_memory_does_not_grow_with_the_events(tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "BLOCK", 10_000)
    monkeypatch.setattr(converting, "_MAX_FLAGS", 1_000)
    ids = np.arange(10_000) % 2_000
    batches = ({"user_id": ids, "item_id": ids % 500} for _ in range(300))
    tracemalloc.start()
    convert(SourceContent(events=batches, item="item_id"), tmp_path, name="x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(path.stat().st_size for path in tmp_path.iterdir()) / 6
