"""`evalrs check`: gate a release on floors and regressions."""

from pathlib import Path
from typing import Annotated

import typer

from evalrs.errors import EvalRSError
from evalrs.io.files import check_output, write_atomic
from evalrs.io.wording import printable, show
from evalrs.results.gate import Check, check, junit_xml
from evalrs.results.regression import FAIL, INCONCLUSIVE

app = typer.Typer(add_completion=False)


@app.command()
def command(
    result: Annotated[Path, typer.Argument(help="A saved result, or an experiment: FOLDER or FOLDER:MODEL.")],
    rules: Annotated[
        Path | None, typer.Option(help="A TOML file of rules. With none, nothing may lose over 5%.")
    ] = None,
    against: Annotated[Path | None, typer.Option(help="The baseline, from the same data and folds.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write the checks as JUnit XML.")] = None,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="The baseline is of another test period.")
    ] = False,
    allow_inconclusive: Annotated[
        bool, typer.Option("--allow-inconclusive", help="Pass where a loss is neither shown nor excluded.")
    ] = False,
) -> None:
    """Gate a release. Exit 1 if a rule is broken, 3 if the data cannot tell, and 2 if the input cannot be used."""
    if junit:
        check_output(junit, inputs=(result, rules, against))
    try:
        checks = check(result, rules, against=against, paired=not unpaired)
    except EvalRSError as error:
        if junit:  # or CI would show the last run's file
            write_atomic(junit, junit_xml([Check("the gate can run", FAIL, str(error))], kind="error"))
        raise
    lines = [
        *(f"Warning: {printable(note)}" for note in checks.warnings),
        *checks.listed,
        *(f"note  {note}" for note in checks.notes),
        checks.summary,
    ]
    if checks.outcome == INCONCLUSIVE and allow_inconclusive:
        lines.append("The gate passes, since --allow-inconclusive was given.")
    show("\n".join(map(str, lines)))
    if junit:
        notes = [*map(printable, checks.warnings), *checks.notes]
        write_atomic(junit, junit_xml(checks, notes, allow_inconclusive=allow_inconclusive))
    if checks.outcome == FAIL:
        raise typer.Exit(1)
    if checks.outcome == INCONCLUSIVE and not allow_inconclusive:
        raise typer.Exit(3)
