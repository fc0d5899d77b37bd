"""Build a `Knowledge` from what the user stated, and check it against the table and itself."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.knowledge.knowledge import (
    Knowledge,
    forbid_arcs,
    forbid_parents,
    nothing_forbidden,
)
from islands.data.knowledge.prior import Prior, arc_keys
from islands.data.knowledge.prior_matching import NamedPrior, match_prior
from islands.data.schema.arcs import Arc, node_numbers, numbered_arcs, refuse_cycle
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import split_lag
from islands.data.tables.limits import MAX_PARENTS
from islands.data.tables.names import normalised
from islands.data.tables.numbers import fitting_marks, to_number


@dataclass
class NamedKnowledge:
    """The input to `read_knowledge`: arcs and tiers by the names of variables, not yet checked."""

    required: list[Arc] = field(default_factory=list)
    forbidden: list[Arc] = field(default_factory=list)
    start: list[Arc] = field(default_factory=list)
    tiers: list[tuple[str, str]] = field(default_factory=list)  # (variable, its tier as written)
    prior: NamedPrior | Prior = field(default_factory=Prior)  # a resumed run's is matched already

    def present_arcs(self, known: Collection[str]) -> list[Arc]:
        """Return the arcs that the first graph on the `known` variables must have."""
        certain = [] if isinstance(self.prior, Prior) else self.prior.required_arcs(set(known))
        return [*self.required, *self.start, *certain]


def tier_numbers(pairs: list[tuple[str, str]]) -> dict[str, float]:
    """Convert (variable, tier as written) pairs to a mapping from each variable to its tier."""
    tiers: dict[str, float] = {}
    for written, text in pairs:
        name = normalised(written)
        if not name:
            raise InputError(f"--tiers: a row has the tier {text!r}, but no variable")
        if not (marks := fitting_marks([text])):
            raise InputError(f"--tiers: the tier of {name!r} must be a number, not {text!r}")
        number = to_number(text, marks[0])
        if tiers.setdefault(name, number) != number:
            raise InputError(f"--tiers: {name!r} is in both tier {tiers[name]:g} and tier {text}")
    return tiers


def _forbidden_arcs_and_tiers(dataset: Dataset, stated: NamedKnowledge) -> tuple[Ints, Floats]:
    """Return the arcs that the user forbade, and each variable's tier, or NaN if it has none.

    A column that is left out of the analysis has no arcs, so a rule about it is ignored. So is
    a forbidden arc whose lag is longer than any that the run uses.
    """
    numbers = tier_numbers(stated.tiers)
    absent = dataset.left_out.keys()
    forbidden = [(normalised(parent), normalised(child)) for parent, child in stated.forbidden]
    names = set(dataset.names)
    forbidden = [arc for arc in forbidden if arc[0] in names or split_lag(arc[0])[0] not in names]
    named = dict.fromkeys([*numbers, *(name for arc in forbidden for name in arc)])
    if ignored := [name for name in named if name in absent]:
        note = (
            "Tiers and forbidden arcs were ignored for these columns, since they are left out: "
            f"{some(ignored)}. Remove them from --tiers and --forbid to silence this."
        )
        if note not in dataset.notes:
            dataset.notes.append(note)
    numbers = {name: number for name, number in numbers.items() if name not in absent}
    tiers = np.full(len(dataset.variables), np.nan)
    tiers[node_numbers(numbers, dataset, "--tiers")] = list(numbers.values())
    # This call refuses an unknown name even in an arc whose other end is left out.
    node_numbers((name for name in named if name not in absent), dataset, "--forbid")
    arcs = (arc for arc in forbidden if absent.isdisjoint(arc))
    return numbered_arcs(arcs, dataset, "--forbid"), tiers


def _forbidden_bits(arcs: Ints, tiers: Floats, always_set: Ints) -> Unsigned:
    """Build the bit matrix `Knowledge.forbidden`.

    Besides `arcs`, it forbids every arc from a later tier to an earlier one, and every arc into a
    variable that is set by intervention in all rows.
    """
    n_nodes = len(tiers)
    if not (len(arcs) or len(always_set)) and np.isnan(tiers).all():
        return np.zeros((0, 0), np.uint8)
    bits = nothing_forbidden(n_nodes)
    for tier in np.unique(tiers[~np.isnan(tiers)]):
        forbid_parents(bits, tiers == tier, tiers > tier)
    forbid_parents(bits, always_set, np.ones(n_nodes, bool))
    forbid_arcs(bits, arcs[:, 0], arcs[:, 1])
    return bits if bits.any() else np.zeros((0, 0), np.uint8)


def _refuse_contradictions(
    arcs: Ints, option: str, knowledge: Knowledge, tiers: Floats, dataset: Dataset
) -> None:
    """Raise InputError if the arcs given to `option` form a cycle or break a constraint."""
    names = dataset.names
    refuse_cycle(((names[parent], names[child]) for parent, child in arcs), option)
    for parent, child in arcs.tolist():
        if knowledge.forbids(parent, child):
            if child >= knowledge.n_nodes:
                raise InputError(
                    f"{option} has {names[parent]} -> {names[child]}, but the past has no parents"
                )
            if child in dataset.always_set:
                raise InputError(
                    f"{option} has {names[parent]} -> {names[child]}, but {names[child]!r} is set "
                    "in every row, so it has no parents"
                )
            rule = "--tiers" if tiers[parent] > tiers[child] else "--forbid"
            if knowledge.prior.of_arcs(np.array([(parent, child)])) == 0:
                rule = "a probability of 0 in --prior"
            raise InputError(
                f"{option} has {names[parent]} -> {names[child]}, which {rule} forbids"
            )
    n_parents = np.bincount(arcs[:, 1], minlength=1)
    if n_parents.max() > knowledge.max_parents:
        raise InputError(
            f"{option} gives {names[n_parents.argmax()]!r} {n_parents.max()} parents, but "
            f"--max-parents is {knowledge.max_parents} (and can be {MAX_PARENTS} at most)"
        )


def _idle_arcs(dataset: Dataset, start: Ints) -> Ints:
    """Return the arcs that have a constant at one end, except those of the starting graph."""
    n_nodes = len(dataset.variables)
    constants = np.flatnonzero(dataset.arity == 1)[:, np.newaxis]
    others = np.arange(n_nodes)
    keys = np.union1d(constants * n_nodes + others, others * n_nodes + constants)
    return np.column_stack(np.divmod(np.setdiff1d(keys, start @ [n_nodes, 1]), n_nodes))


def _certain_arcs(prior: Prior, bits: Unsigned, dataset: Dataset) -> Ints:
    """Return the arcs that a prior requires, given the bit matrix of the forbidden ones.

    A pair that it requires both ways has no direction, so the other constraints must give it one.
    """
    arcs = prior.required
    is_mutual = np.isin(arc_keys(arcs), arc_keys(arcs[:, ::-1]))
    parents, children = arcs.T
    is_barred = np.zeros(len(arcs), bool)
    if len(bits):
        is_barred = bits[children, parents >> 3] >> parents % 8 & 1 > 0
    is_reverse_barred = np.isin(arc_keys(arcs), arc_keys(arcs[is_barred, ::-1]))
    if (is_open := is_mutual & ~is_barred & ~is_reverse_barred).any():
        other, one = (dataset.names[node] for node in arcs[is_open.argmax()])
        raise InputError(
            f"--prior gives {one} -- {other} a probability of 1 in both directions or with none, "
            "but only an arc can be required. Give it one direction, or a probability such as 0.999"
        )
    return arcs[~(is_mutual & is_barred & ~is_reverse_barred)]


def read_knowledge(
    dataset: Dataset,
    stated: NamedKnowledge,
    max_parents: int | None,
    default_max_parents: int,
    forbid_idle_arcs: bool = False,
) -> Knowledge:
    """Check the user's statements and return them as a `Knowledge`.

    `max_parents` is the user's limit. If it is None, the limit is `default_max_parents`, raised as
    far as the starting graph needs. `forbid_idle_arcs` forbids the arcs that have a constant
    variable at one end, which would neither raise nor lower the score.
    """
    names = dataset.names
    n_nodes = dataset.n_nodes
    required = numbered_arcs(stated.required, dataset, "--require")
    start = numbered_arcs([*stated.start, *stated.required], dataset, "--start")
    forbidden, tiers = _forbidden_arcs_and_tiers(dataset, stated)
    prior = stated.prior if isinstance(stated.prior, Prior) else match_prior(stated.prior, dataset)
    forbidden = np.concatenate((forbidden, prior.forbidden))
    if forbid_idle_arcs:
        idle = _idle_arcs(dataset, np.concatenate((start, prior.required)))
        forbidden = np.concatenate((forbidden, idle))
    bits = _forbidden_bits(forbidden, tiers, dataset.always_set)
    certain = _certain_arcs(prior, bits, dataset)
    all_required = np.unique(np.concatenate((required, certain)), axis=0)
    start = np.unique(np.concatenate((start, certain)), axis=0)
    if max_parents is None:
        max_in_start = int(np.bincount(start[:, 1], minlength=1).max())
        max_parents = max(default_max_parents, max_in_start)
    max_parents = min(max_parents, MAX_PARENTS, len(names) - 1)
    knowledge = Knowledge(
        n_nodes,
        max_parents,
        all_required,
        bits,
        start,
        dataset.targets,
        len(names) - n_nodes,
        prior,
        tiers[: 0 if np.isnan(tiers).all() else None],
    )
    _refuse_contradictions(required, "--require", knowledge, tiers, dataset)
    sources = ["--require"] if len(required) else []
    if len(certain):
        sources.insert(0, "--prior (whose probabilities of 1 are required arcs)")
        _refuse_contradictions(all_required, " with ".join(sources), knowledge, tiers, dataset)
    _refuse_contradictions(start, " with ".join(["--start", *sources]), knowledge, tiers, dataset)
    return knowledge
