"""How long a run may take, and how one job of it behaves."""

from dataclasses import dataclass

from islands.settings import option, switch, whole
from islands.units import parse_duration


@dataclass(frozen=True)
class Budget:
    """budget (with none, the run ends when it has stopped improving)"""

    epochs: int | None = option(None, whole(1), "N", "epochs, across all jobs")
    time_limit: float | None = option(
        None, parse_duration, "TIME", "search time across all jobs: 20s, 90m, 01:30:00"
    )
    generations: int | None = option(
        None, whole(1), "N", "the name for epochs under --plain, where the default is 400"
    )


@dataclass(frozen=True)
class JobSettings:
    """this job"""

    walltime: float | None = option(
        None, parse_duration, "TIME", "this job's allowance; it stops in time to be resumed"
    )
    checkpoint_every: float | None = option(
        None, parse_duration, "TIME", "default: 60s, or longer if that would cost over 1%"
    )
    quiet: bool = option(False, switch, "", "print only warnings and errors")
