"""What can be said of an effect where some rows are like none that had one of its levels."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats
from islands.causal.effects.back_door import BackDoor
from islands.causal.effects.intervals import Interval
from islands.causal.regression.design import Predictors
from islands.causal.regression.stack import MAX_TRAINING_ROWS

LEAST_OVERLAP = 0.9  # the share of the rows that must have it, or else it has failed
NOTABLE_SHARE = 0.01  # of rows without it, from which the answer mentions them
_RANGE = (0.01, 0.99)  # the quantiles between which an outcome is taken to lie
_MAX_RULES = 2
_LEAST_GAIN = 0.2  # the share of the variance that a rule must explain to be worth stating


def widened(interval: Interval, fitted: BackDoor, contrast: int, share_without: float) -> Interval:
    """Allow for the share of the rows in which the effect is only extrapolated.

    Where overlap fails, their mean at the level that they never had may be off by the outcome's
    whole range, in the manner of Manski's (1990) bounds. A few such rows are the tail of the rest,
    and their error is taken to vary as much as the rows' effects and residuals together.
    """
    estimate, *ends = interval
    margins = np.abs(np.array(ends) - estimate)
    sample = fitted.sample
    if share_without > 1 - LEAST_OVERLAP:
        seen = sample.outcome[:, sample.is_observed]
        extent = 1.0 if sample.has_states else np.ptp(np.quantile(seen, _RANGE)) or np.ptp(seen)
        margins += share_without * extent
    else:
        residuals = fitted.residuals[:, sample.is_observed]
        spread = np.hypot(fitted.contrasts[contrast].std(axis=1), residuals.std(axis=1))
        margins = np.hypot(margins, 2 * share_without * spread)
    if not sample.has_states:
        return Interval(estimate, estimate - margins[0], estimate + margins[1])
    # A state that none of n rows has may still have a probability of 3 / n, by the rule of three.
    below, above = np.hypot(margins, 3 / sample.n_at_rarer(fitted.ends(contrast)))
    return Interval(*np.clip((estimate, estimate - below, estimate + above), -1, 1))


class Rule(NamedTuple):
    """A condition on one covariate: that it `is` or `is not` a state, or is `<=` or `>` a value."""

    covariate: int
    relation: str
    value: float


def _best_rule(covariates: Predictors, is_member: Bools) -> tuple[float, Rule, Bools] | None:
    """Return the split that best tells the members apart: its R², and the side that has them."""
    centred = is_member - is_member.mean()
    best = None
    for place, (column, _, is_ordered) in enumerate(zip(*covariates, strict=True)):
        values, groups = np.unique(column, return_inverse=True)
        sums, counts = np.bincount(groups, centred), np.bincount(groups)
        if is_ordered:
            sums, counts = sums.cumsum(), counts.cumsum()
        sizes = counts * (1 - counts / len(column))
        gains: Floats = np.square(sums) / sizes.clip(0.5) / (centred @ centred) * ~np.isnan(values)
        split = gains.argmax()
        if gains[split] > (best[0] if best else _LEAST_GAIN):
            is_first = sums[split] > 0
            relation = ((">", "<=") if is_ordered else ("is not", "is"))[int(is_first)]
            holds = column <= values[split] if is_ordered else column == values[split]
            best = gains[split], Rule(place, relation, values[split]), holds == is_first
    return best


def description(covariates: Predictors, is_member: Bools) -> list[Rule]:
    """Return one or two conditions that together mark most of some rows, or none if none do."""
    rules: list[Rule] = []
    rows = np.arange(min(len(is_member), MAX_TRAINING_ROWS))
    for _ in range(_MAX_RULES):
        if not 0 < is_member[rows].mean() < 1:
            break
        if not (found := _best_rule(covariates.take_rows(rows), is_member[rows])):
            break
        # A second bound on the same side only tightens the first.
        is_bound = found[1].relation in (">", "<=")
        rules = [rule for rule in rules if not (is_bound and rule[:2] == found[1][:2])] + [found[1]]
        rows = rows[found[2]]
    return rules
