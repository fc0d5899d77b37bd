"""The options that choose the score and its penalties."""

import math
from dataclasses import dataclass

from bncore.scores.penalties import Penalties
from islands.common.settings import one_of, option, real, whole
from islands.data.tables.limits import MAX_FACTORS

SCORE_NAMES = {"mdl": "MDL", "bic": "BIC", "aic": "AIC", "k2": "K2", "bdeu": "BDeu"}


# The docstring is the heading of these options in `--help`.
@dataclass(frozen=True)
class Scoring:
    """score"""

    score: str = option("mdl", one_of(*SCORE_NAMES), "NAME", "mdl, bic, aic, k2 or bdeu")
    ess: float = option(1.0, real(1e-6, 1e6), "X", "BDeu's equivalent sample size")
    arc_price: float | None = option(
        None, real(0, 1e9), "X", "penalty per arc, in nats; default: ln(variables) for mdl, else 0"
    )
    penalty_factor: float | None = option(
        None, real(1, 1e9), "X",
        "multiply all penalties by X; default: for mdl, the rows worth one independent row; else 1",
    )  # fmt: skip
    factors: int | None = option(
        None, whole(0, MAX_FACTORS), "N",
        "hidden factors that act on all continuous columns; default: for mdl, by the score; else 0",
    )  # fmt: skip

    @property
    def is_bayesian(self) -> bool:
        """Whether the score is K2 or BDeu, which need categorical data and have no penalty term."""
        return self.score in ("k2", "bdeu")

    @property
    def is_flexible(self) -> bool:
        """Whether continuous variables may get log transforms, bounds for outliers and splines."""
        return self.score == "mdl"

    def arc_penalty(self, n_variables: int) -> float:
        """Return the penalty for an arc among `n_variables`, before the penalty factor."""
        if self.arc_price is not None:
            return float(self.arc_price)
        return math.log(n_variables) if self.score == "mdl" else 0.0

    def penalties(self, n_variables: int) -> Penalties:
        """Return the score's penalty coefficients for a table with `n_variables`."""
        factor = float(self.penalty_factor or 1)
        # A marginal likelihood has a penalty built in, which tends to that of BIC.
        built_in = 0.5 if self.is_bayesian else 0.0
        return Penalties(
            per_parameter=factor if self.score == "aic" else 0.0,
            per_log_rows=0.0 if self.score == "aic" else factor / 2 - built_in,
            per_arc=factor * self.arc_penalty(n_variables),
            factor=factor,
        )
