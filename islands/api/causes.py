"""The commands that ask a run about causes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from islands.api.keywords import Location
from islands.api.result import Result, as_result
from islands.api.statements import Statements
from islands.common.files import write_csv

if TYPE_CHECKING:
    from pandas import DataFrame


def plain_rows(frame: "DataFrame") -> list[dict[Any, Any]]:
    """Return a frame's rows with None for each cell that is empty."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _as_cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def effect(
    run: Result | Location,
    cause: str,
    outcome: str,
    *,
    values: Any = None,
    lags: Any = None,
    among: str = "all",
    given: Statements = None,
    weights: Any = None,
    adjust: Any = None,
    bootstrap: Result | Location | None = None,
    seed: int = 0,
    quiet: bool = False,
    out: Location | None = None,
) -> "DataFrame":
    """Estimate the total effect of one variable on another, as `Result.effect` does.

    Args:
        run: A result, or the folder of a run, a fit or a bootstrap.
        cause: The variable that is set.
        outcome: The variable that responds.
        values: The cause's values or states to compare, with the baseline first.
        lags: The numbers of steps by which the cause precedes the outcome.
        among: The rows to average over: "all", "treated" or "untreated".
        given: A subgroup, written as the evidence of `query` is.
        weights: The name of a column of survey weights, or a weight for each row.
        adjust: The variables to adjust for, in place of those that the graph gives.
        bootstrap: A bootstrap of the same table, whose doubt about the graph widens the intervals.
        seed: Determines the folds.
        quiet: Whether to show no progress, even on a large table.
        out: A CSV file to which the answers are also written.

    >>> islands.effect(result, "rain", "growth")["meaning"][0]
    'change in growth from rain = no to yes'
    """
    result = as_result(run).with_bootstrap(bootstrap)
    found = result.effect(
        cause,
        outcome,
        values=values,
        lags=lags,
        among=among,
        given=given,
        weights=weights,
        adjust=adjust,
        seed=seed,
        quiet=quiet,
    )
    if out is not None:
        rows = (map(_as_cell, row.values()) for row in plain_rows(found))
        write_csv(Path(out), found.columns.tolist(), map(list, rows))
    return found


def pag(run: Result | Location, *, out: Location | None = None) -> "DataFrame":
    """Return a run's partial ancestral graph, with a mark at each end of each edge.

    Args:
        run: A result, or the folder of a run or a bootstrap.
        out: A CSV file to which the graph is also written.

    >>> list(islands.pag(result))
    ['from', 'to', 'from_mark', 'to_mark']
    """
    result = as_result(run)
    if out is not None:
        write_csv(Path(out), *result.findings.pag)
    return result.pag
