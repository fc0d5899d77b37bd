"""The fitted model on invented columns that a line with normal noise would get wrong."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import islands
from islands.model.families.terms import ROW

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]

N_ROWS = 3000
ARCS = [("x", "y"), ("g", "y")]
# Each draws y from a continuous parent x and a binary one g.
KINDS = {
    "count": lambda rng, x, g: rng.poisson(np.exp(0.7 + x / 2 + g)),
    "bounded": lambda rng, x, g: 100 * special.expit(x + g + 1.5 * rng.normal(size=len(x))),
    "capped": lambda rng, x, g: np.minimum(rng.normal(85 + 8 * x + 5 * g, 10), 100).round(),
    "two humps": lambda rng, x, g: rng.normal(x / 2 + g + 8 * rng.integers(2, size=len(x))),
    "mostly zero": lambda rng, x, g: (
        (rng.random(len(x)) < 0.1 + g / 2) * rng.gamma(2, np.exp(x / 2))
    ),
    "gamma": lambda rng, x, g: rng.gamma(0.5, np.exp(x / 3 + g / 2)),
    "spread by group": lambda rng, x, g: rng.normal(x, 1 + 4 * g),
    "curve": lambda rng, x, g: rng.normal(3 * np.sin(2 * x) + g, np.exp(x / 3)),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def table_of(kind, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    g = rng.integers(2, size=n_rows)
    return pd.DataFrame({"x": x, "g": g, "y": KINDS[kind](rng, x, g)})


@cache
def learned(kind):
    frame = table_of(kind, N_ROWS)
    return frame, islands.learn(frame, require=ARCS, epochs=1)


@every_kind
def test_samples_look_like_the_column(kind):
    frame, result = learned(kind)
    drawn = result.sample(40_000)
    assert drawn.y.between(frame.y.min(), frame.y.max()).all()
    assert (drawn.y % 1 == 0).all() == (frame.y % 1 == 0).all()
    assert stats.ks_2samp(frame.y, drawn.y).statistic < 0.03
    assert drawn.y.mean() == pytest.approx(frame.y.mean(), abs=0.04 * frame.y.std())
    for group in (0, 1):
        given = frame.y[frame.g == group]
        sampled = drawn.y[drawn.g == group]
        assert (sampled == 0).mean() == pytest.approx((given == 0).mean(), abs=0.03)
        assert sampled.std() == pytest.approx(given.std(), rel=0.15)


@every_kind
def test_predicted_means_are_right_on_new_rows(kind):
    new = table_of(kind, 4000, seed=1)
    errors = new.y - learned(kind)[1].predict(new, "y").y
    for rows in (new.g == 0, new.g == 1, new.x < 0, new.x > 0):
        assert abs(errors[rows].mean()) < 0.1 * new.y[rows].std()
    assert errors.std() < new.y.std()


@every_kind
@pytest.mark.parametrize("hidden", [[], ["g"], ["x"]])
def test_quantiles_cover_new_rows_and_are_values_of_the_column(kind, hidden):
    frame, result = learned(kind)
    new = table_of(kind, 200 if hidden == ["x"] else 2000, seed=1)
    found = result.predict(new.assign(**dict.fromkeys(hidden)), "y").iloc[:, 2:]
    assert (found.diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    assert (found >= 0).all(axis=None) or frame.y.min() < 0
    assert (found % 1 == 0).all(axis=None) == (frame.y % 1 == 0).all()
    for level, name in zip((0.05, 0.5, 0.95), found, strict=True):
        slack = 0.01 + 3 * np.sqrt(level * (1 - level) / len(new))
        assert (new.y < found[name]).mean() < level + slack
        assert (new.y <= found[name]).mean() > level - slack


@every_kind
@pytest.mark.parametrize(("x", "g"), [(-1.0, 0), (1.5, 1)])
def test_the_density_sums_to_one(kind, x, g):
    frame, result = learned(kind)
    names = result.network.names
    family = result.network.families[names.index("y")]
    parents = {names.index("x"): np.array([x]), names.index("g"): np.array([g])}
    is_whole = (frame.y % 1 == 0).all()
    # The cells are fine near zero, where a density may be unbounded, and reach far into the tails.
    positive = np.union1d(np.geomspace(1e-14, 1e4, 100_000), np.linspace(1, 101, 200_000))
    edges = np.arange(-999.5, 1000) if is_whole else np.concatenate((-positive[::-1], positive))
    centres = (edges[1:] + edges[:-1]) / 2
    widths = np.diff(edges)
    if not is_whole and family.kind == "two_part":
        widths[centres == 0] = 1.0  # a point mass has a probability
    assert np.exp(family.log_density(centres, parents)) @ widths == pytest.approx(1, abs=2e-3)


@every_kind
def test_a_family_given_one_parent_has_the_same_density(kind):
    frame, result = learned(kind)
    x, g, y = map(result.network.names.index, "xgy")
    family = result.network.families[y]
    columns = {x: frame.x.to_numpy(), g: frame.g.to_numpy()}
    rows = np.array([7, 7, 0, 2999, 12, 7])
    own = frame.y.to_numpy(float)[rows]
    expected = family.log_density(own, {node: column[rows] for node, column in columns.items()})
    for known, other in ((x, g), (g, x)):
        given = family.given({known: columns[known]})
        points = {ROW: rows, other: columns[other][rows]}
        assert given.log_density(own, points) == pytest.approx(expected)


@every_kind
def test_normal_scores_undo_the_quantiles(kind):
    _, result = learned(kind)
    x, g, y = map(result.network.names.index, "xgy")
    family = result.network.families[y]
    rng = np.random.default_rng(0)
    columns = {x: rng.normal(size=200), g: rng.integers(2, size=200)}
    values = family.quantile(2 * rng.normal(size=200).clip(-2, 2), columns)
    scores = family.draw_normal_scores(values, columns, rng)
    assert family.quantile(scores, columns) == pytest.approx(values, rel=1e-4, abs=1e-4)


def test_each_group_has_its_own_spread_and_the_arc_has_no_sign():
    result = learned("spread by group")[1]
    found = result.predict(pd.DataFrame({"x": 0.0, "g": [0, 1]}), "y")
    assert found["sd(y)"].tolist() == pytest.approx([1, 5], rel=0.06)
    effects = result.effects.set_index("from")
    assert effects["sign"].to_dict() == {"x": "+", "g": "spread"}
    assert effects.low["g"] < 5 < effects.high["g"] < 5.6
    assert "spread" not in effects.meaning["x"]
    factor = effects.meaning["g"].removeprefix("the spread of y varies ").partition("-")[0]
    assert float(factor) == pytest.approx(5, rel=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_parent_of_the_spread_has_a_sign_only_if_it_also_moves_the_mean(seed):
    rng = np.random.default_rng(seed)
    x, noise, other_noise = rng.normal(size=(3, 2000))
    z = x + other_noise / 3  # so close to x that the slope on x is far from 0 by chance
    frame = pd.DataFrame({"x": x, "z": z, "y": z + np.exp(x / 2) * noise})
    arcs = [("x", "y"), ("z", "y")]
    for slope, sign in ((0, "spread"), (-1, "-")):
        effects = islands.learn(frame.assign(y=frame.y + slope * x), require=arcs, epochs=1).effects
        effect = effects.set_index(["from", "to"]).loc[("x", "y")]
        assert effect["sign"] == sign
        assert "the spread of y varies" in effect["meaning"]


@pytest.mark.parametrize("has_extreme_row", [False, True])
def test_extreme_evidence_is_followed_along_the_line(has_extreme_row):
    rng = np.random.default_rng(0)
    x = rng.normal(20, 1, 500)
    x[0] = 45 if has_extreme_row else 20
    frame = pd.DataFrame({"x": x, "y": x + 10 + rng.normal(0, 0.5, 500)})
    result = islands.learn(frame, tiers={"x": 1, "y": 2}, epochs=1)
    new = pd.DataFrame({"x": [0.0, 40.0, 60.0]})
    for row, truth in zip(result.predict(new, "y").to_numpy(), new.x + 10, strict=True):
        mean, _, low, median, high = row
        assert [mean, median] == pytest.approx([truth, truth], abs=2)
        assert low < median < high


def test_a_small_count_has_the_mean_of_its_whole_values():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N_ROWS)
    frame = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(x - 0.5))})
    result = islands.learn(frame, require=[("x", "y")], numeric=["y"], epochs=1)
    new = pd.DataFrame({"x": [-3.0, -2.0, -1.0]})
    assert result.predict(new, "y").y.tolist() == pytest.approx(np.exp(new.x - 0.5), abs=0.05)


def test_a_count_that_is_extrapolated_stays_a_count():
    found = learned("count")[1].predict(pd.DataFrame({"x": [-30.0, 8.0], "g": 1}), "y")
    assert found.iloc[0, 2:].tolist() == [0, 0, 0]
    assert found["y"][0] >= 0
    assert found["q50(y)"][1] > learned("count")[0].y.max()


def assert_everything_is_finite(result, frame):
    """Use a model in every way, and check that none gives NaN or infinity."""
    assert np.isfinite(result.score)
    assert np.isfinite(result.record.data.values).all()
    assert np.isfinite(result.sample(200)[["x", "y"]]).all(axis=None)
    assert np.isfinite(result.evaluate(frame[:20]).by_row).all()
    for target in ("x", "g", "y"):
        found = result.predict(frame[:20], target)
        assert np.isfinite(found.iloc[:, 1:]).all(axis=None)
    assert result.effects["sign"].notna().all()
    assert islands.report(result).html


@every_kind
@pytest.mark.parametrize("n_rows", [10, 21, 40])
def test_very_few_rows(kind, n_rows):
    frame = table_of(kind, n_rows)
    frame.loc[[2, 5], "x"] = np.nan
    frame.loc[3, "y"] = np.nan
    result = islands.learn(frame, require=ARCS, numeric=["x", "y"], epochs=1)
    assert_everything_is_finite(result, table_of(kind, 20, seed=1))


@every_kind
def test_missing_values_and_interventions(kind):
    complete = table_of(kind, 1200)
    frame = complete.mask(np.random.default_rng(1).random(complete.shape) < 0.15)
    frame["set"] = np.where(frame.index % 10 == 0, "y", "")
    frame.loc[frame["set"] == "y", "y"] = complete.y.max()
    frame = frame.dropna(how="all", subset=["x", "g", "y"])
    result = islands.learn(frame, require=ARCS, interventions="set", epochs=1)
    assert_everything_is_finite(result, frame)
    assert stats.ks_2samp(complete.y, result.sample(10_000).y).statistic < 0.06
    imputed = result.record.data.columns()[result.network.names.index("y")][frame.y.isna()]
    truth = complete.y[frame.index[frame.y.isna()]]
    assert imputed.mean() == pytest.approx(truth.mean(), abs=0.35 * complete.y.std())
