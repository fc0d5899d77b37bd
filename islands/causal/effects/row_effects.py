"""The effect in each row, and the covariates that modify it.

Both rest on the R-learner (Nie and Wager 2021): where a row's effect is above the mean, its outcome
rises more with the unexpected part of its cause.
"""

from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats
from islands.causal.effects.back_door import BackDoor
from islands.causal.effects.covariates import forward_selection
from islands.causal.effects.intervals import regression
from islands.causal.regression.design import Basis, Part, Predictors, Term
from islands.causal.regression.stack import MAX_TRAINING_ROWS

_FALSE_DISCOVERY = 0.05  # the chance of naming any modifier of an effect that has none


@dataclass
class Heterogeneity:
    """How one output's effect in one contrast differs between rows."""

    fitted: BackDoor
    contrast: int
    output: int

    def __post_init__(self) -> None:
        sample = self.fitted.sample
        self._weights = sample.weights * sample.response_weights
        self._surprise = self.fitted.surprise(self.contrast)
        effects = self.fitted.contrasts[self.contrast, self.output]
        # What the model attributes to the effect's differences, and that with its residual.
        self._modelled = self._surprise * (effects - effects.mean())
        self._observed = self._modelled + self.fitted.residuals[self.output]

    def effects(self, rows: Predictors, is_anchor: Bools, weights: Floats, mean: float) -> Floats:
        """Return each row's effect, such that those marked `is_anchor` have this weighted mean.

        The model's differences between rows are shrunk as far as the held-out rows fail to bear
        them out.
        """
        design = np.array([self._modelled, self._surprise])
        design /= (scale := np.abs(design).max(axis=1, keepdims=True).clip(1e-300))
        slope = regression(design, self._observed[np.newaxis], self._weights)[0][0, 0] / scale[0]
        levels = self.fitted.ends(self.contrast)
        before, after = self.fitted.model.averaged_at(levels, rows)[:, self.output]
        effects = slope.clip(0, 1) * (after - before)
        return mean + effects - np.average(effects[is_anchor], weights=weights[is_anchor])

    def modifiers(self, n_named: int) -> list[int]:
        """Return those of the first covariates on which the effect depends, the clearest first."""
        from scipy.special import chdtri

        rows = np.flatnonzero(self._weights * self._surprise)[:MAX_TRAINING_ROWS]
        covariates = self.fitted.sample.covariates.take_rows(rows)
        terms: list[Term] = [(Part(own, "bounded"),) for own in range(n_named)]
        terms += [(Part(own, "square"),) for own in range(n_named) if covariates.is_ordered[own]]
        if not (terms and len(rows)):
            return []
        roots = np.sqrt(self._weights[rows])
        direction = roots * self._surprise[rows]
        direction /= np.sqrt(np.mean(direction**2))

        def beyond_the_mean(columns: Floats) -> Floats:
            return columns - np.outer(columns @ direction / len(rows), direction)

        blocks = Basis(covariates).blocks(terms, covariates)
        blocks = [beyond_the_mean(block * direction) for block in blocks]
        response = beyond_the_mean((roots * self._observed[rows])[np.newaxis])
        penalty = chdtri(1, _FALSE_DISCOVERY / max(sum(map(len, blocks)), 1)) / 2
        chosen = forward_selection(response, blocks, penalty)
        return list(dict.fromkeys(terms[place][0].variable for place in chosen))
