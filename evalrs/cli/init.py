"""`evalrs init`, which writes a starter entry for the challenge."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evalrs.challenge.starter import write_starter

app = typer.Typer(add_completion=False)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is not there.")]) -> None:
    """Write a starter project for the challenge."""
    print(f"Wrote {', '.join(write_starter(folder))}.")
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"Next: {enter}python submission.py")
