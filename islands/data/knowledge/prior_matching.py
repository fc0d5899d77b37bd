"""Match a prior's rows with a table's variables.

A prior is often an extract of a database. It may name variables that were not measured, list a pair
twice or join a variable to itself, and none of that is an error.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.common.errors import InputError
from islands.common.units import counted, some
from islands.data.knowledge.prior import Prior, arc_keys
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import lagged_name, split_lag

ANY_LAG = -1
_ABSENT = -1


@dataclass(eq=False)
class NamedPrior:
    """A prior's rows as the user gave them. Each array has an entry for each row."""

    source: str  # the name of the file or object, for messages
    names: list[str]
    ends: Ints  # (rows, 2) indices into `names`: the parent and the child
    probabilities: Floats
    is_directed: Bools
    lags: Ints  # of the parent, or ANY_LAG if the row states none
    notes: list[str] = field(default_factory=list)  # on how it was read

    def required_arcs(self, known: Collection[str]) -> list[Arc]:
        """Return the arcs of probability 1 between `known` variables, in their unrolled names."""
        is_certain = self.probabilities == 1
        rows = zip(self.ends[is_certain].tolist(), self.lags[is_certain].tolist(), strict=True)
        return [
            (lagged_name(self.names[parent], max(lag, 0)), self.names[child])
            for (parent, child), lag in rows
            if self.names[child] in known
            and (self.names[parent] in known or split_lag(self.names[parent])[0] in known)
        ]


def _nodes_and_lags(names: list[str], dataset: Dataset) -> tuple[Ints, Ints]:
    """Return the node that each name stands for, and the lag that a name such as x[t-1] adds."""
    node_of = {name: node for node, name in enumerate(dataset.names[: dataset.n_nodes])}
    parts = [(name, 0) if name in node_of else split_lag(name) for name in names]
    nodes = np.array([node_of.get(name, _ABSENT) for name, _ in parts], np.int64)
    return nodes, np.array([lag for _, lag in parts], np.int64)


def _arcs_of_rows(
    ends: Ints, lags: Ints, named: NamedPrior, rows: Ints, dataset: Dataset
) -> tuple[Ints, Ints]:
    """Return the arcs of the unrolled graph that `rows` speak of, and the row behind each.

    A row with no direction speaks of both arcs. One with no lag speaks of every lag, unless it
    requires its arc, which it then does within a step.
    """
    backward = rows[~named.is_directed[rows]]
    arcs = np.concatenate((ends[rows], ends[backward, ::-1]))
    rows = np.concatenate((rows, backward))
    is_open = (lags[rows] == ANY_LAG) & (named.probabilities[rows] < 1)
    layout = dataset.layout
    starts = np.array([layout.nodes_at(lag).start for lag in layout.lags])
    arcs[:, 0] += starts[lags[rows].clip(0)]
    offsets = [(start, 0) for start in starts[1:]]
    arcs = np.concatenate((arcs, *(arcs[is_open] + offset for offset in offsets)))
    rows = np.concatenate((rows, *(rows[is_open] for _ in offsets)))
    # A constant explains nothing, so only a weight could draw an arc to it or from it.
    is_idle = (dataset.arity[arcs] == 1).any(axis=1) & (named.probabilities[rows] % 1 > 0)
    is_kept = (arcs[:, 0] != arcs[:, 1]) & ~is_idle
    return arcs[is_kept], rows[is_kept]


def _one_for_each_arc(arcs: Ints, probabilities: Floats, precision: Ints) -> tuple[Prior, int]:
    """Keep each arc's highest probability among its most precise rows.

    Also return the number of arcs for which such rows disagree.
    """
    keys = arc_keys(arcs)
    order = np.argsort(keys << 2 | (3 - precision))
    keys, probabilities, precision = keys[order], probabilities[order], precision[order]
    is_first = np.diff(keys, prepend=-1) > 0
    groups = np.flatnonzero(is_first | (np.diff(precision, prepend=-1) != 0))
    highest = np.maximum.reduceat(probabilities, groups)[is_first[groups]]
    lowest = np.minimum.reduceat(probabilities, groups)[is_first[groups]]
    prior = Prior(arcs[order[is_first]].astype(np.int32), highest)
    return prior, int(np.count_nonzero(lowest < highest))


