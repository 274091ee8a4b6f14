"""Until the close, no feedback gives labels away."""

import pytest

from evalrs.hosting.board.export import export_site
from tests.support.board import hosted, need_server
from tests.support.board_parts import Toy, toy
from tests.support.tasks import need_slobench

need_server()

from evalrs.hosting.board.mail import deliver  # noqa: E402

TOY_WITH_A_REFERENCE = Toy()
TOY_WITH_A_REFERENCE.needs_reference = True

# A task, its reference, an entry, and the words of each detail.
CASES = {
    "miniplaces": (
        "a.jpg 1\nb.jpg 2\n",
        b"a.jpg 1\nb.jpg 1\n",
        ["Error by category", "Error against guesses"],
    ),
    "slobench/sequence_pair_classification": (
        "neutral\nentailment\n",
        b"neutral\nneutral\n",
        ["F1(neutral)", "Recall(entailment)"],
    ),
    "slobench/conll2002": ("Ana B-PER\nBled B-LOC\n", b"Ana B-PER\nBled B-PER\n", ["R (PER)", "F1 (LOC)"]),
    TOY_WITH_A_REFERENCE: ("", toy(1, label="a plug-in's slice"), ["plug-in"]),
}


def all_that_a_team_can_read(host, team, mailbox, site):
    deliver(host.board)
    export_site(host.board, site)
    paths = ["/", "/entries/1", f"/teams/{team.id}", "/phases/main/board.csv", "/api/v1/phases/main"]
    paths += ["/api/v1/entries/1", f"/api/v1/teams/{team.id}", f"/api/v1/teams/{team.id}/entries/1"]
    answers = [host.http.get(path, headers=team.headers) for path in paths]
    answers.append(host.http.post("/submit/entries", data={"token": team.token}))
    assert {answer.status_code for answer in answers} == {200}
    exported = [path.read_text() for path in site.iterdir() if path.name != "guide.html"]
    return "".join([*(answer.text for answer in answers), *mailbox.texts(), *exported])


@pytest.mark.parametrize("task", CASES, ids=lambda task: getattr(task, "name", task))
def test_details_wait_for_the_close_and_the_reveal(tmp_path, mailbox, task):
    if str(task).startswith("slobench"):
        need_slobench()
    truth, entry, details = CASES[task]
    (tmp_path / "truth.txt").write_text(truth)
    mailbox.start()
    with hosted(
        tmp_path, task, reference=tmp_path / "truth.txt", edits=mailbox.settings, strict=True
    ) as host:
        team = host.team("A")
        assert host.upload(team, entry, "entry.txt")["rank"] == 1

        def shown():
            text = all_that_a_team_can_read(host, team, mailbox, tmp_path / "site")
            return [detail for detail in details if detail in text]

        assert shown() == [] and len(mailbox.messages) == 1
        assert "appear after the close, when the organizer reveals them." in host.page("/entries/1")
        host.close_phase("main")
        assert shown() == []
        assert "still to come" not in host.page("/")  # there is no private part, so this ranking is final
        host.organizer.reveal()
        assert shown() == details
