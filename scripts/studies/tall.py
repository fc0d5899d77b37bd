"""Measure whole runs on tables of 100,000 rows and more, with no budget."""

from argparse import Namespace

import islands
from scripts.measuring import markdown, run_islands
from scripts.mixed_tables import curved_table, logistic_table

_FEW_ROWS = 20_000  # enough to be sampled, so that a first run compiles all that the others use


def tall(_: Namespace) -> str:
    """Time `islands run` on one core, from reading the file to writing the results."""
    rows = []
    for draw in (curved_table, logistic_table):
        run_islands(draw(5, 2, _FEW_ROWS).path)
        for table in (draw(30, 4, 100_000), draw(50, 4, 1_000_000)):
            result, measured = run_islands(table.path)
            times = f"{measured.seconds:.1f}", f"{result.summary['search_seconds']:.1f}"
            distance = islands.compare(result, table.true_file).shd
            rows.append([table.name, *times, distance, measured.megabytes])
            print(*rows[-1], flush=True)
    return markdown(["table", "command, s", "of which search, s", "distance", "peak MB"], rows)
