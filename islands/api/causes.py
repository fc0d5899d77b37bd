"""The commands that ask a run about causes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from islands.api.keywords import Location
from islands.api.result import Result, as_result
from islands.common.files import write_csv

if TYPE_CHECKING:
    from pandas import DataFrame


def effect(
    run: Result | Location,
    cause: str,
    outcome: str,
    *,
    values: Any = None,
    lags: Any = None,
    bootstrap: Result | Location | None = None,
    seed: int = 0,
    out: Location | None = None,
) -> "DataFrame":
    """Estimate the total effect of one variable on another, as `Result.effect` does.

    Args:
        run: A result, or the folder of a run, a fit or a bootstrap.
        cause: The variable that is set.
        outcome: The variable that responds.
        values: The cause's values or states to compare, with the baseline first.
        lags: The numbers of steps by which the cause precedes the outcome.
        bootstrap: A bootstrap of the same table, whose doubt about the graph widens the intervals.
        seed: Determines the draws.
        out: A CSV file to which the answers are also written.

    >>> islands.effect(result, "rain", "growth")["meaning"][0]
    'change in growth from rain = no to yes'
    """
    result = as_result(run).with_bootstrap(bootstrap)
    found = result.effect(cause, outcome, values=values, lags=lags, seed=seed)
    if out is not None:
        cells = found.to_dict("split")["data"]
        rows = (
            [
                json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell
                for cell in row
            ]
            for row in cells
        )
        write_csv(Path(out), found.columns.tolist(), rows)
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
