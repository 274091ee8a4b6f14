"""Every greedy program here stops by itself, soon after the point where the limit should have stopped it."""

import json
import os
import shutil
import socket
import sys
import textwrap
import uuid

import psutil
import pytest

from evalrs.errors import InputError
from evalrs.hosting.sandbox.bubblewrap import python_paths
from evalrs.hosting.sandbox.limits import MIB, Limits, SandboxUnavailable, Stopped
from evalrs.hosting.sandbox.runner import Sandbox, is_confined
from tests.support.sandbox import need_sandbox


@pytest.fixture(autouse=True)
def _sandbox():
    need_sandbox()


def python(code):
    return [sys.executable, "-S", "-u", "-c", textwrap.dedent(code)]


def box(*, read_only=(), limits=None, **options):
    return Sandbox(read_only=[*python_paths(), *read_only], limits=Limits(**(limits or {})), **options)


def test_it_returns_the_output_and_the_exit_code():
    outcome = box().run(
        python("import sys; print('out'); print('err\\x1b[2J', file=sys.stderr); sys.exit(3)")
    )
    assert (outcome.exit_code, outcome.stdout, outcome.ok) == (3, b"out\n", False)
    assert outcome.tail() == "err [2J"
    assert outcome.reason == "ended with exit code 3"


def test_it_sees_only_what_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("ORGANIZER_KEY", "secret")
    shown, hidden = tmp_path / "shown.txt", tmp_path / "hidden.txt"
    for path in (shown, hidden):
        path.write_text("text")
        path.chmod(0o666)
    sandbox = box(read_only=[shown], environment={"GIVEN": "1"})
    outcome = sandbox.run(
        python(f"""
        import json, os
        print(json.dumps([
            os.listdir({str(tmp_path)!r}), open({str(shown)!r}).read(), sorted(os.environ), os.getuid(),
            [os.access(path, os.W_OK) for path in ({str(shown)!r}, '/', '/dev', '/usr/lib', '.')],
            len([name for name in os.listdir('/proc') if name.isdigit()]),
        ]))""")
    )
    files, text, names, user, may_write, processes = json.loads(outcome.stdout)
    assert (files, text, processes) == (["shown.txt"], "text", 2)
    assert set(names) - {"PWD"} == {"GIVEN", "HOME", "LANG", "PATH", "TMPDIR"}
    assert user != 0
    assert may_write == [False, False, False, False, True]
    assert sandbox.shows(shown) and not sandbox.shows(hidden)


def test_nothing_is_kept_but_in_writable_paths(tmp_path):
    sandbox = box(writable=[tmp_path])
    code = f"""
        import os
        for folder in ('.', '/dev/shm', {str(tmp_path)!r}):
            print(os.path.exists(folder + '/note'))
            open(folder + '/note', 'w').close()"""
    assert sandbox.run(python(code)).stdout.split() == [b"False", b"False", b"False"]
    assert sandbox.run(python(code)).stdout.split() == [b"False", b"False", b"True"]
    assert (tmp_path / "note").stat().st_uid == os.getuid()


@pytest.mark.parametrize("network", [False, True])
def test_a_loopback_listener_is_reached_only_with_the_network(network):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()!r}, 5)"
        assert box(network=network).run(python(code)).ok == network


def test_time():
    outcome = box(limits={"seconds": 0.3}).run(["sleep", "20"])
    assert outcome.breach == "time" and outcome.seconds < 15


GREEDY_WORKERS = """
    import os, time
    {before}
    for _ in range(4):
        if os.fork() == 0:
            break
    {after}
    time.sleep({seconds})"""


def test_memory_is_summed_over_processes():
    code = GREEDY_WORKERS.format(before="", after="held = b'x' * (40 << 20)", seconds=20)
    assert box(limits={"memory": 100 * MIB}).run(python(code)).breach == "memory"


def test_memory_that_workers_share_counts_once():
    code = GREEDY_WORKERS.format(before="held = b'x' * (40 << 20)", after="", seconds=0.5)
    assert box(limits={"memory": 100 * MIB}).run(python(code)).ok


def test_the_kernel_refuses_processes_past_the_limit_also_under_root():
    outcome = box(limits={"processes": 10}).run(
        python("""
        import os, time
        for count in range(60):
            try:
                if os.fork() == 0:
                    time.sleep(20)
                    os._exit(0)
            except BlockingIOError:
                break
            print(count)
        time.sleep(20)""")
    )
    assert outcome.breach == "processes"
    assert len(outcome.stdout.split()) <= 18


def test_output():
    outcome = box(limits={"output": 1000}).run(python("for _ in range(10000): print('x' * 100)"))
    assert outcome.breach == "output" and len(outcome.stdout) == 1000


