"""The commands that apply a fitted network: `evaluate`, `predict`, `forecast` and `sample`."""

import os
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np

from islands.api.fitted_network import Evaluation, FittedNetwork
from islands.api.frames import sampled_frame
from islands.api.keywords import FileKeywords, Location, spelled_out
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles
from islands.api.result import Result, as_result, load
from islands.errors import InputError
from islands.files import adopt, write_csv
from islands.formats.importing import read_model
from islands.graphs.structure import Arc
from islands.models.model import Model, random_model
from islands.models.sampling import sampling_plan, write_sample
from islands.schema.timing import arc_cells, arc_header
from islands.tables.limits import MAX_COLUMNS, check_shape

if TYPE_CHECKING:
    from pandas import DataFrame


@spelled_out
def evaluate(run: Result | Location, table: Any, **options: Unpack[FileKeywords]) -> Evaluation:
    """Compute the log-likelihood of new rows under a run's network.

    Args:
        run: A result, or the folder of a run or a bootstrap.
        table: The new rows, which are read with the run's own schema.
        **options: How the new table's file is written, where that differs from the run's.

    >>> islands.evaluate(result, garden[:100]).rows
    100
    """
    return as_result(run).fitted.evaluate(table, options)


def _check_predictions_file(out: Path, table: Any) -> None:
    if out.suffix.lower() in (".tsv", ".gz", ".parquet", ".xlsx"):
        raise InputError(f"predictions are written as plain CSV, so --out cannot be {out}")
    if isinstance(table, str | os.PathLike) and out.resolve() == Path(table).resolve():
        raise InputError(f"{out} is the table itself; choose another --out")


def _write_predictions(out: Path, predictions: "DataFrame") -> None:
    columns = (
        column.astype(object).where(column.notna(), "").tolist()
        for _, column in predictions.items()
    )
    write_csv(out, predictions.columns.tolist(), zip(*columns, strict=True))


@spelled_out
def predict(
    run: Result | Location,
    table: Any,
    target: str,
    *,
    quantiles: Quantiles = DEFAULT_QUANTILES,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Predict one column from the rest of each row, as `Result.predict` does.

    Args:
        run: A result, or the folder of a run or a bootstrap.
        table: The new rows, in which any value may be missing.
        target: The name of the column to predict.
        quantiles: The probabilities at which a continuous target's quantiles are given.
            None gives no quantiles.
        out: A CSV file to which the predictions are also written.
        **options: How the new table's file is written, where that differs from the run's.

    >>> list(islands.predict(result, garden, "rain"))
    ['rain', 'P(rain=no)', 'P(rain=yes)']
    """
    if out is not None:
        _check_predictions_file(Path(out), table)
    predictions = as_result(run).fitted.predict(table, str(target), options, quantiles)
    if out is not None:
        _write_predictions(Path(out), predictions)
    return predictions


@spelled_out
def forecast(
    run: Result | Location,
    table: Any,
    steps: int = 1,
    *,
    quantiles: Quantiles = DEFAULT_QUANTILES,
    seed: int = 0,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Forecast the steps that follow a time series, as `Result.forecast` does.

    Args:
        run: A result with lags, or its folder.
        table: The latest rows of one or more series, in which any value may be missing.
        steps: The number of steps to look ahead.
        quantiles: The probabilities at which continuous variables' quantiles are given.
        seed: Determines the simulated paths.
        out: A CSV file to which the forecast is also written.
        **options: How the new table's file is written, where that differs from the run's.

    >>> dynamic = islands.learn(garden, lags=1, epochs=2)
    >>> islands.forecast(dynamic, garden[-5:], steps=3)["step"].tolist()
    [1, 2, 3]
    """
    if out is not None:
        _check_predictions_file(Path(out), table)
    found = as_result(run).fitted.forecast(table, steps, options, quantiles, seed)
    if out is not None:
        _write_predictions(Path(out), found)
    return found


def _network_to_sample(
    network: Result | Location | int, rng: np.random.Generator
) -> FittedNetwork | Model:
    """Resolve the argument of `sample`. Only a run's network comes with a schema."""
    if isinstance(network, Result):
        return network.fitted
    if network == "garden" and not Path("garden").exists():
        return read_model(Path(__file__).with_name("garden.json"))
    if not isinstance(network, str | os.PathLike | Integral):
        raise InputError(f"cannot draw rows from {type(network).__name__}: it has no probabilities")
    if isinstance(network, os.PathLike) or (isinstance(network, str) and not network.isdecimal()):
        return load(network).fitted if Path(network).is_dir() else read_model(Path(network))
    if not 2 <= int(network) <= MAX_COLUMNS:
        raise InputError(f"a random network has from 2 to {MAX_COLUMNS:,} variables")
    return random_model(int(network), rng)


@overload
def sample(
    network: Result | Location | int,
    rows: int,
    *,
    seed: int = 0,
    return_arcs: Literal[False] = False,
) -> "DataFrame": ...
@overload
def sample(
    network: Result | Location | int, rows: int, *, seed: int = 0, return_arcs: Literal[True]
) -> tuple["DataFrame", list[Arc]]: ...
def sample(
    network: Result | Location | int, rows: int, *, seed: int = 0, return_arcs: bool = False
) -> "DataFrame | tuple[DataFrame, list[Arc]]":
    """Draw rows from a network. If it has lags, they are consecutive steps of one series.

    Args:
        network: A result, a run's folder, a network file, the number of variables of a random
            network, or "garden" for the invented network of the tutorial.
        rows: The number of rows to draw.
        seed: Determines the rows, and the random network if there is one.
        return_arcs: Whether to return the network's arcs as well as the rows.

    >>> frame, true_arcs = islands.sample(20, rows=100, return_arcs=True)
    >>> frame.shape
    (100, 20)
    """
    n_rows, rng = sampling_plan(rows, seed)
    source = _network_to_sample(network, rng)
    if isinstance(source, FittedNetwork):
        model = source.model
        frame = source.sample(n_rows, rng)
    else:
        model = source
        frame = sampled_frame(model, n_rows, rng)
    return (frame, model.arcs) if return_arcs else frame


def sample_to_file(network: str, rows: Any, out: Path, seed: Any = 0, force: bool = False) -> Path:
    """Write sampled rows to `out` in batches, and return the file that gets the true arcs."""
    n_rows, rng = sampling_plan(rows, seed)
    table = Path(out.name.removesuffix(".gz"))
    if table.suffix not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv or .tsv, with or without .gz, not {out}")
    arcs_file = out.with_name(table.stem + ".true.csv")
    for path in (out, arcs_file):
        if path.exists() and not force:
            raise InputError(f"{path} exists; choose another --out, or give --force")
    source = _network_to_sample(network, rng)
    model = source.model if isinstance(source, FittedNetwork) else source
    check_shape("the sample", n_rows, len(model.names))
    write_sample(out, model, n_rows, rng)
    adopt(arcs_file)  # if it exists, --force has allowed it to be overwritten
    has_lags = model.n_lags > 0
    write_csv(arcs_file, arc_header(has_lags), (arc_cells(arc, has_lags) for arc in model.arcs))
    return arcs_file
