"""A new kind of family, or a new stage, needs only its own class and a place in one list."""

import json
import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import islands
from islands.common.state import part
from islands.data.schema.transform import Transform
from islands.learning.stages.pipeline import STAGES
from islands.learning.stages.stage import Stage
from islands.model.families.coefficients import sandwich_errors
from islands.model.families.family import Continuous
from islands.model.families.kinds import FAMILIES
from islands.model.families.least_squares import least_squares
from islands.model.families.terms import Line, Predictor
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import normal_cdf
from laws.tables import series

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


@dataclass
class Laplace(Continuous):
    """A line on each parent, with Laplace noise."""

    kind = "laplace"
    line: Predictor
    scale: float

    @property
    def predictors(self):
        return {"line": self.line}

    def _centre(self, columns):
        return self.line(columns)[:, 0]

    def log_density(self, own, columns):
        return stats.laplace.logpdf(own, self._centre(columns), self.scale)

    def quantile(self, normal_scores, columns):
        tail = -np.log(2 * normal_cdf(-np.abs(normal_scores)))
        return self._centre(columns) + self.scale * np.sign(normal_scores) * tail

    @classmethod
    def fit(cls, data):
        if not data.parents or data.table.arity[data.members].any():
            return None
        columns = data.table.columns(data.members, data.own_rows)
        own = columns[data.node]
        line, _ = least_squares(own, [Line([p], Transform()) for p in data.parents], columns, 1.0)
        return cls(data.parents, line, np.abs(own - line(columns)[:, 0]).mean().item())

    def uncertainty(self, own, columns, inflation):
        found = Uncertainty(self, own, columns, inflation)
        precision = np.full(len(own), 0.5 / self.scale**2)
        squares = (own - self._centre(columns)) ** 2 * precision
        found.errors = [
            ("line", e) for e in sandwich_errors(self.line, columns, precision, squares)
        ]
        return found

    def to_json(self, names):
        return self.line.to_json(names) | {"scale": self.scale}

    @classmethod
    def from_json(cls, fields, node, variables):
        line = Predictor.from_json(fields, variables, 1)
        return cls(list(variables.number_of.values()), line, fields["scale"])


@pytest.fixture
def with_laplace():
    FAMILIES.insert(0, Laplace)
    yield
    FAMILIES.remove(Laplace)


@pytest.mark.usefixtures("with_laplace")
def test_a_new_family_is_fitted_imputed_stored_queried_and_reported():
    table = series(600, np.random.default_rng(0))
    table.loc[::40, "y"] = np.nan
    result = islands.learn(table, lags=1, tiers={"z": 1, "x": 2, "y": 3}, epochs=1, out="run")
    effects = result.effects.set_index(["from", "to", "lag"])
    rise = np.ptp(table.x.quantile([0.05, 0.95]))
    low, high = effects.loc[("x", "y", 1), ["low", "high"]] / rise
    assert 0.4 < low < 0.6 < high < 0.8
    path = result.export("model.json")[0]
    assert "laplace" in {own["family"] for own in json.loads(path.read_text())["variables"]}
    answer = islands.query(path, "y[t-1]", do={"x[t-2]": 2, "x[t-1]": 0, "z[t-1]": 0})
    assert answer["y[t-1]"].item() == pytest.approx(1.2, abs=0.2)
    assert result.forecast(table.assign(x=2.0)).y.item() == pytest.approx(1.2 + 0.8, abs=0.3)
    assert result.impute(table).notna().all(axis=None)
    assert "y against x[t-1]" in islands.report(result).html


class Counting(Stage):
    """Counts to three, and has Ctrl-C pressed on the way if `interrupts`."""

    name = "counting"
    groups = ("count",)
    announcement = "Counting."
    share_of_time = 0.9
    interrupts = False
    counted_on = []  # noqa: RUF012

    is_needed = classmethod(lambda cls, problem: True)
    begin = classmethod(lambda cls, *arguments: cls(*arguments))
    reopened = classmethod(lambda cls, problem: None)
    cut_short = None

    @classmethod
    def for_given_graph(cls, problem, arcs, compiler):
        return problem.keeping("count", {"value": np.array([3])})

    @property
    def _count(self):
        return part("count", self.problem.kept).get("value", np.zeros(1, int))

    @property
    def is_done(self):
        return self._count.item() == 3

    def step(self):
        self.counted_on.append(self.problem.dataset.n_rows)
        if self.interrupts and not self._count:
            os.kill(os.getpid(), 2)
        self.problem = self.problem.keeping("count", {"value": self._count + 1})

    def progress(self):
        return "counting", None


@pytest.fixture
def with_counting(monkeypatch):
    monkeypatch.setattr(Counting, "counted_on", [])
    STAGES.append(Counting)
    yield
    STAGES.remove(Counting)


@pytest.mark.usefixtures("with_counting")
def test_a_new_stage_is_run_saved_and_resumed_by_every_command(table, monkeypatch):
    def count(result):
        return result.record.problem.kept["count/value"].item()

    with monkeypatch.context() as patch:
        patch.setattr(Counting, "interrupts", True)
        assert islands.learn(table, out="run", epochs=1).status == "stopped"
    assert count(islands.load("run")) == 2
    result = islands.learn(table, out="run", epochs=1)
    assert (result.status, count(result), Counting.counted_on) == ("finished", 3, [1000] * 3)
    assert count(islands.fit(pd.read_csv(table), result)) == 3
    islands.bootstrap(table, replicates=2, epochs=1)
    assert Counting.counted_on[3:] == [1000] * 3 + [750] * 6
