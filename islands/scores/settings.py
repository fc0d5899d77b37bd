"""Which score to use."""

import math
from dataclasses import dataclass

from bncore.scores.penalties import Penalties
from islands.settings import one_of, option, real

SCORE_NAMES = {"mdl": "MDL", "bic": "BIC", "aic": "AIC", "k2": "K2", "bdeu": "BDeu"}


@dataclass(frozen=True)
class Scoring:
    """score"""

    score: str = option("mdl", one_of(*SCORE_NAMES), "NAME", "mdl, bic, aic, k2 or bdeu")
    ess: float = option(1.0, real(1e-6, 1e6), "X", "BDeu's equivalent sample size")
    arc_price: float | None = option(
        None, real(0, 1e9), "X", "nats for each arc; default: ln(variables) for mdl, else 0"
    )

    @property
    def is_bayesian(self) -> bool:
        """Such a score knows only states, and has no penalty that bounds a family."""
        return self.score in ("k2", "bdeu")

    @property
    def is_flexible(self) -> bool:
        """Whether measurements may get logarithms, bounds and curves."""
        return self.score == "mdl"

    def penalties(self, n_variables: int) -> Penalties:
        usual = math.log(n_variables) if self.score == "mdl" else 0.0
        per_arc = usual if self.arc_price is None else float(self.arc_price)
        return Penalties(float(self.score == "aic"), (self.score in ("bic", "mdl")) / 2, per_arc)
