"""Turn the simulated paths of a dynamic network into the table of a forecast."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bncore.arrays import Floats, Ints
from islands.api.frames import own_column, typed_labels
from islands.api.quantiles import Quantiles, quantile_columns
from islands.common.errors import warn_caller
from islands.common.units import counted
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.new_rows import NewRows
from islands.data.time.timeline import Timeline
from islands.inference.dynamics import forecast_paths
from islands.model.network import Model

if TYPE_CHECKING:
    from pandas import DataFrame


def _last_stretches(timeline: Timeline) -> list[Ints]:
    """Return, for each series, its rows since the last gap."""
    ends = np.flatnonzero(np.diff(timeline.series, append=-1)) + 1
    starts = np.flatnonzero(np.diff(timeline.steps, prepend=-2) != 1)
    last_starts = starts[np.searchsorted(starts, ends) - 1]
    return [timeline.rows[start:end] for start, end in zip(last_starts, ends, strict=True)]


def _summary(variable: Variable, draws: np.ndarray, levels: list[float]) -> Floats:
    """Return each state's probability, or else the mean, standard deviation and quantiles."""
    if variable.states:
        return np.bincount(draws, minlength=len(variable.states)) / len(draws)
    return np.array([draws.mean(), draws.std(), *np.quantile(draws, levels)])


def answer_columns(variable: Variable, answers: Floats, quantiles: Quantiles) -> dict[str, Any]:
    """Return the columns that a prediction or a forecast has for one variable.

    Each row of `answers` has the states' probabilities, or else a mean, a standard deviation and
    the quantiles.
    """
    name = variable.name
    if variable.states:
        labels = [f"P({name}={state})" for state in variable.states]
        likeliest = own_column(variable, answers.argmax(axis=1))
        return {name: likeliest} | dict(zip(labels, answers.T, strict=True))
    columns = {name: own_column(variable, answers[:, 0]), f"sd({name})": answers[:, 1]}
    for label, values in zip(quantile_columns(quantiles, name), answers[:, 2:].T, strict=True):
        columns[label] = own_column(variable, values)
    return columns


def forecast_frame(
    model: Model,
    schema: Dataset,
    rows: NewRows,
    timeline: Timeline,
    n_steps: int,
    quantiles: Quantiles,
    rng: np.random.Generator,
) -> "DataFrame":
    """Return a row for each of the `n_steps` that follow each series of `timeline`."""
    import pandas as pd

    levels = list(quantile_columns(quantiles, "").values())
    stretches = _last_stretches(timeline)
    if n_short := sum(len(recent) < model.n_lags for recent in stretches):
        warn_caller(
            f"The network looks back {counted(model.n_lags, 'step')}, but {n_short:,} of the "
            "series have fewer rows since their last gap. The earlier steps were drawn from each "
            "variable's overall distribution. Give more rows for a sharper forecast."
        )
    summaries: dict[str, list[Floats]] = {name: [] for name in schema.names}
    for recent in stretches:
        for step in forecast_paths(model, rows, recent, n_steps, rng):
            for variable, draws in zip(schema.variables, step, strict=True):
                summaries[variable.name].append(_summary(variable, draws, levels))
    columns: dict[str, Any] = {}
    for variable in schema.in_file_order:
        columns |= answer_columns(variable, np.array(summaries[variable.name]), quantiles)
    frame = pd.DataFrame(columns)
    steps = np.tile(np.arange(1, n_steps + 1), len(stretches))
    frame.insert(0, "step", steps, allow_duplicates=True)
    return frame


def insert_series(frame: "DataFrame", name: str, labels: list[str]) -> None:
    """Give a forecast a first column that says which series each row continues."""
    import pandas as pd

    column = pd.Index(typed_labels(labels)).repeat(len(frame) // len(labels))
    frame.insert(0, name, column, allow_duplicates=True)
