import json
import math
import sys

import pytest

from evalrs.errors import InputError
from evalrs.hosting.tasks.slobench.bertscore import MODELS, load_tokenizer
from evalrs.hosting.tasks.slobench.translation import _words
from tests.support import need_module, run_python, unavailable
from tests.support.tasks import need_slobench, score_files, write_nltk_data

need_slobench()
ENGLISH, SLOVENE = "slobench/translation_en", "slobench/translation_sl"


@pytest.fixture(scope="module", autouse=True)
def nltk_data(tmp_path_factory):
    import nltk

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nltk.data, "path", [str(write_nltk_data(tmp_path_factory.mktemp("nltk_data")))])
        yield


@pytest.fixture
def hub(monkeypatch):
    """The Hugging Face cache, with no network behind it."""
    need_module("bert_score")
    import huggingface_hub.constants

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def need(model, file):
        if not isinstance(huggingface_hub.try_to_load_from_cache(model, file), str):
            unavailable(f"{model} is not in the Hugging Face cache")
        return model

    return need


@pytest.mark.slow
def test_bleu_and_meteor_by_hand(tmp_path):
    scored = score_files(tmp_path, ENGLISH, "the car is red\n", "the auto is red\n", bertscore=False)
    # 3 of 4 words and 1 of 3 pairs match. Method 1 counts 0.1 for the 2 triples and for the 1 quadruple.
    bleu = (3 / 4 * 1 / 3 * 0.1 / 2 * 0.1 / 1) ** 0.25
    assert (scored.metrics["BLEU (avg)"], scored.metrics["BLEU (corpus)"]) == pytest.approx((bleu, bleu))
    # Only WordNet knows that an auto is a car: four matches in one chunk.
    assert scored.metrics["METEOR (avg)"] == pytest.approx(1 - 0.5 * (1 / 4) ** 3)
    assert list(scored.not_computed) == ["BERT score"]


def test_the_metrics_are_nltks_on_its_word_tokens(tmp_path):
    from nltk import word_tokenize
    from nltk.translate import bleu_score, chrf_score, meteor_score

    truth = ["Npr. Žagar spi. Čaša je prazna.", 'Rekel je: "Živjo, svet".', "Mož šteje ovce."]
    given = ["Npr. Žagar spi. Čaša je polna.", "Rekel je živjo, svet!", ""]
    scored = score_files(tmp_path, SLOVENE, "\n".join(truth), "\n".join(given) + "\n\n", bertscore=False)
    a, b = ([word_tokenize(line, "slovene") for line in side] for side in (truth, given))
    assert a[0] == ["Npr.", "Žagar", "spi", ".", "Čaša", "je", "prazna", "."]
    smoothing = {"smoothing_function": bleu_score.SmoothingFunction().method1}
    expected = {
        "BLEU (corpus)": bleu_score.corpus_bleu([[x] for x in a], b, **smoothing),
        "BLEU (avg)": sum(map(lambda x, y: bleu_score.sentence_bleu([x], y, **smoothing), a, b)) / 3,
        "METEOR (avg)": sum(map(meteor_score.single_meteor_score, a, b)) / 3,
        "CHRF (avg)": sum(map(chrf_score.sentence_chrf, a, b)) / 3,
        "CHRF (corpus)": chrf_score.corpus_chrf(a, b),
    }
    assert scored.metrics == pytest.approx(expected, abs=1e-12)
    assert "BLEU (avg)" in scored.intervals and "BLEU (corpus)" not in scored.intervals


