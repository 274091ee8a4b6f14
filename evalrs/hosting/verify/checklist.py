"""What the rules ask of a final entry. Files are only read, never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalrs.challenge.scores import LEADERBOARD_TESTS
from evalrs.errors import InputError
from evalrs.hosting.verify.requirements import requirements_file
from evalrs.io.files import read_text
from evalrs.io.wording import printable

SCRIPT = "submission.py"

# Words that each licence's own text has, in lower case with single spaces.
_OPEN_LICENCES = {
    "MIT": r"permission is hereby granted, free of charge, to any person|\bmit licen[sc]e",
    "Apache 2.0": r"apache licen[sc]e,? version 2",
    "Mozilla": r"mozilla public licen[sc]e",
    "Eclipse": r"eclipse public licen[sc]e",
    "EUPL": r"european union public licen[sc]e",
    "GNU": r"gnu (lesser |affero |library )?general public licen[sc]e",
    "BSD": r"redistribution and use in source and binary forms",
    "ISC": r"permission to use, copy, modify, and(/or)? distribute this software",
    "Unlicense": r"free and unencumbered software released into the public domain",
    "CC0": r"\bcc0 1\.0",
    "CC BY": r"attribution(-sharealike)? 4\.0 international",
    "Boost": r"boost software licen[sc]e",
}
_RESTRICTION = r"commons clause|attribution-no|(non-?commercial|research|academic) (use|purposes) only"
_PAPER_LINK = r"arxiv\.org/(abs|pdf)/\S+|ceur-ws\.org/\S+|doi\.org/\S+|openreview\.net/\S+|https?://\S+\.pdf"
_ORGANIZERS_PAPERS = ("2207.05772", "2111.09963")  # every copy of the 2022 kit cites these
# The tests that an entry has from the start: the challenge's, and the starter project's example.
_GIVEN_TESTS = {name.lower() for name in LEADERBOARD_TESTS} | {"stats", "new_artist_share"}


@dataclass(frozen=True)
class Item:
    """One requirement of the rules, and whether the entry meets it."""

    name: str
    passed: bool
    detail: str


def checklist(folder: Path) -> list[Item]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    top = [path for path in files if path.parent == folder]
    found = {
        "open licence": (_licence(top), "Add a LICENSE file with the text of an open licence, such as MIT."),
        "requirements": (_requirements(folder, top), "Add a requirements.txt or a Dockerfile."),
        "paper": (_paper(folder, files, top), "Add the paper as a PDF, or link to it in the README."),
        SCRIPT: (SCRIPT if (folder / SCRIPT).is_file() else None, f"Put {SCRIPT} in the top folder."),
        "new RecTest": (_new_tests(files), "Add a test of your own, marked with @rec_test."),
    }
    return [Item(name, bool(seen), printable(seen or hint)[:200]) for name, (seen, hint) in found.items()]


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except InputError:
        return ""


def _licence(top: list[Path]) -> str | None:
    for path in top:
        if re.match(r"(un|mit-)?licen[sc]e|copying", path.name, re.IGNORECASE):
            text = " ".join(_text(path).lower().split())
            if re.search(_RESTRICTION, text):
                continue
            for name, words in _OPEN_LICENCES.items():
                if re.search(words, text):
                    return f"{name}, in {path.name}"
    return None


def _requirements(folder: Path, top: list[Path]) -> str | None:
    if path := requirements_file(folder):
        return path.name
    return next((path.name for path in top if path.name.lower() == "dockerfile"), None)


def _paper(folder: Path, files: list[Path], top: list[Path]) -> str | None:
    for path in files:
        name = path.relative_to(folder)
        if name.parts[0] not in ("images", "figures") and path.suffix.lower() == ".pdf":
            with path.open("rb") as file:
                if b"%PDF-" in file.read(1024):
                    return str(name)
        elif path.stem.lower() == "paper" and path.suffix.lower() in (".md", ".tex") and _text(path).strip():
            return str(name)
    for path in (path for path in top if path.name.lower().startswith("readme")):
        for link in re.finditer(_PAPER_LINK, _text(path)):
            if not any(number in link[0] for number in _ORGANIZERS_PAPERS):
                return f"{re.split('[)>}]', link[0])[0]}, in {path.name}"
    return None


def _new_tests(files: list[Path]) -> str | None:
    names = {name for path in files if path.suffix == ".py" for name in _marked_tests(_text(path))}
    return ", ".join(sorted(name for name in names if name.lower() not in _GIVEN_TESTS)) or None


def _marked_tests(source: str) -> Iterator[str]:
    """Yield the names of the custom tests in a source file, without running it."""
    if "rec_test" not in source:
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for mark in function.decorator_list:
            target = mark
            arguments = []
            if isinstance(mark, ast.Call):
                target = mark.func
                arguments = mark.args[:1] or [word.value for word in mark.keywords if word.arg == "test_type"]
            if getattr(target, "id", getattr(target, "attr", None)) == "rec_test":
                named = arguments and isinstance(arguments[0], ast.Constant) and arguments[0].value
                yield named if isinstance(named, str) else function.name
