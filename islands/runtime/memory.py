"""How much memory a job may use, and what to say when that is too little."""

import errno
import math
import re
import resource
import socket
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from islands.errors import InputError
from islands.units import counted

_PROC = Path("/proc")
_LIBRARY_BYTES = 100 << 20  # the part of a rank's need that all ranks of a node share
_CGROUP_LIMITS = {"cgroup2": "memory.max", "cgroup": "memory.limit_in_bytes"}
_SIGNS_OF_SHORTAGE = re.compile(
    "failed to map segment|Cannot allocate memory|can't start new thread|bad_alloc|out of memory"
)
_CURE = "Ask for more memory, or use fewer ranks on each node, a lower --memory or a smaller table"


class Limit(NamedTuple):
    """Ranks that find equal limits share that memory."""

    host: str
    name: str
    n_bytes: int


OtherRanks = Sequence[list[Limit]]  # the limits of each rank but the first


class Need(NamedTuple):
    rank_bytes: int
    table_bytes: int  # once on each node

    def __str__(self) -> str:
        return (
            f"up to {_size(self.rank_bytes)} for each rank, and {_size(self.table_bytes)} on each "
            "node for the table"
        )

    def least_bytes(self, n_ranks: int) -> int:
        return n_ranks * (self.rank_bytes - _LIBRARY_BYTES) + self.table_bytes


def _size(n_bytes: int) -> str:
    return f"{math.ceil(n_bytes / 2**20):,} MB"


def _cgroup_limit_files() -> Iterator[Path]:
    """Those of this process's cgroup and of its ancestors, in either version of cgroups."""
    memberships = (_PROC / "self/cgroup").read_text()
    for mount in (_PROC / "self/mountinfo").read_text().splitlines():
        _, _, _, root, place, *_, kind, _, options = mount.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "memory" in options.split(",")):
            controllers = "" if kind == "cgroup2" else "[^:]*memory[^:]*"
            for group in map(Path, re.findall(rf"^\d+:{controllers}:(.*)", memberships, re.M)):
                inner = group.relative_to(root) if group.is_relative_to(root) else Path()
                yield from (Path(place, at, _CGROUP_LIMITS[kind]) for at in (inner, *inner.parents))


def limits(rank: int) -> list[Limit]:
    """What bounds this process's memory, as far as the system tells."""
    found = {}
    with suppress(OSError, ValueError):
        sizes = re.findall(r"(?:Mem|Swap)Total: *(\d+) kB", (_PROC / "meminfo").read_text())
        found["the machine has"] = sum(map(int, sizes)) << 10
        for file in _cgroup_limit_files():
            with suppress(OSError, ValueError):  # no limit is no file, or the word max
                found[f"the cgroup {file.parent} allows"] = int(file.read_text())
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            mapped = int((_PROC / "self/statm").read_text().split()[0]) * resource.getpagesize()
            name = f"`ulimit -v` of {_size(address_space)} leaves rank {rank} only"
            # Libraries that are still to come count too, and LLVM aborts if it finds no room.
            found[name] = max(address_space - mapped - _LIBRARY_BYTES, 1)
    return [Limit(socket.gethostname(), name, size) for name, size in found.items() if size > 0]


def refuse_what_cannot_fit(need: Need, limits_of_ranks: Iterable[list[Limit]]) -> None:
    for limit, n_ranks in Counter(limit for own in limits_of_ranks for limit in own).items():
        if (least := need.least_bytes(n_ranks)) > limit.n_bytes:
            raise InputError(
                f"not enough memory on {limit.host} for {counted(n_ranks, 'rank')}: the need is "
                f"at least {_size(least)}, and {limit.name} {_size(limit.n_bytes)}. {_CURE}"
            )


def refuse_large_table(table_bytes: int) -> None:
    """Refuse a table that this one process could not lay out, even with no search."""
    refuse_what_cannot_fit(Need(_LIBRARY_BYTES, table_bytes), [limits(0)])


def _shortage_behind(fault: BaseException | None) -> BaseException | None:
    """Libraries that cannot be loaded, and threads that cannot start, have errors of their own."""
    if fault is None or isinstance(fault, MemoryError):
        return fault
    if getattr(fault, "errno", None) == errno.ENOMEM or _SIGNS_OF_SHORTAGE.search(str(fault)):
        return fault
    return _shortage_behind(fault.__cause__ or fault.__context__)


def is_shortage(fault: BaseException) -> bool:
    return _shortage_behind(fault) is not None


def note_need(fault: BaseException, need: Need) -> None:
    if is_shortage(fault):
        fault.add_note(f"The run needs {need}")


def describe_shortage(fault: BaseException, rank: int | None = None) -> str:
    who = "" if rank is None else f"rank {rank} on {socket.gethostname()} "
    detail = "".join(str(_shortage_behind(fault)).strip().splitlines()[:1])
    facts = [f"{who}ran out of memory" + f" ({detail})" * bool(detail)]
    facts += getattr(fault, "__notes__", [])
    if tightest := min(limits(rank or 0), key=lambda limit: limit.n_bytes, default=None):
        facts.append(f"Here {tightest.name} {_size(tightest.n_bytes)}")
    return ". ".join([*facts, _CURE])
