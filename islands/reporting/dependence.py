"""How a variable depends on its parents, as notes, tables and charts for the page to show.

A table has the headings `given` and `outputs`, and `rows` with a cell for each heading.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.transform import Transform
from islands.model.families.family import Continuous, Equation, Family
from islands.model.families.terms import ColumnDict, Effects, Line, Predictor, cell_of
from islands.model.normal import normal_quantile
from islands.reporting.charts import at_levels, levels_of, rounded
from islands.reporting.curves import Curves
from islands.reporting.subject import Subject, commonest

_ROWS_AT_FIRST = 32  # on the page. A longer table begins with its commonest combinations
_LEVELS = np.array([0.05, 0.5, 0.95])


class _Combinations(NamedTuple):
    """The commonest combinations of the states of some categorical parents."""

    codes: ColumnDict
    labels: list[list[str]]
    counts: Ints  # of the rows that have each


def _quantiles(family: Continuous, columns: ColumnDict) -> Floats:
    """Return the 5%, 50% and 95% quantiles, of shape (3, rows), as `predict` gives them."""
    quantiles = family.quantile(normal_quantile(_LEVELS)[:, np.newaxis], columns)
    return family.recorded(quantiles, quantiles[1])


class Dependence:
    """The description of one variable's family.

    The tables and charts of a regression vary one parent at a time. The others stay at a baseline:
    the mean of each continuous parent, the median of a count or a rounded one, and the commonest
    state of each categorical one.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._variables = subject.variables
        self._own = subject.variable
        self._columns = subject.columns
        self._is_own_row = ~subject.training.rows.is_set(subject.node) if subject.training else None
        self._states = subject.states
        self._baseline: ColumnDict = {}
        self._notes: list[str] = []
        self._tables: list[dict[str, Any]] = []
        if len(self._states) < len(self._own.states):
            self._notes.append(f"These are the commonest of its {len(self._own.states):,} states.")

    def describe(self) -> dict[str, Any]:
        """Return the notes, tables and charts."""
        family = self._subject.family
        if family.identity:
            formula = family.identity.formula([variable.name for variable in self._variables])
            self._notes.append(f"It is derived from other columns: {self._own.name} = {formula}.")
        elif family.table is not None:
            self._add_probabilities(family.parents, family.table)
        else:
            self._choose_baseline(family)
            if family.continuous:
                self._add_continuous(family.continuous)
            elif family.log_odds:
                self._add_logistic(family.log_odds)
            else:
                self._add_shares(family)
        curves = Curves(self._subject, self._baseline)
        charts = [
            chart
            for parent in sorted(self._baseline)
            if not (self._variables[parent].states or self._variables[parent].is_hidden)
            for chart in curves.along(parent)
        ]
        return {"notes": list(dict.fromkeys(self._notes)), "tables": self._tables, "charts": charts}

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
        cells = commonest(occurrences, self._subject.detail.n_combinations, _ROWS_AT_FIRST)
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

    def _choose_baseline(self, family: Family) -> None:
        """Set each parent's baseline, by the last of the terms in which it appears."""
        means = (own for own in family.predictors.values() if own is not family.spread_predictor)
        terms = [term for predictor in means for term in predictor.terms]
        for parent in sorted(set(family.parents).difference(*(term.parents for term in terms))):
            own = self._variables[parent]
            shape = (len(own.states),)
            terms.append(
                Line([parent], own.transform) if own.transform else Effects([parent], shape)
            )
        conditions: dict[int, str] = {}
        for term in terms:
            if isinstance(term, Effects):
                codes, labels, counts = self._combinations(term.parents)
                top = int(counts.argmax())
                self._baseline |= {parent: own[[top]] for parent, own in codes.items()}
                conditions |= dict(zip(term.parents, labels[top], strict=True))
            elif isinstance(term, Line):
                centre = term.transform.invert(np.zeros(1))
                values = self._subject.sample.parents[term.parents[0]]
                if levels_of(values) is not None:
                    centre = at_levels(np.sort(values), [0.5])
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
        rows = [[title, *rounded(transform.centre + transform.scale * baseline)]]
        for term in predictor.split()[1].terms:
            first, second = self._names(term.parents)
            self._notes.append(f"The effect of {second} depends on {first}.")
        steps = []
        # Slopes come first, so that a parent with many states cannot bury them.
        for term in sorted(predictor.terms, key=lambda term: isinstance(term, Effects)):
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
        return rows + [[f"Add for {text}", *rounded(transform.scale * s)] for text, s in steps]

    def _add_table(self, outputs: list[str], rows: list[list[Any]]) -> None:
        self._tables.append({"given": [""], "outputs": outputs, "rows": rows})

    def _add_logistic(self, log_odds: Predictor) -> None:
        states = self._own.states
        outputs = self._states[self._states > 0]
        self._add_table(
            [f"Log odds of {states[state]} against {states[0]}" for state in outputs],
            self._coefficient_rows(log_odds, outputs, Transform()),
        )

    def _add_equation(self, family: Continuous, equation: Equation, remark: str) -> None:
        rows = self._coefficient_rows(equation.location, [0], family.transform)
        deviation = family.transform.scale * np.atleast_1d(equation.spread(self._baseline))
        where = "there" if family.spread_predictor else "about that"
        rows.insert(1, [f"Standard deviation {where}", *rounded(deviation)])
        self._add_table([family.transform.quantity(self._own.name) + remark], rows)
        if equation.is_approximate:
            self._notes.append(
                "The coefficients apply before a monotone map that gives the column its own "
                "distribution, so in the column's units they are approximate."
            )

    def _add_continuous(self, family: Continuous) -> None:
        """Describe any point mass, the equation of the other values, and the distribution."""
        remark = ""
        if family.point_mass is not None and family.log_odds:
            event = f"{self._own.name} = {family.point_mass:g}"
            self._notes.append(
                f"The model has two parts: the probability of {event}, and the other values."
            )
            log_odds = self._coefficient_rows(family.log_odds, [0], Transform())
            self._add_table([f"Log odds of {event}"], log_odds)
            remark = ", among the other values"
        if equation := family.without_point_mass.equation:
            self._add_equation(family, equation, remark)
        if not family.linear_gaussian(()):  # whose equation says all
            self._add_distributions(family)

    def _cases(self, family: Family) -> list[tuple[list[str], ColumnDict]]:
        """Return titles and columns for each state of each parent, or else for the baseline."""
        groups = []
        for parent in family.parents:
            if self._variables[parent].states:
                codes, labels, _ = self._combinations([parent])
                titles = [f"With {self._conditions([parent], own)}" for own in labels]
                groups.append((titles, self._baseline | codes))
        return groups or [(["At the baseline" if family.parents else "All rows"], self._baseline)]

    def _add_shares(self, family: Family) -> None:
        """Add the probabilities of the variable's states, for each state of each parent."""
        rows = []
        for titles, columns in self._cases(family):
            shares = family.probabilities(columns)[self._states].T.round(3).tolist()
            rows += [[title, *own] for title, own in zip(titles, shares, strict=True)]
        outputs = [f"P({self._own.states[state]})" for state in self._states]
        self._tables.append({"given": [""], "outputs": outputs, "areShares": True, "rows": rows})

    def _add_distributions(self, family: Continuous) -> None:
        """Add the distribution in the column's own units, for each state of each parent."""
        rows: list[list[Any]] = []
        for titles, columns in self._cases(family):
            figures = {}
            if family.point_mass is not None:
                heading = f"P({self._own.name} = {family.point_mass:g})"
                figures[heading] = family.probability(1, columns)
            figures["Mean"], figures["Standard deviation"] = family.moments(columns)
            figures["5%"], figures["Median"], figures["95%"] = _quantiles(family, columns)
            cells = [rounded(np.broadcast_to(own, len(titles))) for own in figures.values()]
            rows += map(list, zip(titles, *cells, strict=True))
        self._add_table(list(figures), rows)
