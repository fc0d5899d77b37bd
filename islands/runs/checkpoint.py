"""A record and its islands as one HDF5 file. docs/checkpoint.md gives the layout."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from islands import __version__
from islands.data.dataset import MISSING, Dataset, Variable
from islands.data.knowledge import Knowledge
from islands.errors import InputError
from islands.optimisers.optimiser import State
from islands.options import Options
from islands.runs.problem import Problem
from islands.runs.record import IslandStatus, Progress, Record, Replicates
from islands.search.completion import Completion
from islands.search.state import as_bytes, from_bytes, part, under

FORMAT_VERSION = 1
_CHUNK_BYTES = 1 << 26
_SMALL_MISSING = 255


class DamagedCheckpoint(Exception):
    pass


class _DeferringFile(io.FileIO):
    """HDF5 can crash on a failed write, so the failure is hidden from it and raised on closing."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        length = len(rest)
        try:
            while rest and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return length

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failure:
            raise self._failure


def _store(file: h5py.File, arrays: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if array.size and array.ndim:
            rows = min(len(array), max(1, _CHUNK_BYTES * len(array) // array.nbytes))
            file.create_dataset(name, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True)
        else:
            file[name] = array


def _fetch(group: h5py.Group) -> State:
    arrays: State = {}
    for name, item in group.items():
        arrays |= under(name, _fetch(item)) if isinstance(item, h5py.Group) else {name: item[...]}
    return arrays


def _record_arrays(record: Record) -> State:
    dataset, knowledge = record.problem.dataset, record.problem.knowledge
    metadata = {
        "written_by": __version__,
        "options": asdict(record.problem.options),
        "source": dataset.source,
        "variables": [vars(variable) for variable in dataset.variables],
        "left_out": dataset.left_out,
        "notes": dataset.notes,
        "max_parents": knowledge.max_parents,
        "score": record.score,
        "progress": asdict(record.progress),
        "islands": [asdict(island) for island in record.islands],
    }
    is_small = dataset.arity.max() < _SMALL_MISSING
    arrays = {
        "metadata": as_bytes(metadata),
        "codes": dataset.codes.astype(np.uint8) if is_small else dataset.codes,
        "required": knowledge.required,
        "forbidden": knowledge.forbidden,
        "start": knowledge.start,
        "arcs": record.arcs,
        "improvements": record.improvements,
    }
    for name, extra in (("completion", record.completion), ("replicates", record.replicates)):
        if extra:
            arrays |= under(name, {key: np.atleast_1d(value) for key, value in vars(extra).items()})
    return arrays


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _record_from(arrays: State) -> Record:
    metadata = from_bytes(arrays["metadata"])
    codes = arrays["codes"].astype(np.uint16)
    if arrays["codes"].dtype == np.uint8:
        codes[codes == _SMALL_MISSING] = MISSING
    variables = [Variable(**variable) for variable in metadata["variables"]]
    for variable in variables:
        if variable.kind == "measurement":
            variable.kind = "binned"
    problem = Problem(
        Options(**{name: _as_tuples(value) for name, value in metadata["options"].items()}),
        Dataset(
            metadata["source"],
            variables,
            codes,
            np.zeros((0, codes.shape[1])),
            metadata["left_out"],
            metadata["notes"],
        ),
        Knowledge(
            len(variables),
            metadata["max_parents"],
            arrays["required"],
            arrays["forbidden"],
            arrays["start"],
        ),
    )
    record = Record(
        problem,
        arrays["arcs"],
        metadata["score"],
        Progress(**metadata["progress"]),
        [IslandStatus(**island) for island in metadata["islands"]],
        arrays["improvements"],
    )
    if stage := part("completion", arrays):
        record.completion = Completion(stage["values"], stage["parents"], stage["rounds"].item())
    if tally := part("replicates", arrays):
        record.replicates = Replicates(tally["wanted"].item(), tally["done"], tally["votes"])
    return record


def write_checkpoint(path: Path, record: Record, islands: Iterable[State]) -> None:
    """Islands are written as they arrive, so that rank 0 holds only one at a time."""
    # From format 1.10 on, HDF5 checksums its own structure too.
    with _DeferringFile(path, "w+") as raw, h5py.File(raw, "w", libver="v110") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        _store(file, under("run", _record_arrays(record)))
        for number, state in enumerate(islands):
            _store(file, under(f"islands/{number}", state))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has checkpoint format {version}, and this release of islands reads "
                    f"up to format {FORMAT_VERSION}; upgrade islands"
                )
            yield file
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error})") from error


def read_record(path: Path, check_islands: bool) -> Record:
    with _opened(path) as file:
        record = _record_from(_fetch(file["run"]))
        for number in range(len(record.islands) if check_islands else 0):
            _fetch(file[f"islands/{number}"])
        return record


def read_island(path: Path, number: int, only: str = "") -> State:
    with _opened(path) as file:
        return _fetch(file[f"islands/{number}/{only}"])
