"""The settings of a user's model that must not be shown, since text may be a key, an address or a path."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from evalrs.io.settings import is_secret, texts_in
from evalrs.models.baseline import Baseline

_SHORTEST_HIDDEN = 6  # shorter text would also blank out ordinary words


def is_built_in(model: Any) -> bool:
    """Return whether it is one of our models: its class, an object of it, or the class with settings."""
    model = model.func if isinstance(model, partial) else model
    kind = model if isinstance(model, type) else type(model)
    return kind.__module__.startswith("evalrs.models.") and issubclass(kind, Baseline)


def private_settings(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that stay out of names and results."""
    if is_built_in(model):
        return {}
    return {name: value for name, value in settings.items() if any(texts_in(value)) or is_secret(name, value)}


def without_private_text(message: str, model: Any) -> str:
    """Return an error's message without the model's text settings, which it may quote."""
    settings = model.keywords if isinstance(model, partial) else getattr(model, "__dict__", {})
    own = {name: value for name, value in settings.items() if not name.startswith("__")}
    for text in texts_in(private_settings(model, own)):
        if len(text) >= _SHORTEST_HIDDEN:
            message = message.replace(text, "...")
    return message
