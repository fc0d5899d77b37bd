"""Lay a table out for the regressions that pass over its rows."""

import numpy as np

from bncore.graphs.dag import NONE
from bncore.scores.continuous import Scales
from bncore.scores.regression.family_rows import PREFERRED, Covariates, padded_length
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.scales import (
    coarseness_of,
    fences_on,
    on_scale,
    price_of,
    rounding_on,
    scales_of,
)
from islands.learning.scores.score import Score


def covariates_of(score: Score, data: DataMatrix, has_rows: bool) -> tuple[Covariates, Scales]:
    """Lay out a complete table, or none of its rows if no kernel will read them."""
    n_nodes = len(score.arity)
    n_rows = data.n_rows if has_rows else 0
    continuous = data.continuous.tolist()
    n_lines = sum(len(scales_of(score.profiles[node])) for node in continuous)
    has_point_mass = any(score.profiles[node].point_mass is not None for node in continuous)
    table = Covariates(
        codes=data.codes[:, :n_rows].astype(np.uint16, order="C", copy=has_point_mass),
        n_codes=score.arity.clip(1),
        line_of=np.full((3, n_nodes), NONE),
        lines=np.zeros((n_lines, padded_length(n_rows)), np.float32),
        fences=np.tile([-np.inf, np.inf], (n_lines, 1)),
        spline_range=np.zeros((n_nodes, 2)),
    )
    scales = Scales(
        constant=np.zeros(n_lines),
        rounding=np.zeros(n_lines),
        coarseness=np.zeros(n_nodes),
        is_ordinal=np.zeros(n_nodes, bool),
        n_far=np.zeros(n_nodes, np.int64),
        furthest=np.zeros(n_nodes),
    )
    intervention_rows = data.intervention_rows()
    line = -1
    for node, values in zip(continuous, data.values, strict=True):
        transform, profile = score.transforms[node], score.profiles[node]
        table.spline_range[node] = profile.spline_low, profile.spline_high
        is_own = np.ones(data.n_rows, bool)
        if profile.point_mass is not None:
            is_own = values != profile.point_mass
            table.codes[node] = ~is_own[:n_rows]
            table.n_codes[node] = 2
        is_own[intervention_rows[node]] = False
        scales.is_ordinal[node] = profile.is_ordinal
        if has_rows and profile.resolution:
            scales.coarseness[node] = coarseness_of(transform, profile, values[is_own])
        for scale in scales_of(profile):
            line += 1
            table.line_of[slice(None) if scale == PREFERRED else scale, node] = line
            if not has_rows:
                continue
            table.lines[line, :n_rows], log_slopes = on_scale(transform, profile, values, scale)
            price = score.penalties.factor * price_of(profile, scale)
            scales.constant[line] = log_slopes[is_own].sum() - price
            if profile.resolution:
                scales.rounding[line] = rounding_on(transform, profile, values[is_own], scale)
            if profile.has_fences:
                table.fences[line] = fences_on(transform, profile, scale)
        if has_rows and profile.has_fences:
            scales.n_far[node] = np.count_nonzero(profile.is_far(values))
            scales.furthest[node] = np.abs(table.lines[table.line_of[PREFERRED, node]]).max()
    return table, scales
