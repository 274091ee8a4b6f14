"""The task: an estimator against simulated links, or a real call."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from evalrs.hosting.sandbox.runner import is_confined
from evalrs.hosting.tasks.base import Column, Sample, Scored, Task
from evalrs.hosting.tasks.bundle import Bundle
from evalrs.hosting.tasks.means import scored_means
from evalrs.hosting.tasks.opennetlab.call import score_call
from evalrs.hosting.tasks.opennetlab.estimator import ENTRY_FILE, check_estimator, entry_file, sandboxed
from evalrs.hosting.tasks.opennetlab.network import MAX_NETWORK_SCORE, WEIGHTS, network_score
from evalrs.hosting.tasks.opennetlab.simulator import Scenario, read_scenarios, simulate
from evalrs.hosting.tasks.options import Options, read_options
from evalrs.io.archive import ArchiveLimits

SIMULATED = "Simulated network score (of 70)"
_CAVEAT = (
    "Simulated and network-only, out of 70: no video or audio is sent. Do not compare it with a real call's."
)
_CODE_LIMITS = ArchiveLimits(max_bytes=256 << 20, max_files=2000, max_ratio=200)
_MEDIA_LIMITS = ArchiveLimits(max_bytes=16 << 30, max_files=2000, max_ratio=1000)


class OpenNetLabOptions(Options):
    """The organizer's settings for the OpenNetLab task."""

    stage: Literal["online", "offline"] | None = Field(
        None, description='"online" runs one scenario, and "offline" all of them'
    )
    scenario: str | None = Field(
        None, description="the online stage's scenario, without .json; by default the first by name"
    )
    seed: int = Field(1, ge=0, description="fixes the link's random loss and jitter")
    call_seconds: float | None = Field(
        None, ge=1, le=600, description="a simulated call's length; by default its trace's, at least 60"
    )
    time_limit: float = Field(
        120, gt=0, description="the seconds by the clock that one simulated call may take"
    )
    allow_unconfined: bool = Field(
        False, description="true runs code with your own rights where there is no sandbox: only for your own"
    )


