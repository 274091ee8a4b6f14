"""`evalrs check`: gate a release on floors and regressions."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.errors import EvalRSError
from evalrs.io.files import check_output, write_atomic
from evalrs.io.wording import printable
from evalrs.results.gate import Check, check, junit_xml, summary

app = typer.Typer(add_completion=False)


@app.command()
def command(
    result: Annotated[Path, typer.Argument(help="A saved result, or an experiment: FOLDER or FOLDER:MODEL.")],
    rules: Annotated[Path, typer.Option(help="A TOML file of rules.")],
    against: Annotated[Path | None, typer.Option(help="The baseline, from the same data and folds.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write the checks as JUnit XML.")] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="The baseline is of another test period.")
    ] = False,
) -> None:
    """Exit 1 if a floor is broken or a regression is significant, and 2 if the input cannot be used."""
    if junit:
        check_output(junit, inputs=(result, rules, against))
    try:
        checks = check(result, rules, against=against, paired=not unpaired)
    except EvalRSError as error:
        if junit:  # or CI would show the last run's file
            write_atomic(junit, junit_xml([Check("the gate can run", False, str(error))], kind="error"))
        raise
    print(
        *(f"Warning: {printable(note)}" for note in checks.warnings),
        *sorted(checks, key=lambda it: not it.passed),
        *(f"note  {it}" for it in checks.notes),
        summary(checks),
        sep="\n",
    )
    if junit:
        write_atomic(junit, junit_xml(checks, [*map(printable, checks.warnings), *checks.notes]))
    if not all(it.passed for it in checks):
        raise typer.Exit(1)
