"""Read the --interventions column, which names the variables that were set in each row."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from islands.common.errors import InputError, suggestion
from islands.common.units import some
from islands.data.schema.columns import TextColumn
from islands.data.schema.dataset import Dataset
from islands.data.tables.numbers import MISSING_AMONG_NUMBERS
from islands.data.tables.sheet import Sheet


class Interventions(NamedTuple):
    """These are the intervention targets of each row, by name."""

    names: list[set[str]]  # for each distinct cell, the variables that it names
    rows: Ints  # for each row, an index into `names`


def _as_one_text(cell: object) -> object:
    """Join a cell that is a list of names into the form A;B. Any other cell is unchanged."""
    is_several = isinstance(cell, list | tuple | set | np.ndarray)
    return ";".join(map(str, cell)) if is_several else cell  # type: ignore[call-overload]


def read_interventions(
    sheet: Sheet, name: str, missing_texts: Collection[str], absent: Collection[str] = ()
) -> Interventions:
    """Read the targets of each row from the column `name`.

    `missing_texts` are the texts that the user listed as missing values, which mark control rows.
    `absent` are variables that may be targets although the sheet has no column for them.
    """
    cells = sheet.cells(name)
    known = {*sheet.names, *absent} - {name, ""}
    if cells.dtype == object and not sheet.delimiter:
        cells = np.fromiter(map(_as_one_text, cells), object)
    column = TextColumn(name, cells, sheet, ())
    targets = []
    for text in column.texts:
        names = {text} if text in known else set(map(str.strip, text.split(";"))) - {""}
        if text not in known and (text in missing_texts or text.lower() in MISSING_AMONG_NUMBERS):
            names = set()
        if not names <= known:
            unknown = min(names - known)
            raise InputError(
                f"{column.place_of(text)}: there is no variable {unknown!r} to set"
                + (suggestion(unknown, known) or "; where nothing was set, leave the cell empty")
            )
        targets.append(names)
    # The remainder turns the index -1, which marks NaN, into that of the last text.
    return Interventions(targets, column.rows.astype(np.int32) % len(targets))


def number_experiments(dataset: Dataset, interventions: Interventions, is_kept: Bools) -> None:
    """Fill in the dataset's `experiments` and `targets`, for the rows in `is_kept`.

    An experiment is a distinct set of targets. Experiments are numbered in the sorted order of
    those sets, so neither the spelling of the cells nor the order of the rows matters.
    """
    number_of = {name: number for number, name in enumerate(dataset.names)}
    rows = interventions.rows[is_kept]
    named = {place: interventions.names[place] for place in np.unique(rows).tolist()}
    if absent := sorted(set().union(*named.values()) - number_of.keys()):
        dataset.notes.append(f"Passed over as targets, since they are left out: {some(absent)}.")
    targets = {
        place: tuple(sorted(number_of[name] for name in names if name in number_of))
        for place, names in named.items()
    }
    experiment_of = {nodes: number for number, nodes in enumerate(sorted({*targets.values()}))}
    if pairs := [(number, node) for nodes, number in experiment_of.items() for node in nodes]:
        numbers = np.zeros(len(interventions.names), np.int32)
        numbers[list(targets)] = [experiment_of[nodes] for nodes in targets.values()]
        dataset.experiments = numbers[rows]
        dataset.targets = np.array(pairs, np.int64)
    else:
        dataset.notes.append("No row sets a variable, so --interventions changes nothing.")
