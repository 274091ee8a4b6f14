"""The tests that can be named, as text."""

import shutil
import textwrap

from evalrs.suites.catalogue import CATALOGUE
from evalrs.suites.challenge import CHALLENGE_TESTS

_DIRECTIONS = {True: "", False: " Lower is better.", None: " Neither way is better."}
_NAME_WIDTH = 32
_HOW = (
    "Any k from 1 to 1000 may follow @; without one, k is 100. Slices are by user.COLUMN, item.COLUMN, activity, "
    "popularity or hour, with optional bins: edges (:18/25/35) or quantiles (:q5). Higher is better unless "
    "stated. In a shell, put a name with brackets in quotes."
)


def catalogue_text() -> str:
    width = min(max(80, shutil.get_terminal_size((110, 24)).columns), 130)
    nine = [(test.name, test.description) for test in CHALLENGE_TESTS if test.name != "stats"]
    sections = {"challenge (in every run)": nine} | {
        kind: [(each.example, each.description + _DIRECTIONS[each.higher_is_better]) for each in families]
        for kind, families in CATALOGUE.items()
    }
    lines = []
    for kind, rows in sections.items():
        lines.append(kind)
        for name, description in rows:
            head, indent = f"  {name}  ".ljust(_NAME_WIDTH), " " * _NAME_WIDTH
            if len(head) > _NAME_WIDTH:
                lines.append(head.rstrip())
                head = indent
            lines += textwrap.wrap(description, width, initial_indent=head, subsequent_indent=indent)
        lines.append("")
    return "\n".join([*lines, *textwrap.wrap(_HOW, width)])
