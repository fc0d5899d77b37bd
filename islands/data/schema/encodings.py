"""Find columns that encode one categorical variable: copies, one-hot indicators and recodings."""

import hashlib
import math
import re
from collections import defaultdict

import numpy as np

from bncore.arrays import Ints, Unsigned
from islands.data.schema.dataset import MISSING_CODE, Dataset

_LOG_ODDS = math.log(1000)  # the evidence needed against a coincidence, in nats
_SEPARATOR = re.compile(r"[_.=:\[ -]")
_SCREENING_ROWS = 256  # candidates are screened on so many rows before all rows are checked
_MIN_REPEATS = 20


def _alike(dataset: Dataset, nodes: list[int], n_rows: int) -> list[list[int]]:
    """Group the variables that split the first rows in the same way, whatever their labels."""
    groups = defaultdict(list)
    for node in nodes:
        n_states = len(dataset.variables[node].states)
        states = np.minimum(dataset.codes[node, :n_rows], n_states)  # missing is one more state
        # Relabel each state by the first row in which it occurs, which removes the labels.
        first_row = np.zeros(n_states + 1, np.uint32)
        first_row[states[::-1]] = np.arange(len(states), 0, -1)
        first_row[-1] = 0
        groups[hashlib.sha1(first_row[states].data).digest()].append(node)
    return [group for group in groups.values() if len(group) > 1]


def find_copies(dataset: Dataset) -> list[list[int]]:
    """Return each group of categorical variables that differ only in their labels."""
    candidates = _alike(dataset, np.flatnonzero(dataset.arity > 1).tolist(), _SCREENING_ROWS)
    return [group for nodes in candidates for group in _alike(dataset, nodes, dataset.n_rows)]


