"""Each variable's *suspects*: the few others that may be related to it without a correlation.

A U-shaped effect of x on y, and an effect of y on the spread of x, both correlate x² with y. The
suspects only guide the search, which tests them whenever it extends a parent set. They have no
bearing on what a family scores.
"""

import math

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.scores.estimates import MAX_NARROW
from islands.learning.scores.features import normalise, row_blocks
from islands.learning.scores.score import Score

_MAX_SUSPECTS = 12
_MIN_Z = 2.5  # of a suspect's correlation
_CLIP = 3.0  # standard deviations, so that a few rows cannot decide
# A large table is screened on some of its rows.
_MAX_PRODUCTS = 1e11
_MIN_ROWS = 500
_MAX_ROWS = 20_000


def _squares(features: np.ndarray) -> np.ndarray:
    """Return the squares of normalised features, less what each has in common with its own."""
    limit = _CLIP / math.sqrt(features.shape[1])
    squares = features.clip(-limit, limit) ** 2 * features.shape[1]
    squares -= np.einsum("ij,ij->i", squares, features)[:, np.newaxis] * features
    normalise(squares)
    return squares


def _strongest(children: Ints, others: Ints, sizes: Floats, n_nodes: int) -> Ints:
    """Return each child's distinct others that have the largest sizes, in rows padded by NONE."""
    by_size = np.argsort(-sizes, kind="stable")
    _, first = np.unique((children * n_nodes + others)[by_size], return_index=True)
    kept = by_size[np.sort(first)]
    kept = kept[np.argsort(children[kept], kind="stable")]
    places = np.arange(len(kept)) - np.searchsorted(children[kept], children[kept])
    has_room = places < _MAX_SUSPECTS
    suspects = np.full((n_nodes, _MAX_SUSPECTS), NONE, np.int32)
    suspects[children[kept[has_room]], places[has_room]] = others[kept[has_room]]
    return suspects


def find_suspects(score: Score, features: Floats, first_feature: Ints) -> Ints:
    """Return a row of suspects for each variable. A narrow table needs none: all are tested."""
    n_nodes = len(score.arity)
    if n_nodes <= MAX_NARROW or not score.is_flexible:
        return np.zeros((n_nodes, 0), np.int32)
    n_rows = min(max(_MAX_PRODUCTS / len(features) ** 2, _MIN_ROWS), _MAX_ROWS)
    sample = features[:, :: math.ceil(features.shape[1] / n_rows)].astype(np.float32)
    normalise(sample)
    owners = np.repeat(np.arange(n_nodes), np.diff(first_feature))
    continuous = np.flatnonzero(score.arity == 0)
    # In a wide table, a bound that lets about as many through by chance as there is room for.
    min_z = max(_MIN_Z, math.sqrt(2 * math.log(max(n_nodes / _MAX_SUSPECTS / 3, 1))))
    squared, plain, sizes = [], [], []
    for block in row_blocks(len(continuous), len(sample)):
        nodes = continuous[block]
        found = np.abs(_squares(sample[first_feature[nodes]]) @ sample.T)
        places = np.flatnonzero(found > min_z / math.sqrt(sample.shape[1]))
        room = 8 * _MAX_SUSPECTS * len(nodes)
        if len(places) > room:
            places = places[np.argpartition(-found.flat[places], room)[:room]]
        squared.append(nodes[places // len(sample)])
        plain.append(owners[places % len(sample)])
        sizes.append(found.flat[places])
    return _strongest(
        np.concatenate(squared + plain),
        np.concatenate(plain + squared),
        np.concatenate(2 * sizes),
        n_nodes,
    )
