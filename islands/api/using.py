"""The commands that take a run. Here it may be a result, as well as a folder."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from islands.api.applying import Evaluation
from islands.api.keywords import FileKeywords, Location, spelled_out
from islands.api.result import Result, as_result
from islands.errors import InputError
from islands.files import write_csv

if TYPE_CHECKING:
    from pandas import DataFrame


@spelled_out
def evaluate(run: Result | Location, table: Any, **options: Unpack[FileKeywords]) -> Evaluation:
    """The log-likelihood of new rows: see `Result.evaluate`.

    >>> islands.evaluate(result, garden[:100]).rows
    100
    """
    return as_result(run).evaluate(table, **options)


def _check_out(out: Path, table: Any) -> None:
    if out.suffix.lower() in (".tsv", ".gz", ".parquet", ".xlsx"):
        raise InputError(f"predictions are written as plain CSV, so --out cannot be {out}")
    if isinstance(table, str | os.PathLike) and out.resolve() == Path(table).resolve():
        raise InputError(f"{out} is the table itself; choose another --out")


@spelled_out
def predict(
    run: Result | Location,
    table: Any,
    target: str,
    *,
    out: Location | None = None,
    **options: Unpack[FileKeywords],
) -> "DataFrame":
    """One column from the rest of each row: see `Result.predict`. `out` names a CSV file for it.

    >>> list(islands.predict(result, garden, "rain"))
    ['rain', 'P(rain=no)', 'P(rain=yes)']
    """
    if out is not None:
        _check_out(Path(out), table)
    predictions = as_result(run).predict(table, target, **options)
    if out is not None:
        columns = (
            column.astype(object).where(column.notna(), "").tolist()
            for _, column in predictions.items()
        )
        write_csv(Path(out), predictions.columns.tolist(), zip(*columns, strict=True))
    return predictions


def export(
    run: Result | Location, file: Location, *, bootstrap: Result | Location | None = None
) -> list[Path]:
    """Write the format that the suffix names. A `bootstrap` adds its strengths to GraphML.

    >>> [path.name for path in islands.export(result, "network.json")]
    ['network.json']
    """
    return as_result(run).with_bootstrap(bootstrap).export(file)
