"""`evalrs tests`: the catalogue."""

import typer

from evalrs.metrics.catalogue import catalogue_text
from evalrs.metrics.suite import BUILT_IN_SUITES, Suite, tests_of

app = typer.Typer(add_completion=False)


@app.command()
def tests() -> None:
    """List the tests that can be asked for by name."""
    print(
        catalogue_text({name: tests_of(Suite.named(name).tests, None).values() for name in BUILT_IN_SUITES})
    )
