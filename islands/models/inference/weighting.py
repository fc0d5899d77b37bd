"""Likelihood weighting (Fung and Chang 1990), for the queries that nothing else can answer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from islands.models.inference.particles import Particles
from islands.models.inference.query import Query

_DRAWS = 8192


def weigh_draws(query: Query) -> Iterator[Particles]:
    """Each row starts from the same seed, so its answer does not depend on the other rows."""
    unknown = set(query.unknown)
    for rows in query.rows[:, np.newaxis]:
        columns = replace(query, rows=rows).known(query.families, _DRAWS)
        logs, rng = np.zeros(_DRAWS), np.random.default_rng(0)
        for node in query.families:
            family = query.model.families[node]
            if node in unknown:
                columns[node] = family.sample(columns, _DRAWS, rng)
            else:
                logs += family.log_density(columns[node], columns)
        yield Particles(rows, columns[query.target], logs[np.newaxis])
