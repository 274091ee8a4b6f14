"""Real VMAF and DNSMOS, on synthetic recordings."""

import re
import subprocess
import sys

import numpy as np
import pytest

from evalrs.errors import InputError, MissingInput
from evalrs.hosting.tasks.opennetlab import media
from evalrs.hosting.tasks.opennetlab.call import audio_score, video_score
from tests.support import need_module, unavailable
from tests.support.tasks import log_line, score_files, trace

STEP = {"duration": 1000, "capacity": 1000}
LOG = log_line(1, 0, 0, 0, 1000) + log_line(1, 1, 4, 4, 1000)  # a perfect 70


def ffmpeg(*arguments):
    command = [media.find_ffmpeg(), "-nostdin", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    try:
        media.find_ffmpeg()
    except MissingInput as error:
        unavailable(str(error))
    folder = tmp_path_factory.mktemp("videos")
    source = folder / "source.y4m"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=320x180:rate=10:duration=1", "-pix_fmt", "yuv420p", source)
    ffmpeg("-i", source, "-vf", "boxblur=1:1", folder / "blurred.y4m")
    ffmpeg("-i", source, "-vf", "scale=160:90", "-c:v", "ffv1", folder / "small.mkv")
    ffmpeg("-i", source, "-frames:v", 2, folder / "cut.y4m")
    return folder


def test_the_formulas():
    assert (video_score(45, 90), video_score(95, 90)) == (50, 100)
    assert (audio_score(2.81, 4), audio_score(2.79, 4)) == (100, 0)  # 1 + 0.6 × 3 = 2.8


def test_vmaf_is_what_ffmpeg_prints(videos):
    printed = ffmpeg(
        "-i", videos / "blurred.y4m", "-i", videos / "source.y4m", "-lavfi", "libvmaf", "-f", "null", "-"
    )
    expected = float(re.search(r"VMAF score: ([\d.]+)", printed)[1])
    assert media.vmaf(videos / "blurred.y4m", videos / "source.y4m") == pytest.approx(expected, abs=1e-5)


def test_a_smaller_or_shorter_video_is_scored_and_loses_by_it(videos):
    same, small, cut = (
        media.vmaf(videos / name, videos / "source.y4m") for name in ("source.y4m", "small.mkv", "cut.y4m")
    )
    assert same > 97 > small > cut


def test_a_playlist_is_not_a_video(videos):
    (videos / "list.mp4").write_text("ffconcat version 1.0\nfile source.y4m\n")
    with pytest.raises(InputError, match=r"list\.mp4 has no frame"):
        media.vmaf(videos / "list.mp4", videos / "source.y4m")


@pytest.mark.slow
def test_a_whole_call(tmp_path, videos):
    need_module("speechmos")
    import soundfile

    time = np.arange(150_000) / 16_000
    hum = (0.3 * np.sin(2 * np.pi * 140 * time) * np.sin(2 * np.pi * 2 * time) ** 2).astype("float32")
    soundfile.write(tmp_path / "heard.wav", np.c_[hum, hum], 16_000, subtype="FLOAT")
    sound, source = (tmp_path / "heard.wav").read_bytes(), (videos / "source.y4m").read_bytes()
    reference = {"link.json": trace(STEP), "source.y4m": source, "ideal.y4m": source, "ideal.wav": sound}
    call = {"webrtc.log": LOG, "out.y4m": (videos / "blurred.y4m").read_bytes(), "out.wav": sound}
    metrics = score_files(tmp_path, "opennetlab", reference, call).metrics
    dnsmos = sys.modules["speechmos.dnsmos"]  # as the scorer loaded it, with telemetry off
    assert metrics["DNSMOS"] == pytest.approx(dnsmos.run(hum, 16_000)["p808_mos"], abs=1e-5)
    ideal = media.vmaf(videos / "source.y4m", videos / "source.y4m")
    assert metrics["Video score"] == pytest.approx(100 * metrics["VMAF"] / ideal)
    assert metrics["Final score"] == pytest.approx(0.2 * metrics["Video score"] + 10 + 70)


def test_without_audio_there_is_no_final_score(tmp_path, videos):
    reference = {"link.json": trace(STEP, ideal_vmaf=90), "source.y4m": (videos / "source.y4m").read_bytes()}
    call = {"webrtc.log": LOG, "out.y4m": (videos / "blurred.y4m").read_bytes()}
    scored = score_files(tmp_path, "opennetlab", reference, call)
    assert scored.metrics["Video score"] == pytest.approx(scored.metrics["VMAF"] / 0.9)
    assert set(scored.not_computed) == {"Audio score", "Final score"}


def test_an_empty_or_broken_recording_is_refused(tmp_path):
    need_module("speechmos")
    import soundfile

    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16_000)  # speechmos would loop on this for ever
    (tmp_path / "broken.wav").write_text("not sound")
    for name in ("empty.wav", "broken.wav"):
        with pytest.raises(InputError, match=f"{name} is not a recording"):
            media.dnsmos(tmp_path / name)


def test_no_libvmaf_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(MissingInput, match="no ffmpeg with libvmaf"):
        media.find_ffmpeg.__wrapped__()
