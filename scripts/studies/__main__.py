"""The measurements in docs/ beyond the benchmark: `python -m scripts.studies NAME`."""

import argparse
from collections.abc import Callable

from scripts.studies import kernels, reading, scale, search
from scripts.tables import table_parser

STUDIES: dict[str, Callable[[argparse.Namespace], str]] = {
    "algorithms": search.algorithms,
    "islands": search.islands,
    "throughput": search.throughput,
    "bootstrap": search.bootstrap,
    "scale": scale.scale,
    "memory": scale.memory,
    "checkpoint": scale.checkpoint,
    "start-up": scale.start_up,
    "reading": reading.reading,
    "scoring": kernels.scoring,
    "counting": kernels.counting,
}

if __name__ == "__main__":
    parser = table_parser(__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    given = parser.parse_args()
    for name in given.studies:
        print(STUDIES[name](given), flush=True)
