"""How far a run has come. Every rank keeps a copy, and they agree but for the clock."""

from dataclasses import dataclass

RUNNING, STOPPED, FINISHED = "running", "stopped", "finished"
OUT_OF_TIME = "the time limit is reached"


@dataclass
class Progress:
    status: str = RUNNING
    reason: str = ""
    task: str = ""  # the one in hand, whose state the checkpoint has for each of `ranks`
    ranks: int = 0
    seconds: float = 0.0
    epoch: int = 0
    # The last gain that was large enough to count against stopping.
    gain_score: float | None = None
    gain_epoch: int = 0
    gain_descents: float = 0.0
