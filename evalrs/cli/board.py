"""`evalrs board`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalrs.cli import board_admin, board_entries, board_scores, board_verify
from evalrs.cli.board_admin import Folder, opened
from evalrs.errors import InputError, MissingInput
from evalrs.io.wording import say_warnings

if TYPE_CHECKING:
    from evalrs.hosting.board.config import Config
    from evalrs.hosting.board.starter_kit import ChallengeData

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Host a leaderboard.")


class Rules(Enum):
    """The scoring rules that a phase can use."""

    OF_2022 = "2022"
    ROUNDED = "rounded"


@app.command()
def init(
    folder: Folder,
    task: Annotated[str, typer.Option(help="One of `evalrs task list`.")] = "evalrs",
    title: Annotated[str | None, typer.Option(help="By default, the folder's name.")] = None,
    data: Annotated[
        str | None,
        typer.Option(
            help="For the task evalrs, the challenge's data: a folder, zip, URL or 'official' (677 MiB). "
            "Teams are given it, and results on other data are refused."
        ),
    ] = None,
    rules: Annotated[
        Rules | None,
        typer.Option(help="For the task evalrs. By default 2022 on the official data, and else rounded."),
    ] = None,
    reference: Annotated[Path | None, typer.Option(help="The task's hidden truth, to copy in.")] = None,
    contact: Annotated[str, typer.Option(help="Where teams reach you: an e-mail address or a URL.")] = "",
    time_zone: Annotated[str, typer.Option(help="For dates, and for the quota's day.")] = "UTC",
    strict: Annotated[
        bool,
        typer.Option(
            help="Refuse 2022 files, give a split new ids, and show the private ranking on command. "
            "--no-strict is for a replay of 2022."
        ),
    ] = True,
) -> None:
    """Make a board's folder, with a commented challenge.toml and what teams need."""
    from evalrs.hosting.board.create import HIDDEN_SPLIT, create_board, left_open
    from evalrs.hosting.tasks.recsys.offered import PHASES_OF_2022
    from evalrs.hosting.tasks.registry import get_task

    chosen = get_task(task)
    challenge_data = _challenge_data(chosen.name, data, rules)
    if challenge_data and rules is None:
        rules = Rules.OF_2022 if challenge_data.is_official else Rules.ROUNDED
    path = create_board(
        folder,
        chosen,
        title=title,
        reference=reference,
        time_zone=time_zone,
        strict=strict,
        contact=contact,
        data=challenge_data,
        phases=PHASES_OF_2022 if rules is Rules.OF_2022 else None,
    )
    print(f"Wrote {path}. Check its dates and rules.")
    if rules is Rules.OF_2022:
        print("It has the two phases of 2022.")
    elif rules is Rules.ROUNDED:
        print("It ranks by the rounded score. For the two phases of 2022, make a board with --rules 2022.")
    if challenge_data and challenge_data.files:
        print(f"Anyone who can reach the board can download your data, from {folder / 'public'}")
    if not strict and (risks := left_open(chosen)):
        print("With --no-strict, this is left open. The setting in brackets closes it.", *risks, sep="\n  ")
    if not contact:
        print("Set contact in it: until then, the board opens to this machine alone.")
    if task == HIDDEN_SPLIT and not reference:
        print(f"Make the split: evalrs board split {folder} --data SOURCE")
    elif chosen.needs_reference and not reference:
        print(f"Put the hidden reference at {folder / 'reference'}")
    print(f"Then run: evalrs board serve {folder}")


def _challenge_data(task: str, source: str | None, rules: Rules | None) -> "ChallengeData | None":
    """Open the data of a board of result files. No other task takes --data or --rules."""
    from evalrs.hosting.board.create import HIDDEN_SPLIT, RESULT_FILES
    from evalrs.hosting.board.starter_kit import ChallengeData

    if task == RESULT_FILES:
        if not source:
            raise InputError(
                "A board for result files needs --data, or it would rank results on any data together. "
                "Give --data official (a 677 MiB download), or a folder, zip or URL of the challenge's data."
            )
        return ChallengeData.open(source)
    if source:
        hint = "Give it to `evalrs board split`" if task == HIDDEN_SPLIT else "Use --reference"
        raise InputError(f"The task {task} takes no --data here. {hint} instead.")
    if rules:
        raise InputError(f"The task {task} takes no --rules. Set its rules in challenge.toml instead.")
    return None


