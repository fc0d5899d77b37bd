"""What the driver asks of a task. Every rank calls each method, unless it says otherwise."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from bncore.arrays import Floats, Ints
from islands.state import State

Clock = Callable[[], float]  # the run's seconds, across all its jobs


class Snapshot(NamedTuple):
    text: str
    share_done: float | None
    facts: dict[str, Any]  # for `islands status`


class Task(ABC):
    """Work that the ranks do in short steps. It decides nothing by the clock."""

    name: ClassVar[str]
    share_of_time: ClassVar[float] = 1.0  # of the time limit; a task with less is not the last
    inherited_part: ClassVar[str] = (
        ""  # the part of its state, if any, that a rank that is gone leaves
    )

    @property
    @abstractmethod
    def announcement(self) -> str: ...

    @abstractmethod
    def report(self) -> Sequence[float]:
        """What this rank tells the others before a step."""

    @abstractmethod
    def step(self, clock: Clock) -> None: ...

    @abstractmethod
    def review(self, reports: Floats) -> None:
        """Take in, after a step, the reports that all ranks made before it."""

    @abstractmethod
    def is_done(self) -> str:
        """Why, or nothing if it is not. All ranks must agree."""

    def cut_short(self) -> None:  # noqa: B027
        """Its share of the time limit has run out."""

    def best_known(self) -> tuple[Ints, float] | None:
        """Arcs and their score, if rank 0 has any to save when the others cannot be reached."""
        return None

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """On rank 0 alone."""

    @abstractmethod
    def gather(self) -> None:
        """Bring rank 0's record up to date."""

    @abstractmethod
    def state(self) -> State:
        """All that steers this rank's next step."""

    @abstractmethod
    def restore(self, state: State, inherited: list[State]) -> None:
        """`state` is empty on a rank that the last job did not have."""
