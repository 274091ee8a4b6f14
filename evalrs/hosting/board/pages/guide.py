"""How to take part, put together from the task, challenge.toml and the folder public/."""

import io
import shlex
import zipfile
from dataclasses import dataclass
from urllib.parse import quote

from evalrs.hosting.board.config import Phase
from evalrs.hosting.board.source import Source
from evalrs.hosting.tasks.base import Recipe, Sample
from evalrs.io.wording import excerpt

PREVIEW_LINES = 7


@dataclass(frozen=True)
class Guide:
    """The content of the page that explains how to take part."""

    recipe: Recipe
    sample: Sample | None
    preview: str
    fetch: str  # the commands that download the data
    send: str


def _phase(source: Source) -> Phase:
    """The one that takes uploads now, or will next, or did last."""
    uploading = [phase for phase in source.config.phases if not phase.rescores]
    return next((phase for phase in uploading if not phase.has_closed(source.now())), uploading[-1])


def sample_of(source: Source) -> Sample | None:
    options = source.options_on_arrival(_phase(source).name)
    return source.task.sample_submission(options, source.folder / "public")


def guide_to(source: Source) -> Guide:
    config = source.config
    sample = sample_of(source)
    options = source.options_on_arrival(_phase(source).name)
    recipe = source.task._recipe(options, source.folder / "public", config.data_source)
    recipe = recipe or Recipe([], shlex.quote(sample.name) if sample else "FILE")
    fetch = [
        shlex.join(["curl", "-fo", path.name, f"{config.url}/data/{quote(path.name)}"])
        for path in source.downloads()
    ]
    return Guide(
        recipe, sample, _preview(sample) if sample else "", "\n".join(fetch), _send(recipe, config.url)
    )


def _send(recipe: Recipe, url: str) -> str:
    if recipe.uploads:
        return f"evalrs upload {recipe.file}"
    return (
        "export $(grep -E '^(PARTICIPANT_ID|LEADERBOARD_TOKEN)=' upload.env)\n"
        f"FILE={recipe.file}\n"
        'curl -H "Authorization: Bearer $LEADERBOARD_TOKEN" --data-binary "@$FILE" \\\n'
        f'  {shlex.quote(url)}"/api/v1/teams/$PARTICIPANT_ID/entries?file_name=$FILE"'
    )


def _preview(sample: Sample) -> str:
    if not zipfile.is_zipfile(packed := io.BytesIO(sample.content)):
        return _start_of(sample.content)
    with zipfile.ZipFile(packed) as archive:
        return "\n\n".join(f"{name}:\n{_start_of(archive.read(name))}" for name in archive.namelist()[:10])


def _start_of(content: bytes) -> str:
    """Nothing, unless it is text."""
    lines = [] if b"\0" in content[:4096] else content[:4096].decode(errors="replace").rstrip().splitlines()
    shown = [excerpt(line.expandtabs(), limit=120) for line in lines[:PREVIEW_LINES]]
    return "\n".join([*shown, *("…" if len(lines) > PREVIEW_LINES else "")])
