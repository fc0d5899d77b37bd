"""Read the formats that store their columns' types: Parquet, Stata, SPSS and ARFF."""

import io
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from islands.common.errors import InputError, import_extra
from islands.data.tables.limits import check_shape
from islands.data.tables.names import normalised
from islands.data.tables.other_formats import suffix_of
from islands.data.tables.settings import Reading
from islands.data.tables.sources import PARQUET, cell_text, decode, whole_content

if TYPE_CHECKING:
    from pandas import DataFrame, Series


def _read_parquet(stream: BinaryIO, path: Path) -> "DataFrame":
    """Read a Parquet file, after checking its size from its metadata."""
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        file = import_extra("pyarrow.parquet", "parquet").ParquetFile(stream)
        check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error


def _labelled(column: "Series", labels: dict[Any, str], is_ordered: bool) -> "Series":
    """Replace codes by their value labels.

    A column with a label for each code is categorical. One with labels for only some, such as an
    age with 99 for "refused", is left to the rules for words among numbers.
    """
    import pandas as pd

    codes = sorted(column.dropna().unique().tolist())
    if labels.keys().isdisjoint(codes):
        return column
    texts = {code: labels.get(code, cell_text(code)) for code in codes}
    if labels.keys() >= set(codes):
        states = list(dict.fromkeys(texts.values()))
        return column.map(texts).astype(pd.CategoricalDtype(states, is_ordered))
    return column.map(texts)


def _read_labelled(
    stream: BinaryIO, path: Path, program: str, encoding: str | None, numeric: Collection[str]
) -> "DataFrame":
    """Read a Stata or an SPSS file. The `numeric` columns keep their codes."""
    pyreadstat = import_extra("pyreadstat", "tables")
    read = pyreadstat.read_dta if program == "Stata" else pyreadstat.read_sav
    try:
        frame, metadata = read(io.BytesIO(whole_content(stream, path)), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path} is not a readable {program} file: {error}") from error
    for name, labels in metadata.variable_value_labels.items():
        if normalised(name) not in numeric:
            is_ordered = metadata.variable_measure.get(name) in ("ordinal", "scale")
            frame[name] = _labelled(frame[name], labels, is_ordered)
    return frame


def _read_arff(stream: BinaryIO, path: Path, encoding: str | None) -> "DataFrame":
    """Read an ARFF file. Its nominal attributes get the category dtype."""
    import pandas as pd

    arff = import_extra("arff", "tables", package="liac-arff")
    text, _ = decode(whole_content(stream, path), path, encoding)
    try:
        content = arff.loads(text.lstrip("\ufeff"))
    except arff.BadAttributeType as error:
        raise InputError(f"{path}: {error} Declare a date attribute as string") from error
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{path} is not a readable ARFF file: {error}") from error
    kinds = dict(content["attributes"])
    nominal = {name: "category" for name, kind in kinds.items() if isinstance(kind, list)}
    return pd.DataFrame(content["data"], columns=list(kinds)).astype(nominal)


def read_typed_file(
    stream: BinaryIO, path: Path, first_bytes: bytes, reading: Reading
) -> "DataFrame | None":
    """Read a file in one of these formats. Return None if it has some other format."""
    suffix = suffix_of(path)
    if first_bytes.startswith(PARQUET):
        return _read_parquet(stream, path)
    # Stata's older formats have no signature. A zero byte tells them from text files named .dta.
    if first_bytes.startswith(b"<stata_dta>") or (suffix == ".dta" and b"\0" in first_bytes):
        return _read_labelled(stream, path, "Stata", reading.encoding, reading.numeric)
    if first_bytes.startswith((b"$FL2", b"$FL3")):
        return _read_labelled(stream, path, "SPSS", reading.encoding, reading.numeric)
    if suffix == ".arff":
        return _read_arff(stream, path, reading.encoding)
    return None
