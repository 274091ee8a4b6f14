"""`sequence_tagging_tab` and `conll2002`: files with a labelled token a line."""

import re
from typing import Any, NamedTuple

from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, Document, require_same_examples, shortened
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library, of_labels

_NAMES = ("Precision", "Recall", "F1 score")

_BIO = re.compile(r"O|[BI]-\w[\w.:/-]{0,59}")
_KEYS = ("precision", "recall", "f1-score")


class Token(NamedTuple):
    """A labelled token, and where it stands in its file."""

    document: Document
    line: int
    form: str
    label: str


def require_same_tokens(truth: list[Token], given: list[Token]) -> None:
    """Labels are compared by position, so one lost token would shift all those after it."""
    hint = "Give each token of the test set once, in its order, in the first column."
    for expected, token in zip(truth, given, strict=False):
        if expected.form != token.form and _skeleton(expected.form) != _skeleton(token.form):
            problem = (
                f"{shortened(token.form)} is not the next token: one is missing, repeated or surplus here."
            )
            raise token.document.fault(f"{problem} {hint}", token.line)
    if len(given) < len(truth):
        problem = f"token {len(given) + 1:,} of {len(truth):,} is missing after this line."
        raise given[-1].document.fault(f"{problem} {hint}", given[-1].line)
    if len(given) > len(truth):
        token = given[len(truth)]
        problem = f"{shortened(token.form)} is surplus: the test set ends after {len(truth):,} tokens."
        raise token.document.fault(f"{problem} {hint}", token.line)


def require_same_spelling(truth: list[Token], given: list[Token]) -> None:
    """Refuse labels that are spelt differently from the truth's. `B-PER` for `B-per` is a slip, which must not pass for
    a poor model.
    """
    known = {token.label for token in truth}
    alike = set(map(_folded, known))
    for token in given:
        if token.label not in known and _folded(token.label) in alike:
            slip = "other case or dashes" if token.label.isascii() else "other case, accents or encoding"
            problem = f"the test set writes the label {shortened(token.label)} with {slip}."
            raise token.document.fault(f"{problem} Spell it as the training data does.", token.line)


def note_on_unknown(kind: str, truth: set[str], given: set[str]) -> list[str]:
    unknown = sorted(given - truth)
    return (
        [f"These {kind} are not the test set's, and count as wrong: {shortened(unknown)}."] if unknown else []
    )


def _folded(label: str) -> str:
    return re.sub("[ _]", "-", re.sub(r"[^\0-\x7f]", "?", label).lower())


def _skeleton(form: str) -> str:
    """What survives any encoding: the public sample itself has lost its č, š and ž."""
    return re.sub("[^A-Za-z0-9]", "", form).lower()


class Tagging(SloBenchTask[list[Token]]):
    """Each label's precision, recall and F1 over tokens, weighted by its count in the reference."""

    name = "slobench/sequence_tagging_tab"
    summary = "Token labels: token, tab, label."
    task_help = (
        "Label each token of a Slovene text. Each label's scores are weighted by how often it truly occurs."
    )
    file_help = (
        "A text file with each token of the test set on a line, in order: the token, a tab, and your label."
    )
    metric_help = of_labels("labels")
    example = {"submission.tsv": "Ana\tB-per\nbere\tO\n.\tO\n"}  # noqa: RUF012

    def columns(self) -> list[Column]:
        return [Column("F1 score"), Column("Precision"), Column("Recall")]

    def read(self, bundle: Bundle) -> list[Token]:
        document = bundle.only(".txt", ".tsv")
        tokens = []
        for number, line in document.filled_lines(any_encoding=True):
            form, _, label = (part.strip() for part in line.partition("\t"))
            # In the public sample a spreadsheet has run the cells of each `"` token together. The official
            # scorer counts those lines as a label of their own.
            if not label or ("\t" in label and form != '"'):
                problem = f"{document.quote(line)} is not a token and a label. Put one tab between the two."
                raise document.fault(problem, number)
            tokens.append(Token(document, number, form, _unquoted(label)))
        return tokens

    def compare(self, truth: list[Token], given: list[Token], options: Any) -> Scored:
        require_same_tokens(truth, given)
        require_same_spelling(truth, given)
        known = {label: code for code, label in enumerate(sorted({token.label for token in truth}))}
        codes = [[known.get(token.label, -1) for token in side] for side in (truth, given)]
        values = library("sklearn.metrics").precision_recall_fscore_support(
            *codes, average="weighted", zero_division=0
        )
        return Scored(
            dict(zip(_NAMES, map(float, values[:3]), strict=True)),
            notes=note_on_unknown("labels", set(known), {token.label for token in given}),
        )


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


Files = dict[str, list[Token]]


class Entities(SloBenchTask[Files]):
    """Precision, recall and F1 in percent, overall and for each type in the reference.

    An entity is right if its type and both its ends are. An `I-` that continues nothing starts an entity.
    """

    name = "slobench/conll2002"
    summary = "Named entities: token, space, BIO label."
    task_help = (
        "Mark the named entities in Slovene texts, each with its type and both ends. Scores are in percent."
    )
    file_help = (
        "A zip of the test set's `.conll2002` files, or one such file. Each line has a token, a space, and `O`, "
        "`B-TYPE` where an entity begins, or `I-TYPE` where it goes on."
    )
    metric_help = of_labels("entities")
    example = {"test.conll2002": "Novo B-LOC\nmesto I-LOC\nraste O\n. O\n"}  # noqa: RUF012

    def columns(self) -> list[Column]:
        return [Column("F1 score"), Column("Precision"), Column("Recall")]

    def read(self, bundle: Bundle) -> Files:
        names = bundle.ending_in(".conll2002") or bundle.names
        if not names:
            raise bundle.fault("it holds no file. Put the .conll2002 files in it.")
        return {name: _read_tokens(bundle.document(name)) for name in names}

    def compare(self, truth: Files, given: Files, options: Any) -> Scored:
        if truth.keys() & given.keys():
            require_same_examples(truth, given, place="The submission", noun="file")
            for name in truth:
                require_same_tokens(truth[name], given[name])
        sides = [[token for tokens in side.values() for token in tokens] for side in (truth, given)]
        require_same_tokens(*sides)
        require_same_spelling(*sides)
        labels = [[token.label for token in side] for side in sides]
        known, used = ({label[2:] for label in side if label != "O"} for side in labels)
        if not known:
            raise sides[0][0].document.fault("no file marks an entity. Use the labelled files.")
        report = library("seqeval.metrics").classification_report(
            [labels[0]], [labels[1]], output_dict=True, zero_division=0
        )
        rows = {"micro avg": ("Precision", "Recall", "F1 score")}
        rows |= {kind: (f"P ({kind})", f"R ({kind})", f"F1 ({kind})") for kind in sorted(known)}
        metrics = {
            name: 100 * float(report[row][key])
            for row, names in rows.items()
            for name, key in zip(names, _KEYS, strict=True)
        }
        return Scored(metrics, notes=note_on_unknown("entity types", known, used))


def _read_tokens(document: Document) -> list[Token]:
    tokens = []
    for number, line in document.filled_lines(any_encoding=True):
        fields = re.split("[ \t]+", line.strip(" \t"))
        if len(fields) < 2 or not _BIO.fullmatch(fields[-1]):
            problem = (
                f"{document.quote(line)} is not a token and a label. End the line with O, B-TYPE or I-TYPE."
            )
            raise document.fault(problem, number)
        tokens.append(Token(document, number, fields[0], fields[-1]))
    return tokens
