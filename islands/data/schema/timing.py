"""What was decided about the order of a table's rows, and the names of lagged copies."""

import re
from dataclasses import dataclass

_LAGGED_NAME = re.compile(r"(.+)\[t-([1-9][0-9]*)\]", re.DOTALL)


@dataclass(frozen=True)
class Timing:
    """The choices that are made once, when a run begins. The defaults mean independent rows."""

    n_lags: int = 0
    # The number of rows that are worth one independent row. It multiplies all penalties.
    penalty_factor: float = 1.0
    # The rest says how new rows are put in order for a network with lags.
    time_column: str | None = None
    date_format: str = ""  # the order of a date's fields, as in `Variable.date_format`
    max_step: float | None = None  # a longer time between two rows is a gap; None if none is
    skips_weekends: bool = False  # whether time is counted in working days


def lagged_name(name: str, lag: int) -> str:
    """Return the name of a variable's value `lag` steps ago, such as `rain[t-2]`."""
    return f"{name}[t-{lag}]" if lag else name


def split_lag(name: str) -> tuple[str, int]:
    """Return the variable and the lag that a name stands for. This inverts `lagged_name`."""
    found = _LAGGED_NAME.fullmatch(name)
    return (found[1], int(found[2])) if found else (name, 0)


def arc_header(has_lags: bool) -> tuple[str, ...]:
    """Return the columns that name an arc in a result file."""
    return ("from", "to", "lag") if has_lags else ("from", "to")


def arc_cells(arc: tuple[str, str], has_lags: bool) -> tuple[str | int, ...]:
    """Return the cells under `arc_header` for an arc of the unrolled graph."""
    if not has_lags:
        return arc
    parent, lag = split_lag(arc[0])
    return parent, arc[1], lag
