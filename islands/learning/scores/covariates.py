"""Lay a table out for the regressions that pass over its rows."""

import numpy as np

from bncore.arrays import Floats
from bncore.graphs.dag import NONE
from bncore.scores.continuous import Scales
from bncore.scores.regression.family_rows import UNTRANSFORMED, Covariates, padded_length
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.score import Score


def standardised(score: Score, node: int, values: Floats) -> Floats:
    """Return a continuous column on its preferred scale, with its outliers moved in."""
    return score.transforms[node].standardise(score.profiles[node].winsorised(values))


def covariates_of(score: Score, data: DataMatrix, has_rows: bool) -> tuple[Covariates, Scales]:
    """Lay out a complete table, or none of its rows if no kernel will read them."""
    n_nodes = len(score.arity)
    n_rows = data.n_rows if has_rows else 0
    continuous = data.continuous.tolist()
    logged = [node for node in continuous if score.profiles[node].untransformed]
    n_lines = len(continuous) + len(logged)
    table = Covariates(
        codes=data.codes[:, :n_rows].astype(np.uint16, order="C"),
        n_codes=score.arity.clip(1),
        line_of=np.full((2, n_nodes), NONE),
        lines=np.zeros((n_lines, padded_length(n_rows)), np.float32),
        spline_range=np.zeros((n_nodes, 2)),
    )
    scales = Scales(log_jacobian=np.zeros(n_lines), rounding=np.zeros(n_lines))
    table.line_of[:, continuous] = np.arange(len(continuous))
    table.line_of[UNTRANSFORMED, logged] = len(continuous) + np.arange(len(logged))
    intervention_rows = data.intervention_rows()
    for node, values in zip(continuous if has_rows else [], data.values, strict=False):
        profile = score.profiles[node]
        table.spline_range[node] = profile.spline_low, profile.spline_high
        is_own = np.ones(n_rows, bool)
        if profile.point_mass is not None:
            is_own = values != profile.point_mass
            table.codes[node] = ~is_own
            table.n_codes[node] = 2
        is_own[intervention_rows[node]] = False
        transforms = score.transforms[node], profile.untransformed
        roundings = profile.rounding, profile.untransformed_rounding
        for line, transform, rounding in zip(
            table.line_of[:, node], transforms, roundings, strict=True
        ):
            if transform:
                table.lines[line, :n_rows] = own = transform.standardise(profile.winsorised(values))
                scales.log_jacobian[line] = transform.log_slope(own[is_own]).sum()
                scales.rounding[line] = rounding
    return table, scales
