"""The network score of the packets that a call's receiver saw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MAX_DELAY_MS = 400
IDEAL_RATE = 500.0  # bytes/ms
MAX_NETWORK_SCORE = 70.0
WEIGHTS = {"Delay score": 0.2, "Rate score": 0.2, "Loss score": 0.3}


class Packet(NamedTuple):
    """A packet that the receiver saw."""

    ssrc: int
    sequence: int  # counts on past 65,535
    sent_ms: float
    arrived_ms: float
    payload: int


@dataclass(frozen=True)
class NetworkScore:
    """Each part runs from 0 to 100."""

    delay: float
    rate: float
    loss: float

    @property
    def total(self) -> float:
        return sum(WEIGHTS[name] * part for name, part in self.parts().items())

    def parts(self) -> dict[str, float]:
        return dict(zip(WEIGHTS, (self.delay, self.rate, self.loss), strict=True))


def network_score(packets: Iterable[Packet], *, ideal_rate: float = IDEAL_RATE) -> NetworkScore:
    """A call in which nothing arrived scores 0."""
    streams: dict[int, list[Packet]] = {}
    for packet in sorted(packets, key=lambda packet: packet.arrived_ms):
        streams.setdefault(packet.ssrc, []).append(packet)
    if not streams:
        return NetworkScore(0.0, 0.0, 0.0)
    each = list(streams.values())
    return NetworkScore(
        float(np.mean([_delay(stream) for stream in each])), _rate(each, ideal_rate), _loss(each)
    )


def _delay(stream: Sequence[Packet]) -> float:
    """100 × (M − 95th percentile) / (M − minimum), of delays less the first packet's, capped at M."""
    delays = np.array([packet.arrived_ms - packet.sent_ms for packet in stream])
    delays = np.minimum(delays - delays[0], MAX_DELAY_MS)
    return float(100 * (MAX_DELAY_MS - np.percentile(delays, 95)) / (MAX_DELAY_MS - delays.min()))


def _rate(streams: Sequence[Sequence[Packet]], ideal: float) -> float:
    """100 × min(1, mean rate / ideal). A stream that arrived all at one instant has no rate to average."""
    rates = [
        sum(packet.payload for packet in stream) / span
        for stream in streams
        if (span := stream[-1].arrived_ms - stream[0].arrived_ms) > 0
    ]
    return 100 * min(1.0, sum(rates) / len(rates) / ideal) if rates else 0.0


def _loss(streams: Sequence[Sequence[Packet]]) -> float:
    """100 × received / (received + lost). A late packet fills its gap, and a duplicate counts once."""
    numbers = [{packet.sequence for packet in stream} for stream in streams]
    return 100 * sum(map(len, numbers)) / sum(max(seen) - min(seen) + 1 for seen in numbers)
