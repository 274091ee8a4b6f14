"""A deployed model, against a real server on loopback that is slow, rate-limited and failing in turn."""

import json
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError, ModelError
from evalrs.models import Popular
from evalrs.splits import LeaveLastN, NextItem, TimeCut
from tests.support import certificate_in, free_port, run_cli

USERS = 200
KEY = "s3cr3t-of-the-shop"
EVENTS = pd.DataFrame(
    {
        "user_id": np.tile(np.arange(USERS), 2),
        "item_id": np.append(np.full(USERS, 50), np.arange(USERS) % 4 + 1),
        "timestamp": np.repeat([10, 100], USERS),
    }
)
DATA = evalrs.Dataset.read(EVENTS)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self.answer(parse_qs(urlsplit(self.path).query))

    def answer(self, request):
        with self.server.lock:
            self.server.calls.append((self.path, request, dict(self.headers), time.monotonic()))
            self.attempt = sum(call[:2] == (self.path, request) for call in self.server.calls)
        with suppress(OSError):  # the client has given up
            self.server.behave(self, request)

    def send(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def well(handler, request):
    handler.send([1, 2])


@pytest.fixture
def server():
    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        server.calls, server.lock, server.behave = [], threading.Lock(), well
        server.url = f"http://127.0.0.1:{server.server_port}/recommend"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(server, split=None, data=DATA, options=None, **settings):
    model = evalrs.Endpoint(**{"url": server.url, "trained_until": 50} | settings)
    return evalrs.evaluate(model, data, split=split or TimeCut(at=50), verbose=False, **(options or {}))


def for_user_7(misbehave):
    return lambda handler, request: (misbehave if request["user_id"] == 7 else well)(handler, request)


@pytest.mark.slow
def test_the_request_has_the_users_shape_and_the_key_is_kept_nowhere(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    server.behave = lambda handler, request: handler.send(
        {"data": [{"id": "2", "p": 0.1}, {"id": 1, "p": 0.6}, {"id": 2, "p": 0.9}]}
    )
    EVENTS.to_csv("events.csv", index=False)
    (tmp_path / "live.toml").write_text(
        f'url = "{server.url}?key=${{SHOP_KEY}}"\ntrained_until = 50\npath = "data[].id"\nscores = "data[].p"\nk = 2\n'
        'request = { who = { id = "{user_id}" }, n = "{k}", text = "for {user_id}" }\n'
        'headers = { Authorization = "Bearer ${SHOP_KEY}" }\n'
    )
    flags = ["--data", "events.csv", "--split", "time:at=50", "--model", "live.toml"]
    done = run_cli("evaluate", *flags, "-o", "live.json")
    result = evalrs.Result.load("live.json")
    assert (result.model, result["MRR@10"], result["ErrorRate"]) == ("live", (1 + 1 / 2) / 4, 0)
    assert result.lists(0).iloc[0].tolist() == [2, 1, 2]
    assert result.folds[0].predictions.score_matrix()[0].tolist() == [0.1, 0.6, 0.9]
    path, request, headers, _ = next(call for call in server.calls if call[1]["who"]["id"] == 3)
    assert request == {"who": {"id": 3}, "n": 2, "text": "for 3"}
    assert path.endswith(f"key={KEY}") and headers["Authorization"] == f"Bearer {KEY}"

    for again in ([], ["--resume"]):
        server.calls.clear()
        studied = run_cli("experiment", *flags, "--model", "popular", "--seeds", "3", "-o", "study", *again)
        assert studied.returncode == 0 and len(server.calls) == USERS, studied
    saved = [path.read_bytes().decode(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert KEY not in "".join([repr(done), repr(studied), *saved])


def test_a_users_text_stays_text_in_the_address(server, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    odd = "../a b?x=${SHOP_KEY}&{k}#é"
    model = evalrs.Endpoint(
        server.url + "/{user_id}", trained_until=0, method="GET", request={"u": "{user_id}"}
    )
    assert model.predict(pd.DataFrame({"user_id": [odd]})) == {odd: ["1", "2"]}
    path, request, *_ = server.calls[0]
    assert request == {"u": [odd]} and urlsplit(path).path.count("/") == 2 and KEY not in path


def test_a_slow_service_shows_in_the_latency_and_a_gate_bounds_it(server):
    quick = run(server, options={"name": "quick"})
    server.behave = lambda handler, request: (
        time.sleep(0.3 * (request["user_id"] % 10 == 0)) or well(handler, request)
    )
    slow = run(server, options={"name": "slow"})
    assert slow["Latency(p50)"] < 300 <= slow["Latency(p95)"] <= slow["Latency(p99)"]
    evalrs.assert_passes(slow, against=quick)
    assert evalrs.compare(quick, slow).table().query("test == 'Latency(p95)'").verdict.tolist() == [
        "untested"
    ]
    with pytest.raises(AssertionError, match="Latency"):
        evalrs.assert_passes(slow, {"rule": [{"test": "Latency(p95)", "max": 250}]})
    with pytest.raises(InputError, match="Bound it with max"):
        evalrs.assert_passes(slow, {"rule": [{"test": "Latency(p95)", "max_regression": 0}]}, against=quick)


def test_no_more_calls_are_under_way_than_the_concurrency(server):
    state = Counter()

    def behave(handler, request):
        with server.lock:
            state["now"] += 1
            state["most"] = max(state["most"], state["now"])
        time.sleep(0.003)
        with server.lock:
            state["now"] -= 1
        well(handler, request)

    server.behave = behave
    run(server, concurrency=3)
    assert 1 < state["most"] <= 3


def test_a_rate_limit_is_waited_out(server):
    server.behave = for_user_7(
        lambda handler, request: (
            handler.send(b"", 429, Retry_After=1) if handler.attempt == 1 else well(handler, request)
        )
    )
    result = run(server, concurrency=1)
    first, second = (call[3] for call in server.calls if call[1]["user_id"] == 7)
    assert second - first >= 1 and result["ErrorRate"] == 0 and result["HR@10"] == 0.5
    assert result.folds[0].predictions.seconds[7] < 1


def never_ends(start):
    def behave(handler, request):
        handler.wfile.write(start)
        for _ in range(600):
            handler.wfile.write(b"1")
            time.sleep(0.05)

    return behave


FAULTS = {
    "status 500": (lambda handler, request: handler.send(KEY.encode(), 500), 2),
    "status 401": (lambda handler, request: handler.send(KEY.encode(), 401), 1),
    "a redirect": (lambda handler, request: handler.send(b"", 307, Location="/elsewhere"), 1),
    "a wait of over 60 s": (lambda handler, request: handler.send(b"", 503, Retry_After=3600), 1),
    "not JSON": (lambda handler, request: handler.send(b"<html>"), 1),
    "not a list": (lambda handler, request: handler.send({"error": KEY}), 1),
    "other than ids": (lambda handler, request: handler.send([0.5, {}]), 1),
    "limit of 1,000 bytes": (lambda handler, request: handler.send([1] * 1000), 1),
    "did not end": (never_ends(b"HTTP/1.1 200 OK\r\n\r\n["), 2),
    "did not end within": (never_ends(b"HTTP/1.1 200 OK\r\nX-Slow: "), 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_reply_fails_its_call_and_many_fail_the_run(server, words):
    misbehave, attempts = FAULTS[words]
    server.behave = for_user_7(misbehave)
    settings = {"retries": 1, "timeout": 1, "max_bytes": 1000}
    result = run(server, options={"tests": ["NoList"]}, **settings)
    assert result["ErrorRate"] == result["NoList"] == 1 / USERS
    assert sum(call[1]["user_id"] == 7 for call in server.calls) == attempts
    server.behave = misbehave
    with pytest.raises(ModelError, match=f"Over 1% of the 200 calls failed.*{words}") as caught:
        run(server, **settings | {"retries": 0})
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("shards", [1, 4])
def test_one_percent_may_fail_and_no_more(server, shards):
    failing = {0, 60}
    server.behave = lambda handler, request: handler.send([1], 400 if request["user_id"] in failing else 200)
    assert run(server, options={"shards": shards})["ErrorRate"] == 0.01
    failing.add(199)
    with pytest.raises(ModelError, match="Over 1%"):
        run(server, options={"shards": shards})


def test_a_service_that_is_down_or_closes_idle_connections(server):
    with pytest.raises(ModelError, match="the connection failed"):
        run(server, url=f"http://127.0.0.1:{free_port()}/", retries=0)
    server.behave = lambda handler, request: (
        well(handler, request) or setattr(handler, "close_connection", True)
    )
    assert run(server, retries=0)["ErrorRate"] == 0


def test_https_checks_the_certificate(server, tmp_path, monkeypatch):
    authority, certificate = certificate_in(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    settings = {"url": server.url.replace("http", "https"), "options": {"limit": 4}}
    with pytest.raises(ModelError, match="CERTIFICATE"):
        run(server, **settings)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert run(server, **settings)["ErrorRate"] == 0


@pytest.mark.parametrize(
    ("split", "until", "words"),
    [(TimeCut(at=50), 101, "has seen the answers"), (LeaveLastN(), 0, "Use a cut in time")],
)
def test_a_service_that_may_know_the_answers_is_not_asked(server, split, until, words):
    late = pd.DataFrame({"user_id": 999, "item_id": [1, 2], "timestamp": [200, 201]})
    with pytest.raises(ModelError, match=words):
        run(server, split, evalrs.Dataset.read(pd.concat([EVENTS, late])), trained_until=until)
    assert not server.calls


def test_each_query_of_a_session_is_asked_once_with_what_it_shows(server):
    events = pd.DataFrame(
        {"session_id": np.arange(40) // 4, "item_id": np.arange(40) % 4 + 1, "timestamp": range(40)}
    )
    server.behave = lambda handler, request: handler.send([request["items"][-1] + 1])
    result = run(server, NextItem(at=20), evalrs.Dataset.read(events), trained_until=20)
    assert result["MRR@20"] == 1 and len(server.calls) == 15 and result["Latency(p50)"] > 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "environment variable"),
        ({"headers": {"X-Api-Key": "${NOT_SET}"}}, "NOT_SET"),
        ({"url": f"http://ann:{KEY}@127.0.0.1/"}, "no password"),
        ({"url": "http://{user_id}/"}, "fixed host"),
        ({"request": {"who": "{customer}"}}, r"\{customer\}.*\{user_id\}"),
        ({"trained_until": "last week"}, "trained_until is"),
        ({"headers": {"Cookie": KEY}}, "environment variable"),
        ({"request": {"auth": [{"api_key": KEY}]}}, "environment variable"),
        ({"concurrency": 0}, "concurrency is"),
    ],
)
def test_wrong_settings_are_named(server, settings, words):
    with pytest.raises(evalrs.EvalRSError, match=words) as caught:
        run(server, **settings)
    assert KEY not in str(caught.value) and not server.calls


def test_another_model_has_no_latency():
    result = evalrs.evaluate(Popular(), DATA, split=TimeCut(at=50), tests=["Latency(p95)"], verbose=False)
    assert "over HTTP" in result.skipped["Latency(p95)"]


def test_a_date_without_quotes_is_not_taken_for_seconds(server):
    data = evalrs.Dataset.read(EVENTS.assign(timestamp=EVENTS.timestamp + 10**9))
    with pytest.raises(ModelError, match="in the 1970s"):
        run(server, TimeCut(at=10**9 + 50), data, trained_until=20240601)
