"""Models and rows that are written by hand."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import islands
from islands.data.rows import MISSING, Rows
from islands.data.schema.transform import Transform
from islands.formats.json_format import json_lines
from islands.inference.posterior import posterior
from islands.model.families.family import Continuous
from islands.model.families.regression import Regression
from islands.model.families.terms import Line, Predictor
from islands.model.network import Network

NAN = np.nan
PLAIN = Transform()


@dataclass
class Formula(Continuous):
    """A family that inference has never seen: any function of the parents, plus normal noise."""

    function: object
    deviation: float

    def _centre(self, columns):
        return self.function(*(columns[parent] for parent in self.parents))

    def log_density(self, own, columns):
        errors = (own - self._centre(columns)) / self.deviation
        return -(errors**2) / 2 - np.log(self.deviation * np.sqrt(2 * np.pi))

    def quantile(self, normal_scores, columns):
        return self._centre(columns) + self.deviation * normal_scores

    to_json = from_json = fit = uncertainty = None


def normal(mean=0.0, deviation=1.0, slopes=None, transform=PLAIN):
    slopes = slopes or {}
    terms = [Line([parent], PLAIN) for parent in slopes]
    coefficients = [np.array([[slope]]) for slope in slopes.values()]
    predictor = Predictor(np.array([mean]), terms, coefficients)
    return Regression(list(slopes), predictor, transform, deviation)


def model_of(*families, arity=None):
    arity = arity or [0] * len(families)
    names = [f"v{node}" for node in range(len(families))]
    return Network(names, [list(map(str, range(size))) for size in arity], list(families))


def rows_of(model, rows):
    values = np.array(rows, float).T
    columns = [
        np.nan_to_num(column, nan=1).astype(np.uint16 if states else float)
        for column, states in zip(values, model.states, strict=True)
    ]
    return Rows(columns, np.isnan(values) * MISSING)


def predict(model, rows, target, levels=()):
    return posterior(model, rows.marked(target, MISSING), [target]).summaries(levels)[0]


def saved(model, name="model.json"):
    """Write a model to a file, and load that as a user would."""
    Path(name).write_text("\n".join(json_lines(model)))
    return islands.load(name)


def dynamic(*families):
    """Return a network with one lag, whose copies are standard normal."""
    names = [f"v{node}" for node in range(len(families))]
    copies = [f"{name}[t-1]" for name in names]
    return Network(
        names + copies, [[] for _ in names * 2], [*families, *[normal()] * len(names)], 1
    )
