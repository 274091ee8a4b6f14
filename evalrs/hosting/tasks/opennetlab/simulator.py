"""A simulated call, packet by packet: a trace, the bottleneck link that follows it, and a paced sender."""

import random
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from evalrs.hosting.tasks.bundle import Bundle, Document
from evalrs.hosting.tasks.opennetlab.network import IDEAL_RATE, Packet
from evalrs.seeds import generator

# Each number's least and greatest value, and its unit.
_RANGES = {
    "duration": (0, 1e9, "ms"),
    "capacity": (0, 1e9, "kbit/s"),
    "loss": (0, 1, "a share, not a percentage"),
    "rtt": (0, 1e6, "ms"),
    "jitter": (0, 1e6, "ms"),
    "ideal_rate": (0.001, 1e9, "bytes/ms"),
    "ideal_vmaf": (1, 100, "VMAF"),
    "ideal_dnsmos": (1, 5, "MOS"),
}

QUEUE_BYTES = 112_500

INTERVAL_MS = 200
START_RATE = 300e3
MIN_RATE = 10e3
MAX_RATE = 50e6  # bit/s, headers included
HEADER_BYTES = 24
MIN_PAYLOAD = 100
MAX_PAYLOAD = 1200
SSRC = 1
_PACING_MS = 20
_SHORTEST_CALL_MS = 60_000
_LONGEST_CALL_MS = 600_000

# Given the packets, one or more, that arrived since it was last asked, an estimate in bit/s.
Estimate = Callable[[list[Packet]], float]


class Step(NamedTuple):
    """A stretch of a trace during which the link does not change."""

    duration: float
    capacity: float
    loss: float = 0.0
    rtt: float = 0.0
    jitter: float = 0.0


@dataclass(frozen=True)
class Scenario:
    """A trace of a link, with the best scores that it allows."""

    name: str
    steps: tuple[Step, ...]
    ideal_rate: float = IDEAL_RATE
    ideal_vmaf: float | None = None
    ideal_dnsmos: float | None = None


def read_scenarios(bundle: Bundle) -> list[Scenario]:
    """Every .json file, in name order. A lone file counts whatever its name."""
    names = bundle.names if len(bundle.names) == 1 else bundle.ending_in(".json")
    if not names:
        raise bundle.fault("it holds no scenario. Put a .json trace in it.")
    return [read_scenario(bundle.document(name, limit=16 << 20)) for name in names]


def read_scenario(document: Document) -> Scenario:
    record = document.parse_json(document.text())
    uplink = record.get("uplink") if isinstance(record, dict) else None
    pattern = uplink.get("trace_pattern") if isinstance(uplink, dict) else None
    if not isinstance(pattern, list):
        raise document.fault("it has no list uplink.trace_pattern. Check that it is a scenario.")
    steps = tuple(_step(document, number, entry) for number, entry in enumerate(pattern, 1))
    if sum(step.duration * step.capacity for step in steps) < 1:
        raise document.fault("the link never carries anything. Give some step a duration and a capacity.")
    ideals = _numbers(document, "", record, ("ideal_rate", "ideal_vmaf", "ideal_dnsmos"))
    return Scenario(str(PurePosixPath(document.name).with_suffix("")), steps, **ideals)


def _step(document: Document, number: int, entry: object) -> Step:
    place = f"in step {number} of trace_pattern, "
    values = _numbers(document, place, entry, Step._fields) if isinstance(entry, dict) else {}
    for key in ("duration", "capacity"):
        if key not in values:
            raise document.fault(f"{place}{key} is missing. Give it in {_RANGES[key][2]}.")
    return Step(**values)


def _numbers(
    document: Document, place: str, record: Mapping[str, Any], keys: tuple[str, ...]
) -> dict[str, float]:
    values = {}
    for key in keys:
        if record.get(key) is None:
            continue
        low, high, unit = _RANGES[key]
        try:
            values[key] = float(str(record[key]))
        except ValueError:
            values[key] = float("nan")
        if not low <= values[key] <= high:
            raise document.fault(
                f"{place}{key} is not a number from {low:g} to {high:,.0f} ({unit}). Correct it."
            )
    return values


