"""The settings for reading a table."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from islands.common.settings import name_list, one_of, option, switch, text, whole
from islands.data.tables.limits import MAX_LAGS
from islands.data.tables.names import normalised
from islands.data.tables.sources import cell_text

DEFAULT_BINS = 3  # used where continuous variables must be binned and --bins is not given
# Reasons for leaving a column out. Each completes the phrase "left out ...".
AS_ASKED = "as asked"
AS_INTERVENTIONS = "as the interventions"
AS_COUNTS = "as the counts"
AS_TIME = "as the time"
AS_SERIES = "as the series"
AS_UNNAMED = "for having no name"


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(normalised, name_list(value)))


def _missing_values(value: Any) -> tuple[str, ...] | None:
    """Parse --missing-values. From Python, a mapping may give each column its own codes."""

    def as_list(codes: Any) -> list[Any]:
        return (
            list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
        )

    if hasattr(value, "items"):
        own = ((name, code) for name, codes in value.items() for code in as_list(codes))
        return _names(f"{name}={cell_text(code)}" for name, code in own) or None
    return _names(value if isinstance(value, str) else map(cell_text, as_list(value)))


class MissingCodes(NamedTuple):
    """These are the texts that the user has listed as missing values."""

    everywhere: tuple[str, ...] | None  # for all columns; they replace the default words
    by_column: dict[str, list[str]]  # for single columns; they are added to the others

    def of(self, name: str) -> list[str]:
        """Return all the listed texts that apply to the column `name`."""
        return [*(self.everywhere or ()), *self.by_column.get(name, ())]


def _column(value: Any) -> str:
    """Parse the name of one column, which may be an integer if the table is a data frame."""
    return normalised(text(str(value) if isinstance(value, Integral) else value))


def _lags(value: Any) -> int | str:
    """Parse --lags."""
    if str(value).lower() == "auto":
        return "auto"
    try:
        return int(whole(0, MAX_LAGS)(value))
    except ValueError as expected:
        raise ValueError(f"'auto' or {expected}") from None


# The options that give a column a role, each with the reason why that column is not a variable.
ROLES = {
    "interventions": AS_INTERVENTIONS,
    "counts": AS_COUNTS,
    "time": AS_TIME,
    "series": AS_SERIES,
}


# The docstring is the heading of these options in --help.
@dataclass(frozen=True)
class Reading:
    """reading the table"""

    columns: tuple[str, ...] = option(
        (), _names, "A,B", "use only these columns, even those that look like IDs"
    )
    exclude: tuple[str, ...] = option((), _names, "A,B", "leave these columns out")
    categorical: tuple[str, ...] = option(
        (), _names, "A,B", "read these columns as categorical variables; * for all"
    )
    numeric: tuple[str, ...] = option(
        (), _names, "A,B", "read these columns as continuous variables"
    )
    bins: int | None = option(
        None, whole(2, 1000), "N", "cut each continuous variable into N quantile bins"
    )
    missing_values: tuple[str, ...] | None = option(
        None, _missing_values, "A,B",
        "the texts that mean a missing value, besides an empty cell; age=-99 for one column",
    )  # fmt: skip
    missing: str = option(
        "impute", one_of("impute", "state", "drop"), "HOW",
        "impute missing values, make them a state, or drop their rows",
    )  # fmt: skip
    interventions: str | None = option(
        None, _column, "COLUMN", "the column that names each row's intervention targets, as A;B"
    )
    counts: str | None = option(
        None, _column, "COLUMN", "the column that gives the number of cases in each row"
    )
    time: str | None = option(
        None, _column, "COLUMN", "the column of dates or numbers that puts the rows in time order"
    )
    series: str | None = option(
        None, _column, "COLUMN", "the column that tells separate series or clusters of rows apart"
    )
    lags: int | str | None = option(
        None, _lags, "N",
        "the longest lag of an arc, or auto; default: auto for an evident time series",
    )  # fmt: skip
    no_header: bool = option(
        False, switch, "", "the table has no header: name the columns V1, V2, ..."
    )
    variables_in_rows: bool = option(
        False, switch, "", "each row is a variable, with its name first"
    )
    decimal: str | None = option(
        None, one_of(".", ","), "MARK", "the decimal mark, for a table in which it is ambiguous"
    )
    encoding: str | None = option(None, text, "NAME", "the table's text encoding")
    sheet: str | None = option(None, text, "NAME", "the workbook's sheet to read")

    def missing_codes(self, names: Collection[str]) -> MissingCodes:
        """Split --missing-values into codes for all columns and codes for single columns.

        An item such as `age=-99` belongs to one column if `age` is among `names`.
        """
        everywhere = []
        by_column = defaultdict(list)
        for item in self.missing_values or ():
            # A name may itself contain "=", so the longest one that matches is taken.
            cuts = (
                at for at, mark in enumerate(item) if mark == "=" and item[:at].strip() in names
            )
            if cut := max(cuts, default=0):
                by_column[item[:cut].strip()].append(item[cut + 1 :].strip())
            else:
                everywhere.append(item)
        if not by_column:
            return MissingCodes(self.missing_values, {})
        return MissingCodes(tuple(everywhere) or None, dict(by_column))

    @property
    def roles(self) -> dict[str, str]:
        """Return the columns that have a role, each with why it is not a variable."""
        roles = ((getattr(self, name), role) for name, role in ROLES.items())
        return {name: role for name, role in roles if name is not None}
