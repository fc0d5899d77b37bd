"""The interface between the driver and a task, such as a search or a bootstrap."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from bncore.arrays import Floats, Ints
from islands.common.state import State

# Returns the seconds for which the run has been working, summed over all its jobs.
Clock = Callable[[], float]


class Snapshot(NamedTuple):
    """A summary of a task's progress, for display."""

    text: str  # one line for the progress bar or the log
    share_done: float | None  # from 0 to 1, or None if the total is unknown
    facts: dict[str, Any]  # what `islands status` prints


class Task(ABC):
    """A computation that the ranks carry out in short steps, and that can be saved between steps.

    Each step consists of `report`, `step`, `review` and `is_done`, in that order. Every rank calls
    every method, unless its docstring says otherwise. A task takes no decision from the clock, so
    that its result after a given number of steps is reproducible.
    """

    name: str
    # The fraction of the time limit that the task may use. It is 1 only for a run's last task.
    share_of_time: float = 1.0
    # When a run resumes on fewer ranks, this part of each departed rank's state is passed on to a
    # remaining rank. If the name is empty, nothing is passed on.
    inherited_part: ClassVar[str] = ""

    @property
    @abstractmethod
    def announcement(self) -> str:
        """The line that is printed when the task starts."""

    @abstractmethod
    def report(self) -> Sequence[float]:
        """Return the numbers that this rank sends to all ranks before a step."""

    @abstractmethod
    def step(self, clock: Clock) -> None:
        """Do one short piece of work. `clock` is for recording when things happened."""

    @abstractmethod
    def review(self, reports: Floats) -> None:
        """Process, after a step, the reports made before it. `reports` has a row for each rank."""

    @abstractmethod
    def is_done(self) -> str:
        """Return why the task is done, or "" if it is not. All ranks must give the same answer."""

    def cut_short(self) -> None:  # noqa: B027
        """Finish early, because the task's share of the time limit has run out."""

    def best_known(self) -> tuple[Ints, float] | None:
        """Return the arcs and score of the best graph that rank 0 knows, if there is one.

        Only rank 0 calls this, when other ranks cannot be reached, so it must not communicate.
        """
        return None

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """Summarise the progress so far. Only rank 0 calls this."""

    @abstractmethod
    def gather(self) -> None:
        """Collect the results of all ranks into the record that rank 0 keeps."""

    @abstractmethod
    def state(self) -> State:
        """Return everything that this rank needs in order to resume exactly where it is."""

    @abstractmethod
    def restore(self, state: State, inherited: list[State]) -> None:
        """Resume from a checkpoint.

        `state` is what this rank saved, and is empty if the previous job did not have this rank.
        `inherited` holds the `inherited_part` of each departed rank that this one takes over.
        """
