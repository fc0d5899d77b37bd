"""When to checkpoint, and when a run has stopped improving."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from islands.runs.record import Progress, Record

_USUAL_INTERVAL_SECONDS = 60.0
_SHARE_OF_RUN = 0.01
_BYTES_PER_NODE, _SLOW_DISK_BYTES_PER_SECOND = 5000, 1e8

_SMALLEST_GAIN = 1e-5  # as a share of the score
_PATIENCE_EPOCHS, _PATIENCE_DESCENTS = 15, 50


def guess_checkpoint_seconds(record: Record, n_islands: int) -> float:
    """A cautious guess, for use until a checkpoint has been timed."""
    codes = record.problem.dataset.codes
    return (codes.size + _BYTES_PER_NODE * len(codes) * n_islands) / _SLOW_DISK_BYTES_PER_SECOND


class CheckpointTimer:
    def __init__(self, interval: float | None, expected_cost: float) -> None:
        self._interval, self.cost = interval, expected_cost
        self._measured_cost, self._last = 0.0, time.monotonic()

    @property
    def is_due(self) -> bool:
        usual = max(_USUAL_INTERVAL_SECONDS, self._measured_cost / _SHARE_OF_RUN)
        return time.monotonic() - self._last >= (self._interval or usual)

    @contextmanager
    def timing(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._last = time.monotonic()
        self.cost = self._measured_cost = self._last - started


def note_score(progress: Progress, score: float, descents: float) -> None:
    """Record the best score of all islands, and the descents that the busiest has made."""
    last = progress.gain_score
    if score > -float("inf") and (last is None or score - last > _SMALLEST_GAIN * abs(last)):
        progress.gain_score, progress.gain_epoch = score, progress.epoch
        progress.gain_descents = descents
    # Islands that are new since a resume have made fewer.
    progress.gain_descents = min(progress.gain_descents, descents)


def has_stalled(progress: Progress, descents: float) -> bool:
    """Whether the second half of the run has gained nothing worth having."""
    return (
        progress.epoch >= 2 * progress.gain_epoch + _PATIENCE_EPOCHS
        and descents >= progress.gain_descents + _PATIENCE_DESCENTS
    )
