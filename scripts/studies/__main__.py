"""Run a study of speed or accuracy: `python -m scripts.studies NAME`."""

import argparse
from collections.abc import Callable

from scripts.studies import (
    cliffs,
    effects,
    factors,
    hidden,
    kernels,
    migration,
    mixed,
    pairs,
    priors,
    queries,
    ranks,
    reading,
    scale,
    search,
    series,
    tall,
    truth,
)
from scripts.tables import table_parser

STUDIES: dict[str, Callable[[argparse.Namespace], str]] = {
    "algorithms": search.algorithms,
    "opening": ranks.opening,
    "speed-up": ranks.speed_up,
    "migration": migration.migration,
    "many-islands": migration.many_islands,
    "width": ranks.width,
    "pairs": pairs.pairs,
    "confidence": truth.confidence,
    "ranking": priors.ranking,
    "priors": priors.accuracy,
    "prior-cost": priors.cost,
    "knock-outs": truth.knock_outs,
    "wide": truth.wide,
    "unrelated": series.unrelated,
    "many-series": series.many_series,
    "forecasts": series.forecasts,
    "queries": queries.queries,
    "coverage": effects.coverage,
    "known-effects": effects.known_effects,
    "tree-libraries": effects.tree_libraries,
    "pag": hidden.accuracy,
    "pag-speed": hidden.speed,
    "effect-speed": effects.effect_speed,
    "factors": factors.factors,
    "wide-factors": factors.wide_factors,
    "no-factors": factors.no_factors,
    "bootstrap": search.bootstrap,
    "cliffs": cliffs.cliffs,
    "mixed": mixed.mixed,
    "tall": tall.tall,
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
    parser.add_argument(
        "--ranks", type=int, nargs="+", default=[1, 2, 16, 64], help="numbers of ranks, 1 first"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=60,
        help="the time limit, in the studies that have one",
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs for each number of ranks")
    parser.add_argument(
        "--shell", action="store_true", help="in cliffs, time commands in place of functions"
    )
    parser.add_argument(
        "--epochs", type=int, default=60, help="each island's epochs in migration and many-islands"
    )
    given = parser.parse_args()
    for name in given.studies:
        print(STUDIES[name](given), flush=True)
