"""Charts of a variable against one continuous parent, with the others at their baseline.

A curve has its 95% interval, and dots for the rows in groups along the parent. The rows have other
parents too, so a dot is as far from the curve as its group is from what the model expects of it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.rows import MISSING
from islands.model.families.coefficients import DRAW
from islands.model.families.family import Family
from islands.model.families.terms import ColumnDict
from islands.model.normal import normal_quantile
from islands.reporting import charts
from islands.reporting.charts import Fields, at_levels, chart, layer
from islands.reporting.labels import label_of
from islands.reporting.subject import MIN_GROUP, Sample, Subject

_DRAWS = 400
_LEVELS = [0.05, 0.5, 0.95]
_ONE_DEVIATION = [0.1587, 0.8413]
_ROWS_PER_GROUP = 50  # on average, at least
_INTERVAL = "95% interval"


def _groups(values: Floats, max_groups: int) -> list[Ints]:
    """Split the places of some values into groups of neighbours, and keep equal values together."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    rest = charts.without_heap(ordered)
    n_groups = min(max_groups, len(rest) // _ROWS_PER_GROUP + 1)
    firsts = at_levels(rest, np.arange(n_groups) / n_groups)
    heap = np.setdiff1d(ordered, rest)
    starts = [*np.searchsorted(ordered, [*firsts, *heap]), *np.searchsorted(ordered, heap, "right")]
    return [group for group in np.split(order, np.unique(starts)) if len(group) >= MIN_GROUP]


def _is_more_than_a_line(family: Family, parent: int) -> bool:
    """Return whether a parent has a spline, or changes the spread."""
    bends = any(predictor.is_flexible_in(parent) for predictor in family.predictors.values())
    return bends or family.changes_spread(parent)


class Curves:
    """The charts of a family that has continuous parents."""

    def __init__(self, subject: Subject, baseline: ColumnDict) -> None:
        self._subject = subject
        self._baseline = baseline
        self._rows = "rows, adjusted" if len(baseline) > 1 else "rows"

    def along(self, parent: int) -> list[Fields]:
        """Return the charts against a parent."""
        subject = self._subject
        family = subject.family
        own = subject.variable
        if not (subject.detail.charts_lines or _is_more_than_a_line(family, parent)):
            return []
        if own.states:
            names = {state: label_of(own.states[state]) for state in subject.charted_states}
            return self._of_shares(parent, names, subject.sample.own)
        found = self._of_values(parent)
        if (point_mass := subject.continuous.point_mass) is not None:
            is_mass = subject.sample.own == point_mass
            found += self._of_shares(parent, {1: f"{point_mass:g}"}, is_mass.astype(int))
        # A parent may have one value in all the rows that a chart is about.
        return [own for own in found if len(set(own["x"]["values"])) > 1]

    @cached_property
    def _drawn(self) -> Any:
        assert self._subject.training
        return self._subject.training.uncertainty().drawn(_DRAWS, np.random.default_rng(0))

    def _at(self, parent: int, values: Floats) -> ColumnDict:
        return self._baseline | {parent: values}

    def _interval(
        self, parent: int, x: Floats, measure: Callable[[Any, ColumnDict], Floats]
    ) -> Floats:
        """Return the 95% interval of a measure of the family, with its ends on the last axis."""
        columns = self._at(parent, np.repeat(x, _DRAWS))
        values = measure(self._drawn, columns | {DRAW: np.tile(np.arange(_DRAWS), len(x))})
        by_draw = values.reshape(*values.shape[:-1], len(x), _DRAWS)
        return at_levels(np.sort(by_draw), [0.025, 0.975])

    def _grouped(self, parent: int, sample: Sample) -> tuple[list[Ints], Floats]:
        """Return groups of the rows in which a parent was observed, and its median in each."""
        training = self._subject.training
        if not training:
            return [], np.zeros(0)
        column = sample.parents[parent]
        seen = np.flatnonzero(training.rows.status[parent, sample.rows] & MISSING == 0)
        found = _groups(column[seen], self._subject.detail.n_groups) if len(seen) else []
        groups = [seen[group] for group in found]
        return groups, np.array([column[group[len(group) // 2]] for group in groups])

    def _x_axis(self, parent: int, sample: Sample) -> tuple[Fields, Floats]:
        """Return the axis of a parent, and the points on it, which lie where the rows do."""
        subject = self._subject
        values = sample.parents[parent] if len(sample.rows) else subject.columns[parent]
        span = charts.span_of(values)
        points = span.points(subject.detail.n_points)
        if (distinct := charts.levels_of(values)) is not None:
            # No row holds the curve in place between the values of a count or a rounded column.
            midpoints = distinct[:-1] + np.diff(distinct) / 2
            points = np.unique(distinct[np.searchsorted(midpoints, points)])
        return span.axis(subject.label(parent)), points

    def _of_shares(self, parent: int, names: dict[int, str], states: Ints) -> list[Fields]:
        """Return the chart of the named states' probabilities. `states` are the sample's own."""
        subject = self._subject
        family = subject.family
        axis, x = self._x_axis(parent, subject.sample)
        shown = list(names)
        layers = []
        if subject.training:
            ends = self._interval(parent, x, lambda fit, columns: fit.probabilities(columns)[shown])
            for colour, (low, high) in enumerate(ends.swapaxes(1, 2)):
                name = "" if colour else _INTERVAL
                layers.append(layer("band", name, low=low, high=high, colour=colour, of="interval"))
        curves = family.probabilities(self._at(parent, x))
        for colour, state in enumerate(shown):
            name = names[state] if len(shown) > 1 else "model"
            layers.append(layer("line", name, y=curves[state], colour=colour))
        groups, middles = self._grouped(parent, subject.sample)
        if groups:
            expected = family.probabilities(subject.sample.parents)
            # Each state's odds are multiplied by the ratio of its rows to those that were expected.
            counts = [np.bincount(states[group], minlength=len(expected)) for group in groups]
            ratios = np.array(counts) / [expected[:, group].sum(axis=1) for group in groups]
            dots = family.probabilities(self._at(parent, middles)) * np.nan_to_num(ratios.T)
            for colour, own in enumerate(dots[shown] / dots.sum(axis=0)):
                name = "" if colour else self._rows
                layers.append(layer("dots", name, x=middles, y=own, colour=colour))
        event = f"P({subject.label()} = {names[shown[0]]})"
        title = event if len(shown) == 1 else f"States of {subject.label()}"
        y_axis = charts.share_axis("probability", layers)
        return [chart(f"{title} against {subject.label(parent)}", axis, x, y_axis, layers)]

    def _of_values(self, parent: int) -> list[Fields]:
        """Return the chart of the median and the central 90%, and of a spread that changes."""
        subject = self._subject
        family = subject.continuous
        axis, x = self._x_axis(parent, subject.rest)
        scores = normal_quantile(np.array(_LEVELS))[:, np.newaxis]
        low, median, high = subject.quantiles(scores, self._at(parent, x))
        layers = [layer("band", "90% of values", low=low, high=high, colour=0, of="rows")]
        if subject.training:
            low, high = self._interval(
                parent,
                x,
                lambda fit, columns: subject.quantiles(scores[1], columns, fit.without_point_mass),
            ).T
            layers.append(layer("band", _INTERVAL, low=low, high=high, colour=0, of="interval"))
        layers.append(layer("line", "median", y=median, colour=0))
        middle = float(np.median(median))
        groups, middles = self._grouped(parent, subject.rest)
        by_group = [np.sort(subject.scores[group]) for group in groups]
        if groups:
            levels = np.array([at_levels(own, _LEVELS) for own in by_group])
            low, median, high = subject.quantiles(levels.T, self._at(parent, middles))
            name = f"{self._rows}: median and 90%"
            layers.append(layer("dots", name, x=middles, y=median, low=low, high=high))
        name = subject.label()
        half = family.resolution / 2  # the rows cannot show anything finer
        y_axis = charts.height_axis(name, layers, middle, [middle - half, middle + half])
        against = f"against {subject.label(parent)}"
        if family.point_mass is not None:
            against = f"other than {family.point_mass:g}, {against}"
        found = [chart(f"{name} {against}", axis, x, y_axis, layers)]
        if family.changes_spread(parent):
            y_axis, layers = self._of_spread(parent, x, middles, by_group)
            found.append(chart(f"Spread of {name} {against}", axis, x, y_axis, layers))
        return found

    def _of_spread(
        self, parent: int, x: Floats, middles: Floats, scores: list[Floats]
    ) -> tuple[Fields, list[Fields]]:
        """Return the axis and layers of a spread, given the sorted scores of each group of rows."""
        family = self._subject.rest_family
        assert family.equation

        def spread(fit: Any, columns: ColumnDict) -> Floats:
            equation = fit.without_point_mass.equation
            return family.transform.scale * np.asarray(equation.spread(columns))

        layers = []
        if self._subject.training:
            low, high = self._interval(parent, x, spread).T
            layers.append(layer("band", _INTERVAL, low=low, high=high, colour=0, of="interval"))
        line = spread(family, self._at(parent, x))
        layers.append(layer("line", "model", y=line, colour=0))
        if scores:
            # Quantiles measure a group's spread, as a few outliers would decide its variance.
            ends = np.array([[-1.0, 1.0], *(at_levels(own, _ONE_DEVIATION) for own in scores)])
            noise = family.equation.noise(ends)
            widths = noise[:, 1] - noise[:, 0]
            dots = spread(family, self._at(parent, middles)) * widths[1:] / widths[0]
            layers.append(layer("dots", self._rows, x=middles, y=dots))
        title = f"SD of {family.transform.quantity(self._subject.label())}"
        return charts.height_axis(title, layers, float(np.median(line)), [0]), layers
