"""Notes: what evalrs has to say beside a number, as values that code can tell apart."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

Level = Literal["warning", "info"]
WARNING: Level = "warning"
INFO: Level = "info"


class Note(str):
    """A sentence about the data, the split or the lists, with a code and a level.

    It is its own text, so it prints and joins as any string does. Code should go by `code`, since wording changes.

    Attributes:
        code: What kind of note it is, such as "missing_users".
        level: "warning" if the number may be wrong or may mislead, and "info" if it only says what was done.
        shareable: The sentence without any id or cell that it quotes, for a page that others will see.
        fields: Values that the sentence states, where code needs them. A file does not keep them.

    Examples:
        >>> result = evalrs.evaluate(evalrs.models.Popular(), data, verbose=False)
        >>> result.remarks[0].code, result.remarks[0].level
        ('synthetic_data', 'warning')
    """

    code: str
    level: Level
    shareable: str
    fields: Mapping[str, Any] = {}

    def __new__(cls, text: str, code: str, level: Level, shareable: str | None = None) -> "Note":
        note = super().__new__(cls, text)
        note.code = code
        note.level = level
        note.shareable = str(text) if shareable is None else shareable
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return Note, (str(self), self.code, self.level, self.shareable), vars(self)

    def about(self, subject: str) -> "Note":
        """Return the note with the name of a model or a file in front."""
        return Note(f"{subject}: {self}", self.code, self.level, f"{subject}: {self.shareable}")


def warning(
    code: str, text: str, *, shareable: str | None = None, fields: Mapping[str, Any] | None = None
) -> Note:
    note = Note(text, code, WARNING, shareable)
    note.fields = fields or {}
    return note


def info(code: str, text: str, *, shareable: str | None = None) -> Note:
    return Note(text, code, INFO, shareable)


def warnings_among(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.level == WARNING]


def infos_among(notes: Iterable[Note]) -> list[Note]:
    return [note for note in notes if note.level == INFO]


def details_of(notes: Iterable[Note]) -> dict[str, dict[str, str]]:
    """Return what a file keeps beside the text of each note."""
    return {
        str(note): {"code": note.code, "level": note.level, "shareable": note.shareable} for note in notes
    }


def restored(texts: Iterable[str], details: Mapping[str, Mapping[str, Any]]) -> list[Note]:
    """Return the notes of a file. One that has no details there may be anything, so it is a warning that quotes."""
    unknown = {
        "code": "unclassified",
        "level": WARNING,
        "shareable": "A note on the data may quote it, and can be read only in the result.",
    }
    return [Note(text, **details.get(text, unknown)) for text in texts]
