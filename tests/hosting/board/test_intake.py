import json
from datetime import timedelta

import pytest

from evalrs.challenge.upload import upload_to_s3
from evalrs.challenge.upload_env import UploadSettings
from evalrs.hosting.board.store import entries
from tests.support import run_cli
from tests.support.board import edit_config, need_server
from tests.support.board_parts import toy

need_server()

from evalrs.hosting.board import uploads  # noqa: E402
from evalrs.hosting.board.intake import Intake  # noqa: E402


@pytest.fixture
def bucket(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret_key)

    class Bucket:
        name, client = s3.new_bucket(), s3.client()
        settings = {"# [s3]": f'[s3]\nbucket = "{name}"\nendpoint_url = "{s3.url}"'}  # noqa: RUF012

        def put(self, key, content):
            self.client.put_object(Bucket=self.name, Key=key, Body=content)

    return Bucket()


def intake(host):
    return Intake(host.board, host.board.config.s3, page_size=3)


@pytest.mark.slow
def test_each_object_is_taken_once_across_pages_and_restarts(start_on_each, bucket):
    host = start_on_each(bucket.settings)
    a, b = host.team("A"), host.team("B")
    for number in range(7):
        bucket.put(f"{a.id}/{number}.json", toy(number))
    bucket.put(f"{b.id}/{a.id}.json", toy(2.5, team=a.id))
    bucket.put(f"{b.id}/junk.json", b"junk")
    bucket.put(f"{b.id}/large.json", b"{" * 70_000)
    for stray in ("loose.json", f"{a.id}x/1.json", "late/1.json"):
        bucket.put(stray, toy(1))
    assert (intake(host).poll(), intake(host).poll()) == (10, 0)
    assert host.upload(a, toy(6))["id"] <= 10  # the same file by HTTP is the same entry
    with host.board.database.reading() as connection:
        faults = sorted(entry.fault or "" for entry, _ in entries.with_summaries(connection, team_id=b.id))
    assert faults[0] == "" and "limit of 0.0625 MiB" in faults[1] and "junk" in faults[2]

    bucket.put(f"{a.id}/0.json", toy(8))
    host.organizer.add_team("Late", team_id="late")
    assert intake(host).poll() == 2
    host.scorer.drain()
    found = [(row["team"], row["score"], row["entries"]) for row in host.rows()]
    assert found == [("A", 8, 8), ("B", 2.5, 1), ("Late", 1, 1)]


def test_a_failure_halfway_loses_nothing(start, bucket, monkeypatch):
    host = start(bucket.settings)
    bucket.put(f"{host.team('A').id}/1.json", toy(1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(uploads, "keep", lambda *_: 1 / 0)
        intake(host).poll()
    assert intake(host).poll() == 1 and host.scorer.drain() == 1


def test_arrival_is_when_the_file_reached_the_bucket(start, bucket):
    host = start(bucket.settings, quota_per_day=1)
    team = host.team("A")
    bucket.put(f"{team.id}/1.json", toy(1))
    host.close_phase("main")  # the server was down until after the close
    intake(host).poll()
    host.scorer.drain()
    assert [row["score"] for row in host.rows()] == [1]


def test_a_multipart_upload_cannot_arrive_before_a_listing_that_lacked_it(start, bucket):
    host = start(bucket.settings)
    where = {"Bucket": bucket.name, "Key": f"{host.team('A').id}/1.json"}
    where["UploadId"] = bucket.client.create_multipart_upload(**where)["UploadId"]
    host.time = host.board.phase().closes + timedelta(seconds=1)
    running = intake(host)
    assert running.poll() == 0
    parts = [
        {"PartNumber": n, "ETag": bucket.client.upload_part(**where, PartNumber=n, Body=body)["ETag"]}
        for n, body in [(1, b" " * (5 << 20)), (2, toy(1))]
    ]
    bucket.client.complete_multipart_upload(**where, MultipartUpload={"Parts": parts})
    assert running.poll() == 1 and host.board.entry(1).arrived_at == host.time


def test_over_tls_a_file_goes_as_it_is_with_no_checksum_trailer(start, bucket, s3, monkeypatch):
    from botocore.httpsession import URLLib3Session

    sent, send = [], URLLib3Session.send
    monkeypatch.setattr(
        URLLib3Session, "send", lambda own, request: sent.append(request) or send(own, request)
    )
    monkeypatch.setenv("AWS_CA_BUNDLE", str(s3.authority))
    host = start({old: new.replace(s3.url, s3.tls_url) for old, new in bucket.settings.items()})
    keys = {"AWS_ACCESS_KEY": s3.access_key, "AWS_SECRET_KEY": s3.secret_key, "AWS_ENDPOINT_URL": s3.tls_url}
    settings = UploadSettings(
        {**keys, "BUCKET_NAME": bucket.name, "PARTICIPANT_ID": host.team("A").id}, upload=True
    )
    upload_to_s3(toy(3), file_name="a.json", settings=settings)
    assert intake(host).poll() == host.scorer.drain() == 1 and host.rows()[0]["score"] == 3
    headers = {name.lower() for request in sent for name in request.headers}
    assert all(request.url.startswith(s3.tls_url) for request in sent) and "content-md5" in headers
    assert not [name for name in headers if "trailer" in name or "checksum" in name or "encoding" in name]


def test_the_buckets_one_policy_names_every_team(tmp_path):
    run_cli("board", "init", tmp_path, "--task", "miniplaces")
    edit_config(tmp_path, {"# [s3]": '[s3]\nbucket = "contest"'})
    for name in ("A", "B", "Cicadas"):
        run_cli("board", "team", "add", tmp_path, name, "--id", name.lower())

    def allowed(*arguments):
        done = run_cli("board", "policy", tmp_path, *arguments)
        statements = json.loads(done.stdout)["Statement"]
        return {it["Principal"]["AWS"]: it["Resource"] for it in statements}, done.stderr

    assert "No team has a principal" in run_cli("board", "policy", tmp_path).stderr
    assert "Name the team" in run_cli("board", "policy", tmp_path, "--principal", "arn:x").stderr
    allowed("A", "--principal", "arn:mistyped")
    allowed("A", "--principal", "arn:a")
    found, told = allowed("B", "--principal", "arn:b")
    assert found == {"arn:a": "arn:aws:s3:::contest/a/*", "arn:b": "arn:aws:s3:::contest/b/*"}
    assert "leaves out" in told and "Cicadas" in told
    run_cli("board", "team", "ban", tmp_path, "A")
    assert allowed()[0] == {"arn:b": "arn:aws:s3:::contest/b/*"}
