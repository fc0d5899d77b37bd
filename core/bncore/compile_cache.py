"""The folder of compiled kernels: where it is, who fills it, and whether it is whole."""

import atexit
import hashlib
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from filelock import FileLock
from llvmlite import binding

_ROOM_NEEDED = 8 << 20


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
    return {path.name: zlib.crc32(path.read_bytes()) for path in folder().glob("*/*.nb[ci]")}


def _intact_groups(manifest: Path) -> list[str]:
    """The groups compiled so far. Damaged code can crash the process, so it is deleted unread."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads(manifest.read_bytes())
        if recorded["checksums"].items() <= _checksums().items():
            return list(recorded["groups"])
    for path in folder().glob("*/*.nb[ci]"):
        path.unlink()
    return []


def ensure_compiled(exercise: Callable[[], None], announce: Callable[[], None]) -> None:
    """Compile the kernels that `exercise` calls, unless that has been done.

    One process compiles, calling `announce` first, while the others that share the folder sleep.
    """
    manifest = folder() / "manifest.json"
    with FileLock(folder() / "lock"):
        groups = _intact_groups(manifest)
        if exercise.__name__ not in groups:
            announce()
            try:
                exercise()
                groups.append(exercise.__name__)
            finally:  # what an interrupted job has compiled serves the next
                manifest.write_text(json.dumps({"groups": groups, "checksums": _checksums()}))
