"""Draw whole networks from the sampling distribution of their parameters, for multiple imputation.

The parameters' errors are those of a table that is simulated from the network, scaled to the size
of the training table. So they need none of its rows, and a model file has them too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from islands.data.layout import Role
from islands.model.network import Network

_MAX_SIMULATED_ROWS = 4000


def imputation_inflation(share_missing: float) -> float:
    """Return by how much a fit to a table with imputed cells has more variance than to a full one.

    With a share m missing, the rows that are left give 1 / (1 - m). Each round of stochastic EM
    keeps the share m of the last one's error and adds a variance of m (1 - m), which settles at
    m / (1 + m).
    """
    return 1 / (1 - share_missing) + share_missing / (1 + share_missing)


def network_draws(
    network: Network, n_rows: float, shares_missing: Sequence[float], rng: np.random.Generator
) -> Iterator[Network]:
    """Yield endless draws of a network that was fitted to the equal of `n_rows` independent rows.

    `shares_missing` has the share of each node's cells that were imputed for that fit.
    """
    layout = network.layout
    n_simulated = int(np.clip(n_rows, 2, _MAX_SIMULATED_ROWS))
    columns = network.sample(n_simulated, rng).columns()
    uncertainties = []
    for node, family in enumerate(network.families[: layout.n_nodes]):
        measured = (p for p in family.parents if layout.role(p) is not Role.FACTOR)
        of_parents = max((shares_missing[layout.variable(p)] for p in measured), default=0.0)
        share = min(1 - (1 - shares_missing[node]) * (1 - of_parents), 1 - 1 / n_simulated)
        inflation = imputation_inflation(share) * n_simulated / n_rows
        parents = {parent: columns[parent] for parent in family.parents}
        uncertainties.append(family.uncertainty(columns[node], parents, inflation))
    while True:
        drawn = [own.one_draw(rng) for own in uncertainties]
        yield replace(network, families=drawn + network.families[layout.n_nodes :])
