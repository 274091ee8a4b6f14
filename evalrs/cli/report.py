"""`evalrs report`: saved results, or an experiment, as one HTML page."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.errors import InputError
from evalrs.reports.page import Users, write_report_of_files

app = typer.Typer(add_completion=False)


@app.command()
def report(
    results: Annotated[
        list[Path],
        typer.Argument(
            help="Saved results, an experiment's folder, or FOLDER:MODEL. The first is the baseline."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    user: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Also show this user's or session's lists. Repeatable."),
    ] = None,
    user_ids: Annotated[
        bool, typer.Option("--user-ids", help='Show the ids of the examples, in place of "User A" and so on.')
    ] = False,
    no_users: Annotated[
        bool, typer.Option("--no-users", help="Leave out all examples and histories.")
    ] = False,
) -> None:
    """Write one self-contained HTML report of saved results, or of an experiment."""
    if (user or user_ids) and no_users:
        raise InputError("--user and --user-ids show users, and --no-users shows none. Give one of them.")
    if user and user_ids:
        raise InputError(
            "--user shows the id that it names, and --user-ids those of the examples. Give one of them."
        )
    shown: Users = False if no_users else user or user_ids or None
    print(f"Wrote {write_report_of_files(results, output, users=shown)}")
