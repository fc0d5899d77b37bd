"""What the user knows about the arcs, checked against the table and against itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists
from islands.data.arcs import node_numbers, numbered_arcs, read_pairs, refuse_cycle
from islands.data.dataset import Dataset
from islands.data.numbers import is_number, to_number
from islands.data.settings import TIER_HEADERS
from islands.errors import InputError
from islands.options import MOST_PARENTS, Options

_BAYESIAN_MAX_PARENTS = 8


@dataclass
class Knowledge:
    """Arcs are (parent, child) rows of variable numbers."""

    n_nodes: int
    max_parents: int
    required: Ints
    forbidden: Unsigned  # bit p of row c forbids p -> c, tiers included; no rows if none is
    start: Ints  # includes the required arcs

    def parent_lists(self, arcs: Ints) -> Ints:
        return parent_lists(arcs, self.n_nodes, self.max_parents)

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.parent_lists(self.required), self.forbidden)

    def forbids(self, parent: int, child: int) -> bool:
        return len(self.forbidden) > 0 and bool(
            self.forbidden[child, parent >> 3] >> parent % 8 & 1
        )

    def fixer(self) -> Callable[[int, int], bool]:
        """A test of whether an arc may not be reversed."""
        required = set(map(tuple, self.required.tolist()))
        return lambda parent, child: (parent, child) in required or self.forbids(child, parent)


def _default_max_parents(dataset: Dataset, options: Options) -> int:
    """BIC never gains from more than log2(rows). K2 and BDeu have no such bound of their own."""
    if options.plain:
        return MOST_PARENTS
    if options.score in ("k2", "bdeu"):
        return _BAYESIAN_MAX_PARENTS
    return math.ceil(math.log2(dataset.n_rows + 1))


def _read_tiers(dataset: Dataset, options: Options) -> Floats:
    """Each variable's tier, NaN if it has none."""
    pairs = read_pairs(options.tiers, dataset.names, TIER_HEADERS)
    tiers = np.full(len(dataset.variables), np.nan)
    nodes = node_numbers((name for name, _ in pairs), dataset, "--tiers")
    for node, (name, text) in zip(nodes, pairs, strict=True):
        if not is_number(text, "."):
            raise InputError(f"--tiers: the tier of {name!r} must be a number, not {text!r}")
        if not np.isnan(tiers[node]) and tiers[node] != to_number(text, "."):
            raise InputError(f"--tiers: {name!r} is in both tier {tiers[node]:g} and tier {text}")
        tiers[node] = to_number(text, ".")
    return tiers


def _forbidden_bits(arcs: Ints, tiers: Floats) -> Unsigned:
    n_nodes = len(tiers)
    bits = np.zeros((n_nodes, (n_nodes + 7) // 8), np.uint8)
    for tier in np.unique(tiers[~np.isnan(tiers)]):
        bits[tiers == tier] = np.packbits(tiers > tier, bitorder="little")
    parent, child = arcs.T
    np.bitwise_or.at(bits, (child, parent >> 3), (1 << parent % 8).astype(np.uint8))
    return bits if bits.any() else np.zeros((0, 0), np.uint8)


def _refuse_contradictions(
    arcs: Ints, option: str, knowledge: Knowledge, tiers: Floats, names: list[str]
) -> None:
    refuse_cycle(((names[parent], names[child]) for parent, child in arcs), option)
    for parent, child in arcs.tolist():
        if knowledge.forbids(parent, child):
            rule = "--tiers" if tiers[parent] > tiers[child] else "--forbid"
            raise InputError(
                f"{option} has {names[parent]} -> {names[child]}, which {rule} forbids"
            )
    n_parents = np.bincount(arcs[:, 1], minlength=1)
    if n_parents.max() > knowledge.max_parents:
        raise InputError(
            f"{option} gives {names[n_parents.argmax()]!r} {n_parents.max()} parents, but "
            f"--max-parents is {knowledge.max_parents} (and can be {MOST_PARENTS} at most)"
        )


def read_knowledge(dataset: Dataset, options: Options) -> Knowledge:
    names = dataset.names
    required, forbidden, start = (
        numbered_arcs(read_pairs(getattr(options, option), names), dataset, f"--{option}")
        for option in ("require", "forbid", "start")
    )
    start = np.unique(np.concatenate((start, required)), axis=0)
    tiers = _read_tiers(dataset, options)
    if options.plain:  # with no local search to prune them, arcs that cost nothing would stay
        is_idle = (dataset.arity[:, None] == 1) | (dataset.arity == 1)
        is_idle[tuple(start.T)] = False
        forbidden = np.concatenate((forbidden, np.argwhere(is_idle)))
    max_parents = options.max_parents
    if max_parents is None:
        most_given = int(np.bincount(start[:, 1], minlength=1).max())
        max_parents = max(_default_max_parents(dataset, options), most_given)
    max_parents = min(max_parents, MOST_PARENTS, len(names) - 1)
    knowledge = Knowledge(
        len(names), max_parents, required, _forbidden_bits(forbidden, tiers), start
    )
    _refuse_contradictions(required, "--require", knowledge, tiers, names)
    with_required = "--start with --require" if len(required) else "--start"
    _refuse_contradictions(start, with_required, knowledge, tiers, names)
    return knowledge
