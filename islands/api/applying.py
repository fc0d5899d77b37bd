"""The commands that apply a fitted network, from `evaluate` and `predict` to `sample`."""

import os
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np

from islands.api.completing import Completed, completed
from islands.api.evaluation import Evaluation
from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import FileKeywords, Location, Names, spelled_out
from islands.api.loading import as_network, load_file
from islands.api.new_table import NewTable
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles
from islands.api.querying import Sampler
from islands.api.sample_files import sampling_plan, write_sample
from islands.api.statements import Statements
from islands.api.training import Training
from islands.common.errors import InputError
from islands.common.files import adopt, write_csv
from islands.data.schema.arcs import Arc
from islands.data.schema.timing import arc_cells, arc_header
from islands.data.tables.limits import MAX_COLUMNS, check_shape
from islands.model.network import random_network

if TYPE_CHECKING:
    from pandas import DataFrame


@spelled_out
def evaluate(
    run: FittedNetwork | Location,
    table: Any,
    *,
    surprise: Location | None = None,
    **options: Unpack[FileKeywords],
) -> Evaluation:
    """Compute the log-likelihood of new rows under a run's network.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
        table: The new rows, which are read with the run's own schema.
        surprise: A CSV file to which each cell's surprise is written.
        **options: How the new table's file is written, where that differs from the run's.

    >>> islands.evaluate(result, garden[:100]).rows
    100
    """
    if surprise is not None:
        _check_csv_file(Path(surprise), table, "--surprise")
    found = as_network(run).evaluate(table, **options)
    if surprise is not None:
        _write_frame(Path(surprise), found.surprise)
    return found


def _check_csv_file(out: Path, table: Any, option: str = "--out") -> None:
    if out.suffix.lower() in (".tsv", ".gz", ".parquet", ".xlsx"):
        raise InputError(f"the file is written as plain CSV, so {option} cannot be {out}")
    if isinstance(table, str | os.PathLike) and out.resolve() == Path(table).resolve():
        raise InputError(f"{out} is the table itself; choose another {option}")


def _write_frame(out: Path, frame: "DataFrame") -> None:
    columns = (
        column.astype(object).where(column.notna(), "").tolist() for _, column in frame.items()
    )
    write_csv(out, frame.columns.tolist(), zip(*columns, strict=True))


