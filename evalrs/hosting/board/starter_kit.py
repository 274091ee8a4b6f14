"""What a team needs to enter a board of result files: the board's data, and the evalrs that it runs."""

import base64
import hashlib
import re
import shutil
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from evalrs.challenge.dataset import ChallengeDataset, is_challenge
from evalrs.challenge.layout import Folder
from evalrs.challenge.sources import OFFICIAL_URL, local_files, means_official
from evalrs.challenge.starter import starter_files
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.recipes import DATA_ZIP, WHEEL
from evalrs.io.files import atomic_path
from evalrs.version import __version__

_PACKAGES = ("evalrs", "evaluation")
_WHEEL_INFO = "Wheel-Version: 1.0\nGenerator: evalrs\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@dataclass(frozen=True)
class ChallengeData:
    """The data of a board of result files, and how teams get it: by its `name`, or else as `files`."""

    content_hash: str
    is_official: bool
    name: str = ""
    files: Path | None = None

    @classmethod
    def open(cls, source: str) -> "ChallengeData":
        if not is_challenge(source):
            raise InputError(
                f"{source} is not in the challenge's layout, which `python submission.py` needs. To host a "
                "challenge on your own events, use --task evalrs/hidden, and give them to `evalrs board split`."
            )
        dataset = ChallengeDataset(source=source, seed=1)
        if means_official(source) or source == OFFICIAL_URL:
            return cls(dataset.content_hash, is_official=True, name="official")
        if re.fullmatch("synthetic(:[a-z]+)?", name := source.strip().lower()):
            return cls(dataset.content_hash, is_official=False, name=name)
        # Even a URL is not passed on: it may hold a key, or be out of the teams' reach.
        return cls(dataset.content_hash, dataset._official, files=local_files(source))

    def publish(self, public: Path) -> None:
        """Put the data in `public` as one zip, unless teams get it by its name."""
        if self.files is None:
            return
        target = public / DATA_ZIP
        if target.exists() and target.resolve() != self.files.resolve():
            raise InputError(f"{target} exists. Remove it, or give that file as --data.")
        with atomic_path(target) as scratch:
            if self.files.is_file():
                shutil.copyfile(self.files, scratch)
                return
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                for name in Folder(self.files).names:  # the dataset's files, and nothing else of the folder
                    archive.write(self.files / name, name)


def provide_wheel(public: Path) -> None:
    """Pack the evalrs that is running as a wheel in `public`, unless there is one of this version.

    A build tool would need the source and a package index, and a board's machine may have neither.
    """
    if (public / WHEEL).exists():
        return
    installed = metadata.distribution("evalrs")
    info = f"evalrs-{__version__}.dist-info"
    files = _package_files()
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL_INFO.encode()
    record = [f"{name},sha256={_checksum(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    with atomic_path(public / WHEEL) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)


def _package_files() -> dict[str, bytes]:
    """The files of the two packages, by their names in a wheel. Only kinds that evalrs ships are taken."""
    root = Path(__file__).parents[3]
    files = {f"evalrs/starter/{name}": content for name, content in starter_files().items()}
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.name.endswith((".py", ".html", ".css", ".json.gz", "py.typed")):
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    return files


def _checksum(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
