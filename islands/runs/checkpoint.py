"""A record and its islands as one HDF5 file."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from islands.errors import InputError
from islands.runs.checkpoint_format import FORMAT_VERSION, record_arrays, record_from
from islands.runs.migration import migrate_island, migrate_record
from islands.state import Deflated, Packed, State, under
from islands.tasks.record import Record

_CHUNK_BYTES = 1 << 26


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


def _store(file: h5py.File, group: str, arrays: Packed) -> None:
    for name, array in ((f"{group}/{name}", array) for name, array in arrays.items()):
        if isinstance(array, Deflated):
            shape, filters = array.shape, {"shuffle": True, "compression": "gzip"}
            dataset = file.create_dataset(name, shape, array.dtype, chunks=shape, **filters)
            dataset.id.write_direct_chunk((0,) * len(shape), array.stream)
        elif array.size and array.ndim:
            rows = min(len(array), max(1, _CHUNK_BYTES * len(array) // array.nbytes))
            file.create_dataset(name, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True)
        else:
            file[name] = array


def _fetch(group: h5py.Group) -> State:
    arrays: State = {}
    for name, item in group.items():
        arrays |= under(name, _fetch(item)) if isinstance(item, h5py.Group) else {name: item[...]}
    return arrays


def write_checkpoint(path: Path, record: Record, islands: Iterable[Packed]) -> None:
    """Islands are written as they arrive, so that rank 0 holds only one at a time."""
    # From format 1.10 on, HDF5 checksums its own structure too.
    with _DeferringFile(path, "w+") as raw, h5py.File(raw, "w", libver="v110") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        _store(file, "run", record_arrays(record))
        for number, state in enumerate(islands):
            _store(file, f"islands/{number}", state)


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
        record = record_from(migrate_record(_fetch(file["run"]), file.attrs["format_version"]))
        if check_islands and "islands" in file:  # `get` would take a damaged group for none
            for number in file["islands"]:
                _fetch(file["islands"][number])
        return record


def read_island(path: Path, number: int, only: str = "") -> State:
    """Empty for a rank that had nothing in hand."""
    with _opened(path) as file:
        name = f"islands/{number}/{only}"
        return migrate_island(
            _fetch(file[name]) if name in file else {}, file.attrs["format_version"]
        )
