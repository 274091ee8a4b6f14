"""A judgement in words."""

import math
import re
from pathlib import Path

from evalrs.hosting.sandbox.limits import MIB
from evalrs.hosting.verify.claim import Claim
from evalrs.hosting.verify.environment import EntryFailed
from evalrs.hosting.verify.judge import MAX_RUNS, ROUNDED, SCORE, Judgement, Standing
from evalrs.io.wording import printable

# How a paper and its pictures begin. A name alone does not make a file one.
_DOCUMENTS = {
    ".pdf": rb"%PDF-",
    ".eps": rb"%!PS",
    ".png": rb"\x89PNG",
    ".jpg": rb"\xff\xd8\xff",
    ".jpeg": rb"\xff\xd8\xff",
    ".gif": rb"GIF8",
    ".webp": rb"RIFF....WEBP",
    ".svg": rb".*<svg",
}


def summary(judged: Judgement, claim: Claim, runs: int, failure: EntryFailed | None) -> str:
    """Why the verdict is what it is. It holds no text of the entry's."""
    reruns = _count(runs, "re-run")
    if claim.contradictions:
        edited = ", ".join(claim.contradictions)
        return f"The result file was edited. These do not follow from the rest of it: {edited}."
    if judged.outcome == "implausible":
        return f"The claim is far above what {reruns} allow, in {_names(judged, 'far above')}."
    if failure:
        return f"The entry could not be re-run. {failure}"
    if judged.not_compared:
        return (
            f"The claim or the re-runs have no value for {', '.join(judged.not_compared)}, "
            "so the claimed score cannot be checked."
        )
    if judged.outcome == "plausible":
        return f"No test's claim is above the range that {reruns} give."
    if not (above := _names(judged, "above")):
        return f"These are too few folds to tell. It takes {_count(judged.more_runs or 1, 'more run')}."
    doubt = f"The claim is above its range in {above}, but by less than the error of {reruns}."
    if judged.more_runs is None:
        return f"{doubt} It is so near the edge that only chance would settle it within {MAX_RUNS} runs."
    more = _count(judged.more_runs, "more run")
    return f"{doubt} About {more} would settle it (--runs {runs + judged.more_runs})."


def flags(judged: Judgement, entry: Path, events: int, *, confined: bool) -> list[str]:
    """Return the findings that an organizer should look into."""
    found = []
    if not confined:
        found.append("There was no sandbox. The entry could read the held-out rows, and change this report.")
    if judged.picked_seed:
        found.append("The seed looks picked: the entry scores higher on it than on 99% of fresh seeds.")
    if judged.replay_falls_short:
        found.append(
            f"On its own seed the entry falls short of its claim in {', '.join(judged.replay_falls_short)}."
        )
    sizes = {
        path: path.stat().st_size for path in entry.rglob("*") if path.is_file() and not _is_document(path)
    }
    if sum(sizes.values()) > max(events, MIB):  # a byte for each event is enough to recognise held-out rows
        largest = printable(str(max(sizes, key=sizes.__getitem__).relative_to(entry)))
        found.append(
            f"At {sum(sizes.values()) / MIB:,.1f} MiB the entry could hold a copy of the data, or a model "
            f"trained on all of it. Look at its files; the largest is {largest}."
        )
    return found


def _is_document(path: Path) -> bool:
    if (start := _DOCUMENTS.get(path.suffix.lower())) is None:
        return False
    with path.open("rb") as file:
        return bool(re.match(start, file.read(1024), re.DOTALL))


def notes(judged: Judgement, claim: Claim, *, gated: bool, official_anchors: bool) -> list[str]:
    """Return the remarks that help to read a verdict."""
    found = []
    replayed = [line for line in judged.lines if line.replay is not None and line.name != SCORE]
    if replayed and all(math.isclose(line.replay or 0, line.claim, abs_tol=1e-6) for line in replayed):
        found.append("The replay of its seed gives the claimed values exactly.")
    if below := _names(judged, "below"):
        found.append(f"The claim is below its range in {below}. That does not count against it.")
    if judged.not_compared:
        found.append(f"The SCORE line leaves out {', '.join(judged.not_compared)}.")
    if gated:
        found.append("The re-runs are under the hit-rate gate. The SCORE line leaves the gate out.")
    if ROUNDED in claim.values:
        found.append(
            "SCORE is the mean of the folds' rounded scores. The board pools the folds first, "
            "so its figure for the claim is a little higher."
        )
    if claim.data_hash is None:
        found.append("The result file names no data and no seed, as in 2022. Check that --data is right.")
    elif official_anchors and not claim.official:
        found.append("SCORE uses the official data's anchors. On this data it serves only to compare.")
    if claim.folds != 4:
        found.append(f"The claim has {_count(claim.folds, 'fold')}, where the challenge has 4.")
    return found


def _names(judged: Judgement, standing: Standing) -> str:
    return ", ".join(line.name for line in judged.lines if line.standing == standing)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' if number != 1 else ''}"
