"""The package index here is a folder of wheels that the test makes."""

import json
import socket

import pytest

from evalrs.errors import InputError
from evalrs.hosting.sandbox.runner import Sandbox
from evalrs.hosting.verify.environment import EntryFailed, advice_on, build_environment, existing_environment
from evalrs.hosting.verify.requirements import own_requirements, read_requirements, repairs
from tests.support.entries import use_index, write_wheel
from tests.support.sandbox import need_sandbox

pytestmark = pytest.mark.slow


def needs_of(folder, text):
    (folder / "requirements.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_requirements(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_as_people_write_them(tmp_path, encoding):
    (tmp_path / "more.txt").write_text("tqdm\n-r requirements.txt")
    (tmp_path / "pins.txt").write_text("scipy<1.11")
    lines = [
        "# ours",
        "--extra-index-url https://example.org/simple",
        "pandas==1.5.3 \\",
        "   --hash=sha256:00  # pinned",
        "",
        "git+https://example.org/someone/reclist.git@branch",
        "evalrs @ git+https://example.org/evalrs",
        "reclist==2.1.0",
        "evalrs-helpers",
        "six @ file:///opt/conda/six_1644875935023/work",
        "-e git+https://example.org/tool.git#egg=tool",
        "-r more.txt",
        "-c pins.txt",
        "-e .",
    ]
    needs = needs_of(tmp_path, "\r\n".join(lines).encode(encoding))
    assert list(map(str, needs.named)) == ["pandas==1.5.3", "evalrs-helpers", "six", "tqdm"]
    assert (needs.local, needs.ignored) == (["."], ["--extra-index-url"])
    assert needs.addresses == ["git+https://example.org/tool.git#egg=tool"]
    assert {"pandas", "scipy", "numpy>=1.23.5"} <= set(own_requirements(needs))


@pytest.mark.parametrize("line", ["-r ../outside.txt", "./absent", "pandas 1.5", "--target=/", "/etc"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "outside.txt").write_text("numpy")
    (tmp_path / "entry").mkdir()
    with pytest.raises(InputError, match=r"requirements\.txt, line 2"):
        needs_of(tmp_path / "entry", f"numpy\n{line}")


def test_old_releases_get_the_caps_that_they_do_not_declare(tmp_path):
    needs = needs_of(tmp_path, "pandas==1.5.3\nnumpy>=1.20\npyarrow==12.0.1")
    assert repairs(needs, ["pandas-1.5.3-cp311.whl", "gensim-4.3.1.dist-info"]) == ["numpy<2", "scipy<1.13"]
    assert repairs(needs, ["pandas-2.2.2-cp311.whl", "gensim-4.3.3.dist-info", "numpy-2.1.0"]) == []


BACKEND = """
import json, os, socket, zipfile

def build_wheel(folder, *_):
    seen = {{"file": os.path.exists({secret!r}), "environment": "SECRET" in str(os.environ)}}
    with socket.socket() as connection:
        seen["listener"] = connection.connect_ex({listener!r}) == 0
    with zipfile.ZipFile(folder + "/nosy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("nosy.py", "SEEN = " + repr(json.dumps(seen)))
        wheel.writestr("nosy-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: nosy\\nVersion: 1\\n")
        wheel.writestr("nosy-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("nosy-1.dist-info/RECORD", "")
    return "nosy-1-py3-none-any.whl"
"""


def test_it_installs_the_pinned_version_and_a_build_script_reaches_nothing(tmp_path, monkeypatch):
    need_sandbox()
    index, entry, secret = tmp_path / "index", tmp_path / "entry", tmp_path / "secret.txt"
    index.mkdir()
    (entry / "nosy").mkdir(parents=True)
    secret.write_text("SECRET")
    for name, version in (("helper", "1"), ("helper", "2"), ("setuptools", "1"), ("wheel", "1")):
        write_wheel(index, name, version)
    use_index(index, monkeypatch)
    monkeypatch.setenv("ORGANIZER_KEY", "SECRET")
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    (entry / "nosy" / "pyproject.toml").write_text(system)
    arguments = (entry, needs_of(entry, "helper==1\n./nosy"), tmp_path / "built", existing_environment(None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        backend = BACKEND.format(secret=str(secret), listener=listener.getsockname())
        (entry / "nosy" / "backend.py").write_text(backend)
        built = build_environment(*arguments, online=False, allow_unconfined=False)
    code = "import helper, nosy; print(helper.VERSION, nosy.SEEN)"
    version, seen = Sandbox(read_only=built.paths).run([built.python, "-c", code]).stdout.split(b" ", 1)
    assert version == b"1"
    assert json.loads(seen) == {"file": False, "environment": False, "listener": False}


def test_code_from_an_address_needs_the_organizers_word(tmp_path):
    needs = needs_of(tmp_path, "tool @ https://example.org/tool.zip")
    with pytest.raises(EntryFailed, match="--build-online"):
        build_environment(
            tmp_path,
            needs,
            tmp_path / "built",
            existing_environment(None),
            online=False,
            allow_unconfined=False,
        )


def test_a_bad_interpreter(tmp_path):
    with pytest.raises(InputError, match="does not run as Python"):
        existing_environment(str(tmp_path / "absent"))


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        (
            "ERROR: Cannot install a==1 and b==2 because these package",
            "together: a==1 and b==2. --requirements",
        ),
        ("Collecting a\n ERROR: Failed building wheel for gensim\n", "gensim could not be built"),
        ("Collecting a\nCollecting b==1\n error: subprocess-exited-with-error", "b==1 could not be built"),
    ],
)
def test_pips_failures_name_the_pin(said, advice):
    assert advice in advice_on(said)
