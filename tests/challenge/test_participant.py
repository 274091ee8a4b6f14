"""The template, as a participant runs it."""

import json
import re

import pytest

import evalrs
from evalrs.challenge.export import write_synthetic
from evalrs.challenge.upload_env import UploadSettings
from tests.support import free_port, run_cli, run_python, shared
from tests.support.runs import Popular, tiny_data


@pytest.fixture
def project(tmp_path, monkeypatch):
    assert run_cli("init", tmp_path / "entry").returncode == 0
    monkeypatch.chdir(tmp_path / "entry")
    return tmp_path / "entry"


@pytest.fixture(scope="module")
def unmarked(tmp_path_factory):
    """Synthetic data without its mark, so that a result on it is uploaded."""
    folder = write_synthetic(tmp_path_factory.mktemp("data"), "tiny")
    (folder / "SYNTHETIC.txt").unlink()
    return folder


def write_keys(project, s3, bucket, **changes):
    values = {
        "EMAIL": "ada@example.org",
        "PARTICIPANT_ID": "team-1",
        "BUCKET_NAME": bucket,
        "AWS_ACCESS_KEY": s3.access_key,
        "AWS_SECRET_KEY": s3.secret_key,
        "AWS_ENDPOINT_URL": s3.url,
        **changes,
    }
    text = (project / "local.env").read_text()
    for key, value in values.items():
        text = text.replace(f"\n{key}=\n", f"\n{key}={value}\n")
    (project / "upload.env").write_text(text)


