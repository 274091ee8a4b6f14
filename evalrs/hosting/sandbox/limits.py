"""What a confined program may use, and how it ended."""

import math
from dataclasses import dataclass, fields
from typing import Literal

from evalrs.errors import EvalRSError, InputError
from evalrs.io.wording import printable

MIB = 2**20
GIB = 2**30

Breach = Literal["time", "memory", "processes", "output", "disk"]


class SandboxUnavailable(EvalRSError):
    """This machine cannot confine a program."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The time, memory, processes, output and disk that a confined program may use."""

    seconds: float = 3600  # by the clock
    memory: int = 8 * GIB  # of all processes together
    processes: int = 512  # threads count too
    output: int = 64 * MIB  # stdout and stderr together
    disk: int = 2 * GIB  # each of: the scratch folder, /dev/shm, and the writable paths together

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not 0 < value < math.inf:
                raise InputError(f"The limit on {field.name} is {value}. Give a number above 0.")

    def describe(self, breach: Breach) -> str:
        return {
            "time": f"ran for longer than its limit of {self.seconds:.0f} s",
            "memory": f"used more than its {self.memory / MIB:,.0f} MiB of memory",
            "processes": f"started more than its {self.processes} processes and threads",
            "output": f"printed more than its {self.output / MIB:g} MiB",
            "disk": f"filled its {self.disk / MIB:,.0f} MiB of disk",
        }[breach]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a confined program ended. `stdout` and `stderr` are the stranger's bytes. Show them only through `tail`, or
    escaped.
    """

    exit_code: int
    breach: Breach | None
    stdout: bytes
    stderr: bytes
    seconds: float
    limits: Limits

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.breach is None

    @property
    def reason(self) -> str:
        """The end of a sentence whose subject is the program."""
        return self.limits.describe(self.breach) if self.breach else f"ended with exit code {self.exit_code}"

    def tail(self, lines: int = 20) -> str:
        """The end of what it printed on stderr, or else on stdout, with no control characters."""
        text = (self.stderr.strip() or self.stdout.strip())[-4000:].decode(errors="replace")
        return "\n".join(printable(line) for line in text.splitlines()[-lines:])


class Stopped(EvalRSError):
    """The program ended, or was ended, in the middle of a conversation."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"The program {outcome.reason}.\n{outcome.tail()}".strip())
        self.outcome = outcome
