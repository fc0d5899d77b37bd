"""The folder of compiled kernels: where it is, who fills it, and whether it is whole."""

import atexit
import gc
import hashlib
import json
import os
import shutil
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from filelock import SoftFileLease
from llvmlite import binding
from numba.core import event

_ROOM_NEEDED = 8 << 20
_LEASE_SECONDS = 15.0  # how long a compiler that has died or frozen can hold up the others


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
    digest = hashlib.sha256(repr(build).encode())
    for source in sorted(package.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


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
                    if not (chosen / "manifest.json").exists():
                        probe.write(bytes(_ROOM_NEEDED))
                return chosen
    private = tempfile.mkdtemp(prefix="islands-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    return Path(private)


def _checksums() -> dict[str, int]:
    checksums = {}
    for path in folder().glob("*/*.nb[ci]"):
        with suppress(OSError):  # another process may just have replaced or deleted it
            checksums[f"{path.parent.name}/{path.name}"] = zlib.crc32(path.read_bytes())
    return checksums


def _manifest() -> tuple[list[str], dict[str, int]]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads((folder() / "manifest.json").read_bytes())
        return list(recorded["groups"]), dict(recorded["checksums"])
    return [], {}


def _intact_groups() -> list[str]:
    """The groups compiled so far. Damaged code can crash the process, so it is deleted unread."""
    (groups, checksums), found = _manifest(), _checksums()
    for name, _ in found.items() - checksums.items():
        (folder() / name).unlink(missing_ok=True)
    return groups if checksums.items() <= found.items() else []


class _Recorder(event.Listener):  # type: ignore[misc]
    """Notes each kernel as soon as it is saved, so that a killed job's work serves the next."""

    def __init__(self, groups: list[str], announce: Callable[[], None]) -> None:
        self.groups, self._announce, self._depth = groups, cache(announce), 0

    def record(self) -> None:
        draft = folder() / f"manifest.{uuid.uuid4().hex}"
        draft.write_text(json.dumps({"groups": self.groups, "checksums": _checksums()}))
        draft.replace(folder() / "manifest.json")

    def on_start(self, _: event.Event) -> None:
        if not self._depth:
            self._announce()
            self.record()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1


def ensure_compiled(group: str, exercise: Callable[[], None], announce: Callable[[], None]) -> None:
    """Compile the group of kernels that `exercise` calls, unless that has been done.

    One process compiles, calling `announce` first, while the others that share the folder sleep.
    It holds a lease, since `flock` fails, hangs or binds only one node on some shared file systems.
    """
    groups, checksums = _manifest()
    if group in groups and checksums == _checksums():
        return
    with SoftFileLease(folder() / "lease", lease_duration=_LEASE_SECONDS):
        recorder = _Recorder(_intact_groups(), announce)
        if group not in recorder.groups:
            collects = gc.isenabled()
            gc.disable()  # it would take a tenth of the time
            try:
                with event.install_listener("numba:compile", recorder):
                    exercise()
                recorder.groups.append(group)
            finally:
                (gc.enable if collects else gc.disable)()
                recorder.record()
