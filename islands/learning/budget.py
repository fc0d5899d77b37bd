"""The options that limit a whole run, and those that apply to a single job of it.

Each class's docstring is the heading of its options in `--help`.
"""

from dataclasses import dataclass

from islands.common.settings import option, switch, whole
from islands.common.units import parse_duration


@dataclass(frozen=True)
class Budget:
    """budget (with none, the run ends when it has stopped improving)"""

    epochs: int | None = option(None, whole(1), "N", "number of epochs, across all jobs")
    time_limit: float | None = option(
        None, parse_duration, "TIME", "search time across all jobs: 20s, 90m, 01:30:00"
    )
    generations: int | None = option(
        None, whole(1), "N", "number of generations under --plain; default: 400"
    )


@dataclass(frozen=True)
class JobSettings:
    """this job"""

    walltime: float | None = option(
        None, parse_duration, "TIME", "time allowed for this job, which saves and stops before then"
    )
    checkpoint_every: float | None = option(
        None, parse_duration, "TIME", "default: 60s, or longer if saving takes over 1% of the time"
    )
    quiet: bool = option(False, switch, "", "print only warnings and errors")