def _packed(flags: np.ndarray) -> Unsigned:
    """Pack one flag for each row into 64-bit words."""
    packed = np.packbits(flags, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view(np.uint64)


class _Indicators:
    """This class holds each binary variable as a bitset of the rows in which it is on.

    A variable is on where it has its second state. The methods take positions in `nodes`.
    """

    def __init__(self, dataset: Dataset, nodes: list[int]) -> None:
        self._n_rows = dataset.n_rows
        self._all_rows = _packed(np.ones(dataset.n_rows, bool))
        self._bits = np.array([_packed(dataset.codes[node] == 1) for node in nodes])
        self._first_words = self._bits[:, 0].copy()
        self._counts = np.bitwise_count(self._bits).sum(axis=1, dtype=np.int64)

    def are_exclusive(self, members: list[int]) -> bool:
        """Return whether no two of the members are on in the same row."""
        union = np.bitwise_or.reduce(self._bits[members])
        return bool(np.bitwise_count(union).sum() == self._counts[members].sum())

    def evidence(self, members: list[int]) -> float:
        """Return minus the log probability that independent columns would never overlap."""
        n_rows = self._n_rows
        free = n_rows  # the rows in which no earlier member is on
        evidence = 0.0
        for count in self._counts[members].tolist():
            evidence += math.lgamma(n_rows + 1) - math.lgamma(n_rows - count + 1)
            evidence -= math.lgamma(free + 1) - math.lgamma(free - count + 1)
            free -= count
        return evidence

    def in_row(self, candidates: Ints, row: int) -> Ints:
        """Return those of the candidates that are on in the row, commonest first."""
        found = candidates[self._bits[candidates, row // 64] >> np.uint64(row % 64) & 1 > 0]
        return found[np.argsort(-self._counts[found], kind="stable")]

    def partition_with(self, first: int, candidates: Ints) -> list[int]:
        """Greedily find columns of which exactly one is on in each row; none if that fails."""
        members = [first]
        uncovered = self._all_rows & ~self._bits[first]
        while uncovered.any():
            last = self._bits[members[-1]]
            candidates = candidates[self._first_words[candidates] & last[0] == 0]
            # Most candidates overlap early, so the rest of the rows are read in growing parts.
            start = 1
            while start < len(last) and len(candidates):
                words = slice(start, 8 * start)
                candidates = candidates[~(self._bits[candidates, words] & last[words]).any(axis=1)]
                start *= 8
            row = int(np.unpackbits(uncovered.view(np.uint8), bitorder="little").argmax())
            if not len(covering := self.in_row(candidates, row)):
                return []
            members.append(int(covering[0]))
            uncovered &= ~self._bits[members[-1]]
        return members


def _groups_by_name(names: list[str], indicators: _Indicators) -> list[list[int]]:
    """Find the prefixes, such as `colour_`, all of whose columns exclude each other.

    Exclusion alone may be a finding, as between two mutations. So where a level has been dropped,
    the names must agree too.
    """
    by_prefix = defaultdict(list)
    for place, name in enumerate(names):
        for separator in _SEPARATOR.finditer(name):
            by_prefix[name[: separator.end()]].append(place)
    groups = []
    taken: set[int] = set()
    for prefix in sorted(by_prefix, key=len):
        members = by_prefix[prefix]
        is_candidate = len(members) > 1 and taken.isdisjoint(members)
        is_exclusive = is_candidate and indicators.are_exclusive(members)
        if is_exclusive and indicators.evidence(members) > _LOG_ODDS:
            groups.append(members)
            taken.update(members)
    return groups


def find_one_hot(dataset: Dataset) -> list[list[int]]:
    """Return each group of binary variables that are the indicators of one variable."""
    nodes = [n for n, v in enumerate(dataset.variables) if len(v.states) == 2 and not v.sources]
    if len(nodes) < 2:
        return []
    indicators = _Indicators(dataset, nodes)
    groups = _groups_by_name([dataset.variables[node].name for node in nodes], indicators)
    free = np.setdiff1d(np.arange(len(nodes)), [member for group in groups for member in group])
    choice = math.log(len(nodes))  # the multiple-testing penalty for choosing one member
    has_enough_rows = dataset.n_rows * math.log(3) > _LOG_ODDS + 3 * choice
    # Every complete group has one member that is on in row 0, so the search starts from those.
    starts = indicators.in_row(free, 0).tolist() if has_enough_rows else []
    for first in starts:
        members = indicators.partition_with(first, free)
        if members and indicators.evidence(members) > _LOG_ODDS + len(members) * choice:
            groups.append(sorted(members))
            free = np.setdiff1d(free, members)
    return [[nodes[member] for member in group] for group in groups]


def _follows_states(values: np.ndarray, codes: Unsigned) -> np.ndarray:
    """Tell, for each continuous variable, whether it has one value in each state."""
    order = np.argsort(codes, kind="stable")
    order = order[codes[order] != MISSING_CODE]
    if not len(order):
        return np.ones(len(values), bool)
    starts = np.unique(codes[order], return_index=True)[1]
    grouped = values[:, order]
    minimum = np.fmin.reduceat(grouped, starts, axis=1)
    return np.count_nonzero(np.fmax.reduceat(grouped, starts, axis=1) > minimum, axis=1) == 0


def find_recodings(dataset: Dataset) -> list[tuple[int, int]]:
    """Return the (categorical, continuous) pairs in which each state has one number."""
    rows = slice(None, None, max(dataset.n_rows // _SCREENING_ROWS, 1))
    sample = dataset.values[:, rows]
    n_distinct = (np.diff(np.sort(sample)) > 0).sum(axis=1) + 1
    continuous = dataset.data.continuous
    pairs = []
    for node, variable in enumerate(dataset.variables):
        if len(variable.states) < 2 or variable.sources or variable.kind == "binned":
            continue
        codes = dataset.codes[node]
        places = np.flatnonzero(n_distinct <= len(variable.states))
        if not len(places):
            continue
        for place in places[_follows_states(sample[places], codes[rows])].tolist():
            values = dataset.values[place]
            is_complete = ~np.isnan(values) & (codes != MISSING_CODE)
            _, counts = np.unique(values[is_complete], return_counts=True)
            # A state's first row fits any value, and the commonest value may recur by coincidence.
            n_repeats = counts.sum() - counts.max(initial=0) - len(variable.states)
            if n_repeats >= _MIN_REPEATS and _follows_states(values[np.newaxis], codes)[0]:
                pairs.append((node, int(continuous[place])))
    return pairs
