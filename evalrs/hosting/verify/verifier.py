"""One verification, from an entry and its claim to the verdict. Finished folds are kept, so that it can resume."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.hosting.sandbox.limits import MIB
from evalrs.hosting.sandbox.runner import is_confined
from evalrs.hosting.verify.checklist import checklist
from evalrs.hosting.verify.claim import Claim
from evalrs.hosting.verify.environment import EntryFailed
from evalrs.hosting.verify.fetch import fetch
from evalrs.hosting.verify.findings import flags, notes, summary
from evalrs.hosting.verify.judge import SCORE, FoldScores, Outcome, judge, means
from evalrs.hosting.verify.requirements import read_requirements
from evalrs.hosting.verify.rerun import Rerunner, environment_notes, secret_fold, secret_generator
from evalrs.hosting.verify.settings import Scoring, Settings
from evalrs.hosting.verify.verification import Verification
from evalrs.io.files import StrPath, read_bytes, write_atomic
from evalrs.io.wording import without_passwords
from evalrs.splits.bootstrap import Bootstrap

Say = Callable[[str], None]


class Progress(BaseModel):
    """The folds that an unfinished verification has already run."""

    format: Literal["evalrs-verification-progress-1"]
    subject: str  # the entry, the data and the tests that the folds belong to
    fresh: list[FoldScores] = []
    replays: dict[int, list[FoldScores]] = {}

    def runs(self, folds: int) -> list[list[FoldScores]]:
        """The whole runs."""
        return [self.fresh[end - folds : end] for end in range(folds, len(self.fresh) + 1, folds)]

    def save(self, path: Path) -> None:
        write_atomic(path, self.model_dump_json(indent=1))


def lock_of(path: Path) -> Path:
    return Path(f"{path}.lock")


@contextmanager
def open_progress(path: Path, subject: str) -> Iterator[Progress]:
    """What `path` holds of `subject`; the folds of any other are dropped. One process has it at a time."""
    lock = filelock.FileLock(lock_of(path))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another verification is using {path}. Wait for it to end.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    try:
        kept = _read(path) if path.exists() else None
        same = kept is not None and kept.subject == subject
        yield kept if kept and same else Progress(format="evalrs-verification-progress-1", subject=subject)
    finally:
        lock.release()


def _read(path: Path) -> Progress:
    try:
        return Progress.model_validate_json(read_bytes(path, limit=16 * MIB))
    except ValidationError:
        raise InputError(f"{path} is not a verification's progress. Move it, or name another file.") from None


def verify(
    source: StrPath,
    claim: Claim,
    data: Dataset,
    settings: Settings,
    *,
    scoring: Scoring = Scoring(),  # noqa: B008 (it is frozen)
    progress_file: Path | None = None,
    report_file: Path | None = None,
    say: Say = lambda _: None,
) -> Verification:
    """Re-run the entry at `source`, and judge `claim`. Folds in `progress_file` are not run again."""
    claim.check_data(data)
    confined = is_confined(allow_unconfined=settings.allow_unconfined)
    with tempfile.TemporaryDirectory(prefix="evalrs-verify-") as name:
        work = Path(name).resolve()
        path = progress_file or work / "progress.json"
        # In the entry's own folder these would make it another entry each time, and so lose the progress.
        home = path.parent.resolve() / f"{path.name}.environment"
        ours = [path, lock_of(path), home, *filter(None, [report_file])]
        entry = fetch(source, work / "entry", leave_out=ours)
        subject = " ".join(
            [entry.digest, data.content_hash, str(claim.folds), *(t.name for t in scoring.tests)]
        )
        subject += " rounded" if scoring.rounded else ""
        subject += "" if confined else " unconfined"
        override = None
        if settings.requirements:
            lines = read_requirements(entry.folder, settings.requirements).lines()
            override = [without_passwords(line) for line in lines]
            subject += f" with {override}"
        with open_progress(path, subject) as progress:
            rerunner = Rerunner(entry.folder, data, work, settings, scoring, say, home, subject)
            failure = _run_what_is_missing(rerunner, claim, progress, path, say)
        runs = progress.runs(claim.folds)
        replay = progress.replays.get(claim.seed or 0, []) if settings.replay else []
        replay = replay if len(replay) == claim.folds else []
        judged = judge(claim.values, runs, scoring.smooth, attempts=settings.attempts, replay=replay)
        verdict: Outcome = judged.outcome
        if claim.contradictions:
            verdict = "implausible"
        elif failure and verdict == "plausible":
            verdict = "inconclusive"
        reruns = means([fold for run in runs for fold in run])
        gated = bool(reruns) and scoring.score(reruns) != scoring.smooth(reruns)
        interval = next((line.interval for line in judged.lines if line.name == SCORE), None)
        return Verification(
            verdict=verdict,
            summary=summary(judged, claim, len(runs), failure),
            entry=entry.source,
            entry_digest=entry.digest,
            commit=entry.commit,
            data=data.name,
            data_hash=data.content_hash,
            synthetic=data.synthetic,
            confined=confined,
            attempts=settings.attempts,
            runs=len(runs),
            more_runs=judged.more_runs if verdict == "inconclusive" and not failure else None,
            claimed_score=scoring.score(claim.values),
            rerun_score=scoring.score(reruns) if reruns else None,
            rerun_interval=None if gated or judged.not_compared else interval,
            lines=judged.lines,
            edits=claim.edits,
            replayed_seed=claim.seed if replay else None,
            picked_seed=judged.picked_seed,
            flags=flags(judged, entry.folder, len(data), confined=confined),
            notes=[
                *notes(judged, claim, gated=gated, official_anchors=scoring == Scoring()),
                *environment_notes(entry.folder, override),
            ],
            checklist=checklist(entry.folder),
            failure_output=failure.detail if failure else "",
            advice=failure.advice if failure else "",
            requirements_override=override,
        )


def _run_what_is_missing(
    rerunner: Rerunner, claim: Claim, progress: Progress, path: Path, say: Say
) -> EntryFailed | None:
    """Run the fresh and the replayed folds that are not yet kept. Return the entry's failure, if it fails."""
    settings = rerunner.settings
    data = rerunner.data
    folds = claim.folds
    random = secret_generator()
    try:
        while len(progress.fresh) < settings.runs * folds:
            run, number = divmod(len(progress.fresh), folds)
            say(f"Run {run + 1} of {settings.runs}, fold {number + 1} of {folds}")
            used = sum(fold.seconds for fold in progress.fresh[run * folds :])
            progress.fresh.append(rerunner.score(*secret_fold(data, random), seconds_used=used))
            progress.save(path)
        if settings.replay and claim.seed:
            replay = progress.replays.setdefault(claim.seed, [])
            while (number := len(replay)) < folds:
                say(f"Replay of the claim's seed, fold {number + 1} of {folds}")
                fold = Bootstrap(folds=folds).fold(data, number, claim.seed)
                replay.append(rerunner.score(fold, claim.seed, seconds_used=sum(x.seconds for x in replay)))
                progress.save(path)
    except EntryFailed as failure:
        return failure
    return None
