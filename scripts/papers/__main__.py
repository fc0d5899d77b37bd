"""Repeat the papers' experiments, with the runs dealt out over the MPI ranks."""

import argparse
from pathlib import Path

from mpi4py import MPI

from islands.running.runtime.mpi_world import MpiWorld
from islands.running.runtime.world import World
from scripts.papers import eda_mutation, water_cycle
from scripts.papers.trials import Cell, Outcome, Outcomes, run_trial


def run_cells(world: World, cells: list[Cell], seeds: range) -> Outcomes:
    """Share the runs among the ranks, and return each cell's outcomes by seed on rank 0."""
    trials = [(cell, seed) for seed in seeds for cell in cells]
    own = {trial: run_trial(*trial) for trial in trials[world.rank :: world.size]}
    found: dict[tuple[Cell, int], Outcome] = {}
    for share in world.collect(own):
        found |= share
    return {cell: [found[cell, seed] for seed in seeds] for cell in cells if world.rank == 0}


def main() -> None:
    """Run both papers' experiments, and write a Markdown file for each."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few short runs, as a check")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("papers"))
    given = parser.parse_args()
    world = MpiWorld(MPI.COMM_WORLD)
    for paper in (eda_mutation, water_cycle):
        seeds = range(given.first_seed, given.first_seed + (2 if given.quick else paper.RUNS))
        outcomes = run_cells(world, paper.cells(given.quick), seeds)
        if world.rank == 0:
            given.out.mkdir(parents=True, exist_ok=True)
            tables = paper.tables(outcomes)
            (given.out / f"{paper.__name__.rpartition('.')[2]}.md").write_text(tables)
            print(tables, flush=True)
    world.close()


if __name__ == "__main__":
    main()
