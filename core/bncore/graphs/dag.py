"""Graphs as parent lists: row v of an int32 array has v's parents, ascending, then NONE."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import inlined, kernel, routine

NONE = -1


class Graph(NamedTuple):
    """An individual. A node whose parents have changed has a score of NaN until it is rescored."""

    parents: Ints  # (nodes, limit on parents)
    scores: Floats  # (nodes,)

    @property
    def score(self) -> float:
        return float(self.scores.sum())

    def copy(self) -> "Graph":
        return Graph(self.parents.copy(), self.scores.copy())


def unscored(parents: Ints) -> Graph:
    return Graph(parents.copy(), np.full(len(parents), np.nan))


def parent_lists(arcs: Ints, n_nodes: int, width: int | None = None) -> Ints:
    """Parent lists from (parent, child) rows, as wide as needed unless `width` is given."""
    child, parent = np.unique(np.reshape(arcs, (-1, 2))[:, ::-1].astype(np.int64), axis=0).T
    place = np.arange(len(child)) - np.searchsorted(child, child)
    width = int(place.max(initial=-1)) + 1 if width is None else width
    parents = np.full((n_nodes, width), NONE, np.int32)
    parents[child, place] = parent
    return parents


def arc_list(parents: Ints) -> Ints:
    """The (parent, child) rows of parent lists."""
    child, place = np.nonzero(parents != NONE)
    return np.column_stack((parents[child, place], child))


@inlined
def count_parents(row: Ints) -> int:
    size = 0
    while size < len(row) and row[size] != NONE:
        size += 1
    return size


@inlined
def has_parent(row: Ints, parent: int) -> bool:
    for place in range(len(row)):
        if row[place] == parent:
            return True
    return False


@inlined
def same_parents(row: Ints, other: Ints) -> bool:
    for place in range(len(row)):
        if row[place] != other[place]:
            return False
        if row[place] == NONE:
            break
    return True


@inlined
def copy_parents(source: Ints, target: Ints) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@routine
def add_parent(row: Ints, parent: int) -> None:
    """Insert `parent`, which is absent, into a row that has room."""
    place = count_parents(row)
    while place and row[place - 1] > parent:
        row[place] = row[place - 1]
        place -= 1
    row[place] = parent


@routine
def remove_parent(row: Ints, parent: int) -> None:
    for place in range(len(row)):
        if row[place] >= parent:
            row[place] = row[place + 1] if place + 1 < len(row) else NONE


@inlined
def fingerprint(child: int, parents: Ints) -> int:
    """A 64-bit hash of a family, whose parents are sorted."""
    word = (child + 1) * 0x243F6A8885A308D3
    for parent in parents:
        word = (word ^ (parent + 1)) * 0x2545F4914F6CDD1D
        word ^= word >> 29 & 0x7FFFFFFFF
    return word


@inlined
def random_below(rng: np.random.Generator, bound: int) -> int:
    return int(rng.random() * bound)


@routine
def shuffle(rng: np.random.Generator, values: Ints) -> None:
    for end in range(len(values), 1, -1):
        other = random_below(rng, end)
        values[end - 1], values[other] = values[other], values[end - 1]


class Walk(NamedTuple):
    """Scratch space for `find_cycle`."""

    next_parent: Ints  # NONE for a node not yet met
    on_path: Ints
    path: Ints
    finished: Ints  # nodes, each after its parents


@kernel
def new_walk(n_nodes: int) -> Walk:
    space = np.full((4, n_nodes), NONE, np.int32)
    return Walk(space[0], space[1], space[2], space[3])


@routine
def find_cycle(parents: Ints, starts: Ints, walk: Walk) -> tuple[int, int]:
    """Search the ancestors of `starts` depth first; return a cycle's length and the nodes finished.

    The cycle is left at the front of `walk.path`, each node followed by a parent of it.
    """
    walk.next_parent[:] = NONE
    n_finished = 0
    for start in starts:
        if walk.next_parent[start] != NONE:
            continue
        depth = 0
        walk.path[0], walk.next_parent[start], walk.on_path[start] = start, 0, 0
        while depth >= 0:
            node = walk.path[depth]
            place = walk.next_parent[node]
            if place == parents.shape[1] or parents[node, place] == NONE:
                walk.on_path[node], walk.finished[n_finished] = NONE, node
                n_finished += 1
                depth -= 1
                continue
            walk.next_parent[node] += 1
            parent = parents[node, place]
            if walk.next_parent[parent] == NONE:
                depth += 1
                walk.path[depth], walk.next_parent[parent], walk.on_path[parent] = parent, 0, depth
            elif walk.on_path[parent] != NONE:
                copy_parents(walk.path[walk.on_path[parent] : depth + 1], walk.path)
                return depth + 1 - walk.on_path[parent], n_finished
    return 0, n_finished


@kernel
def random_order(parents: Ints, rng: np.random.Generator) -> Ints:
    """The nodes of an acyclic graph, each after its parents."""
    starts, walk = np.arange(len(parents), dtype=np.int32), new_walk(len(parents))
    shuffle(rng, starts)
    find_cycle(parents, starts, walk)
    return walk.finished


def connected_order(parents: Ints) -> Ints:
    """The nodes as a depth-first walk over the arcs meets them, whichever way those point."""
    neighbours: list[list[int]] = [[] for _ in parents]
    for parent, child in arc_list(parents).tolist():
        neighbours[parent].append(child)
        neighbours[child].append(parent)
    met: dict[int, None] = {}
    stack = list(range(len(parents)))
    while stack:
        if (node := stack.pop()) not in met:
            met[node] = None
            stack += neighbours[node]
    return np.array(list(met), np.int32)
