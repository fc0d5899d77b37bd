"""Carry out a plan: each contrast's estimate and interval, with its checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bncore.arrays import Bools, Floats
from islands.causal.effects.back_door import BackDoor, back_door
from islands.causal.effects.extraction import MIN_ROWS, Extractor
from islands.causal.effects.hidden_confounders import front_door, instrumental_slope
from islands.causal.effects.intervals import Estimate, Interval, are_dependent, interval_of
from islands.causal.effects.overlap import LEAST_OVERLAP, NOTABLE_SHARE, Rule, description, widened
from islands.causal.effects.own_family import family_learner
from islands.causal.effects.question import Among, Method, Plan, Question
from islands.causal.effects.row_effects import Heterogeneity
from islands.causal.effects.sensitivity import Benchmark, robustness_value, strongest_confounder
from islands.common.errors import InputError
from islands.model.normal import even_scores, normal_quantile

_MIN_AT_LEVEL = 2  # rows with an outcome, at a state of the cause
_TAILS = (0.025, 0.975)
_N_DRAWS = 1000  # from each estimate, when several are pooled


@dataclass
class Finding:
    """One contrast's effect in some rows."""

    contrast: int
    interval: Interval
    n_rows: int | None = None
    overlap: float = np.nan  # the share of those rows that have it
    is_within_overlap: bool = False  # whether the rows without it were left out
    # What marks the rows without overlap or, if those were left out, the rows that were kept.
    rules: list[Rule] = field(default_factory=list)
    robustness: Floats | None = None

    @classmethod
    def without_interval(cls, contrast: int, value: float, n_outputs: int) -> "Finding":
        """Return an effect that is not estimated: 0 by assumption, or NaN."""
        return cls(contrast, Interval(np.full(n_outputs, value), *np.full((2, n_outputs), np.nan)))


