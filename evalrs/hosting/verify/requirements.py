"""Reading an entry's requirements, without letting the file steer pip."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from evalrs.errors import InputError
from evalrs.io.files import read_text
from evalrs.io.wording import printable

# The organizer's own evalrs stands in for these, wherever the entry would get them from.
_PROVIDED = re.compile(r"(^|[/=])(evalrs|reclist)(\.git)?($|[^\w/.-])", re.IGNORECASE)
_PIP_SETTINGS = re.compile(
    r"-[if]|--((extra-)?index-url|find-links|trusted-host|no-index|pre|prefer-binary|(no|only)-binary"
    r"|require-hashes|use-feature)\b"
)
_MAX_LINES = 2000
# Old releases that break beside today's libraries, though no package's metadata says so.
_UNDECLARED = {
    r"numpy-1\.": {"pyarrow": "<18"},
    r"pandas-(1\.|2\.[01]\.|2\.2\.[01]\b)": {"numpy": "<2", "pyarrow": "<18"},
    r"gensim-(3\.|4\.[0-2]\.|4\.3\.[0-2]\b)": {"numpy": "<2", "pyarrow": "<18", "scipy": "<1.13"},
}


@dataclass
class Requirements:
    """An entry's requirements, sorted by what may be done with each."""

    named: list[Requirement] = field(default_factory=list)  # from the organizer's package index
    constraints: list[Requirement] = field(default_factory=list)
    local: list[str] = field(default_factory=list)  # wheels and source folders, relative to the entry
    addresses: list[str] = field(default_factory=list)  # to be fetched from where the entry says
    ignored: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.named or self.local or self.addresses)

    def lines(self) -> list[str]:
        local = (f"./{path}" for path in self.local)
        constraints = (f"constraint: {path}" for path in self.constraints)
        return [*map(str, self.named), *local, *self.addresses, *constraints]


def requirements_file(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if _is_requirements(path)), None)


def _is_requirements(path: Path) -> bool:
    return path.name.lower() == "requirements.txt" and path.is_file()


def read_requirements(folder: Path, override: Path | None = None) -> Requirements:
    """Paths in an `override` start from the entry's folder."""
    found = Requirements()
    if path := override or requirements_file(folder):
        _read(path, folder.resolve(), found, seen=set(), into=found.named)
    return found


def own_requirements(entry: Requirements) -> list[str]:
    """What evalrs needs beside the entry. Where the entry names a library, its choice of version stands."""
    taken = _pinned(entry)
    ours = [Requirement(line) for line in metadata.requires("evalrs") or () if "extra ==" not in line]
    return [each.name if canonicalize_name(each.name) in taken else str(each) for each in ours]


def repairs(entry: Requirements, releases: Sequence[str]) -> list[str]:
    """The caps that the `releases` (`NAME-VERSION...`) need on libraries left unpinned."""
    caps = {
        name + cap
        for release, needed in _UNDECLARED.items()
        if any(re.match(release, each) for each in releases)
        for name, cap in needed.items()
        if name not in _pinned(entry, operators=("==", "===", "~="))
    }
    return sorted(caps)


def _pinned(entry: Requirements, operators: Sequence[str] | None = None) -> set[str]:
    return {
        canonicalize_name(each.name)
        for each in (*entry.named, *entry.constraints)
        if any(operators is None or bound.operator in operators for bound in each.specifier)
    }


def _read(path: Path, root: Path, found: Requirements, *, seen: set[Path], into: list[Requirement]) -> None:
    seen.add(path.resolve())
    for place, line in _lines(path, root):
        if included := re.fullmatch(r"(-r|-c|--requirement|--constraint)[ =]*(.+)", line):
            start = path.parent if path.resolve().is_relative_to(root) else root
            other = _inside(start / included[2], root, place)
            if other not in seen:
                target = found.constraints if included[1] in ("-c", "--constraint") else into
                _read(other, root, found, seen=seen, into=target)
        elif _PIP_SETTINGS.match(line):
            found.ignored.append(printable(line.split()[0].split("=")[0])[:30])
        else:
            _add(re.sub(r"^(-e|--editable)[ =]+", "", line), place, root, found, into)


def _lines(path: Path, root: Path) -> Iterator[tuple[str, str]]:
    """Yield each line of a requirements file, with its place."""
    name = printable(str(path.resolve().relative_to(root) if path.resolve().is_relative_to(root) else path))
    try:
        lines = read_text(path).splitlines()
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error
    held = ""
    count = 0
    for number, line in enumerate([*lines, ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        held += line.removesuffix("\\") + " "
        if not line.endswith("\\"):
            if whole := re.sub(r"\s--hash[= ]\S+", "", held).strip():
                if (count := count + 1) > _MAX_LINES:
                    raise InputError(
                        f"{name} has over {_MAX_LINES:,} requirements. Keep those that you need."
                    )
                yield f"{name}, line {number}", whole
            held = ""


def _add(line: str, place: str, root: Path, found: Requirements, into: list[Requirement]) -> None:
    """Sort one line of a requirements file into `found`."""
    if _PROVIDED.search(line):
        return
    if re.match(r"[\w+]+://", line):
        found.addresses.append(line)
    elif line.startswith((".", "/")) or ("@" not in line and line.endswith((".whl", ".tar.gz", ".zip"))):
        found.local.append(str(_inside(root / line, root, place).relative_to(root)))
    else:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise InputError(
                f"{place}: {line[:80]!r} is not a requirement. Write it like pandas==1.5.3."
            ) from None
        if requirement.url and requirement.url.startswith("file:"):
            into.append(Requirement(requirement.name))  # `pip freeze` under conda names its build folder
        elif requirement.url:
            found.addresses.append(line)
        else:
            into.append(requirement)


def _inside(path: Path, root: Path, place: str) -> Path:
    try:
        resolved = path.resolve(strict=True)
    except (OSError, ValueError):
        resolved = None
    if resolved is None or not resolved.is_relative_to(root):
        raise InputError(f"{place} names a file that is not in the entry. Add the file, or remove the line.")
    return resolved
