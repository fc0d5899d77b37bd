"""The settings for reading a table."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from islands.settings import name_list, one_of, option, switch, text, whole
from islands.tables.names import normalised
from islands.tables.sources import cell_text

USUAL_BINS = 3  # where measurements must be binned, and no number is given
# Reasons for leaving a column out. Each completes the phrase "left out ...".
AS_ASKED = "as asked"
AS_INTERVENTIONS = "as the interventions"
AS_COUNTS = "as the counts"
AS_UNNAMED = "for having no name"


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(normalised, name_list(value)))


def _missing_values(value: Any) -> tuple[str, ...] | None:
    """From Python, a mapping gives each column's own code or codes."""

    def as_list(codes: Any) -> list[Any]:
        return (
            list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
        )

    if hasattr(value, "items"):
        own = ((name, code) for name, codes in value.items() for code in as_list(codes))
        return _names(f"{name}={cell_text(code)}" for name, code in own) or None
    return _names(value if isinstance(value, str) else map(cell_text, as_list(value)))


class MissingCodes(NamedTuple):
    everywhere: tuple[str, ...] | None  # these replace the usual words for "missing"
    by_column: dict[str, list[str]]  # and these are added

    def of(self, name: str) -> list[str]:
        return [*(self.everywhere or ()), *self.by_column.get(name, ())]


def _column(value: Any) -> str:
    """A frame's columns may be numbered."""
    return normalised(text(str(value) if isinstance(value, Integral) else value))


@dataclass(frozen=True)
class Reading:
    """reading the table"""

    columns: tuple[str, ...] = option(
        (), _names, "A,B", "use only these columns, even those that look like IDs"
    )
    exclude: tuple[str, ...] = option((), _names, "A,B", "leave these columns out")
    categorical: tuple[str, ...] = option(
        (), _names, "A,B", "take each value of these columns as a state; * for all"
    )
    numeric: tuple[str, ...] = option((), _names, "A,B", "take these columns for measurements")
    bins: int | None = option(
        None, whole(2, 1000), "N", "cut each measurement into N quantile bins"
    )
    missing_values: tuple[str, ...] | None = option(
        None, _missing_values, "A,B",
        "what stands for a missing value, besides an empty cell; age=-99 for one column",
    )  # fmt: skip
    missing: str = option(
        "impute", one_of("impute", "state", "drop"), "HOW",
        "impute missing cells, make them a state, or drop their rows",
    )  # fmt: skip
    interventions: str | None = option(
        None, _column, "COLUMN", "it names the variables that were set in each row, as A;B"
    )
    counts: str | None = option(None, _column, "COLUMN", "it tells how many cases each row is")
    no_header: bool = option(
        False, switch, "", "the table has no header: name the columns V1, V2, ..."
    )
    variables_in_rows: bool = option(
        False, switch, "", "each row is a variable, with its name first"
    )
    decimal: str | None = option(
        None, one_of(".", ","), "MARK", "the decimal mark, where the table leaves it open"
    )
    encoding: str | None = option(None, text, "NAME", "the table's text encoding")
    sheet: str | None = option(None, text, "NAME", "the workbook's sheet to read")

    def missing_codes(self, names: Collection[str]) -> MissingCodes:
        """`age=-99` is a column's own code if the table has that column."""
        everywhere, by_column = [], defaultdict(list)
        for item in self.missing_values or ():
            cuts = (
                at for at, mark in enumerate(item) if mark == "=" and item[:at].strip() in names
            )
            if cut := max(cuts, default=0):
                by_column[item[:cut].strip()].append(item[cut + 1 :].strip())
            else:
                everywhere.append(item)
        return MissingCodes(
            tuple(everywhere) or None if by_column else self.missing_values, dict(by_column)
        )

    @property
    def roles(self) -> dict[str, str]:
        """The columns that describe the rows, each with the reason why it is no variable."""
        roles = ((self.interventions, AS_INTERVENTIONS), (self.counts, AS_COUNTS))
        return {name: role for name, role in roles if name is not None}
