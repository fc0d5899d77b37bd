"""Find how much memory a job may use, and explain the error when that is too little."""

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

from islands.common.errors import InputError
from islands.common.units import counted

_PROC = Path("/proc")
_LIBRARY_BYTES = 100 << 20  # the part of each rank's memory that is shared libraries
_CGROUP_LIMITS = {"cgroup2": "memory.max", "cgroup": "memory.limit_in_bytes"}
_SIGNS_OF_SHORTAGE = re.compile(
    "failed to map segment|Cannot allocate memory|can't start new thread|bad_alloc|out of memory"
)
_ADVICE = (
    "Ask for more memory, or use fewer ranks on each node, a lower --memory or a smaller table"
)


class Limit(NamedTuple):
    """One bound on memory. Ranks whose limits are equal share that memory between them."""

    host: str
    name: str  # the words before the size in a message, such as "the machine has"
    n_bytes: int


OtherRanks = Sequence[list[Limit]]  # the limits of every rank except rank 0


class Need(NamedTuple):
    """The memory that a run requires when its caches are full."""

    rank_bytes: int
    table_bytes: int  # The ranks of a node share one copy of the table.

    def __str__(self) -> str:
        return (
            f"up to {_format_size(self.rank_bytes)} for each rank, and "
            f"{_format_size(self.table_bytes)} on each node for the table"
        )

    def min_bytes(self, n_ranks: int) -> int:
        """Return a lower bound on the memory that `n_ranks` on one node need together."""
        return n_ranks * (self.rank_bytes - _LIBRARY_BYTES) + self.table_bytes


def _format_size(n_bytes: int) -> str:
    return f"{math.ceil(n_bytes / 2**20):,} MB"


def _cgroup_limit_files() -> Iterator[Path]:
    """Yield the memory limit files of this process's cgroup and its ancestors, in v1 or v2."""
    memberships = (_PROC / "self/cgroup").read_text()
    for mount in (_PROC / "self/mountinfo").read_text().splitlines():
        _, _, _, root, mount_point, *_, kind, _, options = mount.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "memory" in options.split(",")):
            controllers = "" if kind == "cgroup2" else "[^:]*memory[^:]*"
            for group in map(Path, re.findall(rf"^\d+:{controllers}:(.*)", memberships, re.M)):
                inner = group.relative_to(root) if group.is_relative_to(root) else Path()
                yield from (
                    Path(mount_point, at, _CGROUP_LIMITS[kind]) for at in (inner, *inner.parents)
                )


def limits(rank: int) -> list[Limit]:
    """Return this process's limits: physical memory with swap, its cgroups and `ulimit -v`."""
    found = {}
    with suppress(OSError, ValueError):
        sizes = re.findall(r"(?:Mem|Swap)Total: *(\d+) kB", (_PROC / "meminfo").read_text())
        found["the machine has"] = sum(map(int, sizes)) << 10
        for file in _cgroup_limit_files():
            # A cgroup without a limit has no such file, or the word "max" in it.
            with suppress(OSError, ValueError):
                found[f"the cgroup {file.parent} allows"] = int(file.read_text())
        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            mapped = int((_PROC / "self/statm").read_text().split()[0]) * resource.getpagesize()
            name = f"`ulimit -v` of {_format_size(address_space)} leaves rank {rank} only"
            # Leave room for libraries that are not loaded yet, since LLVM aborts without it.
            found[name] = max(address_space - mapped - _LIBRARY_BYTES, 1)
    return [Limit(socket.gethostname(), name, size) for name, size in found.items() if size > 0]


def refuse_what_cannot_fit(need: Need, limits_of_ranks: Iterable[list[Limit]]) -> None:
    """Raise an InputError if the ranks that share any limit need more memory than it allows."""
    for limit, n_ranks in Counter(limit for own in limits_of_ranks for limit in own).items():
        if (needed := need.min_bytes(n_ranks)) > limit.n_bytes:
            raise InputError(
                f"not enough memory on {limit.host} for {counted(n_ranks, 'rank')}: the need is "
                f"at least {_format_size(needed)}, and {limit.name} "
                f"{_format_size(limit.n_bytes)}. {_ADVICE}"
            )


def refuse_large_table(table_bytes: int) -> None:
    """Raise an InputError if the table alone, without a search, cannot fit in memory."""
    refuse_what_cannot_fit(Need(_LIBRARY_BYTES, table_bytes), [limits(0)])


def _shortage_behind(fault: BaseException | None) -> BaseException | None:
    """Return the exception in this one's chain of causes that shows a lack of memory, if any.

    It need not be a MemoryError: failing to load a library or start a thread raises other types.
    """
    if fault is None or isinstance(fault, MemoryError):
        return fault
    if getattr(fault, "errno", None) == errno.ENOMEM or _SIGNS_OF_SHORTAGE.search(str(fault)):
        return fault
    return _shortage_behind(fault.__cause__ or fault.__context__)


def is_shortage(fault: BaseException) -> bool:
    """Tell whether an exception was caused by a lack of memory."""
    return _shortage_behind(fault) is not None


def note_need(fault: BaseException, need: Need) -> None:
    """Attach the run's memory requirement to an exception that a lack of memory caused."""
    if is_shortage(fault):
        fault.add_note(f"The run needs {need}")


def describe_shortage(fault: BaseException, rank: int | None = None) -> str:
    """Return the message for running out of memory, with the need, the limit and advice."""
    who = "" if rank is None else f"rank {rank} on {socket.gethostname()} "
    detail = "".join(str(_shortage_behind(fault)).strip().splitlines()[:1])
    facts = [f"{who}ran out of memory ({detail})" if detail else f"{who}ran out of memory"]
    facts += getattr(fault, "__notes__", [])
    if tightest := min(limits(rank or 0), key=lambda limit: limit.n_bytes, default=None):
        facts.append(f"Here {tightest.name} {_format_size(tightest.n_bytes)}")
    return ". ".join([*facts, _ADVICE])
