"""Re-running an entry on folds that nobody can foresee: each in a new sandbox, and scored outside it."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from evalrs.challenge.scores import rounded_score
from evalrs.data.cache import cache_directory
from evalrs.data.dataset import Dataset
from evalrs.errors import InputError
from evalrs.hosting.sandbox.runner import Sandbox
from evalrs.hosting.verify import handover
from evalrs.hosting.verify.checklist import SCRIPT
from evalrs.hosting.verify.environment import (
    EntryFailed,
    Environment,
    build_environment,
    built_in,
    existing_environment,
    in_a_copy,
)
from evalrs.hosting.verify.judge import ROUNDED, FoldScores
from evalrs.hosting.verify.requirements import own_requirements, read_requirements, requirements_file
from evalrs.hosting.verify.settings import Scoring, Settings
from evalrs.io.files import read_record, write_atomic, write_record
from evalrs.io.wording import printable
from evalrs.lists.ranked import Lists
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.rectest import RecTest, run_tests
from evalrs.runs.fold import truth_of
from evalrs.seeds import MAX_SEED
from evalrs.splits.bootstrap import Bootstrap
from evalrs.splits.split import Fold

# Scripts of 2022 insist on these before they start.
_PLACEHOLDERS = {"EMAIL": "entry@example.org", "UPLOAD": "0"} | dict.fromkeys(
    ("BUCKET_NAME", "PARTICIPANT_ID", "AWS_ACCESS_KEY", "AWS_SECRET_KEY"), "placeholder"
)
_PROCESSOR_SETTINGS = re.compile(r"(OMP|MKL|OPENBLAS)_NUM_THREADS|OPENBLAS_(CORETYPE|L2_SIZE)")


def secret_generator() -> np.random.Generator:
    """Seeded by 128 bits from the system, which are never stored or shown."""
    return np.random.default_rng()


def secret_fold(data: Dataset, random: np.random.Generator) -> tuple[Fold, int]:
    """A fold of the challenge's kind, and the seed that drew its users.

    That seed has 32 bits, so a model could find it from the users that it is shown. The held-out rows are
    therefore drawn again, from `random` itself.
    """
    seed = int(random.integers(1, MAX_SEED))
    drawn = Bootstrap().fold(data, 0, seed)
    rows = random.permutation(np.concatenate([drawn.train_rows, drawn.test_rows]))
    held_out = np.unique(data.tables.user_codes.take(rows), return_index=True)[1]
    return Fold(data, 0, np.sort(np.delete(rows, held_out)), rows[held_out]), seed


def score_lists(
    fold: Fold, seed: int, lists: Lists, tests: Sequence[RecTest], *, rounded: bool = False
) -> dict[str, float]:
    """The value of each test that has one, and if asked the fold's rounded score."""
    measures, _, _ = run_tests(tests, MetricContext.of(fold, truth_of(fold), lists, seed))
    values = {
        name: float(value) for name, measure in measures.items() if (value := measure.value) is not None
    }
    return {**values, ROUNDED: rounded_score([measures])} if rounded else values


