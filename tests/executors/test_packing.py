import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from evalrs.executors.packing import Packed, pack


@given(
    dtype=st.sampled_from(["i1", "i4", ">i8", "f4", "M8[s]", "m8[ns]", "U3", "O"]),
    rows=st.sampled_from([0, 1, 3000]),
    order=st.sampled_from("CF"),
    step=st.sampled_from([1, 2, -1]),
)
def test_an_array_survives_the_file(tmp_path_factory, dtype, rows, order, step):
    array = np.arange(rows * 3).reshape(rows, 3).astype(dtype, order=order)[::step]
    path = tmp_path_factory.mktemp("packed") / "value"
    packed = Packed.mapped(path, pack([b"odd", array]).write(path))
    for back in (packed.view()[1], packed.copy()[1]):
        assert back.dtype.kind == array.dtype.kind and np.array_equal(back, array)


def test_large_arrays_and_times_stay_out_of_the_pickle():
    frame = pd.DataFrame({"number": np.arange(50_000), "time": np.arange(50_000).astype("M8[ns]")})
    packed = pack((frame, frame["time"].to_numpy()))
    assert len(packed.parts[0]) < 5000
    pd.testing.assert_frame_equal(packed.copy()[0], frame)


def test_a_copy_is_the_callers_own_but_for_what_is_known():
    known, other = np.zeros(10_000), np.ones(3)
    packed = pack({"known": known, "own": np.zeros(10_000)}, [known])
    packed.copy([other])["own"][0] = 1
    assert packed.copy([other])["own"][0] == 0
    assert packed.copy([other])["known"] is other and len(packed.parts) == 2


def test_a_mapped_file_is_named_on_this_machine_and_sent_to_another(tmp_path):
    np.save(tmp_path / "numbers.npy", np.arange(100_000))
    part = np.asarray(np.load(tmp_path / "numbers.npy", mmap_mode="r"))[70_000:]
    here, away = pack(part, same_machine=True), pack(part)
    assert sum(map(len, here.parts)) < 1000 and here.view()[[0, -1]].tolist() == [70_000, 99_999]
    (tmp_path / "numbers.npy").unlink()
    assert np.array_equal(away.view(), part) and np.array_equal(pack(part, same_machine=True).view(), part)
