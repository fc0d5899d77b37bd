"""The family of a categorical variable that has a continuous or an ordered parent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.model.families.coefficients import Errors, logistic_errors
from islands.model.families.family import Family, ResponseScale, draw_states
from islands.model.families.family_data import FamilyData
from islands.model.families.table import tabulated
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Fields,
    JsonVariables,
    Predictor,
    Slope,
)
from islands.model.families.uncertainty import Uncertainty


@dataclass
class Logistic(Family):
    """A multinomial logistic regression, which gives each state's log odds against the first."""

    kind = "logistic"
    predictor: Predictor

    @property
    def predictors(self) -> dict[str, Predictor]:
        return {"predictor": self.predictor}

    @cached_property
    def table(self) -> Floats | None:
        return tabulated(self, self.predictor, len(self.predictor.constant))

    @property
    def log_odds(self) -> Predictor:
        return self.predictor

    @property
    def response_scale(self) -> ResponseScale:
        return "logit"

    def probabilities(self, columns: Columns) -> Floats:
        log_odds = self.predictor(columns).T
        odds = np.exp(log_odds - log_odds.max(axis=0))
        return odds / odds.sum(axis=0)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        log_odds = self.predictor(columns).T  # of shape (states, rows)
        log_odds = log_odds - log_odds.max(axis=0)  # so that the exponentials cannot overflow
        n_rows = log_odds.shape[1]
        chosen = log_odds.take(own.astype(np.intp) * n_rows + np.arange(n_rows))
        return chosen - np.log(np.exp(log_odds).sum(axis=0))

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        log_odds = self.predictor(columns)
        return draw_states(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)), n_rows, rng)

    def response(self, columns: Columns) -> Floats:
        log_odds = self.predictor(columns)
        return log_odds[:, -1] - log_odds[:, 0]

    def response_name(self, name: str, states: list[str]) -> str:
        return f"the log odds of {name} = {states[-1]}"

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        return Slope.of(self.predictor, parent, columns, 1.0)

    def to_json(self, names: list[str]) -> Fields:
        return self.predictor.to_json(names)

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        predictor = Predictor.from_json(fields, variables, variables.arity[node])
        if not predictor.terms:
            raise ValueError(f"it is no valid {cls.kind!r} family")
        return cls(list(variables.number_of.values()), predictor)

    @classmethod
    def fit(cls, data: FamilyData) -> Self | None:
        if not (data.forms and data.forms.logistic and data.table.arity[data.node]):
            return None
        return cls(data.parents, data.predictor(data.forms.logistic))

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return _LogisticUncertainty(self, own, columns, inflation)


class _LogisticUncertainty(Uncertainty):
    """The errors of the log odds, from the Fisher information."""

    family: Logistic

    @cached_property
    def errors(self) -> list[tuple[str, Errors]]:
        probabilities = self.family.probabilities(self.columns)
        found = logistic_errors(self.family.predictor, self.columns, probabilities)
        return [("predictor", errors) for errors in found]
