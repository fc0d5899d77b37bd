"""Measure the pair scan: what it finds, how it divides among ranks, its rate and its false arcs.

Searches are timed by the processor, as `scripts.busy_job` describes.
"""

import math
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any
from unittest.mock import PropertyMock, patch

import numba
import numpy as np
import pandas as pd

import islands
from bncore.arrays import Singles, Unsigned
from bncore.float_simd import aligned_zeros
from bncore.pairs.planes import LANES, WORD_BITS, build_planes, count_common_rows, count_words
from bncore.pairs.synergy import SQUARE, new_screen, screen_tiles
from islands.common.team import Team
from islands.learning.options import Options
from islands.learning.pairs.progress import ScanProgress
from islands.learning.pairs.scan import PairScan
from islands.learning.pairs.tiles import FIRST_TILE, TileRuler
from islands.learning.pairs.variables import screened_states
from islands.learning.problem import Problem
from islands.model.network import random_network
from islands.running.build_problem import read_problem
from islands.running.tasks.record import Record
from scripts.measuring import islands_command, markdown, measure
from scripts.tables import BenchTable, chosen

_ROWS = 2000
_TRIPLES = 5
_NOISE = 0.1
_LABELS = np.array(["a", "b", "c"])
_BITS_PER_VECTOR = LANES * WORD_BITS


def _labelled(codes: Unsigned) -> pd.DataFrame:
    return pd.DataFrame(_LABELS[codes.T]).add_prefix("v")


def _with_triples(n_variables: int) -> BenchTable:
    """Return a sample of a random network, with five further triples in which c is a xor b."""
    table = BenchTable.generated(f"triples-{n_variables}")
    if not table.path.exists():
        rng = np.random.default_rng(0)
        network = _labelled(random_network(n_variables, rng).sample(_ROWS, rng).codes)
        a, b = rng.integers(2, size=(2, _TRIPLES, _ROWS))
        c = a ^ b ^ (rng.random(a.shape) < _NOISE)
        names = [f"{member}{number}" for member in "abc" for number in range(_TRIPLES)]
        triples = _labelled(np.vstack((a, b, c))).set_axis(names, axis=1)
        table.path.parent.mkdir(parents=True, exist_ok=True)
        pd.concat((network, triples), axis=1).to_csv(table.path, index=False)
    return table


def _count_triples(record: Record) -> int:
    """Return the number of added triples in which one member has the other two as parents."""
    arcs = set(record.structure().arcs)
    triples = [{f"{member}{number}" for member in "abc"} for number in range(_TRIPLES)]
    return sum(
        any(all((parent, child) in arcs for parent in triple - {child}) for child in triple)
        for triple in triples
    )


def _search(table: BenchTable, ranks: int, goal: float, *options: object) -> Record:
    """Run a search that ends early at the score `goal`."""
    with tempfile.TemporaryDirectory() as out:
        command = islands_command(goal, table.path, "--out", out, *options, ranks=ranks)
        place = command.index("islands")
        command[place : place + 1] = ["scripts.busy_job", "--processor-time"]
        measure(command)
        return islands.load(out).record


def _triples_row(n_variables: int, ranks: int) -> list[Any]:
    record = _search(_with_triples(n_variables), ranks, math.inf)
    seconds, _, scores = np.array(record.history).T
    # A triple is worth over 700 nats, and nothing else that comes as late is worth 350.
    last_found = seconds[scores > scores[-1] - 350][0]
    assert record.pair_scan
    outcome = (
        f"{_count_triples(record)} of {_TRIPLES}, the last at {last_found:.1f} s; ends at "
        f"{record.progress.seconds:.1f} s, with {record.pair_scan.share_done:.0%} scanned"
    )
    return [f"{n_variables:,} variables and five triples, no budget", ranks, outcome]


def _wide_row(seconds: float) -> list[Any]:
    table = BenchTable.generated("sample-10000-0")
    if not table.true_file.exists():
        measure(islands_command("sample", 10_000, "--rows", 5000, "--out", table.path))
    true_score = islands.score(table.path, table.true_file).score
    record = _search(table, 2, true_score, "--time-limit", seconds)
    at, _, score = record.history[-1]
    outcome = f"{score - true_score:+,.0f} nats from the true score at {at:.1f} s"
    return ["`islands sample 10000 --rows 5000`", 2, outcome]


def _finding(given: Namespace) -> str:
    rows = [_triples_row(300, 1), _triples_row(2000, 2), _wide_row(given.seconds)]
    return markdown(["table", "ranks", "outcome"], rows)


class _Seat(Team):
    """One rank of a team whose ranks take turns in this process, and share one layout."""

    def __init__(self, rank: int, size: int, shared: list[np.ndarray]) -> None:
        self.rank = rank
        self.size = size
        self._shared = shared

    def share(self, build: Any) -> list[np.ndarray]:
        if not self._shared:
            self._shared += build()
        return self._shared


