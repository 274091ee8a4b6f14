"""The one way to fill a page: every value is escaped, and the style sheet is at hand."""

import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

# Control codes, lone surrogates, and the marks that would turn the text around a name backwards.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


@cache
def templates(package: str) -> jinja2.Environment:
    """Return the templates in the folder `templates` of `package`."""
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "evalrs.reports")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable,
    )


def _printable(value: Any) -> Any:
    return _UNPRINTABLE.sub(" ", value) if isinstance(value, str) and not isinstance(value, Markup) else value
