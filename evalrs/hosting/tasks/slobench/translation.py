"""`translation_en` and `translation_sl`: machine translation into English and into Slovene."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import Field

from evalrs.errors import MissingInput
from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, Document
from evalrs.hosting.tasks.means import scored_means
from evalrs.hosting.tasks.options import Options
from evalrs.hosting.tasks.slobench.bertscore import bert_f1
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library

MAX_CHARACTERS = 10_000
_ON_WORDS = ("BLEU (corpus)", "BLEU (avg)", "METEOR (avg)", "CHRF (avg)", "CHRF (corpus)")
_BERT = "BERT score"
_PUNKT = {"en": "english", "sl": "slovene"}

Pairs = list[tuple[list[str], list[str]]]


class TranslationOptions(Options):
    """The organizer's settings for a translation task."""

    bertscore: bool = Field(True, description="false leaves out BERT score, which is slow without a GPU")


class Segments(NamedTuple):
    """The lines of one translated document."""

    document: Document
    lines: list[str]


class Translation(SloBenchTask[Segments]):
    """NLTK's BLEU (smoothing method 1), METEOR and chrF on its word tokens, and BERTScore's F1.

    `(avg)` is the mean over segments. NLTK's corpus chrF is that same mean. An empty line scores 0.
    """

    options_type = TranslationOptions
    option_help = TranslationOptions.help()
    file_help = "A text file with the translation of each segment on a line, in the test set's order."
    metric_help = {  # noqa: RUF012
        "BLEU (corpus)": "The overlap with the reference in runs of up to four words, over the whole text.",
        "BLEU (avg)": "The same for each segment, averaged.",
        "METEOR (avg)": "The overlap in words, stems and synonyms, less a penalty for their order.",
        "CHRF (avg)": "The overlap in runs of characters, averaged over segments.",
        "CHRF (corpus)": "The same value, as NLTK computes it.",
        _BERT: "How alike the words are in meaning, by a language model's vectors.",
    }

    def __init__(self, language: str) -> None:
        self.language = language
        self.name = f"slobench/translation_{language}"
        into, lines = (
            ("English", "Good day.\nIt rains.\n")
            if language == "en"
            else ("Slovene", "Dober dan.\nDežuje.\n")
        )
        self.summary = f"Translation into {into}: a segment a line."
        self.task_help = (
            f"Translate each segment of the test set into {into}. Yours is compared with a reference."
        )
        self.example = {"submission.txt": lines}

    def columns(self) -> list[Column]:
        return [Column(name) for name in (*_ON_WORDS, _BERT)]

    def read(self, bundle: Bundle) -> Segments:
        document = bundle.only(".txt")
        lines = [line.strip() for line in document.lines()]
        if not any(lines):
            raise document.fault("it is empty. Check that it is the right file.")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_CHARACTERS:
                raise document.fault(
                    f"it has over {MAX_CHARACTERS:,} characters. Give a segment a line.", number
                )
        return Segments(document, lines)

    def compare(self, truth: Segments, given: Segments, options: TranslationOptions) -> Scored:
        references, candidates = _aligned(truth, given)
        per_segment: dict[str, Sequence[float]] = {}
        corpus = {}
        not_computed = {}
        try:
            words = partial(_words, punkt=_PUNKT[self.language])
            pairs = [(words(a), words(b)) for a, b in zip(references, candidates, strict=True)]
        except MissingInput as error:
            not_computed = dict.fromkeys(_ON_WORDS, str(error))
        else:
            corpus["BLEU (corpus)"], per_segment["BLEU (avg)"] = _bleu(pairs)
            chrf = library("nltk.translate.chrf_score").sentence_chrf
            per_segment["CHRF (avg)"] = per_segment["CHRF (corpus)"] = [chrf(*pair) for pair in pairs]
            try:
                per_segment["METEOR (avg)"] = _meteor(pairs)
            except MissingInput as error:
                not_computed["METEOR (avg)"] = str(error)
        try:
            if not options.bertscore:
                raise MissingInput("The option bertscore is false.")
            per_segment[_BERT] = bert_f1(references, candidates, language=self.language)
        except MissingInput as error:
            not_computed[_BERT] = str(error)
        means = scored_means(per_segment)
        return replace(means, metrics=corpus | means.metrics, not_computed=not_computed)


def _aligned(truth: Segments, given: Segments) -> tuple[list[str], list[str]]:
    """Blank lines count as segments, except those after the reference's last."""
    wanted, filled = (max(n for n, line in enumerate(side.lines, 1) if line) for side in (truth, given))
    hint = f"Give one line for each of the {wanted:,} segments, in the test set's order."
    if len(given.lines) < wanted:
        raise given.document.fault(f"it ends early, so segment {len(given.lines) + 1} is missing. {hint}")
    if filled > wanted:
        raise given.document.fault(f"segment {wanted + 1} is surplus. {hint}", wanted + 1)
    return truth.lines[:wanted], given.lines[:wanted]


def _words(segment: str, punkt: str) -> list[str]:
    # Punkt only splits sentences, and has nothing to decide unless one could end inside the segment.
    # None ends inside 3.5, example.com or a closing "...".
    one_sentence = not re.search(r"[.?!][^\w.]", segment)
    try:
        return library("nltk.tokenize").word_tokenize(segment, punkt, preserve_line=one_sentence)
    except LookupError:
        raise MissingInput(_not_installed("Punkt tokenizer", "punkt_tab")) from None


def _bleu(pairs: Pairs) -> tuple[float, list[float]]:
    bleu = library("nltk.translate.bleu_score")
    smoothing = {"smoothing_function": bleu.SmoothingFunction().method1}
    corpus = bleu.corpus_bleu([[truth] for truth, _ in pairs], [given for _, given in pairs], **smoothing)
    return float(corpus), [float(bleu.sentence_bleu([truth], given, **smoothing)) for truth, given in pairs]


def _meteor(pairs: Pairs) -> list[float]:
    try:
        library("nltk.corpus").wordnet.ensure_loaded()
    except LookupError:
        raise MissingInput(_not_installed("WordNet", "wordnet")) from None
    meteor = library("nltk.translate.meteor_score").single_meteor_score
    return [float(meteor(*pair)) for pair in pairs]


def _not_installed(what: str, package: str) -> str:
    return f"NLTK's {what} is not installed. Run: python -m nltk.downloader {package}"