class OpenNetLab(Task):
    """The task of estimating the bandwidth of a video call."""

    name = "opennetlab"
    summary = "Bandwidth estimation: an estimator on simulated links (network only, of 70), or a real call."
    option_help = OpenNetLabOptions.help()
    task_help = (
        "Write the code that tells a video call how fast to send. It sees each packet that arrives, and estimates "
        "the link's bandwidth. The board runs it on simulated links that you do not see."
    )
    file_help = (
        f"`{ENTRY_FILE}`, alone or in a zip with the files that it needs. It runs with no network. Its class "
        "`Estimator` has two methods:\n\n"
        "- `report_states(stats)` is called for each packet, with `send_time_ms`, `arrival_time_ms`, `payload_type`, "
        "`sequence_number`, `ssrc`, `padding_length`, `header_length` and `payload_size`.\n"
        "- `get_estimated_bandwidth()` is called every 200 ms in which a packet came, and returns bit/s."
    )
    metric_help = {  # noqa: RUF012
        SIMULATED: " + ".join(f"{weight} × {name.lower()}" for name, weight in WEIGHTS.items()) + ".",
        "Delay score": "From 100, if 95% of packets wait in no queue, to 0, if over 5% are 400 ms late.",
        "Rate score": "The rate received, in percent of the scenario's ideal rate; 100 at most.",
        "Loss score": "The percentage of packets that arrive.",
    }
    board_defaults = {  # noqa: RUF012
        "counts": "last",
        "quota_per_day": 3,
        "phases": [
            {"name": "online", "options": {"stage": "online"}},
            {"name": "offline", "rescores": "online", "options": {"stage": "offline"}},
        ],
    }

    def columns(self) -> list[Column]:
        return [Column(name) for name in (SIMULATED, *WEIGHTS)]

    def resolve_options(self, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
        read_options(OpenNetLabOptions, options)
        return dict(options)

    def describe(self, options: Mapping[str, Any]) -> list[str]:
        online = options.get("stage") == "online"
        return [_CAVEAT, "One scenario, for reference." if online else "The mean over all scenarios."]

    def sample_submission(self, options: Mapping[str, Any], public: Path) -> Sample:
        content = (Path(__file__).parent / "example" / ENTRY_FILE).read_bytes()
        return Sample(ENTRY_FILE, content, "It is a working estimator, which you can send as it is.")

    def _shares(self, scored: Scored, options: Mapping[str, Any]) -> dict[str, float]:
        return {name: weight * scored.metrics[name] for name, weight in WEIGHTS.items()}

    def check_reference(self, reference: Path) -> None:
        with Bundle(reference, hidden=True, limits=_MEDIA_LIMITS) as bundle:
            read_scenarios(bundle)

    def check(self, submission: Path, options: Mapping[str, Any]) -> None:
        """Refuse anything but an estimator, since anyone can write a perfect log."""
        with Bundle(submission, limits=_CODE_LIMITS) as bundle:
            check_estimator(bundle)

    def score(self, reference: Path, submission: Path, options: Mapping[str, Any]) -> Scored:
        chosen = read_options(OpenNetLabOptions, options)
        with (
            Bundle(reference, hidden=True, limits=_MEDIA_LIMITS) as hidden,
            Bundle(submission, limits=_MEDIA_LIMITS) as given,
        ):
            scenarios = _select(hidden, chosen)
            is_code = entry_file(given) or (given.ending_in(".py") and not given.ending_in(".log"))
            if chosen.stage or is_code:
                self.check(submission, options)
                return _score_estimator(scenarios, given, reference, chosen)
            if len(scenarios) > 1:
                raise hidden.fault("it holds several scenarios. Name the call's with the option scenario.")
            return score_call(scenarios[0], hidden, given)


def _select(reference: Bundle, options: OpenNetLabOptions) -> list[Scenario]:
    scenarios = read_scenarios(reference)
    if options.stage == "offline":
        return scenarios
    named = [each for each in scenarios if options.scenario in (None, each.name, f"{each.name}.json")]
    if not named:
        raise reference.fault(
            "the option scenario names none of its files. Give a file's name, without .json."
        )
    return named[:1] if options.stage == "online" else named


def _score_estimator(
    scenarios: list[Scenario], code: Bundle, hide: Path, options: OpenNetLabOptions
) -> Scored:
    """Simulate a call on each scenario with the estimator, and average the scores."""
    scores = []
    notes = [_CAVEAT]
    if not is_confined(allow_unconfined=options.allow_unconfined):
        notes.append("The estimator ran with no sandbox, so it could have read the traces.")
    with sandboxed(
        code, hide=hide, seconds=options.time_limit, allow_unconfined=options.allow_unconfined
    ) as estimator:
        for scenario in scenarios:
            with estimator.call() as estimate:
                packets = simulate(scenario, estimate, seed=options.seed, seconds=options.call_seconds)
            scores.append(network_score(packets, ideal_rate=scenario.ideal_rate))
    total = scored_means(
        {SIMULATED: [score.total for score in scores]}, top=MAX_NETWORK_SCORE, ranks=SIMULATED
    )
    parts = scored_means(
        {name: [score.parts()[name] for score in scores] for name in scores[0].parts()}, top=100
    )
    rows = [
        {"Scenario": scenario.name, SIMULATED: score.total, **score.parts()}
        for scenario, score in zip(scenarios, scores, strict=True)
    ]
    scored = Scored(
        total.metrics | parts.metrics, total.intervals | parts.intervals, notes=notes, draws=total.draws
    )
    # A scenario's name often gives its capacity away, and in the online stage a team can still use that.
    return scored if options.stage == "online" else replace(scored, tables={"Scenarios": rows})
