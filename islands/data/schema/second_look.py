"""Read columns of whole numbers anew, in the light of the other columns."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.units import some
from islands.data.schema.columns import Column, TextColumn
from islands.data.schema.dataset import MISSING_CODE
from islands.data.schema.ratings import find_ratings
from islands.data.schema.variables import EncodedColumn, as_category, as_continuous
from islands.data.schema.whole_numbers import (
    MIN_VALUES,
    act_as_codes,
    are_continuous,
    gains_as_continuous,
    is_dense_run,
)
from islands.data.tables.numbers import FEW_WHOLE_NUMBERS, are_whole
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet


def _scale_points(column: Column, coded: EncodedColumn) -> Ints | None:
    """Return the whole numbers of a column's states, or their places among its value labels."""
    states = coded.variable.states
    if coded.variable.kind != "category" or coded.variable.is_ordinal or len(states) < 3:
        return None
    if coded.values is not None:
        points = np.zeros(len(states))
        is_known = coded.codes != MISSING_CODE
        points[coded.codes[is_known]] = coded.values[is_known]
        return points.astype(np.int64) if are_whole(points) and abs(points).max() < 1e9 else None
    # A dtype whose labels are merely in alphabetical order says nothing of a scale.
    if isinstance(column, TextColumn) and column.order and states != sorted(states):
        return np.sort([column.order[state] for state in states])
    return None


def _mark_ratings(encoded: dict[Column, EncodedColumn], sheet: Sheet, reading: Reading) -> None:
    """Mark the columns that are answers on a rating scale as ordinal."""
    candidates, points = [], []
    for column, coded in encoded.items():
        is_nominal = not {column.name, "*"}.isdisjoint(reading.categorical)
        if not is_nominal and (own := _scale_points(column, coded)) is not None:
            candidates.append(coded)
            points.append(own)
    found = find_ratings(points, [coded.codes for coded in candidates], sheet.counts)
    ratings = [candidates[place].variable for place in found]
    for variable in ratings:
        variable.is_ordinal = True
    if ratings:
        sheet.notes.append(
            f"Read as ordered ratings: {some([variable.name for variable in ratings])}. "
            "Name a column in --categorical to take no account of its order."
        )


def _as_partners(encoded: dict[Column, EncodedColumn]) -> Iterator[Floats]:
    """Yield each quantity's values, and then whether each category is in its first state."""
    for coded in encoded.values():
        if coded.values is not None and coded.variable.kind != "category":
            yield coded.values
    for coded in encoded.values():
        if coded.variable.kind == "category":
            yield (coded.codes == 0).astype(float)


def _find_codes_among_quantities(
    encoded: dict[Column, EncodedColumn], sheet: Sheet, reading: Reading, mark: str | None
) -> None:
    """Make categorical those runs of whole numbers that act as codes, wherever they start."""
    candidates = {
        column: coded.values
        for column, coded in encoded.items()
        if coded.values is not None
        and coded.variable.kind != "category"
        and coded.variable.date_format is None
        and column.name not in reading.numeric
        and is_dense_run(coded.values, sheet.n_cases)
    }
    are_codes = act_as_codes(list(candidates.values()), _as_partners(encoded), sheet.counts)
    for column in compress(candidates, are_codes):
        encoded[column] = as_category(column.as_text_column(), mark)
    if are_codes.any():
        names = [column.name for column in compress(candidates, are_codes)]
        sheet.warnings.append(
            f"Read as categorical, as neighbouring numbers have unrelated effects: {some(names)}. "
            "Name a column in --numeric to change that."
        )


def _tell_counts_from_codes(
    encoded: dict[Column, EncodedColumn], sheet: Sheet, reading: Reading, mark: str | None
) -> None:
    """Make continuous those columns of possible category codes that fit better as quantities.

    This replaces their entries in `encoded`, and warns of the decisions that were in doubt.
    """
    # The partners are the columns that are surely continuous, whether or not they are binned.
    partners = []
    doubtful = {}
    for column, coded in encoded.items():
        if coded.values is None:
            continue
        variable = coded.variable
        if variable.kind != "category":
            partners.append(coded.values)
        elif len(variable.states) >= MIN_VALUES and not variable.is_ordinal:
            doubtful[column] = coded.values
    # Under --missing state, a column with missing values has to stay categorical.
    candidates = [c for c in doubtful if not (c.tokens and reading.missing == "state")]
    gains = gains_as_continuous([doubtful[c] for c in candidates], partners, sheet.counts)
    continuous = list(compress(candidates, are_continuous(gains)))
    for column in continuous:
        encoded[column] = as_continuous(column, reading, mark)
    near_misses = set(compress(candidates, gains > 0))
    taken = [column.name for column in continuous]
    kept = [
        column.name
        for column in doubtful
        if encoded[column].variable.kind == "category"
        and (column in near_misses or len(encoded[column].variable.states) > FEW_WHOLE_NUMBERS)
    ]
    if taken:
        sheet.warnings.append(
            f"Read as continuous, although the numbers may be category codes: {some(taken)}. "
            "Name a column in --categorical to change that."
        )
    if kept:
        sheet.warnings.append(
            f"Read as categorical, although the numbers may be quantities: {some(kept)}. "
            "Name a column in --numeric to change that."
        )


def settle_whole_numbers(
    encoded: dict[Column, EncodedColumn], sheet: Sheet, reading: Reading, mark: str | None
) -> None:
    """Decide which columns are ratings, quantities or codes, and replace their entries."""
    _mark_ratings(encoded, sheet, reading)
    _tell_counts_from_codes(encoded, sheet, reading, mark)
    _find_codes_among_quantities(encoded, sheet, reading, mark)
