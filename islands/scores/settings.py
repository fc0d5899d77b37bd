"""Which score to use."""

from dataclasses import dataclass

from islands.settings import one_of, option, real

SCORE_NAMES = {"bic": "BIC", "aic": "AIC", "k2": "K2", "bdeu": "BDeu"}


@dataclass(frozen=True)
class Scoring:
    """score"""

    score: str = option("bic", one_of(*SCORE_NAMES), "NAME", "bic, aic, k2 or bdeu")
    ess: float = option(1.0, real(1e-6, 1e6), "X", "BDeu's equivalent sample size")
