"""The frames of `predict`, `forecast` and `factor_values`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bncore.arrays import Floats
from islands.api.frames import own_column, typed_labels
from islands.api.keywords import seeded
from islands.api.new_table import NewTable
from islands.api.quantiles import Quantiles, quantile_columns
from islands.common.errors import warn_caller
from islands.common.settings import parse_value, whole
from islands.common.units import counted
from islands.data.rows import MISSING
from islands.data.schema.dataset import Variable
from islands.data.time.timeline import Timeline, read_series
from islands.inference.posterior import factor_means, posterior
from islands.inference.series import forecast
from islands.model.network import Network

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_STEPS = 100_000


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


def prediction_frame(
    network: Network, table: NewTable, target: int, name: str, quantiles: Quantiles
) -> "DataFrame":
    """Predict a node from the rest of each row, in columns that are named after `name`."""
    import pandas as pd

    levels = list(quantile_columns(quantiles, name).values())
    table.warn()
    (answers,) = posterior(network, table.with_past.marked(target, MISSING), [target]).summaries(
        levels
    )
    variable = replace(table.schema.variables[target], name=name)
    frame = pd.DataFrame(answer_columns(variable, answers, quantiles))
    is_impossible = np.isnan(answers[:, 0])
    if is_impossible.any():
        table.warn_of_impossible(is_impossible, "such a row has no prediction")
        frame = frame[~is_impossible].reindex(frame.index)
    return table.lined_up(frame)


def factor_frame(network: Network, table: NewTable) -> "DataFrame":
    """Estimate the hidden factors in each row."""
    import pandas as pd

    table.warn()
    names = [network.names[factor] for factor in network.layout.factors]
    return table.lined_up(pd.DataFrame(factor_means(network, table.with_past).T, columns=names))


def _warn_of_short_series(timeline: Timeline, n_lags: int) -> None:
    if n_short := np.sum(1 + timeline.rows_since_gap(timeline.last_positions) < n_lags):
        warn_caller(
            f"The network looks back {counted(n_lags, 'step')}, but {n_short:,} of the "
            "series have fewer rows since their last gap. The earlier steps were drawn from each "
            "variable's overall distribution. Give more rows for a sharper forecast."
        )


def forecast_frame(
    network: Network, table: NewTable, steps: Any, quantiles: Quantiles, seed: Any
) -> "DataFrame":
    """Return a row for each of the `steps` that follow each series of the table."""
    import pandas as pd

    n_steps = parse_value("steps", steps, whole(1, _MAX_STEPS))
    levels = list(quantile_columns(quantiles, "").values())
    timeline = table.timeline
    assert timeline
    table.warn()
    _warn_of_short_series(timeline, network.n_lags)
    found, is_impossible = forecast(network, table.rows, timeline, n_steps, levels, seeded(seed))
    table.warn_of_impossible(is_impossible, "the forecast from there is unreliable")

    columns: dict[str, Any] = {}
    for node in table.schema.file_order:
        columns |= answer_columns(
            table.schema.variables[node], np.vstack(list(found[node])), quantiles
        )
    frame = pd.DataFrame(columns)
    ahead = np.tile(np.arange(1, n_steps + 1), len(frame) // n_steps)
    frame.insert(0, "step", ahead, allow_duplicates=True)
    if (name := table.reading.series) is not None and name in table.sheet.names:
        labels = pd.Index(typed_labels(read_series(table.sheet, name)[1]))
        frame.insert(0, name, labels.repeat(n_steps), allow_duplicates=True)
    return frame
