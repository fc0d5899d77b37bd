"""The column that tells, for each row, which variables the experimenter set."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from islands.errors import InputError, suggestion
from islands.schema.columns import TextColumn
from islands.schema.dataset import Dataset
from islands.tables.numbers import MISSING_AMONG_NUMBERS
from islands.tables.sheet import Sheet
from islands.units import some


class Interventions(NamedTuple):
    names: list[set[str]]  # of the columns that each distinct cell names
    rows: Ints  # each row's place among those


def _as_one_text(cell: object) -> object:
    is_several = isinstance(cell, list | tuple | set | np.ndarray)
    return ";".join(map(str, cell)) if is_several else cell  # type: ignore[call-overload]


def read_interventions(
    sheet: Sheet, name: str, blanks: Collection[str], absent: Collection[str] = ()
) -> Interventions:
    """`blanks` are the texts listed as missing, and `absent` variables that need no column."""
    cells, known = sheet.cells(name), {*sheet.names, *absent} - {name, ""}
    if cells.dtype == object and not sheet.delimiter:
        cells = np.fromiter(map(_as_one_text, cells), object)
    column, found = TextColumn(name, cells, sheet, ()), []
    for text in column.texts:
        names = {text} if text in known else set(map(str.strip, text.split(";"))) - {""}
        if text not in known and (text in blanks or text.lower() in MISSING_AMONG_NUMBERS):
            names = set()
        for unknown in sorted(names - known):
            raise InputError(
                f"{column.place_of(text)}: there is no variable {unknown!r} to set"
                + (suggestion(unknown, known) or "; where nothing was set, leave the cell blank")
            )
        found.append(names)
    return Interventions(found, column.rows.astype(np.int32) % len(found))


def number_experiments(dataset: Dataset, interventions: Interventions, is_kept: Bools) -> None:
    """Number them by their sorted targets, so that neither spelling nor order matters."""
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
        dataset.experiments, dataset.targets = numbers[rows], np.array(pairs, np.int64)
    else:
        dataset.notes.append("No row sets a variable, so --interventions changes nothing.")
