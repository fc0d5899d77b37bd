"""The folder of compiled kernels: where it is, who fills it, and whether it is whole."""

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
from filelock import SoftFileLease
from llvmlite import binding
from numba.core import event, serialize

_ROOM_NEEDED = 8 << 20
_LEASE_SECONDS = 15.0  # how long a compiler that has died or frozen can hold up the others


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _fingerprint() -> str:
    """Numba misses changes to a callee in another module, so any change names a new folder."""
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
    """The user's cache folder or, where that is not writable, a private temporary one."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    roots = (
        Path(os.environ.get("NUMBA_CACHE_DIR") or home, "islands"),
        Path(tempfile.gettempdir(), f"islands-{os.getuid()}"),
    )
    for root in roots:
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Cached code is executed, so another user's folder will not do.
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
    """One kernel's machine code, in the place of numba's files, which share an index.

    Two writers can mix that index up, and damaged code can crash the process. Here each signature
    has a file of its own, and one that fails its checksum is compiled again.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, key: object) -> Path:
        return folder() / f"{self._name}-{_digest(repr(key).encode())}"

    def load(self, key: object) -> Any:
        with suppress(OSError, zlib.error):
            return pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        return None

    def save(self, key: object, code: Any) -> None:
        draft = folder() / f"draft-{uuid.uuid4().hex}"
        draft.write_bytes(zlib.compress(serialize.dumps(code), level=0))  # for the checksum
        draft.replace(self._path(key))


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = cache(announce)

    def on_start(self, _: event.Event) -> None:
        self._announce()

    def on_end(self, _: event.Event) -> None:
        pass


def load_or_compile(group: str, exercise: Callable[[], None], announce: Callable[[], None]) -> None:
    """Have the group of kernels that `exercise` calls ready. `announce` precedes any compiling.

    One process compiles, while the others that share the folder and want that group sleep. It holds
    a lease, since `flock` fails, hangs or binds only one node on some shared file systems.
    """
    done = folder() / f"group-{_digest(group.encode())}"
    with ExitStack() as stack:
        if not done.exists():
            stack.enter_context(SoftFileLease(f"{done}.lease", lease_duration=_LEASE_SECONDS))
            if done.exists():
                stack.close()
        if gc.isenabled():
            gc.disable()  # it would take a tenth of the time
            stack.callback(gc.enable)
        with event.install_listener("numba:compile", _Announcer(announce)):
            exercise()
        if not done.exists():
            done.touch()
