"""Compile, or load, the kernels that a job will use."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import ClassVar

from bncore.compile_cache import folder, is_compiled, load_or_compile
from bncore.numba_support import UnusableNumbaError, require_compiler
from islands.common.console import activity_notices, say
from islands.common.errors import InputError, explained
from islands.learning.compiling import exercises
from islands.learning.compiling.pieces import Pieces
from islands.learning.scores.score import Score
from islands.learning.search.plan import Plan


class Compiler:
    """Has groups of kernels ready for one score.

    If it has to compile, it says so in the name of `process_name`, or nothing if that is None.
    It starts helpers on the other cores, unless those have ranks of their own.
    """

    _loaded: ClassVar[set[str]] = set()

    def __init__(self, score: Score, process_name: str | None, has_helpers: bool = True) -> None:
        self._has_helpers = has_helpers
        self._score = score
        self._process_name = process_name
        self._has_spoken = False

    def scoring(self) -> None:
        """Have the kernels ready that score and fit given families."""
        self._prepare("scoring", partial(exercises.score_graph, self._score))

    def extending(self) -> None:
        """Have the kernel ready that tries every further parent of a given family."""
        self._prepare("extending", partial(exercises.extend, self._score))

    def ranking(self) -> None:
        """Have the kernels ready that rank a bootstrap's weak arcs."""
        self._prepare("ranking", partial(exercises.rank, self._score))

    def imputing(self) -> None:
        """Have the kernels ready that draw missing values from a given graph."""
        self._prepare("imputing", partial(exercises.impute, self._score))

    def searching(self, plan: Plan, algorithm: str, is_shared: bool = False) -> None:
        """Have the kernels ready that one island uses, with the opening's if it `is_shared`."""
        is_shared |= plan.score.is_wide
        purpose = f"{type(plan).__name__} {algorithm} {'shared' if is_shared else 'alone'}"
        self._prepare(purpose, partial(exercises.search, plan, algorithm, is_shared), searches=True)

    def scanning(self) -> None:
        """Have the kernels of the pair scan ready."""
        self._prepare("scanning", exercises.scan)

    def take_free_pieces(self) -> None:
        """Compile those long pieces of a search that no other rank has begun."""
        with self._compiling() as announce:
            Pieces(self._score, searches=True, announce=announce).take_free()

    def _prepare(self, purpose: str, exercise: Callable[[], None], searches: bool = False) -> None:
        group = f"{self._score.kernel_name} {purpose}"
        if group in self._loaded:
            return
        with self._compiling() as announce:
            if not is_compiled(group):
                Pieces(self._score, searches, announce).complete(self._has_helpers)
            load_or_compile(group, exercise, announce)
        self._loaded.add(group)

    @contextmanager
    def _compiling(self) -> Iterator[Callable[[], None]]:
        """Explain any failure within the block, and yield what announces that it compiles."""
        action = f"keep compiled code in {folder()} (NUMBA_CACHE_DIR names another place)"
        try:
            require_compiler()
            with ExitStack() as stack, explained(action):
                yield cache(partial(self._announce, stack))
        except UnusableNumbaError as error:
            raise InputError(str(error)) from None

    def _announce(self, stack: ExitStack) -> None:
        if self._process_name and not self._has_spoken:
            say(f"{self._process_name} is compiling for this processor, once for each kind of job.")
        self._has_spoken = True
        stack.enter_context(activity_notices("compiling", quiet=not self._process_name))
