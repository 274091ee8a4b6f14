"""The text table in its four forms."""

import subprocess

import pytest

import evalrs
from evalrs.hosting.board.text import name_key, team_name
from evalrs.models import Popular, Random
from tests.support import need_program, run_cli, shared
from tests.support.experiments import events

PERSIAN = "می\u200cخواهم"
FAMILY = "👩\u200d👩\u200d👧"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(models, **options):
    data = {"shop_1": evalrs.Dataset.read(events(1)), "50% & more": evalrs.Dataset.read(events(2))}
    return evalrs.experiment(models, data, "last", seeds=1, verbose=False, **options)


def test_two_baselines_on_the_shop_print_one_block():
    data = evalrs.Dataset.read(shared("shop", "transactions.parquet"), columns={"user": "household_id"})
    study = evalrs.experiment([Popular(), Random()], data, "next-basket", seeds=1, limit=300, verbose=False)
    (heading,) = [line for line in repr(study).splitlines() if line.startswith("model")]
    assert heading.count("@") == 4 and len(heading) <= 80
    assert all(test in study.to_text("all") for test in study.results[0].tests)


@pytest.mark.parametrize("options", [{}, {"tests": ["nDCG@10", "HR@10"], "intervals": False, "times": False}])
def test_latex_is_one_tabular_that_compiles(tmp_path, options):
    pdflatex, pdftotext = need_program("pdflatex"), need_program("pdftotext")
    latex = study_of({r"top_#1 \input{x}": Popular(), "[random]": Random()}).to_latex(**options)
    assert latex.count(r"\begin{tabular}") == 1 and latex.count(r"\multicolumn") == 2
    assert (r"\scriptsize" in latex, "time (s)" in latex) == (not options, not options)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{latex}\\end{{document}}\n", encoding="utf-8")
    done = subprocess.run(
        [pdflatex, "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    text = subprocess.check_output([pdftotext, "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert "50% & more" in text and "[random]" in text and "input" in text


def test_a_difference_has_its_lift():
    truth = {user: [1] for user in range(100)}
    old, new = ({user: [1 if user < hits else 2] for user in truth} for hits in (40, 50))
    results = [evalrs.score(truth, lists, "HR@1").to_result() for lists in (old, new)]
    assert "+0.1000 (+25.0%)" in evalrs.compare(*results).to_text()


def test_a_test_is_named_as_a_model_is(tmp_path):
    events().to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "mine.py").write_text("import evalrs\n\n@evalrs.rec_test\ndef seven(fold):\n    return 7\n")
    arguments = [
        "evaluate",
        "--data",
        "log.csv",
        "--model",
        "popular",
        "--test",
        "mine.py:seven",
        "-o",
        "r.json",
    ]
    assert run_cli(*arguments).returncode == 0
    assert evalrs.Result.load(tmp_path / "r.json")["seven"] == 7


def test_the_default_slices_leave_out_dates_and_ids():
    log = events()
    users = log[["user"]].drop_duplicates()
    users = users.assign(plan=users["user"] % 2, crm_id=users["user"] + 7)
    users["registered_unixtime"] = 1_200_000_000 + 86_400 * users["user"]
    result = evalrs.evaluate(Popular(), evalrs.Dataset.read(log, users=users), verbose=False)
    assert [name for name in result.tests if "(user." in name] == ["WorstSlice(user.plan)@10"]


def test_joiners_survive_in_tables_and_in_team_names():
    study = study_of({PERSIAN: Popular(), FAMILY: Random()})
    for text in (repr(study), study.to_markdown(), study.to_csv(), study._repr_html_()):
        assert PERSIAN in text and FAMILY in text
    assert (team_name(PERSIAN), team_name(FAMILY)) == (PERSIAN, FAMILY)
    assert name_key("Al\u200dpha") == name_key("alpha")  # so nobody can pass for another team
    with pytest.raises(evalrs.EvalRSError, match="visible characters"):
        team_name("\u200d")