@pytest.mark.parametrize(
    ("given", "message"),
    [("a\n", "segment 2 is missing"), ("a\n\nb\n", "line 3: segment 3 is surplus"), ("\n\n", "empty")],
)
def test_a_fault_is_named(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        score_files(tmp_path, ENGLISH, "a\nb\n", given, bertscore=False)


@pytest.mark.slow
def test_bertscore_matches_the_formula_on_layer_9_of_multilingual_bert(tmp_path, hub):
    name = hub("google-bert/bert-base-multilingual-cased", "model.safetensors")
    import torch
    from transformers import AutoModel, AutoTokenizer

    truth, given = "Mož šteje črne ovce.", "Moški prešteva ovce."
    scored = score_files(tmp_path, SLOVENE, f"{truth}\nŽivjo\nDan\n", f"{given}\nŽivjo\n\n")
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    with torch.no_grad():
        states = [
            model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
            for text in (truth, given)
        ]
    a, b = (torch.nn.functional.normalize(state.hidden_states[9][0]) for state in states)
    recall, precision = (float((x @ y.T).max(dim=1).values[1:-1].mean()) for x, y in ((a, b), (b, a)))
    f1 = 2 * precision * recall / (precision + recall)
    assert scored.metrics["BERT score"] == pytest.approx((f1 + 1 + 0) / 3, abs=1e-5)


def test_roberta_sees_a_space_before_the_first_word(hub):
    tokenizer = load_tokenizer(hub(MODELS["en"][0], "tokenizer.json"))
    assert tokenizer.tokenize("the fox") == ["Ġthe", "Ġfox"]


def test_a_model_that_cannot_be_had_is_named(tmp_path, hub, monkeypatch):
    monkeypatch.setitem(MODELS, "en", ("nobody/no-such-model", 17))
    scored = score_files(tmp_path, ENGLISH, "a b", "a b")
    assert "nobody/no-such-model is not in the Hugging Face cache" in scored.not_computed["BERT score"]
    assert "BERT score" not in scored.metrics


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bert_score", None)
    assert ".[bertscore]" in score_files(tmp_path, ENGLISH, "a b", "a b").not_computed["BERT score"]


@pytest.mark.slow
def test_word_lists_that_cannot_be_had_are_named(tmp_path):
    (tmp_path / "plain.txt").write_text("One short sentence here.")
    (tmp_path / "two.txt").write_text("One. Two.")
    script = (
        "import json, nltk, pathlib\n"
        "from evalrs.hosting.tasks.outcome import attempt\n"
        "from evalrs.hosting.tasks.registry import get_task\n"
        "nltk.data.path.clear()\n"
        f"for path in sorted(pathlib.Path({str(tmp_path)!r}).glob('*.txt')):\n"
        f"    outcome = attempt(get_task({ENGLISH!r}), path, path, {{'bertscore': False}})\n"
        "    print(json.dumps(outcome.result_object()))"
    )
    plain, two = map(json.loads, run_python("-c", script).stdout.splitlines())
    assert math.isclose(plain["metrics"]["BLEU (corpus)"], 1) and "METEOR (avg)" not in plain["metrics"]
    assert "METEOR (avg) was not computed. NLTK's WordNet is not installed" in plain["error_report"]
    assert two["status"] == "F" and "punkt_tab" in two["error_report"]


def test_a_stop_inside_a_word_needs_no_punkt(monkeypatch):
    import nltk

    lines = ["It costs 3.5 euros.", "See example.com now...", "Ob 10.30 na rtvslo.si?x=1."]
    expected = [nltk.word_tokenize(line) for line in lines]
    monkeypatch.setattr(nltk.tokenize, "sent_tokenize", None)
    assert [_words(line, "english") for line in lines] == expected


@pytest.mark.parametrize(("task", "words"), [(SLOVENE, 6), (ENGLISH, 7)])
def test_each_language_has_its_own_abbreviations(tmp_path, task, words):
    """In English, npr. ends a sentence and its stop is a word. All that is given matches, so BLEU is its brevity."""
    scored = score_files(tmp_path, task, "a b c d npr. e\n", "a b c d\n", bertscore=False)
    assert scored.metrics["BLEU (corpus)"] == pytest.approx(math.exp(1 - words / 4))
