"""The optimisers' own settings."""

from dataclasses import dataclass

from islands.settings import one_of, option, real, switch, whole


@dataclass(frozen=True)
class Evolution:
    """the algorithms' own settings"""

    plain: bool = option(False, switch, "", "the algorithms as published, without the local search")
    population: int | None = option(None, whole(4, 10_000), "N", "individuals")
    selected: int | None = option(
        None, whole(1), "N", "individuals from which an EDA learns its model"
    )
    mutation: str = option(
        "both", one_of("none", "bit-flip", "transpose", "both"), "KIND",
        "none, bit-flip, transpose or both",
    )  # fmt: skip
    mutation_rate: float = option(0.1, real(0, 1), "X", "γ, under --plain")
    transpose: str = option(
        "arc", one_of("arc", "matrix"), "HOW",
        "under --plain, γ is the chance of reversing each arc, or the whole matrix",
    )  # fmt: skip
    learning_rate: float = option(0.5, real(1e-6, 1), "X", "PBIL's step")