def _whole_scan_seconds(problem: Problem, n_ranks: int) -> float:
    """Return the sum over epochs of the busiest rank's time, when epochs hold only the scan."""
    data = problem.dataset.data
    scorer = problem.score.categorical_scorer(problem.score.prepare(data))
    constraints = problem.search_knowledge.constraints
    n_states = screened_states(data)
    shared: list[np.ndarray] = []
    seats = [_Seat(rank, n_ranks, shared) for rank in range(n_ranks)]
    scans = [
        PairScan(seat, scorer, constraints, n_states, lambda: data, ScanProgress(isolated=[]))
        for seat in seats
    ]

    def epoch_seconds() -> Iterator[float]:
        for scan in scans:
            started = time.process_time()
            scan.advance(problem.plan.epoch_work, constraints.required)
            yield time.process_time() - started

    total = 0.0
    while scans[0].work_left:
        total += max(epoch_seconds())
    return total


def _dealing(given: Namespace) -> str:
    problem = read_problem(_with_triples(2000).path, Options.of(quiet=True))
    seconds = {ranks: _whole_scan_seconds(problem, ranks) for ranks in given.ranks}
    rows = [[ranks, f"{own:.2f}", f"{seconds[1] / own:.1f}×"] for ranks, own in seconds.items()]
    return markdown(["ranks", "whole scan of 2,015 variables, s", "sooner"], rows)


def _count_repeatedly(bits: Unsigned, counts: Singles, n_times: int) -> None:
    for turn in range(n_times):
        count_common_rows(bits, 0, turn % LANES, 1, 2, counts, turn % 2 * SQUARE)


def _peak_rate() -> float:
    """Return the bits a second of AND, population count and addition alone, in the first cache."""
    count = numba.njit(_count_repeatedly)
    bits = aligned_zeros(3, 160, LANES).view(np.uint32)
    counts = aligned_zeros(2, SQUARE)
    count(bits, counts, 1)
    n_times = 500_000
    started = time.process_time()
    count(bits, counts, n_times)
    return n_times * bits.shape[1] * LANES * _BITS_PER_VECTOR / (time.process_time() - started)


def _rate() -> str:
    peak = _peak_rate()
    rng = np.random.default_rng(0)
    rows = []
    for n_variables, n_states, n_rows in (
        (800, 2, 2000),
        (480, 3, 2000),
        (480, 3, 5000),
        (320, 2, 50_000),
        (48, 16, 5000),
    ):
        arity = np.full(n_variables, n_states)
        planes = build_planes(list(rng.integers(n_states, size=(n_variables, n_rows))), arity)
        screen = new_screen(planes, n_rows, 1)
        tiles = TileRuler.of_count(arity)
        started = time.process_time()
        screen_tiles(planes, screen, FIRST_TILE, tiles.end)
        triples = tiles.total * SQUARE / (time.process_time() - started)
        bits = triples * (n_states - 1) ** 3 * count_words(n_rows) * WORD_BITS
        rates = f"{triples / 1e6:.1f}", f"{bits / 1e12:.2f}", f"{bits / peak:.0%}"
        rows.append([n_states, n_rows, *rates])
    header = ["states", "rows", "million triples a second", "Tbit/s", f"of {peak / 1e12:.2f}"]
    return markdown(header, rows)


def _with_and_without(table: Any, **options: Any) -> tuple[Record, Record]:
    """Return the records of a search, and of the same search with no pair scan."""
    with patch.object(Problem, "has_pair_scan", PropertyMock(return_value=False)):
        without = islands.learn(table, quiet=True, **options).record
    return islands.learn(table, quiet=True, **options).record, without


def _coins() -> str:
    rows = []
    for n_rows, epochs in ((200, 30), (_ROWS, 90)):  # enough epochs to complete the scan
        coins = _labelled(np.random.default_rng(0).integers(2, size=(1000, n_rows), dtype=np.uint8))
        scanned, without = _with_and_without(coins, epochs=epochs)
        assert scanned.pair_scan and scanned.pair_scan.is_complete
        with patch("islands.learning.pairs.scan.chance_margin", return_value=0.0):
            no_margin = islands.learn(coins, quiet=True, epochs=epochs).record
        rows.append([n_rows, len(without.arcs), len(no_margin.arcs), len(scanned.arcs)])
    return markdown(["rows of 1,000 coins", "arcs with no scan", "with no margin", "as run"], rows)


def _delay(given: Namespace) -> str:
    rows = []
    for table in chosen(given, "alarm,andes,pigs,link,munin"):
        scanned, without = _with_and_without(table.path, epochs=60, categorical="*")
        assert scanned.score and without.score and scanned.pair_scan
        epochs = [
            next((epoch for _, epoch, score in record.history if score > without.score - 1), None)
            for record in (without, scanned)
        ]
        lead = f"{scanned.score - without.score:+.1f}"
        rows.append([table.name, *epochs, lead, f"{scanned.pair_scan.share_done:.0%}"])
    header = ["table", "epochs with no scan", "with it", "lead after 60 epochs", "scanned"]
    return markdown(header, rows)


def pairs(given: Namespace) -> str:
    """Measure all that docs/benchmarks.md says of the pair scan."""
    islands.learn(
        _with_triples(300).path, quiet=True, epochs=1
    )  # so that nothing is compiled later
    return "\n".join((_finding(given), _dealing(given), _rate(), _coins(), _delay(given)))
