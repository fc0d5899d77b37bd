"""The disk cache of compiled kernels, which many processes can safely share."""

import atexit
import gc
import hashlib
import os
import pickle
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import SoftFileLease, Timeout
from llvmlite import binding
from numba.core import event, serialize

from bncore.numba_support import require_compiler

_ROOM_NEEDED = 8 << 20  # bytes of free space
_LEASE_SECONDS = 15.0  # how long a dead or frozen process can keep the others waiting


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _fingerprint() -> str:
    """Return a hash of the engine's source, the compiler and the processor.

    Numba does not notice a change to a called function in another module, so any change must lead
    to a new folder.
    """
    package = Path(__file__).parent
    build = (
        str(package),
        sys.version,
        numba.__version__,
        numba.config.BOUNDSCHECK,
        numba.config.CPU_NAME or binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )
    sources = (source.read_bytes() for source in sorted(package.rglob("*.py")))
    return _digest(b"".join((repr(build).encode(), *sources)))


@cache
def folder() -> Path:
    """Return the cache's folder: the user's own if it is writable, or else a temporary one."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    roots = (
        Path(os.environ.get("NUMBA_CACHE_DIR") or home, "islands"),
        Path(tempfile.gettempdir(), f"islands-{os.getuid()}"),
    )
    for root in roots:
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Cached code is executed, so a folder that another user owns is unsafe.
            if root.stat().st_uid == os.getuid():
                chosen = root / _fingerprint()
                chosen.mkdir(exist_ok=True)
                with tempfile.TemporaryFile(dir=chosen) as probe:
                    if not any(chosen.glob("group-*")):
                        probe.write(bytes(_ROOM_NEEDED))
                return chosen
    private = tempfile.mkdtemp(prefix="islands-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)


class KernelFiles:
    """The files of one kernel's machine code, which replace numba's own cache files.

    Numba's files share an index that two writers can corrupt, and damaged code can crash the
    process. Here each signature has its own file, and one that fails its checksum is compiled
    again.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, key: object) -> Path:
        return folder() / f"{self._name}-{_digest(repr(key).encode())}"

    def load(self, key: object) -> Any:
        """Return the code that is stored under `key`, or None if it is absent or damaged."""
        with suppress(OSError, zlib.error):
            return pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        return None

    def save(self, key: object, code: Any) -> None:
        """Store code under `key`, atomically."""
        draft = folder() / f"draft-{uuid.uuid4().hex}"
        draft.write_bytes(zlib.compress(serialize.dumps(code), level=0))  # zlib adds a checksum
        draft.replace(self._path(key))


class _Announcer(event.Listener):  # type: ignore[misc]
    """A listener that calls `announce` once, when numba first starts to compile."""

    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = cache(announce)

    def on_start(self, _: event.Event) -> None:
        self._announce()

    def on_end(self, _: event.Event) -> None:
        pass


def _marker(group: str) -> Path:
    return folder() / f"group-{_digest(group.encode())}"


def is_compiled(group: str) -> bool:
    """Return whether some process has finished compiling a group."""
    return _marker(group).exists()


def load_or_compile(
    group: str, exercise: Callable[[], object], announce: Callable[[], None], waits: bool = True
) -> None:
    """Load or compile the group of kernels that `exercise` calls.

    `announce` is called before any compiling. One process compiles, while others that share the
    folder and need the same group sleep or, if they do not wait, return without it. That process
    holds a lease, since on some shared file systems `flock` fails, hangs or applies to one host.
    """
    require_compiler()
    done = _marker(group)
    with ExitStack() as stack:
        if not done.exists():
            lease = SoftFileLease(f"{done}.lease", lease_duration=_LEASE_SECONDS)
            try:
                stack.enter_context(lease.acquire(blocking=waits))
            except Timeout:
                return
            if done.exists():
                stack.close()
        if gc.isenabled():
            gc.disable()  # garbage collection would take a tenth of the compile time
            stack.callback(gc.enable)
        with event.install_listener("numba:compile", _Announcer(announce)):
            exercise()
        if not done.exists():
            done.touch()