def use_bwrap(folder, patch, script):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    patch.setenv("PATH", str(folder))


@pytest.mark.parametrize("place", ["scratch", "shared memory", "writable", "deleted", "without --size"])
def test_disk(place, tmp_path, tmp_path_factory, monkeypatch):
    if place == "without --size":  # the real program, refusing the option as 0.6.1 does
        refusal = 'case " $* " in *" --size "*) echo "bwrap: Unknown option --size" >&2; exit 1;; esac'
        use_bwrap(
            tmp_path_factory.mktemp("bin"), monkeypatch, f'{refusal}\nexec {shutil.which("bwrap")} "$@"'
        )
        assert box(limits={"disk": 2 * MIB}).run(["sh", "-c", "echo small > file; sleep 0.5"]).ok
    folder = {"scratch": ".", "without --size": ".", "shared memory": "/dev/shm"}.get(place, str(tmp_path))
    outcome = box(writable=[tmp_path], limits={"disk": 2 * MIB}).run(
        python(f"""
        import os, time
        files = []
        try:
            for number in range(8):
                files.append(open({folder!r} + f'/{{number}}', 'wb', buffering=0))
                if {place == "deleted"}:
                    os.unlink(files[-1].name)
                files[-1].write(bytes(1 << 20))
        except OSError:
            pass
        time.sleep(20)""")
    )
    assert outcome.breach == "disk"


def test_calls_that_would_dodge_the_limits_are_refused():
    assert "not permitted" in box().run(["unshare", "--user", "true"]).tail()
    assert "not implemented" in box().run(python("import os; os.memfd_create('x')")).tail()


def test_threads_and_process_pools_work():
    code = """
        import getpass, multiprocessing, socket
        with multiprocessing.get_context('fork').Pool(2) as pool:
            print(pool.map(abs, [-1, -2]), getpass.getuser(), socket.gethostbyname('localhost'))"""
    assert box().run(python(code)).stdout == b"[1, 2] sandbox 127.0.0.1\n"


def test_no_process_outlives_the_sandbox():
    mark = uuid.uuid4().hex
    code = (
        f"import os, time\nif os.fork() == 0:\n    os.setsid(); os.closerange(0, 3); time.sleep(20)  # {mark}"
    )
    assert box().run(python(code)).ok
    left = [p for p in psutil.process_iter(["cmdline"]) if mark in " ".join(p.info["cmdline"] or [])]
    assert not psutil.wait_procs(left, timeout=5)[1]


def test_a_conversation():
    with box().start(python("import sys\nfor line in sys.stdin: print(len(line))")) as running:
        for length in (0, 5, 300_000):
            running.send("x" * length)
            assert running.receive() == str(length + 1)
        assert running.finish().ok
        with pytest.raises(Stopped):
            running.send("more")


@pytest.mark.parametrize("step", [lambda r: r.receive(), lambda r: r.send("x" * MIB)])
def test_a_silent_partner_is_stopped_at_the_time_limit(step):
    with box(limits={"seconds": 0.3}).start(["sleep", "20"]) as running, pytest.raises(Stopped) as stop:
        step(running)
    assert stop.value.outcome.breach == "time"


def test_a_partner_that_crashes_shows_its_error():
    with box().start(python("1 / 0")) as running, pytest.raises(Stopped, match="ZeroDivisionError"):
        running.receive()


def test_without_bubblewrap_it_refuses_unless_allowed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ORGANIZER_KEY", "secret")
    with pytest.raises(SandboxUnavailable, match="--allow-unconfined"):
        box().run(["true"])
    assert not is_confined(allow_unconfined=True)
    outcome = box(allow_unconfined=True).run(["env"])
    assert outcome.ok and b"secret" not in outcome.stdout
    assert box(allow_unconfined=True, limits={"seconds": 0.2}).run(["sleep", "20"]).breach == "time"


@pytest.mark.parametrize(
    ("said", "hint"),
    [
        ("no user namespaces", "Install bubblewrap"),
        ("bwrap: setting up uid map: Permission denied", "AppArmor.*apparmor_restrict_unprivileged_userns=0"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
    ],
)
def test_a_bubblewrap_that_cannot_work_is_no_sandbox(tmp_path, monkeypatch, said, hint):
    use_bwrap(tmp_path, monkeypatch, f"echo '{said}' >&2\nexit 1")
    with pytest.raises(SandboxUnavailable, match=f"{said}.*{hint}"):
        box().run(["true"])


def test_bad_settings(tmp_path):
    with pytest.raises(InputError, match="limit on seconds"):
        Limits(seconds=float("nan"))
    with pytest.raises(InputError, match="does not exist"):
        box(read_only=[tmp_path / "absent"]).run(["true"])
