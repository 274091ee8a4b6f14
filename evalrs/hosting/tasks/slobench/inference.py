"""`sequence_pair_classification`: natural language inference on SI-NLI."""

from typing import Any, NamedTuple

from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, Document
from evalrs.hosting.tasks.means import scored_means
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library

CLASSES = ("entailment", "neutral", "contradiction")
_MEASURES = ("Precision", "Recall", "F1")


class Labels(NamedTuple):
    """The label of each sentence pair in a file."""

    document: Document
    lines: list[int]
    labels: list[str]


class Inference(SloBenchTask[Labels]):
    """Accuracy, and each class's precision, recall and F1. A ratio with nothing to divide by is 0."""

    name = "slobench/sequence_pair_classification"
    summary = "Natural language inference (SI-NLI): a label a line."
    task_help = (
        "Say whether the first of two Slovene sentences entails the second, contradicts it, or neither."
    )
    file_help = "A text file with a label a line, in the test set's order: `entailment`, `neutral` or `contradiction`."
    metric_help = {  # noqa: RUF012
        "Accuracy": "The share of pairs with the right label.",
        **{
            f"F1({name})": f"The harmonic mean of precision and recall for the label {name}."
            for name in CLASSES
        },
    }
    example = {"submission.txt": "neutral\nentailment\ncontradiction\n"}  # noqa: RUF012

    def columns(self) -> list[Column]:
        return [Column("Accuracy"), *(Column(f"F1({label})", detail=True) for label in CLASSES)]

    def read(self, bundle: Bundle) -> Labels:
        usual = "si-nli.txt" if bundle.hidden else "submission.txt"
        document = bundle.document(usual) if usual in bundle.names else bundle.only(".txt")
        read = Labels(document, [], [])
        for number, line in document.filled_lines():
            label = line.strip().strip('"').lower()
            if label not in CLASSES:
                problem = f"{document.quote(line)} is not a label. Use one of: {', '.join(CLASSES)}."
                raise document.fault(problem, number)
            read.lines.append(number)
            read.labels.append(label)
        return read

    def compare(self, truth: Labels, given: Labels, options: Any) -> Scored:
        wanted = len(truth.labels)
        found = len(given.labels)
        counts = (
            f"There are {found:,} labels for {wanted:,} examples. Give one each, in the test set's order."
        )
        if found < wanted:
            raise given.document.fault(f"example {found + 1} is missing. {counts}")
        if found > wanted:
            raise given.document.fault(f"example {wanted + 1} is surplus. {counts}", given.lines[wanted])
        right = [a == b for a, b in zip(truth.labels, given.labels, strict=True)]
        scored = scored_means({"Accuracy": right}, ranks="Accuracy")
        by_class = library("sklearn.metrics").precision_recall_fscore_support(
            truth.labels, given.labels, labels=list(CLASSES), zero_division=0
        )
        for place, label in enumerate(CLASSES):
            for measure, values in zip(_MEASURES, by_class[:3], strict=True):
                scored.metrics[f"{measure}({label})"] = float(values[place])
        return scored
