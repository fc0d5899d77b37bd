"""The options that configure the optimisers."""

from dataclasses import dataclass

from islands.common.settings import one_of, option, real, switch, whole


@dataclass(frozen=True)
class Evolution:
    # The docstring is the heading of these options in `--help`.
    """the algorithms' own settings"""

    plain: bool = option(False, switch, "", "the algorithms as published, without the local search")
    population: int | None = option(None, whole(4, 10_000), "N", "graphs in each population")
    selected: int | None = option(
        None, whole(1), "N", "number of best graphs from which an EDA learns its model"
    )
    mutation: str = option(
        "both", one_of("none", "bit-flip", "transpose", "both"), "KIND",
        "none, bit-flip, transpose or both",
    )  # fmt: skip
    mutation_rate: float = option(0.1, real(0, 1), "X", "the mutation probability γ, under --plain")
    transpose: str = option(
        "arc", one_of("arc", "matrix"), "HOW",
        "arc or matrix: under --plain, γ is the probability of reversing each arc, or all arcs",
    )  # fmt: skip
    learning_rate: float = option(0.5, real(1e-6, 1), "X", "PBIL's learning rate")
