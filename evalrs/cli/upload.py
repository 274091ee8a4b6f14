"""`evalrs upload`, which sends a submission to a board."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from evalrs.challenge.participant import upload_file
from evalrs.challenge.upload_env import UploadSettings

app = typer.Typer(add_completion=False)


@app.command()
def upload(
    file: Annotated[Path, typer.Argument(help="A result file, or what the board's task takes.")],
    label: Annotated[str, typer.Option(help="Your own name for this entry. The board shows it.")] = "",
) -> None:
    """Send a saved file to the leaderboard that upload.env, in this folder, names."""
    print(upload_file(file, replace(UploadSettings.read(), upload=True), label=label))
