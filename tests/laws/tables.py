"""The tables on which the laws are held. A new family or feature adds one line to `CASES`.

In each, `z` acts on `x` and on `y`, and `x` acts on `y`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import signal

ALL_LAWS = frozenset(range(1, 7))
TRIANGLE = [("z", "x"), ("z", "y"), ("x", "y")]
LAGGED = (("x[t-1]", "x"), ("x[t-1]", "y"))
Z_FIRST = {"z": 1, "x": 2, "y": 3} | {f"v{number}": 3 for number in range(5)}


@dataclass(frozen=True)
class Case:
    draw: Callable  # takes a number of rows and a generator
    effect: float | None = None  # on y's mean or its last state, of x going from 0 to 1
    options: dict = field(default_factory=dict)
    other_arcs: tuple = ()
    laws: frozenset = ALL_LAWS  # those that hold on it

    @property
    def arcs(self):
        return [*TRIANGLE, *self.other_arcs]

    def table(self, n_rows, seed=0):
        return self.draw(n_rows, np.random.default_rng(seed))


def coin(probability, rng):
    return (rng.random(len(probability)) < probability).astype(int)


def states(n, rng):
    z = rng.integers(3, size=n)
    x = coin(0.25 + 0.25 * z, rng)
    y = coin(0.1 + 0.2 * z + 0.4 * x, rng)
    return pd.DataFrame({"z": np.array(["a", "b", "c"])[z], "x": x, "y": y})


def linear(n, rng):
    z, x, y = rng.normal(size=(3, n))
    x += 0.7 * z
    return pd.DataFrame({"z": z, "x": x, "y": y + x - 0.8 * z})


def curved(n, rng):
    table = linear(n, rng)
    return table.assign(y=table.y + 2 * np.sin(2 * table.z))


def changing_spread(n, rng):
    table = linear(n, rng)
    return table.assign(y=table.x - 0.8 * table.z + np.exp(table.z / 2) * rng.normal(size=n))


def heavy_tails(n, rng):
    table = linear(n, rng)
    return table.assign(y=table.x - 0.8 * table.z + rng.standard_t(4, n))


def treatment(n, rng):
    z = rng.normal(size=n)
    x = coin(1 / (1 + np.exp(-z)), rng)
    return pd.DataFrame({"z": z, "x": x, "y": z + 1.5 * x + rng.normal(size=n)})


def logistic(n, rng):
    table = linear(n, rng)
    return table.assign(y=coin(1 / (1 + np.exp(table.z - 1.5 * table.x)), rng))


def lognormal(n, rng):
    table = linear(n, rng)
    return table.assign(y=np.exp(table.y / 2))


def point_mass(n, rng):
    table = lognormal(n, rng)
    return table.assign(y=table.y * coin(1 / (1 + np.exp(-table.x)), rng))


def modified(n, rng):
    table = treatment(n, rng)
    return table.assign(y=table.y + 2 * table.x * table.z)


def ratings(n, rng):
    z, hidden, noise = rng.normal(size=(3, n))
    x = pd.cut(z + hidden, [-np.inf, -0.8, 0.8, np.inf], labels=list("cba"))
    return pd.DataFrame({"z": z, "x": x, "y": z + x.codes + noise})


def derived(n, rng):
    table = linear(n, rng).assign(w=rng.normal(size=n))
    return table.assign(total=table.y + table.w)


def missing(n, rng):
    return treatment(n, rng).mask(rng.random((n, 3)) < 0.05)


def experiments(n, rng):
    z, x, y = rng.normal(size=(3, n))
    is_set = rng.random(n) < 0.3
    x += np.where(is_set, 0.0, 0.7 * z)
    return pd.DataFrame({"z": z, "x": x, "y": y + x - 0.8 * z, "set": np.where(is_set, "x", "")})


def series(n, rng):
    z, x, y = rng.normal(size=(3, n + 1))
    x = signal.lfilter([1], [1, -0.4], x + 0.7 * z)
    return pd.DataFrame({"z": z[1:], "x": x[1:], "y": (y + x - 0.8 * z)[1:] + 0.6 * x[:-1]})


def series_with_gaps(n, rng):
    return series(n, rng).mask(rng.random((n, 3)) < 0.02)


def with_factor(table, rng, mean=0.0):
    factor = mean + rng.normal(size=len(table))
    others = {f"v{number}": factor + rng.normal(size=len(table)) for number in range(5)}
    return table.assign(y=table.y + factor, **others)


def hidden_factor(n, rng):
    return with_factor(linear(n, rng), rng)


def caused_factor(n, rng):
    table = linear(n, rng)
    return with_factor(table, rng, table.z)


def series_with_factor(n, rng):
    return with_factor(series(n, rng), rng)


CASES = [
    Case(states, 0.4),
    Case(linear, 1.0),
    Case(curved, 1.0),
    Case(changing_spread, 1.0),
    Case(heavy_tails, 1.0),
    Case(treatment, 1.5),
    Case(logistic),
    Case(lognormal),
    Case(point_mass),
    Case(modified, 1.5),
    Case(ratings),
    Case(derived, 1.0, other_arcs=(("y", "total"), ("w", "total"))),
    Case(missing, 1.5),
    Case(experiments, 1.0, {"interventions": "set"}),
    Case(series, 1.0, {"lags": 1}, LAGGED),
    Case(series_with_gaps, 1.0, {"lags": 1}, LAGGED),
    Case(hidden_factor, 1.0, {"factors": 1}),
    Case(caused_factor, 1.0, {"factors": 1, "tiers": Z_FIRST}),
    Case(series_with_factor, None, {"lags": 1, "factors": 1}, LAGGED),
]
