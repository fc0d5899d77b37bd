"""The stopping rule for a search that has no budget."""

from islands.learning.pairs.scan import PairScan
from islands.learning.search.island import MIN_REAL_GAIN
from islands.running.runtime.progress import Progress

_PATIENCE_EPOCHS = 60
_PATIENCE_DESCENTS = 50
# If perturbing the whole graph has led back to the best graph this many times, there is probably
# nothing better to find, and the search waits for fewer epochs.
_CONVINCING_RETURNS = 20
_PATIENCE_EPOCHS_IF_CONVINCED = 2
MAX_SCAN_WORK = 5e9  # for each rank; about five seconds


def note_score(progress: Progress, score: float, descents: float) -> None:
    """Record in `progress` when the best score last rose by more than `MIN_REAL_GAIN`.

    `score` is the best of all islands, and `descents` the most that any island has completed.
    """
    last = progress.gain_score
    if score > -float("inf") and (last is None or score - last > MIN_REAL_GAIN):
        progress.gain_score = score
        progress.gain_epoch = progress.epoch
        progress.gain_descents = descents
    # The count can fall when a run resumes with new islands.
    progress.gain_descents = min(progress.gain_descents, descents)


def has_stalled(progress: Progress, descents: float, returns: float) -> bool:
    """Return whether the second half of the run, and a margin more, has brought no real gain.

    `returns` is the islands' mean number of descents since the last gain that perturbed the whole
    graph and came back to the best score.
    """
    is_convinced = returns >= _CONVINCING_RETURNS
    patience = _PATIENCE_EPOCHS_IF_CONVINCED if is_convinced else _PATIENCE_EPOCHS
    return (
        progress.epoch >= 2 * progress.gain_epoch + patience
        and descents >= progress.gain_descents + _PATIENCE_DESCENTS
    )


def waits_for_scan(scan: PairScan) -> bool:
    """Return whether a search that has stalled goes on, because its pair scan will soon be done."""
    return 0 < scan.work_left <= MAX_SCAN_WORK or scan.has_just_ended
