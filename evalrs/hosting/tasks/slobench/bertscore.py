"""BERTScore (Zhang et al., ICLR 2020), with the model and layer that bert-score picks for each language."""

from typing import Any

from evalrs.errors import MissingExtra, MissingInput
from evalrs.extras import require

MODELS = {"en": ("FacebookAI/roberta-large", 17), "sl": ("google-bert/bert-base-multilingual-cased", 9)}


def bert_f1(references: list[str], candidates: list[str], *, language: str) -> list[float]:
    """Each segment's F1, with no IDF weights and no rescaling. It is 0 where either side is empty."""
    scorer = _scorer(*MODELS[language])
    values = [0.0] * len(references)
    filled = [place for place, pair in enumerate(zip(references, candidates, strict=True)) if all(pair)]
    if filled:
        _, _, f1 = scorer.score(
            [candidates[i] for i in filled], [references[i] for i in filled], batch_size=16
        )
        for place, value in zip(filled, f1.tolist(), strict=True):
            values[place] = value
    return values


def load_tokenizer(model: str) -> Any:
    """bert-score asks for RoBERTa's leading space in a way that transformers 5 silently ignores."""
    options = {"add_prefix_space": True} if "roberta" in model else {}
    return require("transformers", extra="bertscore").AutoTokenizer.from_pretrained(model, **options)


def _scorer(model: str, layer: int) -> Any:
    """Load the BERTScore model."""
    try:
        bert_score = require("bert_score", extra="bertscore")
    except MissingExtra as error:
        raise MissingInput(str(error)) from None
    logging = require("transformers", extra="bertscore").logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the weights of the unused language-model head
    try:
        scorer = bert_score.BERTScorer(model_type=model, num_layers=layer)
        scorer._tokenizer = load_tokenizer(model)
    except OSError:
        raise MissingInput(
            f"The model {model} is not in the Hugging Face cache and could not be downloaded. "
            f"Run, with a network: hf download {model}"
        ) from None
    finally:
        logging.set_verbosity(verbosity)
    return scorer