@spelled_out
def predict(
    run: FittedNetwork | Location,
    table: Any,
    target: str,
    *,
    quantiles: Quantiles = DEFAULT_QUANTILES,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Predict one column from the rest of each row, as `Network.predict` does.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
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
        _check_csv_file(Path(out), table)
    predictions = as_network(run).predict(table, target, quantiles=quantiles, **options)
    if out is not None:
        _write_frame(Path(out), predictions)
    return predictions


@spelled_out
def forecast(
    run: FittedNetwork | Location,
    table: Any,
    steps: int = 1,
    *,
    quantiles: Quantiles = DEFAULT_QUANTILES,
    seed: int = 0,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Forecast the steps that follow a time series, as `Network.forecast` does.

    Args:
        run: A result with lags, its folder, or its model file.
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
        _check_csv_file(Path(out), table)
    found = as_network(run).forecast(table, steps, quantiles=quantiles, seed=seed, **options)
    if out is not None:
        _write_frame(Path(out), found)
    return found


def query(
    run: FittedNetwork | Location,
    target: Names | None = None,
    *,
    given: Statements = None,
    do: Statements = None,
    quantiles: Quantiles = DEFAULT_QUANTILES,
    out: Location | None = None,
) -> "DataFrame":
    """Give the distribution of some variables, as `Network.query` does.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
        target: A variable, or several. The default is all that are neither given nor set.
        given: What is observed: values, sets of states, or ranges.
        do: The variables that are set from outside, with their values.
        quantiles: The probabilities at which a continuous target's quantiles are given.
        out: A CSV file to which the answer is also written.

    >>> list(islands.query(result, "growth", given={"rain": "yes"}, quantiles=None))
    ['growth', 'sd(growth)']
    """
    if out is not None:
        _check_csv_file(Path(out), None)
    found = as_network(run).query(target, given=given, do=do, quantiles=quantiles)
    if out is not None:
        _write_frame(Path(out), found)
    return found


def impute_to_file(
    run: FittedNetwork | Location,
    table: Any,
    draws: Any,
    seed: Any,
    out: Location | None,
    **options: Unpack[FileKeywords],
) -> Completed:
    """Complete a table, and write it to `out` unless that is None."""
    if out is not None:
        _check_csv_file(Path(out), table)
    fitted = as_network(run)
    rows = NewTable(table, fitted.training, options, as_text=True)
    found = completed(fitted.network, rows, draws, seed)
    if out is not None:
        _write_frame(Path(out), found.cells)
    return found


@spelled_out
def impute(
    run: FittedNetwork | Location,
    table: Any,
    *,
    draws: int | None = None,
    seed: int = 0,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Fill in a table's missing values, as `Network.impute` does.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
        table: The rows to complete.
        draws: The number of completed tables to draw. By default there is one, of best guesses.
        seed: Determines the draws.
        out: A CSV file to which the table is also written.
        **options: How the new table's file is written, where that differs from the run's.

    >>> islands.impute(result, garden[:2].assign(rain=None), draws=3)["draw"].tolist()
    [1, 1, 2, 2, 3, 3]
    """
    return impute_to_file(run, table, draws, seed, out, **options).typed()


@spelled_out
def factor_values(
    run: FittedNetwork | Location,
    table: Any,
    *,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """Estimate the hidden factors in each row of a table, as `Network.factor_values` does.

    Args:
        run: A result with hidden factors, its folder, or a model file.
        table: The run's own table, or new rows. Any value may be missing.
        out: A CSV file to which the values are also written.
        **options: How the table's file is written, where that differs from the run's.

    >>> import numpy as np
    >>> draws = np.random.default_rng(0).normal(size=(200, 13))
    >>> genes = draws[:, 1:] + draws[:, :1]
    >>> islands.factor_values(islands.learn(genes, factors=1, epochs=1), genes).shape
    (200, 1)
    """
    if out is not None:
        _check_csv_file(Path(out), table)
    found = as_network(run).factor_values(table, **options)
    if out is not None:
        _write_frame(Path(out), found)
    return found


def _network_to_sample(
    network: FittedNetwork | Location | int, rng: np.random.Generator
) -> FittedNetwork:
    """Resolve the argument of `sample`."""
    if isinstance(network, FittedNetwork):
        return network
    if network == "garden" and not Path("garden").exists():
        return load_file(Path(__file__).with_name("garden.json"))
    if not isinstance(network, str | os.PathLike | Integral):
        raise InputError(f"cannot draw rows from {type(network).__name__}: it has no probabilities")
    if isinstance(network, os.PathLike) or (isinstance(network, str) and not network.isdecimal()):
        return as_network(network) if Path(network).is_dir() else load_file(Path(network))
    if not 2 <= int(network) <= MAX_COLUMNS:
        raise InputError(f"a random network has from 2 to {MAX_COLUMNS:,} variables")
    drawn = random_network(int(network), rng)
    return FittedNetwork(drawn, Training.presumed(drawn))


@overload
def sample(
    network: FittedNetwork | Location | int,
    rows: int,
    *,
    given: Statements = None,
    do: Statements = None,
    seed: int = 0,
    return_arcs: Literal[False] = False,
) -> "DataFrame": ...
@overload
def sample(
    network: FittedNetwork | Location | int,
    rows: int,
    *,
    given: Statements = None,
    do: Statements = None,
    seed: int = 0,
    return_arcs: Literal[True],
) -> tuple["DataFrame", list[Arc]]: ...
def sample(
    network: FittedNetwork | Location | int,
    rows: int,
    *,
    given: Statements = None,
    do: Statements = None,
    seed: int = 0,
    return_arcs: bool = False,
) -> "DataFrame | tuple[DataFrame, list[Arc]]":
    """Draw rows from a network. If it has lags, they are consecutive steps of one series.

    Args:
        network: A result, a run's folder, a network file, the number of variables of a random
            network, or "garden" for the invented network of the tutorial.
        rows: The number of rows to draw.
        given: What is observed in every row, as for `query`. Rows are then independent, even if
            the network has lags.
        do: The variables that are set from outside, with their values.
        seed: Determines the rows, and the random network if there is one.
        return_arcs: Whether to return the network's arcs as well as the rows.

    >>> frame, true_arcs = islands.sample(20, rows=100, return_arcs=True)
    >>> frame.shape
    (100, 20)
    """
    n_rows, rng = sampling_plan(rows, seed)
    sampler = Sampler(_network_to_sample(network, rng).querier, given, do)
    frame = sampler.frame(n_rows, rng)
    return (frame, sampler.arcs) if return_arcs else frame


def sample_to_file(
    network: str,
    rows: Any,
    out: Path,
    seed: Any = 0,
    force: bool = False,
    given: Statements = None,
    do: Statements = None,
) -> tuple[Path, list[str]]:
    """Write sampled rows to `out` in batches. Return the file of true arcs, and any notes."""
    n_rows, rng = sampling_plan(rows, seed)
    table = Path(out.name.removesuffix(".gz"))
    if table.suffix not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv or .tsv, with or without .gz, not {out}")
    arcs_file = out.with_name(table.stem + ".true.csv")
    for path in (out, arcs_file):
        if path.exists() and not force:
            raise InputError(f"{path} exists; choose another --out, or give --force")
    source = _network_to_sample(network, rng)
    sampler = Sampler(source.querier, given, do)
    check_shape("the sample", n_rows, len(source.network.names))
    write_sample(out, source.network, n_rows, rng, sampler, source.querier.file_order)
    adopt(arcs_file)  # if it exists, --force has allowed it to be overwritten
    has_lags = source.lags > 0
    write_csv(arcs_file, arc_header(has_lags), (arc_cells(arc, has_lags) for arc in sampler.arcs))
    return arcs_file, sampler.notes
