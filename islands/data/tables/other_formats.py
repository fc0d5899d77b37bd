"""Refuse the files that cannot be read as tables, naming the format and what to do instead."""

import re
from pathlib import Path

import numpy as np

from bncore.arrays import Floats
from islands.common.errors import InputError

_FROM_R = "in R, save a table with write.csv(), or a bnlearn network with write.bif()"
_AS_CSV = "save the table as CSV, Parquet or xlsx"
_UNPACK = "unpack it first; only gzip is read as it is"
# By suffix: what the file is, and what the user can do instead.
_BINARY = {
    ".rds": ("an R object", _FROM_R),
    ".rda": ("an R workspace", _FROM_R),
    ".rdata": ("an R workspace", _FROM_R),
    ".xls": ("an Excel 97 workbook", _AS_CSV),
    ".xlsb": ("a binary Excel workbook", _AS_CSV),
    ".ods": ("an OpenDocument spreadsheet", _AS_CSV),
    ".numbers": ("a Numbers spreadsheet", _AS_CSV),
    ".sas7bdat": ("a SAS data set", "save it as CSV with PROC EXPORT"),
    ".xpt": ("a SAS transport file", "save it as CSV with PROC EXPORT"),
    ".mat": ("a MATLAB file", "save the table as CSV with writetable()"),
    ".feather": ("a Feather file", "give islands.learn the frame from pandas.read_feather"),
    ".arrow": ("an Arrow file", "give islands.learn the frame from pandas.read_feather"),
    ".npy": ("a NumPy file", "give islands.learn the array from numpy.load"),
    ".npz": ("a NumPy file", "give islands.learn an array from numpy.load"),
    ".pkl": ("a pickle", _AS_CSV),
    ".pickle": ("a pickle", _AS_CSV),
    ".h5": ("an HDF5 file", f"{_AS_CSV}. For a run, give its folder"),
    ".h5ad": ("an AnnData file", "give islands.learn the frame from its to_df()"),
    ".sqlite": ("an SQLite database", _AS_CSV),
    ".zip": ("a zip archive", _UNPACK),
    ".bz2": ("a bzip2 archive", _UNPACK),
    ".xz": ("an xz archive", _UNPACK),
    ".zst": ("a Zstandard archive", _UNPACK),
    ".7z": ("a 7-Zip archive", _UNPACK),
    ".tar": ("a tar archive", _UNPACK),
}
_DRAW_ROWS = "`islands sample` draws a table from it"
_TEXT = {
    ".dsc": ("a network in DSC format", "convert it in bnlearn, with read.dsc() and write.bif()"),
    ".bif": ("a network in BIF, not a table", _DRAW_ROWS),
    ".xdsl": ("a GeNIe network, not a table", _DRAW_ROWS),
    ".net": ("a Hugin network, not a table", _DRAW_ROWS),
    ".json": ("a JSON file, not a table", _AS_CSV),
    ".jsonl": ("a JSON Lines file", _AS_CSV),
    ".xml": ("an XML file, not a table", _AS_CSV),
    ".html": ("a web page", _AS_CSV),
}
# Tetrad's covariance file: the sample size, the names, and then the lower triangle.
_NUMBER = rb"[-+.\deE]+"
_TRIANGLE = re.compile(
    rb"\s*(/covariance\s+)?\d+\s*\n.+\n\s*%s\s*\n\s*%s[ \t,]+%s\s*(\n|$)" % ((_NUMBER,) * 3),
    re.IGNORECASE,
)


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def unreadable(path: Path, otherwise: str) -> InputError:
    """Return the error for an unreadable file.

    It names the format if the suffix is a known one, and gives the reason `otherwise` if not.
    """
    if suffix_of(path) not in _BINARY:
        return InputError(f"{path} {otherwise}")
    name, advice = _BINARY[suffix_of(path)]
    return InputError(f"{path} is {name}, which islands does not read; {advice}")


def _covariance_error(source: object) -> InputError:
    return InputError(
        f"{source} is a covariance or correlation matrix; "
        "give the table that it was computed from, with a row for each case"
    )


def refuse_other_text(path: Path, first_bytes: bytes) -> None:
    """Refuse text that is known not to be a table, by its suffix or its first bytes."""
    if suffix_of(path) in _TEXT:
        name, advice = _TEXT[suffix_of(path)]
        raise InputError(f"{path} is {name}; {advice}")
    if _TRIANGLE.match(first_bytes):
        raise _covariance_error(path)


def refuse_covariance(source: str, matrix: Floats) -> None:
    """Raise InputError if a square table is a covariance matrix, or one triangle of one."""
    is_missing = np.isnan(matrix)
    matrix = np.where(is_missing, matrix.T, matrix)
    if len(matrix) < 3 or not np.isfinite(matrix).all() or (matrix.diagonal() <= 0).any():
        return
    standard_deviations = np.sqrt(matrix.diagonal())
    correlations = matrix / standard_deviations / standard_deviations[:, None]
    is_symmetric = np.allclose(correlations, correlations.T)
    # A few small integers can be symmetric by coincidence.
    if is_symmetric and np.abs(correlations).max() < 1.001 and (matrix % 1).any():
        raise _covariance_error(source)
