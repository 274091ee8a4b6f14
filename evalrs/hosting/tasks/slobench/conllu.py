"""`sequence_tagging_conllu`: the CoNLL 2018 shared task's metrics, by the Universal Dependencies scorer."""

import io
import re
from typing import Any, NamedTuple

from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, Document
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library

LAYERS = {
    "Sentences": "the split into sentences",
    "Tokens": "the split into tokens",
    "Lemmas": "the words' lemmas",
    "XPOS": "the language's own tags",
    "UPOS": "the universal parts of speech",
    "UFeats": "the universal features",
    "LAS": "each word's head and relation",
    "UAS": "each word's head",
}
_MEASURES = {"Precision": "precision", "Recall": "recall", "F1 Score": "f1"}
_ID = 0
_HEAD = 6
_DEPS = 8
_MISC = 9
_HEADLESS = "headless"


class Treebank(NamedTuple):
    """A parsed CoNLL-U file."""

    document: Document
    parsed: Any  # udtools' UDRepresentation

    def headless(self) -> list[Any]:
        return [word for word in self.parsed.words if word.columns[_MISC] == _HEADLESS]


class Conllu(SloBenchTask[Treebank]):
    """Words are aligned by their characters, so a submission may split sentences and tokens in its own way.

    A HEAD of `_` is right only where the reference has no head either.
    """

    name = "slobench/sequence_tagging_conllu"
    summary = "Segmentation, lemmas, tags and dependencies in one CoNLL-U file."
    task_help = "Split a Slovene text into sentences and tokens. Give each word its lemma, tags and head."
    file_help = (
        "The whole test text as one CoNLL-U file: ten columns a word, and a blank line after a sentence."
    )
    metric_help = {f"{layer} F1 Score": f"The F1 of {what}." for layer, what in LAYERS.items()}  # noqa: RUF012
    example = {  # noqa: RUF012
        "submission.conllu": "1\tAna\tAna\tPROPN\tNpfsn\t_\t2\tnsubj\t_\t_\n"
        "2\tbere\tbrati\tVERB\tVmpr3s\t_\t0\troot\t_\t_\n\n"
    }

    def columns(self) -> list[Column]:
        order = ("UPOS", *(layer for layer in LAYERS if layer != "UPOS"))
        return [Column(f"{layer} F1 Score") for layer in order]

    def read(self, bundle: Bundle) -> Treebank:
        document = bundle.only(".conllu")
        udeval = library("udtools.udeval")
        try:
            parsed = udeval.load_conllu(io.StringIO(_prepared(document)), "", {"multiple_roots_okay": True})
        except (udeval.UDError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            detail = "" if document.hidden else f" ({str(error)[:200]!r})"
            problem = f"this is not valid CoNLL-U{detail}. Check the sentence's ID, FORM and HEAD columns."
            raise document.fault(problem, int(line[1]) if line else None) from None
        if not parsed.words:
            raise document.fault("it has no words. Check that it is the right file.")
        return Treebank(document, parsed)

    def compare(self, truth: Treebank, given: Treebank, options: Any) -> Scored:
        _require_same_text(truth, given)
        excused = {word.span.start for word in truth.headless()}
        unparsed = len(truth.headless()) == len(truth.parsed.words)
        for word in [] if unparsed else given.headless():
            if word.span.start not in excused:
                word.parent = object()  # aligned with nothing, where "no parent" would match a root
        scores = library("udtools.udeval").evaluate(truth.parsed, given.parsed)
        metrics = {
            f"{layer} {measure}": float(getattr(scores[layer], attribute))
            for layer in LAYERS
            for measure, attribute in _MEASURES.items()
        }
        note = "The reference has no heads, so LAS and UAS say nothing about parsing."
        return Scored(metrics, notes=[note] if unparsed else [])


def _prepared(document: Document) -> str:
    """The file as udtools wants it, line for line: a number in each HEAD, and one blank after a sentence."""
    lines = []
    in_sentence = False
    has_root = False
    for number, line in enumerate([*document.lines(), ""], 1):
        if not line.strip():
            lines.append("" if in_sentence else "#")
            in_sentence = has_root = False
        elif line.startswith("#") and not in_sentence:
            lines.append("#")
        else:
            cells = _cells(document, number, line)
            is_root = cells[_HEAD] == "0" and cells[_ID].isdigit()
            if is_root and has_root:
                raise document.fault("this is the sentence's second root. Give HEAD 0 to one word.", number)
            in_sentence = True
            has_root = has_root or is_root
            cells[_DEPS] = "_"
            cells[_MISC] = "_"  # neither is scored
            if cells[_HEAD] == "_":
                cells[_HEAD] = "0"
                cells[_MISC] = _HEADLESS
            lines.append("\t".join(cells))
    return "\n".join(lines) + "\n"


def _cells(document: Document, number: int, line: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.rstrip().split("\t")]
    if len(cells) != 10:
        raise document.fault(f"it has {len(cells)} columns. Give ten, with tabs between them.", number)
    if not re.fullmatch("_|[0-9]{1,6}", cells[_HEAD]):
        raise document.fault(f"HEAD is {document.quote(cells[_HEAD])}. Give a word's ID, 0 or _.", number)
    return cells


def _require_same_text(truth: Treebank, given: Treebank) -> None:
    """udtools makes this test too, but its message quotes the reference."""
    expected = truth.parsed.characters
    found = given.parsed.characters
    if expected == found:
        return
    shared = min(len(expected), len(found))
    place = next((place for place in range(shared) if expected[place] != found[place]), shared)
    token = next((token for token in given.parsed.tokens if token.end > place), given.parsed.tokens[-1])
    sentence = 1 + sum(span.end <= place for span in truth.parsed.sentences)
    if place == len(found):
        problem = f"the file ends here, so the test set is missing from its sentence {sentence} on."
    elif place == len(expected):
        problem = "the test set has ended, so the text from here on is surplus."
    else:
        problem = f"text is missing, repeated or changed here, at sentence {sentence} of the test set."
    raise given.document.fault(f"{problem} The FORM columns must spell the test set's text.", token.line)
