"""Test the water cycle algorithm under K2, both as published and with the local search."""

from statistics import mean, stdev

from islands.learning.options import Options
from scripts.measuring import markdown
from scripts.papers.trials import Cell, Outcomes

RUNS = 10
_ERRORS = ("missing", "additional", "reversed")


def cells(quick: bool) -> list[Cell]:
    """Return the settings to run, which are fewer and shorter if `quick` is true."""
    plain = Options.of(
        score="k2", algorithms=("wca",), plain=True, generations=10 if quick else 400
    )
    with_local_search = Options.of(score="k2", algorithms=("wca",), epochs=1 if quick else 10)
    return [
        Cell(network, n_rows, options)
        for network in ("asia", "child", "insurance", "alarm")
        for n_rows in ((1000,) if quick else (1000, 3000, 10_000))
        for options in (plain, with_local_search)
    ]


def tables(outcomes: Outcomes) -> str:
    """Return the results as a Markdown table."""
    rows = []
    for cell, runs in outcomes.items():
        leads = [round(run.lead, 4) + 0 for run in runs]  # adding 0 turns -0.0 into 0.0
        rows.append(
            [
                cell.network,
                cell.n_rows,
                "plain" if cell.options.evolution.plain else "local search",
                f"{max(leads):+.1f}",
                f"{mean(leads):+.1f} ± {stdev(leads):.1f}",
                f"{sum(lead >= 0 for lead in leads)} of {len(leads)}",
                *(f"{mean(getattr(run, kind) for run in runs):.1f}" for kind in _ERRORS),
                f"{mean(run.comparison.shd for run in runs):.1f}",
                f"{mean(run.seconds for run in runs):.1f}",
            ]
        )
    header = ["network", "rows", "form", "best lead", "mean lead", "reach the true score"]
    return markdown([*header, *_ERRORS, "CPDAG distance", "seconds"], rows)
