"""Mark the derived columns: copies, weighted sums and products of powers of other columns.

In an identity such as total = a + b, each member is determined by the others, so its regression on
them has no error and an unbounded likelihood. One member is therefore marked as derived, and the
others, its `sources`, become its only parents.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.scores.moments import EXACT_FIT
from islands.common.units import some
from islands.data.knowledge.derived_constraints import Derivations
from islands.data.schema.dataset import Dataset
from islands.data.schema.deadline import Deadline
from islands.data.schema.encodings import find_copies
from islands.learning.scores.features import normalise
from islands.learning.scores.relations import (
    Relation,
    UnitColumns,
    determines,
    eliminated,
    find_relations,
    robust_features,
    rounding_errors,
    spaced_rows,
)

_TRIAL_ROWS = 20_000
_COMPARISON_ROWS = 2000
_MAX_STATES_COMPARED = 32


class _Comparison:
    """Ranks the members of an identity by how few arcs the graph needs if each is derived."""

    def __init__(self, dataset: Dataset, nodes: Ints, features: UnitColumns) -> None:
        self._dataset = dataset
        self._nodes = nodes
        self._features = features.columns
        self._is_rounded = features.tolerances > EXACT_FIT

    def _is_worth_an_arc(self, correlations: Floats, n_rows: int) -> np.ndarray:
        """Tell which correlations would raise the likelihood by more than an arc's MDL penalty."""
        penalty = math.log(n_rows) / 2 + math.log(len(self._dataset.variables))
        return correlations**2 > -math.expm1(-2 * penalty / n_rows)

    def _arcs_among(self, correlations: Floats) -> int:
        """Count the pairs whose partial correlation is strong enough to justify an arc."""
        precision = np.linalg.pinv(correlations, hermitian=True)
        scales = np.sqrt(precision.diagonal())
        partial = np.triu(precision / np.outer(scales, scales), 1)
        return int(self._is_worth_an_arc(partial, self._features.shape[1]).sum())

    @cached_property
    def _all_columns(self) -> Floats:
        """The ranks of each continuous variable, and then an indicator of each state."""
        dataset = self._dataset
        values = spaced_rows(dataset.values, _COMPARISON_ROWS)
        ranks = np.array([np.searchsorted(np.sort(column), column) for column in values], float)
        ranks = np.where(np.isnan(values), values.shape[1] / 2, ranks)
        all_codes = spaced_rows(dataset.codes, _COMPARISON_ROWS)
        indicators = [
            codes == np.arange(1, n_states)[:, np.newaxis]
            for codes, n_states in zip(all_codes, dataset.arity, strict=True)
            if n_states <= _MAX_STATES_COMPARED
        ]
        columns = np.concatenate([ranks, *indicators])
        normalise(columns)
        return columns

    def _outside_neighbours(self, members: list[int]) -> Ints:
        """Count, for each member, the outside columns whose most correlated member it is."""
        places = np.searchsorted(self._dataset.data.continuous, self._nodes[members])
        sizes = np.abs(self._all_columns[places] @ self._all_columns.T)
        sizes[:, places] = 0
        is_related = self._is_worth_an_arc(sizes.max(axis=0), self._all_columns.shape[1])
        return np.bincount(sizes.argmax(axis=0)[is_related], minlength=len(members))

    def ranked(self, relation: Relation) -> list[int]:
        """Return the members of a relation, with the best one to mark as derived first.

        The best one leaves the fewest arcs among its sources. Ties are broken in this order: a
        column that is not rounded, since a computed one seldom is; the fewest neighbours outside
        the relation, since a derived column can have no other parent; a total rather than one of
        its parts; and the last by name.
        """
        members = sorted(relation)
        if len(members) == 2:
            return members[::-1]
        correlations = self._features[members] @ self._features[members].T
        neighbours = self._outside_neighbours(members)
        signs = np.sign([relation[member] for member in members])

        def cost(place: int) -> tuple[int, ...]:
            others = np.delete(np.arange(len(members)), place)
            n_arcs = self._arcs_among(correlations[np.ix_(others, others)])
            is_part = bool((signs[others] == signs[place]).any())
            return n_arcs, self._is_rounded[members[place]], neighbours[place], is_part, -place

        return [members[place] for place in sorted(range(len(members)), key=cost)]