def objects(s3, bucket):
    client = s3.client()
    keys = [entry["Key"] for entry in client.list_objects_v2(Bucket=bucket).get("Contents", [])]
    return {key: client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


@pytest.mark.slow
def test_the_starter_beats_popular_on_the_real_sample(project):
    run = run_python(
        "submission.py", env={"EVALRS_DATASET": shared("lfm2b", "evalrs_dataset.zip"), "EVALRS_SEED": 42}
    )
    assert run.returncode == 0, run.stderr
    saved = json.loads(next(project.glob("result_*.json")).read_text())
    assert f"LEADERBOARD SCORE : {saved['SCORE']}" in run.stdout
    data = evalrs.ChallengeDataset(source=shared("lfm2b", "evalrs_dataset.zip"), seed=42)
    popular = evalrs.evaluate(evalrs.models.Popular(), data, verbose=False)
    assert saved["results"]["HIT_RATE"] > popular["HIT_RATE"] + 0.05
    assert saved["results"]["MRR"] > 2 * popular["MRR"]
    assert 0 < saved["values"]["NEW_ARTIST_SHARE"] < 1


@pytest.mark.slow
def test_without_the_host_it_runs_on_synthetic_data_and_uploads_nothing(project, s3):
    bucket = s3.new_bucket()
    write_keys(project, s3, bucket)
    start = (
        "import runpy; from evalrs.challenge import sources, synthetic;"
        f"sources.OFFICIAL_URL = 'http://127.0.0.1:{free_port()}/evalrs_dataset.zip';"
        "tiny = synthetic.size_named('tiny'); synthetic.size_named = lambda name: tiny;"
        "runpy.run_path('submission.py', run_name='__main__')"
    )
    run = run_python("-c", start, env={"EVALRS_CACHE": project / "cache"})
    assert run.returncode == 0, run.stderr
    assert (
        "Going on with synthetic data" in run.stderr and "Not uploaded: the data is synthetic" in run.stdout
    )
    (saved,) = project.glob("ada_*.json")
    assert json.loads(saved.read_text())["data"]["synthetic"] is True
    assert "synthetic" in run_cli("upload", saved).stderr
    assert not objects(s3, bucket)


@pytest.mark.slow
def test_a_failed_upload_keeps_the_file_and_its_retry_works(project, s3, unmarked):
    bucket = s3.new_bucket()
    write_keys(project, s3, bucket, AWS_SECRET_KEY="a-wrong-secret")
    run = run_python("submission.py", env={"EVALRS_DATASET": unmarked})
    (saved,) = project.glob("*.json")
    assert re.fullmatch(r"ada_example\.org_\d{14}\.json", saved.name)
    assert run.returncode != 0 and "Traceback" not in run.stderr
    assert run.stderr.strip().endswith(f"evalrs upload {saved.name}")
    for key in ("a-wrong-secret", s3.access_key):
        assert key not in run.stdout + run.stderr + saved.read_text()

    write_keys(project, s3, bucket)
    assert run_cli("upload", saved.name).returncode == 0
    assert objects(s3, bucket) == {f"team-1/{saved.name}": saved.read_bytes()}


@pytest.mark.parametrize(("folds", "limit", "uploads"), [(4, 0, 1), (2, 0, 0), (4, 10, 0)])
def test_only_a_whole_run_is_uploaded(project, s3, unmarked, folds, limit, uploads):
    bucket = s3.new_bucket()
    write_keys(project, s3, bucket)
    evalrs.submit(Popular(), evalrs.ChallengeDataset(folds, source=unmarked), limit=limit, verbose=False)
    assert len(objects(s3, bucket)) == uploads


def test_a_large_file_goes_without_its_lists(project, s3, unmarked, monkeypatch):
    bucket = s3.new_bucket()
    write_keys(project, s3, bucket)
    monkeypatch.setattr("evalrs.challenge.participant.MAX_BYTES_WITH_LISTS", 0)
    result = evalrs.submit(Popular(), evalrs.ChallengeDataset(source=unmarked), verbose=False)
    (sent,) = map(json.loads, objects(s3, bucket).values())
    assert (sent["SCORE"], sent["folds"][0]["lists"]) == (result.phase_two_score, None)


def test_missing_keys_are_caught_before_training(project):
    (project / "upload.env").write_text("BUCKET_NAME=b\nAWS_ACCESS_KEY=k\n")
    model = Popular()
    with pytest.raises(evalrs.EvalRSError, match=r"PARTICIPANT_ID, AWS_SECRET_KEY in upload\.env"):
        evalrs.submit(model, tiny_data())
    assert not vars(model)


@pytest.mark.parametrize(
    ("content", "upload"),
    [
        ("", False),
        ("EMAIL=a@b.c", False),
        ("PARTICIPANT_ID=p", True),
        ("PARTICIPANT_ID=p\nUPLOAD=False", False),
    ],
)
def test_when_an_upload_is_meant(project, content, upload):
    (project / "upload.env").write_text(content)
    assert UploadSettings.read().upload is upload


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(project, encoding):
    (project / "upload.env").write_bytes('AWS_SECRET_KEY = "a${b}c"\r\nemail=a@b.c \r\n'.encode(encoding))
    settings = UploadSettings.read()
    assert (settings["AWS_SECRET_KEY"], settings["EMAIL"]) == ("a${b}c", "a@b.c")
    assert "a${b}c" not in repr(settings)


@pytest.mark.parametrize(
    ("content", "message"),
    [("EMAIL=a@b.c\n\nAWS_SECRET_KEY: hush", "line 3"), ("EMAIL=../../hush@b.c", "EMAIL")],
)
def test_a_bad_line_is_named_but_not_quoted(project, content, message):
    (project / "upload.env").write_text(content)
    run = run_cli("upload", "r.json")
    assert run.returncode == 2 and message in run.stderr and "hush" not in run.stderr


def test_init_overwrites_nothing(project):
    (project / "submission" / "MyModel.py").write_text("mine")
    assert run_cli("init", project).returncode == 2
    assert (project / "submission" / "MyModel.py").read_text() == "mine"


def test_upload_0_in_the_environment_beats_the_file(project, monkeypatch):
    (project / "upload.env").write_text("UPLOAD=1\n")
    assert UploadSettings.read().upload
    monkeypatch.setenv("UPLOAD", "0")
    assert not UploadSettings.read().upload


def test_a_folder_that_cannot_take_the_result_is_found_before_training(project, monkeypatch):
    def refuse(**_):  # permissions would not stop root
        raise PermissionError(13, "Permission denied")

    data, model = tiny_data(), Popular()
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(evalrs.EvalRSError, match=r"Cannot write in .*entry: Permission denied"):
        evalrs.submit(model, data)
    assert not hasattr(model, "top")


def test_a_terminal_that_is_not_utf8_does_not_cost_the_result(project):
    tests = project / "submission" / "my_tests.py"
    tests.write_bytes(tests.read_bytes().replace(b"NEW_ARTIST_SHARE", "新".encode()))
    run = run_python("submission.py", env={"EVALRS_DATASET": "synthetic:tiny", "PYTHONIOENCODING": "ascii"})
    assert run.returncode == 0, run.stderr
    assert "\\u65b0" in run.stdout and list(project.glob("result_*.json"))
