"""Measure the speed of counting and scoring, apart from the search."""

import re
import timeit
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.bit_simd import BITS, count_bits
from bncore.graphs.dag import count_parents, parent_lists
from bncore.scores.interface import FAMILIES, Scorer, score_extensions
from bncore.scores.tally import tally
from islands import learn
from islands.learning.options import Options
from islands.running.build_problem import build_problem
from scripts.measuring import markdown
from scripts.tables import chosen

# Both of these sizes fit the processor's caches.
_ROWS = 4960
_WORDS = 1024


def _seconds(action: Callable[[], object], number: int) -> float:
    action()
    return min(timeit.repeat(action, number=number, repeat=5)) / number


def _extend_all(scorer: Scorer, parents: Ints, scores: Floats) -> None:
    for child in range(len(parents)):
        own = parents[child, : count_parents(parents[child])]
        score_extensions(scorer, child, own, own[:0], scores)


def scoring(given: Namespace) -> str:
    """Measure millions of local scores a second, when extending the families of a good graph."""
    extend_all = numba.njit(_extend_all)
    rows = []
    kinds = ("bic", "mdl", "k2", "bdeu")
    for source in chosen(given):
        record = learn(source.path, epochs=5).record
        cells = record.data
        parents = parent_lists(record.arcs, len(cells.arity))
        rates = []
        for kind in kinds:
            plan = build_problem(record.problem.dataset, Options.of(score=kind)).plan
            scorer = plan.score.scorer(plan.score.prepare(cells), plan.scorer_bytes)
            once = partial(extend_all, scorer, parents, np.zeros(len(parents)))
            once()
            rates.append(scorer.meter[FAMILIES] / _seconds(once, 3) / 1e6)
        rows.append([source.name, *(f"{rate:.1f}" for rate in rates)])
    return markdown(["table", *kinds], rows)


def _and_popcount(first: Ints, others: Ints) -> int:
    total = 0
    for other in range(len(others)):
        for word in range(len(first)):
            total += count_bits(first[word] & others[other, word])
    return int(total)


def _tally_often(bitsets: Unsigned, rows: Unsigned, padded: Unsigned, counts: Unsigned) -> None:
    for _ in range(16):
        tally(bitsets, rows, padded, counts)


def counting(_: Namespace) -> str:
    """Time `tally` against a plain popcount loop, and list the main instructions of each."""
    rng = np.random.default_rng(0)
    words = rng.integers(2**63, size=(17, _WORDS), dtype=np.int64)
    bitsets = rng.integers(256, size=(_ROWS + 1, 1, BITS // 8), dtype=np.uint8)
    scratch = (np.arange(_ROWS, dtype=np.uint32), *np.zeros((2, BITS), np.uint32))
    rows = []
    for name, function, arguments, n_bits in (
        ("tally", _tally_often, (bitsets, *scratch), 16 * _ROWS * BITS),
        ("AND and popcount", _and_popcount, (words[0], words[1:]), 16 * _WORDS * 64),
    ):
        compiled = numba.njit(function)
        rate = n_bits / _seconds(partial(compiled, *arguments), 200) / 1e9
        assembly = compiled.inspect_asm(compiled.signatures[0])
        used = Counter(re.findall(r"^\t(vp\w+|popcnt\w*)\t.*%([yz]mm|r)", assembly, re.MULTILINE))
        listed = ", ".join(f"{n} {op} ({kind})" for (op, kind), n in used.most_common(5))
        rows.append([name, rate, listed])
    return markdown(["kernel", "bits a nanosecond", "instructions"], rows)
