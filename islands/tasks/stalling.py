"""When a run with no budget has stopped improving."""

from islands.runtime.progress import Progress

_SMALLEST_GAIN = 1.0  # nats: a share of the score would depend on units and on unrelated columns
_PATIENCE_EPOCHS, _PATIENCE_DESCENTS = 60, 50
# Where reheating the whole graph keeps leading back to the best, there is little else to find.
_CONVINCING_RETURNS, _PATIENCE_EPOCHS_IF_CONVINCED = 20, 2


def note_score(progress: Progress, score: float, descents: float) -> None:
    """Record the best score of all islands, and the descents that the busiest has made."""
    last = progress.gain_score
    if score > -float("inf") and (last is None or score - last > _SMALLEST_GAIN):
        progress.gain_score, progress.gain_epoch = score, progress.epoch
        progress.gain_descents = descents
    # Islands that are new since a resume have made fewer.
    progress.gain_descents = min(progress.gain_descents, descents)


def has_stalled(progress: Progress, descents: float, returns: float) -> bool:
    """Whether the second half of the run has gained nothing worth having."""
    is_convinced = returns >= _CONVINCING_RETURNS
    patience = _PATIENCE_EPOCHS_IF_CONVINCED if is_convinced else _PATIENCE_EPOCHS
    return (
        progress.epoch >= 2 * progress.gain_epoch + patience
        and descents >= progress.gain_descents + _PATIENCE_DESCENTS
    )
