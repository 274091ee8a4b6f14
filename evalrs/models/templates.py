"""The shape of a service's request, and the path to the list in its reply."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from evalrs.errors import InputError
from evalrs.models.http_calls import CallFailed

_PLACEHOLDER = re.compile(r"(\$?)\{([^\W\d][\w.]*)\}")


def filled(template: Any, query: Mapping[str, Any], escape: Callable[[str], str] | None = None) -> Any:
    """Return a template with each `{column}` of the query and each `${VARIABLE}` of the environment filled in.

    Text that is only a `{column}` keeps that value's type. What is filled in is never read as a template itself.

    Args:
        escape: Applied to the query's values, where the template is an address.
    """
    if isinstance(template, Mapping):
        return {key: filled(value, query) for key, value in template.items()}
    if isinstance(template, list | tuple):
        return [filled(value, query) for value in template]
    if not isinstance(template, str):
        return template
    if escape is None and (whole := _PLACEHOLDER.fullmatch(template)) and not whole[1]:
        return _of_query(whole[2], query)

    def text_for(placeholder: re.Match[str]) -> str:
        if placeholder[1]:
            return _of_environment(placeholder[2])
        text = as_text(_of_query(placeholder[2], query))
        return escape(text) if escape else text

    return _PLACEHOLDER.sub(text_for, template)


def as_text(value: Any) -> str:
    """Return a value as an address holds it, with commas between the entries of a list."""
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return "" if value is None else str(value)


def _of_query(name: str, query: Mapping[str, Any]) -> Any:
    if name not in query:
        known = ", ".join(f"{{{column}}}" for column in query) or "only ${VARIABLE}"
        raise InputError(f"The request has {{{name}}}, but here it can have {known}.")
    return query[name]


def _of_environment(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(f"The request has ${{{name}}}, which is not set. Set that environment variable.")
    if not value.isprintable():
        raise InputError(
            f"The environment variable {name} has a line break or a control character. Remove it."
        )
    return value


def list_at(document: Any, path: str) -> list[Any]:
    """Return the list at a path such as `data.items`; or, with `data.items[].id`, one field of each of its entries."""
    outer, _, inner = path.partition("[]")
    entries = _follow(document, outer, path)
    if not isinstance(entries, list):
        raise CallFailed(
            f"the reply has no list at {path!r}" if path else "the reply is not a list. Give its path"
        )
    return [_follow(entry, inner, path) for entry in entries]


def _follow(value: Any, steps: str, path: str) -> Any:
    for step in filter(None, steps.split(".")):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            raise CallFailed(f"the reply has nothing at {path!r}")
    return value
