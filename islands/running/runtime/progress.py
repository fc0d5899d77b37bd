"""The status of a run and how far it has come."""

from dataclasses import dataclass

# The statuses of a run. A stopped run is unfinished, and a later job can resume it.
RUNNING = "running"
STOPPED = "stopped"
FINISHED = "finished"

OUT_OF_TIME = "the time limit is reached"  # a reason for finishing, not a status


@dataclass
class Progress:
    """A run's position, which is saved in each checkpoint.

    Every rank keeps a copy, and the copies agree in everything except `seconds`.
    """

    status: str = RUNNING
    reason: str = ""  # why the run stopped or finished
    task: str = ""  # the name of the current task, whose state the checkpoint holds
    ranks: int = 0  # the number of ranks that saved that state
    seconds: float = 0.0  # the time spent in the tasks' steps, across all jobs
    preparation_seconds: float = 0.0  # the time spent analysing the columns and laying them out
    epoch: int = 0  # the number of epochs completed
    # The score, epoch and number of descents at the last substantial improvement. A run without a
    # budget ends when that lies far enough in the past.
    gain_score: float | None = None
    gain_epoch: int = 0
    gain_descents: float = 0.0

    @property
    def total_seconds(self) -> float:
        """The time that counts against `--time-limit`."""
        return self.preparation_seconds + self.seconds