class Estimation:
    """The answer to a question by one plan that needs the rows."""

    def __init__(self, extractor: Extractor, question: Question, plan: Plan) -> None:
        self._problem = extractor.problem
        self.question = question
        self.plan = plan
        self.extract = extractor.extract(question, plan)
        self._sample = self.extract.sample
        self.clusters = self._sample.clusters  # those that the intervals allow for

    @cached_property
    def _fitted(self) -> BackDoor:
        question = self.question
        family = family_learner(self._problem, question, self.plan, self.extract)
        return back_door(self._sample, question.levels, question.is_slope, family)

    def _target_state(self, contrast: int) -> int | None:
        baseline, level = map(int, self.question.ends(contrast))
        return {Among.TREATED: level, Among.UNTREATED: baseline}.get(self.question.among)

    def _has_both_levels(self, contrast: int, rows: Bools) -> bool:
        least = _MIN_AT_LEVEL if self._sample.n_cause_states else MIN_ROWS
        return self._sample.n_at_rarer(self.question.ends(contrast), rows) >= least

    def _adjusted(self, contrast: int) -> Iterator[Finding]:
        """Yield the effect in the rows asked for and, if overlap fails, in those that have it."""
        sample = self._sample
        everywhere = np.ones(sample.n_rows, bool)
        unknown = Finding.without_interval(contrast, np.nan, len(sample.outcome))
        if not self._has_both_levels(contrast, everywhere):
            yield unknown
            return
        state = self._target_state(contrast)
        is_target = everywhere if state is None else sample.cause == state
        has_overlap = self._fitted.has_overlap(contrast, state)
        share = float(np.average(has_overlap, weights=sample.weights * is_target))
        estimate = self._fitted.estimate(contrast, everywhere, state)
        interval = widened(self._interval(estimate), self._fitted, contrast, 1 - share)
        if not share and (sample.n_cause_states or self.question.is_slope):
            interval = unknown.interval  # the covariates determine the cause
        whole = Finding(contrast, interval, int(is_target.sum()), share)
        whole.rules = self._description(~has_overlap, is_target)
        if share >= LEAST_OVERLAP:
            whole.robustness = robustness_value(estimate)
        yield whole
        if share >= LEAST_OVERLAP:
            return
        rows = self._fitted.best_supported(contrast, state)
        if self._has_both_levels(contrast, rows):
            estimate = self._fitted.estimate(contrast, rows, state)
            yield Finding(
                contrast,
                widened(self._interval(estimate), self._fitted, contrast, 0),
                int(np.count_nonzero(is_target & rows)),
                overlap=1.0,
                is_within_overlap=True,
                rules=self._description(rows, is_target),
                robustness=robustness_value(estimate),
            )

    def _description(self, is_member: Bools, is_target: Bools) -> list[Rule]:
        if is_member[is_target].mean() < NOTABLE_SHARE:
            return []
        named = self._sample.covariates.take_variables(range(len(self.extract.columns)))
        return description(named.take_rows(np.flatnonzero(is_target)), is_member[is_target])

    def _interval(self, estimate: Estimate) -> Interval:
        stretches = self.extract.stretches
        if self.clusters is None and stretches is not None and are_dependent(estimate, stretches):
            self.clusters = stretches
        return interval_of(estimate, self.clusters)

    def _unconfounded(self) -> list[Interval]:
        """Return each contrast's interval, by an instrument or the front door."""
        question = self.question
        sample = self._sample
        if question.among is not Among.ALL:
            raise InputError(
                f"--among {question.among} needs a set to adjust for, and the graph's hidden "
                "nodes leave none"
            )
        if self.plan.method is Method.FRONT_DOOR:
            found = front_door(sample, self.extract.through, question.levels, question.is_slope)
            return list(map(self._interval, found))
        if sample.n_cause_states > 2:
            raise InputError(
                "only an instrument identifies this effect, and that needs a cause that is binary "
                "or continuous"
            )
        slope, *ends = instrumental_slope(sample, self.extract.through)
        steps = np.subtract(question.levels[1:], question.levels[0])
        return [Interval(step * slope, *np.sort(step * np.array(ends), axis=0)) for step in steps]

    @cached_property
    def findings(self) -> list[Finding]:
        """The effect of each level but the baseline."""
        if self.plan.method is Method.ADJUSTMENT:
            contrasts = range(len(self.question.levels) - 1)
            return [finding for contrast in contrasts for finding in self._adjusted(contrast)]
        intervals = enumerate(self._unconfounded())
        return [Finding(contrast, own, self._sample.n_rows) for contrast, own in intervals]

    @cached_property
    def benchmark(self) -> Benchmark | None:
        """The strongest confounder that is adjusted for."""
        is_adjusted = self.plan.method is Method.ADJUSTMENT
        return strongest_confounder(self._sample, len(self.extract.columns) * is_adjusted)

    def row_effects(self, contrast: int, output: int) -> tuple[Floats, Floats, list[int]]:
        """Return the effect in each of `extract.everyone`, its overlap, and the modifiers' columns.

        The overlap is 1 or 0, or NaN in a row that the estimate did not use.
        """
        everyone = self.extract.everyone
        *_, finding = (own for own in self.findings if own.contrast == contrast)
        has_overlap = np.full(everyone.n_rows, np.nan)
        if np.isnan(mean := finding.interval.estimate[output]):
            return np.full(everyone.n_rows, np.nan), has_overlap, []
        used = np.searchsorted(everyone.places, self._sample.places)
        find = (
            self._fitted.best_supported if finding.is_within_overlap else self._fitted.has_overlap
        )
        has_overlap[used] = find(contrast)
        is_anchor = has_overlap == 1 if finding.is_within_overlap else ~np.isnan(has_overlap)
        heterogeneity = Heterogeneity(self._fitted, contrast, output)
        effects = heterogeneity.effects(everyone.predictors, is_anchor, everyone.weights, mean)
        columns = self.extract.columns
        return effects, has_overlap, [columns[own] for own in heterogeneity.modifiers(len(columns))]


def with_graph_doubt(finding: Finding, others: Sequence[tuple[Estimation, int]]) -> Finding:
    """Widen an interval to the middle 95% of other graphs' estimates, each with its count."""
    scores = even_scores(_N_DRAWS) / normal_quantile(np.array(_TAILS[1]))
    draws = []
    counts = []
    for estimation, count in others:
        for other in estimation.findings:
            estimate, low, high = other.interval
            is_alike = (other.contrast, other.is_within_overlap) == (
                finding.contrast,
                finding.is_within_overlap,
            )
            if is_alike and np.isfinite(other.interval).all():
                draws.append(estimate + np.outer(scores, high - low) / 2)
                counts.append(count)
    if not draws:
        return finding
    weights = np.repeat(counts, _N_DRAWS)
    ends = np.quantile(np.vstack(draws), _TAILS, axis=0, weights=weights, method="inverted_cdf")
    estimate, low, high = finding.interval
    interval = Interval(estimate, np.minimum(low, ends[0]), np.maximum(high, ends[1]))
    return replace(finding, interval=interval)
