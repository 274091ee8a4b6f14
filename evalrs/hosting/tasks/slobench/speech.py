"""`speech_recognition`: error rates of transcripts."""

import re
import unicodedata
from typing import Any, NamedTuple

from evalrs.hosting.tasks.base import Column, Scored
from evalrs.hosting.tasks.bundle import Bundle, require_same_examples
from evalrs.hosting.tasks.slobench.task import SloBenchTask, library

MAX_CHARACTERS = 100_000
_TAG = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")


class Transcripts(NamedTuple):
    """The transcript of each recording."""

    name: str
    texts: dict[str, str]


def normalised(text: str) -> str:
    """Return the text without tags, punctuation, case and extra spaces. What is then empty becomes `X`."""
    kept = (char for char in _TAG.sub("", text) if not unicodedata.category(char).startswith("P"))
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).lower().split()) or "X"


class Speech(SloBenchTask[Transcripts]):
    """Edits are summed over all recordings before dividing. With hits H, substitutions S, deletions D and
    insertions I: WER = (S + D + I) / (H + S + D), MER = (S + D + I) / (H + S + D + I),
    WIP = H² / ((H + S + D) × (H + S + I)) and WIL = 1 − WIP. CER is WER over characters.
    """

    name = "slobench/speech_recognition"
    summary = "Transcripts: JSON lines with audio_filepath and text."
    task_help = (
        "Transcribe recordings of Slovene speech. Tags, punctuation, case and extra spaces do not count."
    )
    file_help = (
        "A JSON object a line, one for each recording, with the test set's `audio_filepath` and your `text`. "
        "A zip may spread the lines over several `.jsonl` files."
    )
    metric_help = {  # noqa: RUF012
        "WER": "Word error rate: words substituted, deleted or inserted, over the words spoken.",
        "CER": "Character error rate: the same over characters.",
        "MER": "Match error rate: the errors, over the errors and the right words together.",
        "WIL": "Word information lost: 1 − WIP.",
        "WIP": "Word information preserved: the recall of the spoken words, times the precision of yours.",
    }
    example = {"submission.jsonl": '{"audio_filepath": "test/0001.wav", "text": "dober dan"}\n'}  # noqa: RUF012

    def columns(self) -> list[Column]:
        return [
            *(Column(name, higher_is_better=False) for name in ("WER", "CER", "MER", "WIL")),
            Column("WIP"),
        ]

    def read(self, bundle: Bundle) -> Transcripts:
        names = bundle.ending_in(".json", ".jsonl")
        texts = {}
        documents = [*map(bundle.document, names)] or [bundle.only(".jsonl")]
        for document, line, record in ((file, *row) for file in documents for row in file.json_lines()):
            for key in ("audio_filepath", "text"):
                if not isinstance(record.get(key), str):
                    raise document.fault(f'"{key}" is missing or is not a string. Give it, in quotes.', line)
            path = unicodedata.normalize("NFC", record["audio_filepath"].strip())
            if path in texts:
                raise document.fault(f"audio_filepath {document.quote(path)} is repeated. Keep one.", line)
            if len(record["text"]) > MAX_CHARACTERS:
                raise document.fault(f"the text has over {MAX_CHARACTERS:,} characters. Shorten it.", line)
            texts[path] = normalised(record["text"])
        return Transcripts(documents[0].name if len(documents) == 1 else bundle.name, texts)

    def compare(self, truth: Transcripts, given: Transcripts, options: Any) -> Scored:
        require_same_examples(truth.texts, given.texts, place=given.name, noun="audio_filepath")
        jiwer = library("jiwer")
        sides = list(truth.texts.values()), [given.texts[path] for path in truth.texts]
        words = jiwer.process_words(*sides)
        metrics = {"WER": words.wer, "1 - WER": 1 - words.wer, "MER": words.mer, "WIL": words.wil}
        metrics |= {"WIP": words.wip, "CER": jiwer.cer(*sides)}
        return Scored({name: float(value) for name, value in metrics.items()})
