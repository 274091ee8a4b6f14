"""`question_answering`: the six tasks of Slovene SuperGLUE."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, Document, require_same_examples, whole_number
from evalrs.hosting.tasks.means import scored_means
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library

_YES_NO = {"false": 0, "true": 1, "0": 0, "1": 1}
LABELS = {
    "BoolQ": _YES_NO,
    "CB": {"entailment": 0, "contradiction": 1, "neutral": 2},
    "COPA": {"0": 0, "1": 1},
    "MultiRC": _YES_NO,
    "RTE": {"entailment": 0, "not_entailment": 1},
    "WSC": _YES_NO,
}
_PARTS = ("BoolQ Accuracy", "CB Average", "COPA Accuracy", "MultiRC Average", "RTE Accuracy", "WSC Accuracy")
_DETAILS = ("CB Accuracy", "CB F1 Score", "MultiRC F1a Score", "MultiRC EM")

Labels = dict[Any, int]


class Answer(NamedTuple):
    """The ids that identify one answer of a question about a passage."""

    passage: int
    question: int
    answer: int

    def __repr__(self) -> str:
        return f"{self.passage} (question {self.question}, answer {self.answer})"


class SuperGlue(SloBenchTask[dict[str, Labels]]):
    """Accuracy on each file; for CB also macro F1, over the classes that either side uses; for MultiRC the
    F1 of "true" over answers, and the share of questions with every answer right.
    `Average` is the mean of the six files' scores.
    """

    name = "slobench/question_answering"
    summary = "Slovene SuperGLUE: BoolQ, CB, COPA, MultiRC, RTE and WSC."
    task_help = (
        "Six tests of understanding Slovene: yes-or-no questions (BoolQ), entailment (CB and RTE), cause and effect "
        "(COPA), questions with several right answers (MultiRC), and what a pronoun refers to (WSC)."
    )
    file_help = (
        "A zip of six files, named as in the sample. Each has a JSON object a line, with the test set's `idx` and "
        "your `label`. The labels are: "
        + "; ".join(f"{part}: {', '.join(labels)}" for part, labels in LABELS.items())
        + "."
    )
    metric_help = {  # noqa: RUF012
        **dict.fromkeys(_PARTS + _DETAILS, "The share of examples with the right label."),
        "Average": "The mean of the six tests' scores.",
        "CB Average": "The mean of CB's accuracy and F1.",
        "CB F1 Score": "The mean of the labels' F1.",
        "MultiRC Average": "The mean of MultiRC's F1a and EM.",
        "MultiRC F1a Score": "The F1 of the label true, over all answers.",
        "MultiRC EM": "The share of questions with every answer right.",
    }
    example = {  # noqa: RUF012
        **{
            f"{part}.jsonl": f'{{"idx": 0, "label": "{next(iter(labels))}"}}\n'
            for part, labels in LABELS.items()
        },
        "MultiRC.jsonl": '{"idx": 0, "passage": {"questions": [{"idx": 0, "answers": [{"idx": 0, "label": 1}]}]}}\n',
    }

    def columns(self) -> list[Column]:
        return [Column(name) for name in ("Average", *sorted(_PARTS + _DETAILS))]

    def _shares(self, scored: Scored, options: Any) -> dict[str, float]:
        return {name: scored.metrics[name] / len(_PARTS) for name in _PARTS}

    def read(self, bundle: Bundle) -> dict[str, Labels]:
        return {part: _read_labels(bundle.document(f"{part}.jsonl"), part) for part in LABELS}

    def compare(self, truth: dict[str, Labels], given: dict[str, Labels], options: Any) -> Scored:
        f1_score = library("sklearn.metrics").f1_score
        pairs = {}
        right = {}
        for part in LABELS:
            require_same_examples(truth[part], given[part], place=f"{part}.jsonl", noun="idx")
            pairs[part] = list(truth[part].values()), [given[part][key] for key in truth[part]]
            if part != "MultiRC":
                right[f"{part} Accuracy"] = [a == b for a, b in zip(*pairs[part], strict=True)]
        right["MultiRC EM"] = _exact_matches(truth["MultiRC"], given["MultiRC"])
        means = scored_means(right)
        found = means.metrics
        found["CB F1 Score"] = float(f1_score(*pairs["CB"], average="macro", zero_division=0))
        found["CB Average"] = (found["CB Accuracy"] + found["CB F1 Score"]) / 2
        found["MultiRC F1a Score"] = float(f1_score(*pairs["MultiRC"], zero_division=0))
        found["MultiRC Average"] = (found["MultiRC F1a Score"] + found["MultiRC EM"]) / 2
        found["Average"] = sum(found[name] for name in _PARTS) / len(_PARTS)
        return Scored({column.name: found[column.name] for column in self.columns()}, means.intervals)


def _exact_matches(truth: Labels, given: Labels) -> list[bool]:
    questions: dict[tuple[int, int], bool] = {}
    for key, label in truth.items():
        questions[key[:2]] = questions.get(key[:2], True) and given[key] == label
    return list(questions.values())


def _read_labels(document: Document, part: str) -> Labels:
    """Read one task's answers by their ids."""
    labels: Labels = {}
    for line, record in document.json_lines():
        for key, example in _examples(document, line, record, nested=part == "MultiRC"):
            if key in labels:
                raise document.fault(f"idx {key!r} is repeated. Keep one.", line)
            value = example.get("label")
            number = whole_number(value)
            spelling = str(value if number is None else number).strip().lower()
            if spelling not in LABELS[part]:
                found = f"the label {document.quote(value)}" if "label" in example else 'no "label"'
                raise document.fault(f"idx {key!r} has {found}. Use one of: {', '.join(LABELS[part])}.", line)
            labels[key] = LABELS[part][spelling]
    if not labels:
        raise document.fault("it has no answers. Check that it is the right file.")
    return labels


def _examples(
    document: Document, line: int, record: dict[str, Any], *, nested: bool
) -> Iterator[tuple[Hashable, dict[str, Any]]]:
    """Yield the examples in one line, each with its id."""

    def idx(node: dict[str, Any]) -> int:
        number = whole_number(node.get("idx"))
        if number is None:
            raise document.fault(
                'an "idx" is missing or is not a whole number. Copy it from the test set.', line
            )
        return number

    def children(node: object, key: str) -> list[dict[str, Any]]:
        found = node.get(key) if isinstance(node, dict) else None
        if not isinstance(found, list) or not all(isinstance(child, dict) for child in found):
            raise document.fault(f'"{key}" is missing. Nest "passage", "questions" and "answers".', line)
        return found

    if not nested:
        yield idx(record), record
        return
    for question in children(record.get("passage"), "questions"):
        for answer in children(question, "answers"):
            yield Answer(idx(record), idx(question), idx(answer)), answer