@dataclass
class Rerunner:
    """Runs an entry's model on one fold after another. `entry` is a private copy, and `work` a private folder. Nothing
    is built until a fold needs it.

    The environment is built in `home`, where a later `Rerunner` of the same `subject` finds it.
    """

    entry: Path
    data: Dataset
    work: Path
    settings: Settings
    scoring: Scoring
    say: Callable[[str], None]
    home: Path
    subject: str

    def score(self, fold: Fold, seed: int, *, seconds_used: float) -> FoldScores:
        """Raises `EntryFailed` unless the entry gives lists within what is left of its run's time."""
        environment = self._environment
        kit = self._kit
        limits = self.settings.limits
        with tempfile.TemporaryDirectory(dir=self.work) as name:
            given = Path(name, "fold")
            lists = write_atomic(Path(name, "lists"), b"")
            given.mkdir()
            given.chmod(0o755)
            users = handover.write_fold(fold, given)
            sandbox = Sandbox(
                read_only=[*environment.paths, self.entry, kit, given],
                writable=[lists],
                environment=_variables(environment, kit),
                limits=replace(limits, seconds=max(limits.seconds - seconds_used, 0.01)),
                allow_unconfined=self.settings.allow_unconfined,
            )
            self._check_hidden(sandbox)
            driver = [environment.python, str(kit / "drive.py"), str(kit / "tables"), str(given), str(lists)]
            outcome = sandbox.run(in_a_copy(self.entry, driver))
            if not outcome.ok:
                reason = limits.describe(outcome.breach) if outcome.breach else outcome.reason
                raise EntryFailed(f"It {reason}.", outcome.tail())
            predictions = handover.read_lists(lists, len(users), len(self.data.tables.item_ids))
        if predictions is None:
            raise EntryFailed(
                f"Its {SCRIPT} gave no model to evalrs.submit or EvalRSRunner.evaluate.", outcome.tail()
            )
        values = score_lists(fold, seed, predictions, self.scoring.tests, rounded=self.scoring.rounded)
        return FoldScores(values, len(users), outcome.seconds)

    @cached_property
    def _environment(self) -> Environment:
        """The entry's Python environment, built on first use."""
        base = existing_environment(self.settings.python)
        if not (self.entry / SCRIPT).is_file():
            raise EntryFailed(f"It has no {SCRIPT} in its top folder.")
        try:
            needs = read_requirements(self.entry, self.settings.requirements)
        except InputError as error:
            raise EntryFailed("Its requirements cannot be read.", str(error)) from error
        if not needs:
            return base
        record = self.home / "built.json"
        venv = self.home / "venv"
        online = self.settings.build_online
        made_of = {
            "of": [self.subject, str(venv), base.python, online, *own_requirements(needs)],
        }
        if read_record(record) == made_of and venv.is_dir() and venv.resolve() == venv:
            return built_in(self.home, base)
        self.say("Installing the entry's requirements")
        record.unlink(missing_ok=True)
        unconfined = self.settings.allow_unconfined
        built = build_environment(
            self.entry, needs, self.home, base, online=online, allow_unconfined=unconfined
        )
        write_record(record, made_of)
        return built

    @cached_property
    def _kit(self) -> Path:
        """The tables, and our own code: a copy, so that nothing that lies beside it comes along."""
        kit = self.work / "kit"
        ours = Path(__file__).resolve().parents[3]
        for package in ("evalrs", "evaluation"):
            shutil.copytree(ours / package, kit / package)
        (kit / "drive.py").write_text("from evalrs.hosting.verify.driver import main\n\nmain()\n")
        (kit / "tables").mkdir()
        handover.write_tables(self.data, kit / "tables")
        for path in (kit, *kit.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        return kit

    def _check_hidden(self, sandbox: Sandbox) -> None:
        for path in (cache_directory(), self.work):
            if sandbox.shows(path):
                raise InputError(
                    f"{path} lies among the libraries that the sandbox shows, so an entry could read it. "
                    "Set EVALRS_CACHE and TMPDIR to other folders."
                )


def environment_notes(entry: Path, override: Sequence[str] | None) -> list[str]:
    if override is not None:
        given = printable(", ".join(override)) or "the libraries of --python"
        return [f"With --requirements, these replaced the entry's own requirements: {given}."]
    if requirements_file(entry) is None:
        return ["With no requirements.txt, it ran on the libraries of --python. A Dockerfile is not built."]
    try:
        ignored = read_requirements(entry).ignored
    except InputError:
        return []
    return [f"These settings in its requirements were ignored: {', '.join(ignored[:10])}."] if ignored else []


def _variables(environment: Environment, kit: Path) -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if _PROCESSOR_SETTINGS.fullmatch(name)},
        **_PLACEHOLDERS,
        "PATH": f"{Path(environment.python).parent}:{os.defpath}",
        "PYTHONPATH": str(kit),
        "PYTHONUNBUFFERED": "1",
        "MPLBACKEND": "Agg",
    }
