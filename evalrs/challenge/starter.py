"""The starter project: the repository's own template, which the wheel carries too."""

from pathlib import Path

from evalrs.errors import InputError
from evalrs.io.files import write_atomic

TEMPLATE_FILES = (
    "submission.py",
    "submission/__init__.py",
    "submission/MyModel.py",
    "submission/my_tests.py",
    "local.env",
)

_README = """\
# An EvalRS entry

Edit `submission/MyModel.py`, add tests to `submission/my_tests.py`, then run `python submission.py`.

Each run picks a new seed, as the challenge's rules say, and so tests other users. To compare two runs, fix the seed:

    EVALRS_SEED=42 python submission.py
    evalrs compare result_FIRST.json result_SECOND.json

To upload the result, copy `local.env` to `upload.env` and fill it in.
A final entry also needs an open licence, a paper, and its libraries in `requirements.txt`.
"""
_REQUIREMENTS = """\
# What your model imports, with versions, such as implicit==0.7.2. The organizer re-runs you on these.
# evalrs and the libraries that it needs, such as numpy and pandas, are provided.
"""
_IGNORED = "__pycache__/\n.venv/\nupload.env\n/*_[0-9]*.json\n"


def starter_files() -> dict[str, bytes]:
    """The template's files by name, from the wheel or else from the checkout."""
    package = Path(__file__).parents[1]
    template = package / "starter" if (package / "starter").is_dir() else package.parent
    return {name: (template / name).read_bytes() for name in TEMPLATE_FILES}


def write_starter(folder: Path) -> list[str]:
    """Returns the names written. No file is ever overwritten."""
    files = starter_files()
    extras = {"README.md": _README, ".gitignore": _IGNORED, "requirements.txt": _REQUIREMENTS}
    if taken := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    files.update({name: text.encode() for name, text in extras.items() if not (folder / name).exists()})
    for name, content in files.items():
        write_atomic(folder / name, content)
    return list(files)
