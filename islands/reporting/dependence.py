"""How a variable depends on its parents, as a table and some curves for the page to show."""

import math
from typing import Any

import numpy as np

from bncore.arrays import Floats, Ints
from islands.models.families import Family, Identity
from islands.models.fitting import Fitter
from islands.models.terms import Effects, Line, Predictor, Spline, cell_of
from islands.schema.dataset import Variable

_MOST_ROWS, _MOST_STATES, _POINTS = 32, 8, 25
_DRAWN_RANGE = (0.01, 0.99)  # quantiles of the parent


def _rounded(numbers: Floats) -> list[float | None]:
    """A slope between extreme units can be past what a float, or JSON, can hold."""
    return [float(f"{n:.4g}") if math.isfinite(n) else None for n in numbers.tolist()]


def _commonest(counts: Ints, most: int) -> Ints:
    """Of those that occur, in their own order."""
    found = np.flatnonzero(counts)
    return found if len(found) <= most else np.sort(np.argsort(-counts, kind="stable")[:most])


class Dependence:
    def __init__(self, fitter: Fitter, variables: list[Variable], node: int) -> None:
        self._columns, self._variables, self._own = fitter.columns, variables, variables[node]
        self._n_rows = fitter.score.n_rows
        self._notes: list[str] = []
        self._states = np.arange(len(self._own.states))
        if len(self._states) > _MOST_STATES:
            self._states = _commonest(np.bincount(fitter.columns[node]), _MOST_STATES)
            self._notes.append(f"These are the commonest of its {len(self._own.states):,} states.")

    def describe(self, family: Family | None) -> dict[str, Any]:
        if family is None:
            return {"notes": ["Its table of probabilities is too large to be worked out."]}
        if identity := family.identity:
            return self._formula(identity)
        if family.table is not None:
            return self._probabilities(family.parents, family.table) | {"notes": self._notes}
        assert family.linear_predictor
        return self._coefficients(family, family.linear_predictor) | {"notes": self._notes}

    def _formula(self, identity: Identity) -> dict[str, Any]:
        formula = identity.formula([variable.name for variable in self._variables])
        return {"notes": [f"It is derived from other columns: {self._own.name} = {formula}."]}

    def _combinations(self, parents: list[int]) -> tuple[Ints, list[tuple[int, ...]], Ints]:
        """The commonest of the parents' states: their cells, their codes and their rows."""
        if not parents:
            return np.zeros(1, np.int64), [()], np.array([self._n_rows])
        shape = tuple(len(self._variables[parent].states) for parent in parents)
        counts = np.bincount(cell_of(self._columns, parents, shape))
        cells = _commonest(counts, _MOST_ROWS)
        if len(cells) < math.prod(shape):
            self._notes.append(
                f"Of {math.prod(shape):,} combinations, {np.count_nonzero(counts):,} occur"
                + f", and these are the commonest {len(cells)}"
                * (counts[cells].sum() < self._n_rows).item()
                + "."
            )
        codes = zip(*(axis.tolist() for axis in np.unravel_index(cells, shape)), strict=True)
        return cells, list(codes), counts[cells]

    def _labels(self, parents: list[int], codes: tuple[int, ...]) -> list[str]:
        return [self._variables[p].states[code] for p, code in zip(parents, codes, strict=True)]

    def _probabilities(self, parents: list[int], table: Floats) -> dict[str, Any]:
        cells, codes, counts = self._combinations(parents)
        chances = table.reshape(-1, len(self._own.states))[cells][:, self._states]
        return {
            "given": [*(self._variables[parent].name for parent in parents), "Rows"],
            "outputs": [f"P({self._own.states[state]})" for state in self._states],
            "areShares": True,
            "rows": [
                [*self._labels(parents, own), count, *shares]
                for own, count, shares in zip(
                    codes, counts.tolist(), chances.round(3).tolist(), strict=True
                )
            ],
        }

    def _coefficients(self, family: Family, predictor: Predictor) -> dict[str, Any]:
        """A baseline, with each parent at its usual, and what each step from there adds."""
        transform = self._own.transform
        outputs = [0] if transform else self._states[self._states > 0]
        unit, origin = (transform.scale, transform.centre) if transform else (1.0, 0.0)
        curved = {term.parents[0] for term in predictor.terms if isinstance(term, Spline)}
        usual: dict[int, np.ndarray] = {}
        steps: list[tuple[str, Floats]] = []
        where, lines = [], []
        for term, coefficients in zip(predictor.terms, predictor.coefficients, strict=True):
            parent = self._variables[term.parents[0]]
            if isinstance(term, Effects):
                cells, codes, counts = self._combinations(term.parents)
                top, names = counts.argmax(), [self._variables[p].name for p in term.parents]
                texts = [
                    ", ".join(map("{} = {}".format, names, self._labels(term.parents, own)))
                    for own in codes
                ]
                usual |= zip(term.parents, np.array(codes[top])[:, np.newaxis], strict=True)
                changes = coefficients[cells] - coefficients[cells[top]]
                steps += [
                    step for step in zip(texts, changes, strict=True) if step[0] != texts[top]
                ]
                where.append(texts[top])
            elif isinstance(term, Line):
                quantity = term.transform.quantity(parent.name)
                usual[term.parents[0]] = term.transform.invert(np.zeros(1))
                lines.append(term.parents[0])
                where.append(f"{quantity} = {term.transform.centre:.4g}")
                if term.parents[0] not in curved:
                    slope = coefficients[0] / term.transform.scale
                    steps.append((f"each unit of {quantity}", slope))
        baseline = f"With {', '.join(where)}" if where else "Mean"
        rows = [[baseline, *_rounded(origin + unit * predictor(usual)[0, outputs])]]
        rows += [[f"Add for {text}", *_rounded(unit * step[outputs])] for text, step in steps]
        if own := family.continuous:
            assert transform
            median, above = transform.standardise(own.quantile(np.array([0.0, 1.0]), usual))
            deviation = np.array([unit * (above - median)])
            rows.append(["Standard deviation about that", *_rounded(deviation)])
            headings = [family.response_name(self._own.name, [])]
        else:
            first = self._own.states[0]
            headings = [f"Log odds of {self._own.states[s]} against {first}" for s in outputs]
        drawn = [parent for parent in lines if parent in curved or not transform]
        if drawn and len(family.parents) > 1:
            self._notes.append("A curve holds the other parents as in the table's first row.")
        curves = [self._curve(family, parent, usual) for parent in drawn]
        return {"given": [""], "outputs": headings, "rows": rows, "curves": curves}

    def _curve(self, family: Family, parent: int, usual: dict[int, np.ndarray]) -> dict[str, Any]:
        cause, own = self._variables[parent], self._own
        assert cause.transform
        low, high = cause.transform.standardise(np.quantile(self._columns[parent], _DRAWN_RANGE))
        columns = usual | {parent: cause.transform.invert(np.linspace(low, high, _POINTS))}
        if continuous := family.continuous:
            lines = {own.name: continuous.quantile(np.zeros(_POINTS), columns)}
        else:
            lines = {
                own.states[state]: np.exp(family.log_density(np.full(_POINTS, state), columns))
                for state in self._states
            }
        return {
            "xTitle": cause.name,
            "yTitle": own.name if own.transform else "probability",
            "x": columns[parent].tolist(),
            "lines": [{"name": name, "y": y.tolist()} for name, y in lines.items()],
        }
