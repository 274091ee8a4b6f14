"""`evalrs run`, which runs an entry that was written for the 2022 or 2023 kit."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.compat.launch import run_script

app = typer.Typer(add_completion=False)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    script: Annotated[
        Path, typer.Argument(help="The repository's submission.py. Further arguments go to it.")
    ],
    no_upload: Annotated[
        bool, typer.Option("--no-upload", help="Upload nothing, whatever the script asks.")
    ] = False,
) -> None:
    """Run an unmodified 2022 repository, with no sandbox. For a stranger's code, use evalrs verify."""
    run_script(script, context.args, upload=not no_upload)
