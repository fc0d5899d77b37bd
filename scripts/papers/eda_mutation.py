"""Repeat Tables 1 to 3 of Ko, Kim and Kang, and set the results beside the published figures."""

from collections.abc import Callable
from statistics import mean, stdev

from islands.learning.options import Options
from scripts.measuring import markdown
from scripts.papers.trials import STAND_IN, Cell, Outcome, Outcomes

RUNS = 30
RATES = (0, 0.01, 0.05, 0.1, 0.2, 0.3)
MUTATIONS = {"bit-flip": "B", "transpose": "T", "both": "BT"}
COLUMNS = [(model, mutation) for mutation in MUTATIONS for model in ("pbil", "mimic", "boa")]

# In per cent: a row for each rate, or each kind of arc, and a figure for each of COLUMNS.
PUBLISHED_F = {
    "asia": """
        37.7 27.2 25.3 37.7 27.2 25.3 37.7 27.2 25.3
        41.7 28.0 26.9 46.8 27.2 26.1 49.9 33.2 30.5
        44.2 31.2 24.1 59.1 27.8 27.7 65.0 31.2 25.2
        46.6 40.4 28.3 67.7 34.3 37.4 87.6 37.8 42.6
        48.8 33.9 28.1 63.7 32.7 31.2 82.2 36.3 49.1
        65.7 24.8 28.3 66.5 36.9 31.4 84.4 41.4 52.8""",
    STAND_IN: """
        36.6 31.2 25.5 36.6 31.2 25.5 36.6 31.2 25.5
        48.3 37.8 27.6 54.5 33.5 24.6 58.5 35.8 34.0
        47.0 39.4 27.2 64.3 29.6 30.0 76.1 33.0 30.8
        48.9 40.1 24.6 64.6 35.2 34.7 86.3 38.3 39.7
        66.3 43.4 33.3 66.3 39.3 44.4 77.8 45.3 41.6
        73.5 40.3 36.4 64.4 31.9 48.2 75.2 43.3 50.8""",
}
PUBLISHED_ARCS = """
        46.6 44.6 34.4 79.9 47.9 56.1 89.0 52.1 57.5
        35.6 40.9 60.1 15.2 27.1 40.5  8.7 34.4 40.2
        17.8 14.5  5.5  4.9 25.0  3.4  2.3 13.5  2.3"""

_HEADINGS = [f"{model.upper()}+{MUTATIONS[mutation]}" for model, mutation in COLUMNS]


def _cell(
    network: str, column: tuple[str, str], rate: float, generations: int, reading: str = "arc"
) -> Cell:
    model, mutation = column
    published = {"plain": True, "score": "bdeu", "algorithms": (model,), "generations": generations}
    mutating = {"mutation": mutation, "mutation_rate": rate, "transpose": reading}
    return Cell(
        network, 10_000, Options.of(**published | (mutating if rate else {"mutation": "none"}))
    )


def cells(quick: bool) -> list[Cell]:
    """Return the settings to run, with few generations if `quick` is true."""
    generations = 10 if quick else 400
    published = [
        _cell(n, c, rate, generations) for n in PUBLISHED_F for c in COLUMNS for rate in RATES
    ]
    whole_matrix = [_cell("asia", column, 0.1, generations, "matrix") for column in COLUMNS]
    return list(dict.fromkeys(published + whole_matrix))


def _figures(text: str) -> list[list[str]]:
    return [line.split() for line in text.strip().splitlines()]


def _share_of(kind: str) -> Callable[[Outcome], float]:
    return lambda run: getattr(run, kind) / max(run.correct + run.reversed + run.additional, 1)


def tables(outcomes: Outcomes) -> str:
    """Return the three tables in Markdown."""
    generations = next(iter(outcomes)).options.budget.generations or 0

    def row(
        network: str, rate: float, measure: Callable[[Outcome], float], reading: str = "arc"
    ) -> list[str]:
        runs = (outcomes[_cell(network, column, rate, generations, reading)] for column in COLUMNS)
        percentages = ([100 * measure(outcome) for outcome in cell] for cell in runs)
        return [f"{mean(values):.1f} ± {stdev(values):.0f}" for values in percentages]

    def beside(ours: list[str], theirs: list[str]) -> list[str]:
        return [f"{found} ({published})" for found, published in zip(ours, theirs, strict=True)]

    def f_measure(outcome: Outcome) -> float:
        return outcome.comparison.arcs.f

    sections = []
    titles = ("Table 1: F-measure on Asia", "Table 2: F-measure on a stand-in for Diabetes")
    for title, (network, published) in zip(titles, PUBLISHED_F.items(), strict=True):
        rows = [
            [str(rate), *beside(row(network, rate, f_measure), theirs)]
            for rate, theirs in zip(RATES, _figures(published), strict=True)
        ]
        rows.append(["0.1, F on the CPDAG", *row(network, 0.1, lambda run: run.comparison.cpdag.f)])
        if network == "asia":
            rows.append(["0.1, whole matrix", *row(network, 0.1, f_measure, "matrix")])
        sections += [f"### {title}\n", markdown(["γ", *_HEADINGS], rows)]
    rows = [
        [kind, *beside(row(STAND_IN, 0.1, _share_of(kind)), theirs)]
        for kind, theirs in zip(
            ("correct", "reversed", "additional"), _figures(PUBLISHED_ARCS), strict=True
        )
    ]
    sections += [
        "### Table 3: kinds of arc on the stand-in, γ = 0.1\n",
        markdown(["arcs", *_HEADINGS], rows),
    ]
    return "\n".join(sections)