def _case_hint(absent: list[str], dataset: Dataset) -> str:
    """Return a sentence on the absent names that differ from a variable's only in their case."""
    by_folded = {name.casefold(): name for name in dataset.names}
    near = [f"{n} ({by_folded[n.casefold()]})" for n in absent if n.casefold() in by_folded]
    return f"Names must agree with the table's in their case too: {some(near, 4)}." if near else ""


def _tell(messages: list[str], *lines: str) -> None:
    """Add the lines that are new. A resumed run reads its prior again."""
    messages += [line for line in lines if line and line not in messages]


def _describe_absent(named: NamedPrior, nodes: Ints, dataset: Dataset) -> str:
    """Return a sentence on the rows that name something other than a variable.

    A likely mistake among them gets a warning, and it is an error if there are no other rows.
    """
    is_lost = (nodes[named.ends] == _ABSENT).any(axis=1)
    if not is_lost.any():
        return ""
    used = np.flatnonzero(np.bincount(named.ends[is_lost].ravel()))
    absent = [named.names[place] for place in used[nodes[used] == _ABSENT].tolist()]
    hint = _case_hint(absent, dataset)
    if is_lost.all():
        raise InputError(
            f"--prior: no row of {named.source} joins two variables of the table. It names "
            f"{some(absent, 4)}, and the table has {some(dataset.names, 4)}. {hint}".strip()
        )
    if hint:
        _tell(dataset.warnings, f"--prior has rows that were ignored. {hint}")
    if certain := named.ends[is_lost & (named.probabilities == 1)].tolist():
        arcs = [f"{named.names[parent]} -> {named.names[child]}" for parent, child in certain]
        _tell(
            dataset.warnings,
            f"--prior cannot require arcs of variables that the table lacks: {some(arcs, 4)}.",
        )
    return (
        f"Ignored {counted(int(is_lost.sum()), 'row')} with names that are not among the "
        f"variables: {some(absent, 4)}."
    )


def match_prior(named: NamedPrior, dataset: Dataset) -> Prior:
    """Return the prior on a table's arcs, and add to the table's notes what became of its rows."""
    nodes, name_lags = _nodes_and_lags(named.names, dataset)
    ends = nodes[named.ends]
    is_matched = (ends != _ABSENT).all(axis=1)
    if (backward := is_matched & (name_lags[named.ends[:, 1]] > 0)).any():
        parent, child = (named.names[end] for end in named.ends[backward.argmax()])
        raise InputError(f"--prior has {parent} -> {child}, but the past has no parents")
    added = name_lags[named.ends[:, 0]]
    lags = np.where(added > 0, named.lags.clip(0) + added, named.lags)
    is_too_early = is_matched & (lags > dataset.timing.n_lags)
    if (certain := is_too_early & (named.probabilities == 1)).any():
        parent, child = (dataset.names[node] for node in ends[certain.argmax()])
        raise InputError(
            f"--prior requires {parent} -> {child} at lag {lags[certain.argmax()]}, but the run "
            f"has {counted(dataset.timing.n_lags, 'lag')} (--lags)"
        )
    remarks = [*named.notes, _describe_absent(named, nodes, dataset)]
    if n_too_early := int(is_too_early.sum()):
        remarks.append(f"Ignored {counted(n_too_early, 'row')} with a longer lag than the run's.")
    arcs, rows = _arcs_of_rows(
        ends, lags, named, np.flatnonzero(is_matched & ~is_too_early), dataset
    )
    precision = 2 * (lags[rows] != ANY_LAG) + named.is_directed[rows]
    prior, n_disputed = _one_for_each_arc(arcs, named.probabilities[rows], precision)
    if n_disputed:
        remarks.append(
            f"Took the highest of several probabilities for {counted(n_disputed, 'arc')}."
        )
    summary = (
        f"Prior: {named.source} gives {counted(len(prior), 'arc')} a probability, of which it "
        f"requires {len(prior.required):,} and forbids {len(prior.forbidden):,}."
    )
    if not any(note.startswith("Prior: ") for note in dataset.notes):
        dataset.notes.append(" ".join(filter(None, [summary, *remarks])))
    return prior
