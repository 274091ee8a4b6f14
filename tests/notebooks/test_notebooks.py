import importlib.util
import json
import re
import subprocess
import sys

import pytest

from evalrs.io.files import read_toml
from tests.support import ROOT, need_module

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
EXTRAS = set(read_toml(ROOT / "pyproject.toml")["project"]["optional-dependencies"])


def code_cells(path):
    return [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]


def install_cell(path):
    return "".join(code_cells(path)[0]["source"])


@each_notebook
def test_it_runs_cleanly_on_synthetic_data(path, tmp_path, monkeypatch):
    for module in ["nbclient", "ipykernel", *["torch", "optuna"] * ("[neural,tune]" in install_cell(path))]:
        need_module(module)
    import nbclient
    import nbformat

    monkeypatch.setenv("EVALRS_DATASET", "synthetic:tiny")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=240, startup_timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [
        output.text for output in outputs if output.get("name") == "stderr" and "Warning" in output.text
    ]
    assert any({"image/png", "text/html"} & set(output.get("data", {})) for output in outputs)
    assert "synthetic" in json.dumps(outputs)


def test_they_are_listed_and_hold_no_outputs():
    listed = re.findall(r"\]\((\w+\.ipynb)\)", (ROOT / "notebooks/README.md").read_text("utf-8"))
    assert listed == [path.name for path in NOTEBOOKS] and len(listed) == 8
    assert not any(
        cell["outputs"] or cell["execution_count"] for path in NOTEBOOKS for cell in code_cells(path)
    )


@each_notebook
def test_the_install_cell_installs_only_what_the_user_named(path, tmp_path, monkeypatch):
    commands = []

    def pip(command, **options):
        commands.append(command)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.chdir(tmp_path)
    exec(install_cell(path), {})
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match="Set REPOSITORY"):
        exec(install_cell(path), {})
    assert not commands
    monkeypatch.chdir(ROOT / "notebooks")
    exec(install_cell(path), {})
    monkeypatch.setenv("EVALRS_REPOSITORY", "https://git.example/evalrs.git")
    exec(install_cell(path), {})
    assert all(command[:4] == [sys.executable, "-m", "pip", "install"] for command in commands)
    urls = [command[-1].partition(" @ ")[2] for command in commands]
    assert urls == [ROOT.as_uri(), "git+https://git.example/evalrs.git"]


def test_the_devcontainer_names_files_and_extras_that_exist():
    settings = json.loads((ROOT / ".devcontainer/devcontainer.json").read_text())
    assert set(re.findall(r"\[(.*)\]", settings["postCreateCommand"])[0].split(",")) <= EXTRAS
    assert (
        "--torch-backend cpu" in settings["postCreateCommand"] and "bubblewrap" in settings["onCreateCommand"]
    )
    assert all((ROOT / name).exists() for name in settings["customizations"]["codespaces"]["openFiles"])