@app.command()
def split(
    folder: Folder,
    data: Annotated[str, typer.Option(help="Your own events, or the challenge's data, such as 'official'.")],
    recipe: Annotated[
        str | None, typer.Option("--split", help="How to hold out, as in `evalrs evaluate`.")
    ] = None,
    public_share: Annotated[float, typer.Option(help="The share of users or sessions that is public.")] = 0.3,
    seed: Annotated[int | None, typer.Option(help="Keep it secret. By default a random one.")] = None,
    suite: Annotated[
        str | None,
        typer.Option(
            help="What to measure: a suite's name, or file.py:NAME. By default, as `evalrs evaluate`."
        ),
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(help="A further column: a name such as nDCG@5, or file.py:NAME. Repeatable."),
    ] = None,
) -> None:
    """Export train rows and test users or queries to DIR/public, and keep the truth."""
    from evalrs.hosting.board.config import read_config
    from evalrs.hosting.board.create import HIDDEN_SPLIT
    from evalrs.hosting.tasks.recsys.export import export_split

    config = read_config(folder)
    if config.task != HIDDEN_SPLIT:
        raise InputError(f"{folder} hosts {config.task}. Make a board with --task {HIDDEN_SPLIT}.")
    told = export_split(
        data,
        folder / "public",
        folder / config.reference,
        recipe=recipe,
        public_share=public_share,
        seed=seed,
        new_ids=config.new_ids,
        suite=suite,
        tests=test or (),
    )
    print(told)
    print("No trick that was tried on these files beats popularity.")
    print("Teams that can get the data elsewhere can look the answers up, despite the new ids.", flush=True)
    _tell_rules(folder, config)


def _tell_rules(folder: Path, config: "Config") -> None:
    """Say what ranks in each phase. A rule was written before the split, and may not suit it."""
    from evalrs.hosting.tasks.registry import get_task

    task = get_task(config.task)._for_reference(folder / config.reference)
    for phase in config.phases:
        try:
            options = task.resolve_options({**config.options, **phase.options}, folder)
        except MissingInput as error:
            print(f"Phase {phase.name} waits: {error}")
        except InputError as error:
            say_warnings([f"Correct phase {phase.name} in {folder / 'challenge.toml'}: {error}"])
        else:
            print(f"In phase {phase.name}, {task.describe(options)[0]}")


@app.command()
def serve(
    folder: Folder,
    host: Annotated[str | None, typer.Option(help="In place of the one in challenge.toml.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Likewise.")] = None,
) -> None:
    """Serve the board until interrupted."""
    from evalrs.hosting.board.serve import serve as run

    with opened(folder) as board:
        run(board, host=host, port=port)


@app.command()
def backup(
    folder: Folder,
    target: Annotated[Path, typer.Argument(help="A new folder. Serve it to restore.")],
    database: Annotated[
        str | None, typer.Option(help="Put the rows in this empty PostgreSQL database.")
    ] = None,
) -> None:
    """Copy the whole board, even while it runs."""
    from evalrs.hosting.board.backup import back_up

    with opened(folder) as board:
        back_up(board, target, database=database)
    print(f"Backed up to {target}")
    if database:
        print("Before you serve it, name that database in its challenge.toml or in EVALRS_BOARD_DATABASE.")


for command in (board_scores.export, board_scores.rank, board_scores.calibrate, board_verify.verify):
    app.command()(command)
for admin_command in board_entries.COMMANDS + board_admin.COMMANDS:
    app.command(rich_help_panel="While it runs")(admin_command)
app.add_typer(board_admin.team, name="team", rich_help_panel="While it runs")
