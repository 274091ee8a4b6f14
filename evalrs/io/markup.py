"""Users' text, and our figures, in Markdown and LaTeX; and Markdown as HTML."""

import re

from evalrs.io.wording import printable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def markdown_text(text: str) -> str:
    # An underscore inside a word is no markup, and test names are full of them.
    return re.sub(r"[\\`*\[\]<>|&#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def markdown_html(text: str) -> str:
    """HTML in the text stays text, and no image is fetched. A line break is kept."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("image")
    return parser.render("\n".join(printable(line.expandtabs(4)) for line in text.splitlines()))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def latex_figure(cell: str) -> str:
    figure = re.sub(r"e([+-]\d+)", lambda power: rf"\cdot10^{{{int(power[1])}}}", cell)
    figure = figure.replace("%", r"\%").replace(" (", r"\;(")
    return "--" if cell == "-" else f"${figure}$"
