"""Divide the longest pieces of compiling among the ranks, or among helpers on a job's other cores.

Each process takes the pieces that no other has begun, and leaves their code in the cache.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import numba

from bncore.compile_cache import is_compiled, load_or_compile
from bncore.shared_routines import ROUTINES
from islands.learning.compiling import exercises
from islands.learning.scores.score import Score

_MAX_HELPERS = 3  # with more, the longest piece alone would decide the time


class Pieces:
    """The pieces that a score needs, with those of a search if `searches`.

    `announce` is called before any compiling, or waiting for it.
    """

    def __init__(self, score: Score, searches: bool, announce: Callable[[], None]) -> None:
        self._toy, data = score.example()
        self._searches = searches
        self._announce = announce
        load_or_compile(f"{score.kernel_name} layout", partial(self._toy.prepare, data), announce)
        scorer = self._toy.unlinked_scorer(self._toy.prepare(data), 0)
        # A routine is named by its types, so that other kinds of table find it compiled.
        pieces: list[tuple[str, Callable[[], None]]] = [
            (f"{own.__name__} {numba.typeof(tuples)}", partial(ROUTINES[own].link, *tuples))
            for own, tuples in self._toy.shared_routines(scorer).items()
        ]
        if searches:
            # The two longest come first.
            descent = f"{score.kernel_name} descent", partial(exercises.build_descent, self._toy)
            pieces.insert(1, descent)
            if score.arity.any():
                pieces.append(("pair scan", exercises.scan))
        self._missing = {name: piece for name, piece in pieces if not is_compiled(name)}

    def take_free(self) -> None:
        """Compile each piece that no other process has begun."""
        for name, piece in self._missing.items():
            if not is_compiled(name):
                load_or_compile(name, piece, self._announce, waits=False)

    def complete(self, has_helpers: bool) -> None:
        """Return once all the pieces are compiled."""
        n_helpers = min(numba.config.NUMBA_NUM_THREADS, len(self._missing), _MAX_HELPERS + 1) - 1
        with ExitStack() as stack:
            if self._missing:
                self._announce()
            for _ in range(n_helpers if has_helpers else 0):
                with suppress(OSError):  # this process can do it all
                    stack.enter_context(self._helper())
            self.take_free()
            for name, piece in self._missing.items():
                load_or_compile(name, piece, self._announce)

    @contextmanager
    def _helper(self) -> Iterator[None]:
        """Run a helper during the block. If it fails, its pieces are left for this process."""
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        ) as helper:
            try:
                assert helper.stdin
                with helper.stdin as pipe:
                    pickle.dump((self._toy, self._searches), pipe)
                yield
            finally:
                helper.kill()


if __name__ == "__main__":
    toy, searches = pickle.load(sys.stdin.buffer)
    Pieces(toy, searches, announce=lambda: None).take_free()