def _forms(relation: Relation, solved: dict[int, Relation]) -> Iterator[Relation]:
    """Yield two equivalent forms of a relation, or none if it follows from those in `solved`.

    `solved` maps each derived column to the relation that defines it. The first form is as short as
    could be found, and the second involves no derived column.
    """
    reduced = relation
    while derived := reduced.keys() & solved.keys():
        reduced = eliminated(reduced, min(derived), solved[min(derived)])
    if len(reduced) < 2:
        return
    short = min(reduced, relation, key=len)
    for other in solved.values():
        if len(shared := short.keys() & other.keys()) > 1:
            short = min(short, eliminated(short, min(shared), other), key=len)
    yield short
    yield reduced


def _mark_relations(
    dataset: Dataset,
    nodes: Ints,
    features: UnitColumns,
    derivations: Derivations,
    deadline: Deadline,
) -> None:
    """Derive one column for each linear relation among `features`, which belong to `nodes`."""
    comparison = _Comparison(dataset, nodes, features)
    names = dataset.names
    solved: dict[int, Relation] = {}
    for relation in find_relations(features, deadline):
        deadline.check()
        forms = list(_forms(relation, solved))
        choices = (
            (form, member)
            for form in forms
            if len(form) - 1 <= derivations.max_sources
            for member in comparison.ranked(form)
            if determines(form, features.columns, member)
        )
        for form, member in choices:
            sources = [int(nodes[other]) for other in sorted(form) if other != member]
            if derivations.try_add(int(nodes[member]), sources):
                dataset.variables[nodes[member]].sources = [names[source] for source in sources]
                solved[member] = form
                break
        else:
            members = nodes[sorted(relation)].tolist()
            if forms and derivations.sources.keys().isdisjoint(members):
                _warn_of_unmarked(dataset, [names[member] for member in members])


def _warn_of_unmarked(dataset: Dataset, names: list[str]) -> None:
    warning = (
        f"The columns {some(names)} determine each other exactly, but --max-parents or the prior "
        "knowledge lets none of them have the others as its parents. None was marked as derived, "
        "so arcs among them are not findings; leave one out with --exclude."
    )
    if warning not in dataset.warnings:
        dataset.warnings.append(warning)


def mark_derived(dataset: Dataset, derivations: Derivations, deadline: Deadline) -> None:
    """Set the `sources` of each derived continuous variable.

    Sums are found as linear relations among the values, and products among their logarithms.
    """
    values = dataset.values
    nodes = dataset.data.continuous
    errors = rounding_errors(values)

    def mark(chosen: Bools, scaled: Callable[[Floats], Floats], own_errors: Floats) -> None:
        # A relation that holds in all the rows holds in some, and most tables have none.
        sample = spaced_rows(values, max(_TRIAL_ROWS, 2 * len(values)))
        if sample.shape != values.shape:
            trial = robust_features(scaled(sample[chosen]), own_errors)
            if not any(find_relations(trial, deadline)):
                return
        features = robust_features(scaled(values[chosen]), own_errors)
        _mark_relations(dataset, nodes[chosen], features, derivations, deadline)

    mark(np.ones(len(nodes), bool), np.asarray, errors)
    is_copy = np.array([len(dataset.variables[node].sources) == 1 for node in nodes])
    has_logarithm = ~(np.fmin.reduce(values, axis=1) <= 0) & ~is_copy
    if np.count_nonzero(has_logarithm) > 1:
        positive = spaced_rows(values, _COMPARISON_ROWS)[has_logarithm]
        ratios = errors[has_logarithm, np.newaxis] / positive
        log_errors = np.sqrt(np.mean(np.nan_to_num(ratios).clip(max=1) ** 2, axis=1))
        mark(has_logarithm, lambda copy: np.log(copy, out=copy), log_errors)


def mark_copied_states(dataset: Dataset) -> None:
    """Set the `sources` of each categorical variable that is an earlier one under other labels."""
    for original, *copies in find_copies(dataset):
        for copy in copies:
            dataset.variables[copy].sources = [dataset.variables[original].name]
