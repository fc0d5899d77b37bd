"""The posterior probability that each candidate is a parent, averaged over node orderings."""

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, arc_list, random_order
from bncore.scores.evaluation import family_scores
from bncore.scores.interface import Scorer
from bncore.search.averaging import ParentSets, sample_orderings

_BEAM = 8  # the sets of each size that are extended
_HOPELESS = 6.0  # nats below the best smaller set, beyond which a set is not extended
# A chain seldom leaves the orderings that it has settled in, so there are many, each annealed anew.
_ANNEALING = np.geomspace(8, 1, 20)  # the temperature of each sweep over the nodes
_SAMPLES = 3  # orderings from each chain
_SWEEPS = np.ones(3)  # before each of them
# A wide table gets fewer chains, as its errors average out over its many arcs.
_CHAINS = (4, 48)
_CHAINS_TIMES_NODES = 5000


def _members(masks: Ints, width: int) -> Bools:
    return masks[:, np.newaxis] >> np.arange(width) & 1 > 0


def _scored_sets(
    scorer: Scorer, child: int, required: Ints, slots: Ints, room: int, rebates: Floats
) -> tuple[Ints, Floats]:
    """Return a child's good parent sets, as masks over its `slots`, with their scores.

    The sets grow by one candidate at a time, up to `room` of them. The best few of each size are
    extended, and so is the best without each candidate, which an ordering may rule out. A set's
    score includes the `rebates` of its members.
    """
    bits = 1 << np.arange(len(slots))
    last = np.iinfo(np.int32).max
    all_masks, all_scores = [], []
    masks = np.zeros(1, np.int64)
    best = np.full(len(slots) + 1, -np.inf)  # without each candidate, and then of all
    for size in range(room + 1):
        is_member = _members(masks, len(slots))
        rows = np.hstack((np.where(is_member, slots, last), np.tile(required, (len(masks), 1))))
        rows.sort(axis=1)
        parents = rows[:, : size + len(required)].astype(np.int32)
        scores = family_scores(scorer, np.full(len(masks), child), parents)
        scores += is_member @ rebates
        all_masks.append(masks)
        all_scores.append(scores)
        without = np.where(np.pad(is_member, ((0, 0), (0, 1))), -np.inf, scores[:, np.newaxis])
        leaders = without.argmax(axis=0)[without.max(axis=0) > best - _HOPELESS]
        beam = np.argsort(-scores, kind="stable")[:_BEAM]
        kept = masks[np.append(leaders, beam[scores[beam] > best[-1] - _HOPELESS])]
        best = np.maximum(best, without.max(axis=0))
        masks = np.unique((kept[:, np.newaxis] | bits)[kept[:, np.newaxis] & bits == 0])
        if not len(masks):
            break
    return np.concatenate(all_masks), np.concatenate(all_scores)


def _parent_sets(
    scorer: Scorer, required_lists: Ints, candidates: Ints, rebates: Floats
) -> ParentSets:
    """Score each node's sets. Its required parents follow its candidates, and are in every set."""
    n_nodes, max_parents = required_lists.shape
    slots = np.full((n_nodes, max_parents + candidates.shape[1]), NONE, np.int32)
    all_masks, all_scores = [], []
    for child, row in enumerate(required_lists):
        required = row[row != NONE]
        free = candidates[child, candidates[child] != NONE]
        room = max_parents - len(required)
        masks, scores = _scored_sets(
            scorer, child, required, free, room, rebates[child, : len(free)]
        )
        slots[child, : len(free) + len(required)] = np.append(free, required)
        # A family that is too large for a regression has no score.
        best_first = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        all_masks.append(masks[best_first] | ((1 << len(required)) - 1) << len(free))
        all_scores.append(scores[best_first])
    slots = slots[:, (slots != NONE).any(axis=0)].copy()
    scores = np.concatenate(all_scores)
    arcs = arc_list(np.column_stack((np.arange(n_nodes), slots)))
    moved, affected = arcs[np.argsort(arcs[:, 0], kind="stable")].T.copy()
    return ParentSets(
        candidates=slots,
        start=np.cumsum([0, *map(len, all_masks)]),
        masks=np.concatenate(all_masks),
        scores=scores,
        ratios=np.exp(np.diff(scores, prepend=0).clip(max=0)),
        affected=affected,
        first_affected=np.searchsorted(moved, np.arange(n_nodes + 1)),
    )


def arc_probabilities(
    scorer: Scorer,
    constraints: Constraints,
    candidates: Ints,
    rebates: Floats,
    graph: Ints,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Return the arcs from each node's candidate and required parents, and their probabilities.

    `candidates` has a row for each node, padded with NONE, and `rebates` has what each of those
    arcs pays less than the scorer asks. The chains start from orderings of `graph`, which must have
    the required arcs.
    """
    sets = _parent_sets(scorer, constraints.required, candidates, rebates)
    n_nodes = len(candidates)
    n_chains = int(np.clip(_CHAINS_TIMES_NODES / n_nodes, *_CHAINS))
    position = np.zeros(constraints.n_columns)
    shares = np.zeros(sets.candidates.shape)
    for _ in range(n_chains):
        position[random_order(graph, rng)] = (np.arange(n_nodes) + 0.5) / n_nodes
        sample_orderings(sets, position, _ANNEALING, rng)
        shares += sum(sample_orderings(sets, position, _SWEEPS, rng) for _ in range(_SAMPLES))
    return arc_list(sets.candidates), shares[sets.candidates != NONE] / (_SAMPLES * n_chains)
