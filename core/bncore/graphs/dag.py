"""Directed graphs stored as *parent lists*.

Parent lists are an int32 array in which row v holds the parents of node v in ascending order,
padded with NONE.

The nodes are the first columns of the scored table. Any further columns are *exogenous*: they may
be parents, but have no family and no row in parent lists, and they precede all nodes in every
ordering. So an array that is indexed by parent can be longer than one that is indexed by child.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import inlined, kernel, routine

NONE = -1


class Graph(NamedTuple):
    """A graph with its local scores, which are NaN where a node's new parents are unscored."""

    parents: Ints  # (nodes, limit on parents)
    scores: Floats  # (nodes,): the local score of each node's family

    @property
    def score(self) -> float:
        """The sum of the local scores."""
        return float(self.scores.sum())

    def copy(self) -> "Graph":
        """Return a graph that shares no array with this one."""
        return Graph(self.parents.copy(), self.scores.copy())


def unscored(parents: Ints) -> Graph:
    """Return a graph with a copy of these parent lists, and NaN for every score."""
    return Graph(parents.copy(), np.full(len(parents), np.nan))


def parent_lists(arcs: Ints, n_nodes: int, width: int | None = None) -> Ints:
    """Return the parent lists of (parent, child) rows, as wide as needed or as `width`."""
    child, parent = np.unique(np.reshape(arcs, (-1, 2))[:, ::-1].astype(np.int64), axis=0).T
    place = np.arange(len(child)) - np.searchsorted(child, child)
    width = int(place.max(initial=-1)) + 1 if width is None else width
    parents = np.full((n_nodes, width), NONE, np.int32)
    parents[child, place] = parent
    return parents


def arc_list(parents: Ints) -> Ints:
    """Return the arcs of parent lists, as (parent, child) rows."""
    child, place = np.nonzero(parents != NONE)
    return np.column_stack((parents[child, place], child))


@inlined
def is_node(column: int, n_nodes: int) -> bool:
    """Return whether an entry of parent lists is a node, and not padding or an exogenous column."""
    return 0 <= column < n_nodes


@inlined
def count_parents(row: Ints) -> int:
    """Return the number of parents in one row of parent lists."""
    size = 0
    while size < len(row) and row[size] != NONE:
        size += 1
    return size


@inlined
def has_parent(row: Ints, parent: int) -> bool:
    """Return whether the row contains `parent`."""
    for place in range(len(row)):
        if row[place] == parent:
            return True
    return False


@inlined
def same_parents(row: Ints, other: Ints) -> bool:
    """Return whether two rows list the same parents."""
    for place in range(len(row)):
        if row[place] != other[place]:
            return False
        if row[place] == NONE:
            break
    return True


@inlined
def copy_parents(source: Ints, target: Ints) -> None:
    """Copy `source` to the start of `target`, without the temporary array that slicing needs."""
    for place in range(len(source)):
        target[place] = source[place]


@routine
def add_parent(row: Ints, parent: int) -> None:
    """Insert `parent` in order. The row must have room, and must not contain it already."""
    place = count_parents(row)
    while place and row[place - 1] > parent:
        row[place] = row[place - 1]
        place -= 1
    row[place] = parent


@routine
def remove_parent(row: Ints, parent: int) -> None:
    """Remove `parent`, which the row must contain, and close the gap."""
    for place in range(len(row)):
        if row[place] >= parent:
            row[place] = row[place + 1] if place + 1 < len(row) else NONE


@inlined
def fingerprint(child: int, parents: Ints) -> int:
    """Return a 64-bit hash of a family, whose parents must be sorted."""
    word = (child + 1) * 0x243F6A8885A308D3
    for parent in parents:
        word = (word ^ (parent + 1)) * 0x2545F4914F6CDD1D
        word ^= word >> 29 & 0x7FFFFFFFF
    return word


@inlined
def random_below(rng: np.random.Generator, bound: int) -> int:
    """Draw an integer uniformly from 0 to `bound` - 1."""
    return int(rng.random() * bound)


@routine
def shuffle(rng: np.random.Generator, values: Ints) -> None:
    """Shuffle `values` in place, by the Fisher-Yates method."""
    for end in range(len(values), 1, -1):
        other = random_below(rng, end)
        values[end - 1], values[other] = values[other], values[end - 1]


class Walk(NamedTuple):
    """Scratch space for the depth-first search of `find_cycle`."""

    next_parent: Ints  # the index of each node's next parent to visit; NONE if it is unvisited
    on_path: Ints  # each node's depth on the current path, or NONE
    path: Ints  # the nodes of the current path
    finished: Ints  # the nodes whose ancestors have all been visited, in topological order


@kernel
def new_walk(n_nodes: int) -> Walk:
    """Return scratch space for a graph of `n_nodes`."""
    space = np.full((4, n_nodes), NONE, np.int32)
    return Walk(space[0], space[1], space[2], space[3])


@routine
def find_cycle(parents: Ints, starts: Ints, walk: Walk) -> tuple[int, int]:
    """Search the ancestors of `starts` depth first, until a cycle is found.

    Returns the cycle's length, or 0 if there is none, and the number of nodes in `walk.finished`.
    The cycle is left at the front of `walk.path`, each node followed by one of its parents.
    """
    walk.next_parent[:] = NONE
    n_finished = 0
    for start in starts:
        if walk.next_parent[start] != NONE:
            continue
        depth = 0
        walk.path[0] = start
        walk.next_parent[start] = 0
        walk.on_path[start] = 0
        while depth >= 0:
            node = walk.path[depth]
            place = walk.next_parent[node]
            if place == parents.shape[1] or not is_node(parents[node, place], len(parents)):
                walk.on_path[node] = NONE
                walk.finished[n_finished] = node
                n_finished += 1
                depth -= 1
                continue
            walk.next_parent[node] += 1
            parent = parents[node, place]
            if walk.next_parent[parent] == NONE:
                depth += 1
                walk.path[depth] = parent
                walk.next_parent[parent] = 0
                walk.on_path[parent] = depth
            elif walk.on_path[parent] != NONE:
                copy_parents(walk.path[walk.on_path[parent] : depth + 1], walk.path)
                return depth + 1 - walk.on_path[parent], n_finished
    return 0, n_finished


@kernel
def random_order(parents: Ints, rng: np.random.Generator) -> Ints:
    """Return a random topological order of an acyclic graph."""
    starts = np.arange(len(parents), dtype=np.int32)
    walk = new_walk(len(parents))
    shuffle(rng, starts)
    find_cycle(parents, starts, walk)
    return walk.finished


def connected_order(parents: Ints) -> Ints:
    """Return the nodes in depth-first order over the skeleton, which keeps neighbours close."""
    neighbours: list[list[int]] = [[] for _ in parents]
    for parent, child in arc_list(parents).tolist():
        if is_node(parent, len(parents)):
            neighbours[parent].append(child)
            neighbours[child].append(parent)
    met: dict[int, None] = {}  # a set that remembers its order
    stack = list(range(len(parents)))
    while stack:
        node = stack.pop()
        if node not in met:
            met[node] = None
            stack += neighbours[node]
    return np.array(list(met), np.int32)