class Link:
    """Time is in ms. Packets are served in order, at the capacity of each instant.

    A served packet is lost with its step's `loss`. Otherwise it arrives after half the `rtt` and a uniform
    share of the `jitter`, but never before the packet ahead of it.
    """

    def __init__(self, steps: Sequence[Step], *, seed: int) -> None:
        self._steps = [step for step in steps if step.duration > 0]
        self._starts = [0.0, *accumulate(step.duration for step in self._steps)]
        self._carried = [0.0, *accumulate(step.duration * step.capacity / 8 for step in self._steps)]
        # Python promises the same random() from the same seed in every version, which numpy does not.
        self._random = random.Random(int(generator(seed, "opennetlab").bit_generator.random_raw())).random
        self._booked = 0.0  # the point on the curve of carried bytes at which the queue runs empty
        self._last_arrival = 0.0

    def step_at(self, time: float) -> Step:
        return self._steps[bisect_right(self._starts, time % self._starts[-1]) - 1]

    def send(self, time: float, size: int) -> float | None:
        """Return when a packet that is sent now arrives, or None if it is lost. Calls must come in order of time."""
        # Drawn for every packet, so that the n-th packet of every estimator has the same random draws.
        loss_draw = self._random()
        wobble = self._random()
        carried = self._carried_by(time)
        booked = max(self._booked, carried) + size
        if booked - carried > QUEUE_BYTES:
            return None
        self._booked = booked
        served, step = self._time_of(booked)
        if loss_draw < step.loss:
            return None
        self._last_arrival = max(self._last_arrival, served + step.rtt / 2 + wobble * step.jitter)
        return self._last_arrival

    def _carried_by(self, time: float) -> float:
        """The bytes that the link could have carried since the start."""
        loops, rest = divmod(time, self._starts[-1])
        place = bisect_right(self._starts, rest) - 1
        within = (rest - self._starts[place]) * self._steps[place].capacity / 8
        return loops * self._carried[-1] + self._carried[place] + within

    def _time_of(self, carried: float) -> tuple[float, Step]:
        """The first instant by which the link could have carried so many bytes."""
        loops, rest = divmod(carried, self._carried[-1])
        if rest == 0:
            loops = loops - 1
            rest = self._carried[-1]
        place = bisect_left(self._carried, rest) - 1
        step = self._steps[place]
        within = (rest - self._carried[place]) * 8 / step.capacity
        return loops * self._starts[-1] + self._starts[place] + within, step


def simulate(
    scenario: Scenario, estimate: Estimate, *, seed: int, seconds: float | None = None
) -> list[Packet]:
    """The packets that arrive before the call ends, timed in whole ms as in a real log.

    By default a call plays its trace once, but lasts at least one minute and at most ten.
    """
    whole_trace = sum(step.duration for step in scenario.steps)
    length = seconds * 1000 if seconds else min(max(whole_trace, _SHORTEST_CALL_MS), _LONGEST_CALL_MS)
    link = Link(scenario.steps, seed=seed)
    sender = Sender(link)
    received: list[Packet] = []
    for now in range(INTERVAL_MS, round(length) + 1, INTERVAL_MS):
        sender.send_until(now)
        arrived = []
        while sender.in_flight and sender.in_flight[0].arrived_ms < now:
            arrived.append(sender.in_flight.popleft())
        received += arrived
        if arrived:  # the real receiver asks only as it handles a packet
            sender.feedback.append((now + link.step_at(now).rtt / 2, estimate(arrived)))
    return received


class Sender:
    """Sends a packet every 20 ms, or more often once packets are full, and less often once they are tiny."""

    def __init__(self, link: Link) -> None:
        self.in_flight: deque[Packet] = deque()
        self.feedback: deque[tuple[float, float]] = deque()  # when each estimate gets here, and its value
        self._link = link
        self._rate = START_RATE
        self._time = 0.0
        self._sequence = 0

    def send_until(self, end: float) -> None:
        while self._time < end:
            while self.feedback and self.feedback[0][0] <= self._time:
                self._rate = min(max(self.feedback.popleft()[1], MIN_RATE), MAX_RATE)
            bytes_per_ms = self._rate / 8000
            payload = min(max(int(bytes_per_ms * _PACING_MS) - HEADER_BYTES, MIN_PAYLOAD), MAX_PAYLOAD)
            arrival = self._link.send(self._time, payload + HEADER_BYTES)
            if arrival is not None:
                self.in_flight.append(Packet(SSRC, self._sequence, int(self._time), int(arrival), payload))
            self._sequence += 1
            self._time += (payload + HEADER_BYTES) / bytes_per_ms
