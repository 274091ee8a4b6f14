"""Settings as people type them: `key=value`, and `name:key=value,key=value` for a model or a split."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evalrs.errors import InputError
from evalrs.io.wording import without_passwords

_NAMED = re.compile(r"(.*?)(?::(\s*[\w-]+\s*=.*)|\(((?:\s*\w+\s*=.*)?)\))", re.DOTALL)
_SECRET_NAME = re.compile(
    r"(^|_)(key|apikey|token|secret|password|passwd|pwd|passphrase|pin|credentials?|auth|authorization|dsn"
    r"|cookie|signature)$"
)
_PIECE = re.compile(r"""'[^']*'|"[^"]*"|.""", re.DOTALL)


def parse_named(text: str, noun: str, *, example: str) -> tuple[str, dict[str, Any]]:
    """Return the name and the settings of `name:key=value,key=value`, or of `name(key=value, key=value)`."""
    parts = _NAMED.fullmatch(text.strip())
    if not parts:
        return text.strip(), {}
    name = parts[1]
    settings = [setting for setting in _split_at_commas(parts[2] or parts[3]) if setting.strip()]
    if odd := [setting for setting in settings if "=" not in setting]:
        raise InputError(f"The {noun} {name!r} has {odd[0]!r} where key=value belongs, as in {example}.")
    return name, parse_settings(settings, flag=f"The {noun} {name}")


def parse_settings(texts: Iterable[str], *, flag: str) -> dict[str, Any]:
    """Read `key=value` texts. A value is a Python literal, or true, false or none. Anything else is text."""
    return {key.replace("-", "_"): literal(text) for key, text in key_values(texts, flag=flag).items()}


def _split_at_commas(text: str) -> list[str]:
    """Split at those that are outside quotes and brackets."""
    settings = [""]
    depth = 0
    for piece in _PIECE.findall(text):
        if piece in ("(", "[", "{"):
            depth += 1
        elif piece in (")", "]", "}"):
            depth -= 1
        if piece == "," and not depth:
            settings.append("")
        else:
            settings[-1] += piece
    return settings


def key_values(texts: Iterable[str], *, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise InputError(f"{flag} is {text!r}. Write key=value, with one {flag} for each.")
        if key in pairs:
            raise InputError(f"{flag} gives {key} twice. Keep one.")
        pairs[key] = value
    return pairs


def literal(text: str) -> Any:
    if text.lower() in (words := {"true": True, "false": False, "none": None}):
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def is_secret(name: str, value: Any) -> bool:
    """Return whether a setting looks like a credential. Even a recipe, which keeps other text, leaves those out."""
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if _SECRET_NAME.search(snake_case) and not isinstance(value, bool | None):
        return True
    if isinstance(value, Mapping):
        return any(is_secret(str(key), entry) for key, entry in value.items())
    return any(without_passwords(text) != text or re.search(r"://.*\?.*=", text) for text in texts_in(value))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif isinstance(value, Mapping):
        for entry in value.values():
            yield from texts_in(entry)
    elif isinstance(value, list | tuple | set):
        for entry in value:
            yield from texts_in(entry)
