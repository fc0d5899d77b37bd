"""A query written as an expectation over independent standard normal scores.

Each unknown is expressed as the quantile of its conditional distribution, given its parents, at a
normal score of its own. The likelihood of the known cells is then a function of those scores,
whatever the families are, so the same numerical methods serve every model.
"""

import math
from collections import defaultdict

import numpy as np

from bncore.arrays import Floats, Ints
from islands.inference.methods.query import Query
from islands.model.families.family import Family
from islands.model.families.terms import ROW
from islands.model.normal import normal_cdf

# Up to this many combinations of states are enumerated, if that leaves at most one normal score.
_MAX_COMBINATIONS = 128


class _Points(dict[int, np.ndarray]):
    """The columns at some points. A known column is gathered only if a family reads it."""

    def __init__(self, known: dict[int, np.ndarray], cases: Ints) -> None:
        super().__init__({ROW: cases})
        self._known = known

    def __missing__(self, node: int) -> np.ndarray:
        self[node] = self._known[node].take(self[ROW])
        return self[node]


class Integrand:
    """The likelihood of a query's known cells, as a function of normal scores.

    It is evaluated for many cases at once. A case is one row with one combination of the states of
    the `enumerated` unknowns. The `scored` unknowns have a normal score each, and the rest are
    determined by identities.
    """

    def __init__(self, query: Query, enumerates: bool = True) -> None:
        """Without `enumerates`, every categorical unknown has a normal score, even the target."""
        self._query = query
        identities = query.network.identities
        # A known derived variable determines the last of its unknown sources.
        self._solved_from: dict[int, int] = {}
        for node in query.families:
            if node in identities and node not in query.unknown:
                last = self._last_unknown(node)
                if last not in identities:
                    self._solved_from.setdefault(last, node)
        free = [n for n in query.unknown if n not in identities and n not in self._solved_from]
        arity = query.arity if enumerates else {}
        self.enumerated = arity
        self.n_combinations = math.prod(self.enumerated.values())
        if len(free) - len(self.enumerated) > 1 or self.n_combinations > _MAX_COMBINATIONS:
            self.enumerated = {n: size for n, size in arity.items() if n == query.target}
            self.n_combinations = math.prod(self.enumerated.values())
        self.scored = [node for node in free if node not in self.enumerated]
        # To keep the weights even, a categorical unknown is drawn conditionally on those
        # observed children whose last unknown parent it is.
        self._observed_children: dict[int, list[int]] = defaultdict(list)
        self._skipped = set(self._solved_from.values())
        for node in query.families:
            if node not in query.unknown:
                last = self._last_unknown(node)
                if last in self.scored and query.network.states[last]:
                    self._observed_children[last].append(node)
                    self._skipped.add(node)
        self._cases: dict[int, np.ndarray] = {}
        self._families: dict[int, Family] = {}

    @property
    def needs_sampling(self) -> bool:
        """Whether there are more scores than quadrature takes: one, of a continuous unknown."""
        return len(self.scored) > 1 or any(self._query.network.states[node] for node in self.scored)

    def _last_unknown(self, node: int) -> int:
        """Return the node's unknown parent that comes last in the node ordering."""
        parents = self._query.network.families[node].parents
        return next(unknown for unknown in reversed(self._query.unknown) if unknown in parents)

    def load(self, part: Query) -> int:
        """Prepare the cases for some of the query's rows, and return how many there are."""
        self._cases = part.cases(self.enumerated)
        families = part.network.families
        self._families = {node: families[node].given(self._cases) for node in part.families}
        return len(part.rows) * self.n_combinations

    def _draw_state(self, node: int, scores: Floats, columns: dict[int, np.ndarray]) -> Floats:
        """Put a categorical unknown in `columns`, and return its children's log-likelihood."""
        network = self._query.network
        logs = np.zeros((len(network.states[node]), len(scores)))
        for state, own in enumerate(logs):
            columns[node] = np.full(len(scores), state)
            for member in (node, *self._observed_children[node]):
                own += self._families[member].log_density(columns[member], columns)
        largest = logs.max(axis=0)
        weights = np.exp(logs - largest)
        total = weights.sum(axis=0)
        remaining = normal_cdf(scores) * total
        columns[node] = np.zeros(len(scores), np.intp)
        for own in weights[:-1]:
            remaining -= own
            columns[node] += remaining > 0
        return largest + np.log(total)

    def at(self, cases: Ints, scores: Floats) -> tuple[Floats, dict[int, np.ndarray]]:
        """Return the log-likelihood and all the columns at scores of shape (scored, points)."""
        network = self._query.network
        columns = _Points(self._cases, cases)
        score_of = dict(zip(self.scored, scores, strict=True))
        logs = np.zeros(len(cases))
        with np.errstate(all="ignore"):  # a value that overflows or has no solution gets no weight
            for node, family in self._families.items():
                if node in self._solved_from:
                    derived = self._solved_from[node]
                    identity = network.identities[derived]
                    columns[node] = identity.solve(node, columns[derived], columns)
                    logs += family.log_density(columns[node], columns)
                    logs -= np.log(np.abs(identity.derivative(node, columns)))
                elif node in score_of and network.states[node]:
                    logs += self._draw_state(node, score_of[node], columns)
                elif node in score_of and family.continuous:
                    columns[node] = family.continuous.quantile(score_of[node], columns)
                elif node not in self._cases:
                    columns[node] = family.response(columns)  # an unknown derived variable
                elif node not in self._skipped:
                    logs += family.log_density(columns[node], columns)
        return logs, columns

    def __call__(self, cases: Ints, scores: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihood and the target's value at scores of shape (scored, points)."""
        query = self._query
        network = query.network
        logs, columns = self.at(cases, scores)
        with np.errstate(all="ignore"):
            values = np.zeros(len(cases)) if query.target is None else columns[query.target]
            if query.target in network.continuous:
                values = network.continuous[query.target].for_moments(values)
            is_valid = np.isfinite(logs) & np.isfinite(values)
        return np.where(is_valid, logs, -np.inf), np.where(is_valid, values, 0.0)
