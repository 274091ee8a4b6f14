"""The public samples, against what the official scorers return."""

import json
import zipfile

import pytest

from evalrs.hosting.tasks.registry import get_task
from tests.support import run_cli, shared
from tests.support.tasks import need_slobench, score_files

need_slobench()


def score_sample(name):
    folder = shared("siblings", "slobench", name)
    done = run_cli("task", "score", f"slobench/{name}", folder / "reference.zip", folder / "submission.zip")
    assert done.returncode == 0, done
    metrics = json.loads(done.stdout)["metrics"]
    assert {column.name for column in get_task(f"slobench/{name}").columns()} <= set(metrics)
    return metrics


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "question_answering",
        "sequence_pair_classification",
        "sequence_tagging_tab",
        "conll2002",
        "sequence_tagging_conllu",
    ],
)
def test_the_official_figures(name):
    expected = json.loads(shared("siblings", "slobench", name, "expected.json").read_text())
    assert score_sample(name) == pytest.approx(expected, abs=1e-9, rel=0)


def test_the_speech_sample_is_read_as_utf_8():
    assert score_sample("speech_recognition")["CER"] == pytest.approx(0.09924, abs=5e-6)


def test_rouge_is_rouge_scores_own_on_ascii_text(tmp_path):
    from rouge_score.rouge_scorer import RougeScorer

    sides = []
    for side in ("reference", "submission"):
        with zipfile.ZipFile(shared("siblings", "slobench", "summarization", f"{side}.zip")) as archive:
            names = sorted(archive.namelist())[:60]
            sides.append({name: archive.read(name).decode("ascii", "ignore") for name in names})
    metrics = score_files(tmp_path, "slobench/summarization", *sides).metrics
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
    scores = [scorer.score(*pair) for pair in zip(*(side.values() for side in sides), strict=True)]
    for kind, key in (("1", "rouge1"), ("2", "rouge2"), ("L", "rougeLsum")):
        for place, measure in enumerate(("P", "R", "F1 Score")):
            assert metrics[f"ROUGE {kind} {measure}"] == pytest.approx(
                sum(s[key][place] for s in scores) / 60
            )
