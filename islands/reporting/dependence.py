"""How a variable depends on its parents, as notes, tables and charts for the page to show.

A table has the headings `given` and `outputs`, and `rows` with a cell for each heading. A chart has
an `xTitle`, a `yTitle`, the points `x`, named `lines`, and perhaps a `band` or `areShares`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.models.families import Continuous, Family, Logistic
from islands.models.normal import log_normal_density, normal_quantile
from islands.models.regression import Regression, TwoPart
from islands.models.terms import Effects, Line, Predictor, Spline, Term, cell_of
from islands.schema.dataset import Variable
from islands.schema.transform import Transform

_MAX_ROWS = 32
_MAX_STATES = 8
_CHART_POINTS = 41
_DRAWN_RANGE = (0.01, 0.99)  # quantiles of the parent
_LEVELS = np.array([0.05, 0.5, 0.95])
_SCORES_FOR_MOMENTS = np.linspace(-6, 6, 601)

_Parents = dict[int, np.ndarray]  # the parents' values in some rows, or in one that serves for all


class _Combinations(NamedTuple):
    """The commonest combinations of the states of some categorical parents."""

    codes: _Parents
    labels: list[list[str]]
    counts: Ints  # of the rows that have each


def _rounded(numbers: Floats) -> list[float | None]:
    """Round to four digits. A slope between extreme units may overflow, and becomes None."""
    return [float(f"{n:.4g}") if math.isfinite(n) else None for n in numbers.tolist()]


def _commonest(counts: Ints, limit: int) -> Ints:
    """Return the places of the largest counts that are not zero, in ascending order of place."""
    found = np.flatnonzero(counts)
    return found if len(found) <= limit else np.sort(np.argsort(-counts, kind="stable")[:limit])


def _quantiles(family: Continuous, columns: _Parents) -> Floats:
    """Return the 5%, 50% and 95% quantiles, of shape (3, rows), as `predict` gives them."""
    quantiles = family.quantile(normal_quantile(_LEVELS)[:, np.newaxis], columns)
    return family.recorded(quantiles, quantiles[1])


def _moments(family: Continuous, columns: _Parents) -> tuple[Floats, Floats]:
    """Return each row's mean and standard deviation, in the variable's own units."""
    weights = np.exp(log_normal_density(_SCORES_FOR_MOMENTS))
    weights /= weights.sum()
    values = family.for_moments(family.quantile(_SCORES_FOR_MOMENTS[:, np.newaxis], columns))
    means = weights @ values
    # hypot does not overflow in extreme units, as a sum of squares would.
    return means, np.hypot.reduce(np.sqrt(weights)[:, np.newaxis] * (values - means))


class Dependence:
    """The description of one variable's family.

    The tables and charts of a regression vary one parent at a time. The others stay at a baseline:
    the mean of each continuous parent, and the commonest state of each categorical one.
    """

    def __init__(
        self,
        variables: list[Variable],
        node: int,
        columns: list[np.ndarray],
        is_own_row: Bools | None,
    ) -> None:
        """`is_own_row` marks the rows that the family was fitted to. None means simulated rows."""
        self._variables = variables
        self._own = variables[node]
        self._columns = columns
        self._is_own_row = is_own_row
        self._baseline: _Parents = {}
        self._notes: list[str] = []
        self._tables: list[dict[str, Any]] = []
        self._charts: list[dict[str, Any]] = []
        self._states = np.arange(len(self._own.states))  # those that are shown
        if len(self._states) > _MAX_STATES:
            self._states = _commonest(np.bincount(columns[node]), _MAX_STATES)
            self._notes.append(f"These are the commonest of its {len(self._own.states):,} states.")

    def describe(self, family: Family | None) -> dict[str, Any]:
        """Return the notes, tables and charts. None stands for a family that was too large."""
        if family is None:
            self._notes.append("Its table of probabilities is too large to be computed.")
        elif family.identity:
            formula = family.identity.formula([variable.name for variable in self._variables])
            self._notes.append(f"It is derived from other columns: {self._own.name} = {formula}.")
        elif family.table is not None:
            self._add_probabilities(family.parents, family.table)
        elif isinstance(family, Logistic):
            self._add_logistic(family)
        else:
            assert isinstance(family, Regression | TwoPart)
            self._add_continuous(family)
        if self._charts and len(self._baseline) > 1:
            self._notes.append("Each chart holds the other parents at the baseline.")
        notes = list(dict.fromkeys(self._notes))
        return {"notes": notes, "tables": self._tables, "charts": self._charts}

    def _combinations(self, parents: list[int]) -> _Combinations:
        """Return the combinations to show, with a note if some are left out."""
        if not parents:
            n_rows = 0 if self._is_own_row is None else self._is_own_row.sum()
            return _Combinations({}, [[]], np.array([n_rows]))
        states = [self._variables[parent].states for parent in parents]
        shape = tuple(map(len, states))
        row_cells = cell_of(self._columns, parents, shape)
        occurrences = np.bincount(row_cells, minlength=math.prod(shape))
        if self._is_own_row is None:
            occurrences += 1  # a combination that was not simulated may still occur
        cells = _commonest(occurrences, _MAX_ROWS)
        if len(cells) < math.prod(shape) and self._is_own_row is None:
            self._notes.append(f"These are the likeliest of {math.prod(shape):,} combinations.")
        elif len(cells) < math.prod(shape):
            n_occurring = np.count_nonzero(occurrences)
            note = f"Of {math.prod(shape):,} combinations, {n_occurring:,} occur"
            if len(cells) < n_occurring:
                note += f", and these are the commonest {len(cells)}"
            self._notes.append(f"{note}.")
        codes = np.unravel_index(cells, shape)
        labels = [
            [own[code] for own, code in zip(states, row, strict=True)]
            for row in zip(*codes, strict=True)
        ]
        own_cells = row_cells if self._is_own_row is None else row_cells[self._is_own_row]
        counts = np.bincount(own_cells, minlength=len(occurrences))
        return _Combinations(dict(zip(parents, codes, strict=True)), labels, counts[cells])

    def _names(self, nodes: Sequence[int]) -> list[str]:
        return [self._variables[node].name for node in nodes]

    def _conditions(self, parents: list[int], labels: list[str]) -> str:
        """Return some parents' states in words, such as "soil = a, seed = b"."""
        return ", ".join(map("{} = {}".format, self._names(parents), labels))

    def _add_probabilities(self, parents: list[int], table: Floats) -> None:
        codes, labels, counts = self._combinations(parents)
        probabilities = np.atleast_2d(table[tuple(codes.values())])[:, self._states].round(3)
        given = self._names(parents)
        if self._is_own_row is not None:
            given.append("Rows")
            labels = [
                [*states, count] for states, count in zip(labels, counts.tolist(), strict=True)
            ]
        rows = zip(labels, probabilities.tolist(), strict=True)
        self._tables.append(
            {
                "given": given,
                "outputs": [f"P({self._own.states[state]})" for state in self._states],
                "areShares": True,
                "rows": [[*cells, *shares] for cells, shares in rows],
            }
        )

    def _choose_baseline(self, terms: list[Term]) -> None:
        """Set each parent's baseline, by the last of the terms in which it appears."""
        conditions: dict[int, str] = {}
        for term in terms:
            if isinstance(term, Effects):
                codes, labels, counts = self._combinations(term.parents)
                top = int(counts.argmax())
                self._baseline |= {parent: own[[top]] for parent, own in codes.items()}
                conditions |= dict(zip(term.parents, labels[top], strict=True))
            elif isinstance(term, Line):
                centre = term.transform.invert(np.zeros(1))
                self._baseline[term.parents[0]] = centre
                conditions[term.parents[0]] = f"{centre.item():.4g}"
        if conditions:
            text = self._conditions(list(conditions), list(conditions.values()))
            self._notes.append(f"The baseline is {text}.")

    def _coefficient_rows(
        self, predictor: Predictor, outputs: Ints | list[int], transform: Transform
    ) -> list[list[Any]]:
        """Return a predictor's value at the baseline, and what each step from there adds.

        The `transform` is the one that standardised the output. A nonlinear term has only a chart.
        """
        baseline = predictor(self._baseline)[0, outputs]
        title = "At the baseline" if self._baseline else "Mean"
        rows = [[title, *_rounded(transform.centre + transform.scale * baseline)]]
        steps = []
        for term in predictor.terms:
            if isinstance(term, Effects):
                codes, labels, _ = self._combinations(term.parents)
                changes = predictor(self._baseline | codes)[:, outputs] - baseline
                is_step = np.any([own != self._baseline[p] for p, own in codes.items()], axis=0)
                for place in np.flatnonzero(is_step):
                    steps.append((self._conditions(term.parents, labels[place]), changes[place]))
            elif line := predictor.line(term.parents[0]):
                parent_transform, slopes = line
                quantity = parent_transform.quantity(self._variables[term.parents[0]].name)
                steps.append((f"each unit of {quantity}", slopes[outputs] / parent_transform.scale))
        return rows + [[f"Add for {text}", *_rounded(transform.scale * s)] for text, s in steps]

    def _add_table(self, outputs: list[str], rows: list[list[Any]]) -> None:
        self._tables.append({"given": [""], "outputs": outputs, "rows": rows})

    def _along(self, parent: int) -> _Parents:
        """Return the baseline, with one continuous parent running over nearly all its range."""
        transform = self._variables[parent].transform
        assert transform
        low, high = transform.standardise(np.quantile(self._columns[parent], _DRAWN_RANGE))
        return self._baseline | {parent: transform.invert(np.linspace(low, high, _CHART_POINTS))}

    def _add_chart(
        self, parent: int, columns: _Parents, lines: dict[str, Floats], **keys: Any
    ) -> None:
        described = [
            {"name": name, "y": np.broadcast_to(y, _CHART_POINTS).tolist()}
            for name, y in lines.items()
        ]
        x_title = self._variables[parent].name
        self._charts.append(
            {"xTitle": x_title, "x": columns[parent].tolist(), "lines": described, **keys}
        )

    def _continuous_parents(self, family: Family) -> list[int]:
        return [parent for parent in family.parents if not self._variables[parent].states]

    def _add_logistic(self, family: Logistic) -> None:
        states = self._own.states
        outputs = self._states[self._states > 0]
        self._choose_baseline(family.predictor.terms)
        self._add_table(
            [f"Log odds of {states[state]} against {states[0]}" for state in outputs],
            self._coefficient_rows(family.predictor, outputs, Transform()),
        )
        for parent in self._continuous_parents(family):
            columns = self._along(parent)
            lines = {
                states[state]: np.exp(family.log_density(np.full(_CHART_POINTS, state), columns))
                for state in self._states
            }
            self._add_chart(parent, columns, lines, yTitle="probability", areShares=True)

    def _add_continuous(self, family: Regression | TwoPart) -> None:
        """Describe a regression, or both parts of a family that has a point mass."""
        two_part = family if isinstance(family, TwoPart) else None
        regression = family.rest if isinstance(family, TwoPart) else family
        mass_terms = two_part.log_odds.terms if two_part else []
        self._choose_baseline([*mass_terms, *regression.predictor.terms])
        heading = regression.response_name(self._own.name, [])
        rows = self._coefficient_rows(regression.predictor, [0], regression.transform)
        deviation = regression.transform.scale * np.atleast_1d(regression.spread(self._baseline))
        where = "at the baseline" if regression.log_spread else "about that"
        rows.append([f"Standard deviation {where}", *_rounded(deviation)])
        if two_part:
            event = f"{self._own.name} = {two_part.point_mass:g}"
            self._notes.append(
                f"The model has two parts: the probability of {event}, and the other values."
            )
            log_odds = self._coefficient_rows(two_part.log_odds, [0], Transform())
            self._add_table([f"Log odds of {event}"], log_odds)
            heading += ", among the other values"
        self._add_table([heading], rows)
        if regression.calibration:
            self._notes.append(
                "The coefficients apply before a monotone map that gives the column its own "
                "distribution, so in the column's units they are approximate."
            )
        is_normal = regression.is_plain and not two_part
        if not is_normal:
            self._add_distributions(family, two_part)
        splines = [term for term in regression.predictor.terms if isinstance(term, Spline)]
        for parent in self._continuous_parents(family):
            if not is_normal or any(parent in spline.parents for spline in splines):
                self._add_continuous_charts(family, two_part, parent)

    def _mass_probability(self, family: TwoPart, columns: _Parents) -> dict[str, Floats]:
        """Return each row's probability of the point mass, under its heading."""
        heading = f"P({self._own.name} = {family.point_mass:g})"
        return {heading: np.exp(family.log_shares(columns)[0])}

    def _add_distributions(self, family: Continuous, two_part: TwoPart | None) -> None:
        """Add the distribution in the column's own units, for each state of each parent."""
        groups = []
        for parent in family.parents:
            if self._variables[parent].states:
                codes, labels, _ = self._combinations([parent])
                titles = [f"With {self._conditions([parent], own)}" for own in labels]
                groups.append((titles, self._baseline | codes))
        if not groups:
            groups.append((["At the baseline" if family.parents else "All rows"], self._baseline))
        rows: list[list[Any]] = []
        for titles, columns in groups:
            figures = self._mass_probability(two_part, columns) if two_part else {}
            figures["Mean"], figures["Standard deviation"] = _moments(family, columns)
            figures["5%"], figures["Median"], figures["95%"] = _quantiles(family, columns)
            cells = [_rounded(np.broadcast_to(own, len(titles))) for own in figures.values()]
            rows += map(list, zip(titles, *cells, strict=True))
        self._add_table(list(figures), rows)

    def _add_continuous_charts(
        self, family: Continuous, two_part: TwoPart | None, parent: int
    ) -> None:
        """Add the mean and the central 90% along a parent, and the probability of a point mass."""
        columns = self._along(parent)
        low, median, high = np.broadcast_to(_quantiles(family, columns), (3, _CHART_POINTS))
        lines = {"mean": _moments(family, columns)[0], "median": median}
        band = {"name": "central 90%", "low": low.tolist(), "high": high.tolist()}
        self._add_chart(parent, columns, lines, yTitle=self._own.name, band=band)
        if two_part:
            lines = self._mass_probability(two_part, columns)
            self._add_chart(parent, columns, lines, yTitle=next(iter(lines)), areShares=True)
