"""A variable's model against the rows that it was fitted to, as notes, tables and charts."""

import math

import numpy as np

from bncore.arrays import Floats
from islands.model.families.family import Continuous
from islands.model.normal import normal_quantile
from islands.reporting.charts import Fields, at_levels, chart, height_axis, layer, span_of
from islands.reporting.labels import label_of
from islands.reporting.subject import MIN_GROUP, Sample, Subject

_SCORE_OF_90 = 1.6449  # the central 90% of normal scores are within this
_PROBABILITY_BINS = 10
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2
_ENDS = [0.05, 0.95]


def check_of(subject: Subject) -> Fields | None:
    """Return the comparison, or None if there is no table or nothing in it to compare."""
    is_fixed = subject.family.identity or len(subject.variable.states) == 1
    if is_fixed or not subject.training or not len(subject.rest.rows):
        return None
    notes, tables, charts = (_of_states if subject.variable.states else _of_values)(subject)
    return {"nRows": len(subject.sample.rows), "notes": notes, "tables": tables, "charts": charts}


def _of_states(subject: Subject) -> tuple[list[str], list[Fields], list[Fields]]:
    """Compare each state's probabilities with how often it occurs."""
    _, own, parents = subject.sample
    states = subject.variable.states
    probabilities = subject.family.probabilities(parents)
    counts = np.bincount(own, minlength=len(states))
    if not parents:
        shares = np.column_stack((counts / len(own), probabilities)).round(3).tolist()
        rows = [[states[s], counts[s].item(), *shares[s]] for s in subject.states.tolist()]
        headings = {"given": ["State", "Rows"], "outputs": ["Share", "Model"], "areShares": True}
        return [], [headings | {"rows": rows}], []
    note = (
        f"The likeliest state is right in {np.mean(probabilities.argmax(axis=0) == own):.0%} of "
        f"rows, and the commonest in {counts.max() / len(own):.0%}."
    )
    layers = []
    for colour, state in enumerate(subject.charted_states):
        bins = np.minimum(probabilities[state] * _PROBABILITY_BINS, _PROBABILITY_BINS - 1)
        sizes, expected, found = (
            np.bincount(bins.astype(np.intp), weights)
            for weights in (None, probabilities[state], own == state)
        )
        if (is_shown := sizes >= MIN_GROUP).any():
            x, y = (total[is_shown] / sizes[is_shown] for total in (expected, found))
            layers.append(layer("dots", label_of(states[state]), x=x, y=y, colour=colour))
    if not layers:
        return [note], [], []
    ends = np.array([0.0, 1.0])
    x_axis = {"title": "the model's probability"}
    y_axis = {"title": "share of rows"}
    layers.insert(0, layer("diagonal", "agreement", y=ends))
    return [note], [], [chart(f"Calibration of {subject.label()}", x_axis, ends, y_axis, layers)]


def _simulated(family: Continuous, sample: Sample, n_values: int) -> Floats:
    """Return values for each row given its parents, of shape (rows, values for each).

    They are at evenly spread quantiles, so they have far less noise than random draws.
    """
    n_rows = len(sample.rows)
    n_each = math.ceil(n_values / n_rows)
    offsets = (0.5 + _GOLDEN_STEP * np.arange(n_rows)) % 1
    scores = normal_quantile((np.arange(n_each)[:, np.newaxis] + offsets) / n_each)
    return family.recorded(family.quantile(scores, sample.parents)).T


def _histogram(subject: Subject, title: str, simulated: Floats) -> list[Fields]:
    """Return the chart of the rows' values, and of those that the model gives for them."""
    own = subject.rest.own
    span = span_of(own)
    edges = span.points(min(2 * subject.detail.n_groups, math.isqrt(len(own))) + 1)
    # Edges halfway between recorded values give each of those to one bar.
    if resolution := subject.continuous.resolution:
        edges = span.low + resolution * (np.floor((edges - span.low) / resolution) + 0.5)
        edges = np.append(span.low - resolution / 2, edges)
    edges = np.unique(edges)
    if len(edges) < 2:
        return []
    rows, network = (np.histogram(values, edges)[0] / values.size for values in (own, simulated))
    layers = [layer("bars", "rows", y=rows), layer("steps", "model", y=network)]
    y_axis = {"title": "share of rows", "reaches": [0]}
    return [chart(f"Distribution of {title}", span.axis(subject.label()), edges, y_axis, layers)]


def _against_expected(subject: Subject, simulated: Floats) -> list[Fields]:
    """Return the chart of the rows in equal groups, by the value that the model expects."""
    _, own, parents = subject.sample
    n_groups = min(subject.detail.n_groups, len(own) // MIN_GROUP)
    if not parents or n_groups < 2:
        return []
    kept = subject.family.response(parents)[: len(own) - len(own) % n_groups]
    groups = np.argsort(kept, kind="stable").reshape(n_groups, -1)
    network = np.sort(simulated[groups].reshape(n_groups, -1))
    means = network.mean(axis=1)
    order = means.argsort()
    rows = np.sort(own[groups[order]])
    low, high = at_levels(network[order], _ENDS).T
    layers = [
        layer("band", "the model's 90%", low=low, high=high, colour=0, of="rows"),
        layer("diagonal", "agreement", y=means[order]),
    ]
    low, high = at_levels(rows, _ENDS).T
    layers.append(layer("dots", "rows: mean and 90%", y=rows.mean(axis=1), low=low, high=high))
    y_axis = height_axis("observed", layers, float(np.median(means)), [])
    title = f"{subject.label()}, observed against expected"
    return [chart(title, y_axis | {"title": "expected"}, means[order], y_axis, layers)]


def _of_values(subject: Subject) -> tuple[list[str], list[Fields], list[Fields]]:
    """Compare a continuous variable's distribution, its means and its intervals with the rows."""
    family = subject.continuous
    rest = subject.rest
    title = subject.label()
    notes = []
    simulated = of_rest = _simulated(family, subject.sample, subject.detail.n_simulated)
    if family.point_mass is not None:
        of_rest = _simulated(subject.rest_family, rest, subject.detail.n_simulated)
        title += f" other than {family.point_mass:g}"
        expected = family.probability(1, subject.sample.parents).mean()
        notes.append(
            f"It is {family.point_mass:g} in {1 - len(rest.rows) / len(subject.sample.rows):.1%} "
            f"of rows, and the model expects {expected:.1%}. The next figures are for the others."
        )
    coverage = np.mean(np.abs(subject.scores) < _SCORE_OF_90)
    notes.append(f"The model's 90% intervals hold {coverage:.0%} of rows.")
    observed, median = (
        family.transform.standardise(values)
        for values in (rest.own, subject.quantiles(np.zeros(1), rest.parents))
    )
    if rest.parents and (variance := observed.var()):
        explained = max(1 - (observed - median).var() / variance, 0.0)
        quantity = family.transform.quantity(subject.variable.name)
        causes = "parents and the estimated factors" if subject.has_factors else "parents"
        notes.append(f"The {causes} explain {explained:.0%} of the variance of {quantity}.")
    charts = _histogram(subject, title, of_rest) + _against_expected(subject, simulated)
    return [" ".join(notes)], [], charts
