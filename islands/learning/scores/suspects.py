"""Each variable's *suspects*: the few others that may be related to it without a correlation.

A U-shaped effect of x on y, and an effect of y on the spread of x, both correlate x² with y. The
suspects only guide the search, which tests them whenever it extends a parent set. They have no
bearing on what a family scores.

Two parents may also act only together, as in y = ab, where the mean of the product aby is all that
shows it. So a variable also has suspected *pairs*, which the search tries as one.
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
_MAX_PAIRS = 2  # for each variable
_MAX_PAIR_PRODUCTS = 1e9  # which take a few hundredths of a second
_MIN_ROWS_FOR_PAIRS = 2000


def _squares(features: np.ndarray) -> np.ndarray:
    """Return the squares of normalised features, less what each has in common with its own."""
    limit = _CLIP / math.sqrt(features.shape[1])
    squares = features.clip(-limit, limit) ** 2 * features.shape[1]
    squares -= np.einsum("ij,ij->i", squares, features)[:, np.newaxis] * features
    normalise(squares)
    return squares


def _strongest(children: Ints, others: Ints, sizes: Floats, n_nodes: int, room: int) -> Ints:
    """Return each child's distinct others that have the largest sizes, in rows padded by NONE."""
    by_size = np.argsort(-sizes, kind="stable")
    _, first = np.unique((others * n_nodes + children)[by_size], return_index=True)
    kept = by_size[np.sort(first)]
    kept = kept[np.argsort(children[kept], kind="stable")]
    places = np.arange(len(kept)) - np.searchsorted(children[kept], children[kept])
    has_room = places < room
    suspects = np.full((n_nodes, room), NONE, np.int32)
    suspects[children[kept[has_room]], places[has_room]] = others[kept[has_room]]
    return suspects


def find_suspects(score: Score, features: Floats, first_feature: Ints) -> Ints:
    """Return a row of suspects for each variable. A narrow table needs none: all are tested."""
    n_nodes = len(score.arity)
    if n_nodes <= MAX_NARROW or score.has_given_families or not score.is_flexible:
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
        _MAX_SUSPECTS,
    )


def _pairs_to_try(sample: np.ndarray, n_affordable: int) -> tuple[Ints, Ints]:
    """Return all pairs of features or, if those are too many, the ones whose sizes go together.

    The size of a product goes with that of each of its factors.
    """
    n_features = len(sample)
    if n_features * (n_features - 1) // 2 <= n_affordable:
        first, second = np.triu_indices(n_features, 1)
        return first, second
    sizes = np.abs(sample)
    normalise(sizes)
    partners = []
    for block in row_blocks(n_features, n_features):
        # Correlated features have correlated sizes too, by no more than the square.
        excess = sizes[block] @ sizes.T - (sample[block] @ sample.T) ** 2
        partners.append(excess.argmax(axis=1))
    return np.arange(n_features), np.concatenate(partners)


def find_pairs(score: Score, features: Floats, first_feature: Ints) -> Ints:
    """Return each variable's suspected pairs, of shape (variables, any, 2) and padded by NONE."""
    n_nodes = len(score.arity)
    if score.has_given_families or score.is_wide or not score.is_flexible or n_nodes < 3:
        return np.zeros((n_nodes, 0, 2), np.int32)
    n_rows = np.clip(2 * _MAX_PAIR_PRODUCTS / len(features) ** 3, _MIN_ROWS_FOR_PAIRS, _MAX_ROWS)
    sample = features[:, :: math.ceil(features.shape[1] / n_rows)].astype(np.float32)
    normalise(sample)
    n_rows = sample.shape[1]
    sample = sample.clip(-_CLIP / math.sqrt(n_rows), _CLIP / math.sqrt(n_rows))
    normalise(sample)
    first, second = _pairs_to_try(sample, int(_MAX_PAIR_PRODUCTS / sample.size))
    owners = np.repeat(np.arange(n_nodes), np.diff(first_feature))
    # Among n triples, the largest z by chance is about √(2 ln n).
    min_z = math.sqrt(2 * score.penalties.factor * math.log(len(first) * len(sample)))
    triples, sizes = [], []
    for block in row_blocks(len(first), max(sample.shape)):
        one, other = sample[first[block]], sample[second[block]]
        products = one * other
        normalise(products)
        # What a product shares with its own factors shows a third variable's dependence on those.
        for member in (one, other):
            products -= np.einsum("ij,ij->i", products, member)[:, np.newaxis] * member
        found = np.abs(products @ sample.T) * math.sqrt(n_rows)
        pairs, thirds = np.nonzero(found > min_z)
        triples.append(owners[np.column_stack((first[block][pairs], second[block][pairs], thirds))])
        sizes.append(found[pairs, thirds])
    return _strongest_pairs(np.concatenate(triples), np.concatenate(sizes), score.arity)


def _strongest_pairs(triples: Ints, sizes: Floats, arity: Ints) -> Ints:
    """Give each member of the strongest triples the other two as a pair.

    A triple of categorical variables is left to the pair scan.
    """
    triples = np.sort(triples, axis=1)
    is_kept = (np.diff(triples, axis=1) > 0).all(axis=1) & (arity[triples] == 0).any(axis=1)
    triples = triples[is_kept]
    n_nodes = len(arity)
    children = triples.T.ravel()
    keys = (triples[:, [1, 0, 0]] * n_nodes + triples[:, [2, 2, 1]]).T.ravel()
    best = _strongest(children, keys, np.tile(sizes[is_kept], 3), n_nodes, _MAX_PAIRS)
    pairs = np.stack(np.divmod(best, n_nodes), axis=-1)
    return np.where(best[..., np.newaxis] == NONE, NONE, pairs).astype(np.int32)
