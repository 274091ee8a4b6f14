"""A simple delay-based estimator: back off when a queue builds, hold, then speed up the longer none has."""

INTERVAL_MS = 200
BACK_OFF = 0.8
HOLD = 10  # intervals: each probe costs delay, so probes must be rare
MAX_QUEUE_MS = 12
GROWTH_STEP = 0.01
MAX_GROWTH = 0.3
MIN_RATE = 30_000


class Estimator:
    """Estimates the bandwidth from the delays of arriving packets."""

    def __init__(self) -> None:
        self.rate = 300_000.0
        self.growth = 0.0
        self.hold = 0
        self.least_delay = float("inf")  # the path's own delay, plus the offset between the two clocks
        self.delays: list[float] = []
        self.bits = 0.0

    def report_states(self, stats: dict[str, float]) -> None:
        delay = stats["arrival_time_ms"] - stats["send_time_ms"]
        self.least_delay = min(self.least_delay, delay)
        self.delays.append(delay)
        self.bits += 8 * (stats["payload_size"] + stats["header_length"] + stats["padding_length"])

    def get_estimated_bandwidth(self) -> int:
        self.rate = max(self._next_rate(), MIN_RATE)
        self.delays = []
        self.bits = 0.0
        return int(self.rate)

    def _next_rate(self) -> float:
        received = self.bits * 1000 / INTERVAL_MS
        # The least of the last few delays follows a queue, and ignores jitter.
        queue = min(self.delays[-3:]) - self.least_delay
        # Even with no queue, a packet takes longer on a slower link.
        one_packet = min(INTERVAL_MS / len(self.delays), MAX_QUEUE_MS)
        if queue > one_packet:
            self.growth = 0.0
            self.hold = HOLD
            return BACK_OFF * min(self.rate, received)
        if self.hold:
            self.hold -= 1
            return self.rate
        self.growth = min(self.growth + GROWTH_STEP, MAX_GROWTH)
        return min(self.rate * (1 + self.growth), 2 * received + 50_000)
