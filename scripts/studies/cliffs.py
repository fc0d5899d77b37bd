"""Change one thing about a table, and measure what that does to each command's time.

A cliff is a change that costs far more than it should, or that loses the true graph. A run has
a fixed budget of epochs, which grows with the table, so a slower search shows as a larger distance.
"""

import resource
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import islands
from islands.common.files import write_csv
from islands.data.schema.arcs import Arc
from scripts.linear_tables import linear_table
from scripts.measuring import islands_command, markdown, measure
from scripts.mixed_tables import logistic_table
from scripts.tables import BenchTable, sampled, standard_network

_FACTOR = 10  # by which the rows or the columns are multiplied
_SHARE = 0.01  # of the cells that are missing, and of the rows that have an intervention
_EPOCHS = 10
_REPLICATES = 2
_WARM_UP_ROWS = 200
_WARM_UP_CASES = 3  # the later ones need no further kernels
_COPY = "copy"
_COMMANDS = ("run", "bootstrap", "evaluate", "predict", "report")

# Each sample has ten times the rows of the unchanged table.
_SAMPLES: dict[str, Callable[[], BenchTable]] = {
    "alarm": lambda: sampled("alarm-20000", standard_network("alarm"), 20_000),
    "sparse": lambda: linear_table(50, 3, 10_000),
    "dense": lambda: linear_table(50, 12, 10_000),
    "mixed": lambda: logistic_table(50, 3, 10_000),
}


@dataclass(frozen=True)
class _Case:
    """A table, with its true arcs and the options that it is learned with."""

    frame: pd.DataFrame
    true_arcs: list[Arc]
    interventions: str | None = None
    required: list[Arc] = field(default_factory=list)
    epochs: int = _EPOCHS

    @property
    def target(self) -> str:
        """The variable to predict, which is the one with the most children."""
        parents = [parent for parent, _ in self.true_arcs]
        return max(parents, key=parents.count)

    def options(self, folder: Path) -> dict[str, Any]:
        """Return the options for learning, and write any file that they name into `folder`."""
        options: dict[str, Any] = {}
        if self.interventions:
            options["interventions"] = self.interventions
        if self.required:
            options["require"] = folder / "required.csv"
            write_csv(options["require"], ("from", "to"), self.required)
        return options


def _side_by_side(sample: pd.DataFrame, true_arcs: list[Arc]) -> _Case:
    """Cut a sample into blocks of rows, and join them as independent copies of its network."""
    blocks = []
    arcs = []
    for number, rows in enumerate(np.split(np.arange(len(sample)), _FACTOR)):
        suffix = f"_{number}"
        blocks.append(sample.iloc[rows].reset_index(drop=True).add_suffix(suffix))
        arcs += [(parent + suffix, child + suffix) for parent, child in true_arcs]
    return _Case(pd.concat(blocks, axis=1), arcs, epochs=_FACTOR * _EPOCHS)


def _cases(table: BenchTable) -> Iterator[tuple[str, _Case]]:
    """Yield the first tenth of a sample, and then each change to it, with their names."""
    rng = np.random.default_rng(0)
    sample = table.frame()
    arcs = table.true_arcs or []
    frame = sample.head(len(sample) // _FACTOR)
    base = _Case(frame, arcs)
    yield "unchanged", base
    other = rng.normal(size=len(frame))
    answers = np.where(other > 0, "yes", "no") if table.has_continuous else other
    kind = "categorical" if table.has_continuous else "continuous"
    yield f"a {kind} column", replace(base, frame=frame.assign(answer=answers))
    is_missing = rng.random(frame.shape) < _SHARE
    yield "1% missing", replace(base, frame=frame.convert_dtypes().mask(is_missing))
    # Setting a variable that has no parents leaves the rest of its row as it was drawn.
    root = min({parent for parent, _ in arcs} - {child for _, child in arcs})
    targets = np.where(rng.random(len(frame)) < _SHARE, root, "")
    yield "an intervention", replace(base, frame=frame.assign(set=targets), interventions="set")
    yield "a required arc", replace(base, required=arcs[:1])
    yield "a copied column", replace(base, frame=frame.assign(**{_COPY: frame[base.target]}))
    yield "10 × the rows", replace(base, frame=sample, epochs=_FACTOR * _EPOCHS)
    yield "10 × the columns", _side_by_side(sample, arcs)


def _processor_seconds() -> float:
    """Return the processor time so far, with that of child processes such as Graphviz."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _timed(action: Callable[[], object]) -> float:
    started = _processor_seconds()
    action()
    return _processor_seconds() - started


def _from_python(case: _Case, folder: Path, options: dict[str, Any]) -> list[float]:
    """Time each of the commands as a function. Each starts from the run's folder."""
    frame = case.frame
    run = folder / "run"
    with warnings.catch_warnings(action="ignore"):
        return [
            _timed(lambda: islands.learn(frame, out=run, epochs=case.epochs, **options)),
            _timed(lambda: islands.bootstrap(frame, replicates=_REPLICATES, **options)),
            _timed(lambda: islands.evaluate(run, frame)),
            _timed(lambda: islands.predict(run, frame, case.target)),
            _timed(lambda: islands.report(run)),
        ]


def _from_shell(case: _Case, folder: Path, options: dict[str, Any]) -> list[float]:
    """Time each of the commands as a process of its own, start-up included."""
    table = folder / "table.csv"
    case.frame.to_csv(table, index=False)
    run = folder / "run"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]

    def seconds(*arguments: Any) -> float:
        return _timed(lambda: measure(islands_command(*arguments)))

    return [
        seconds("run", table, "--out", run, "--epochs", case.epochs, *flags),
        seconds("bootstrap", table, "--out", folder / "votes", "--replicates", _REPLICATES, *flags),
        seconds("evaluate", run, table),
        seconds("predict", run, table, "--target", case.target, "--out", folder / "predicted.csv"),
        seconds("report", run),
    ]


def _measured(case: _Case, given: Namespace) -> tuple[list[float], int]:
    """Return each command's processor time, and the run's distance from the true graph."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = case.options(folder)
        seconds = (_from_shell if given.shell else _from_python)(case, folder, options)
        learned = islands.load(folder / "run").arcs
    # Either of two equal columns may take the arcs.
    merged = [tuple(case.target if name == _COPY else name for name in arc) for arc in learned]
    arcs = [(parent, child) for parent, child in merged if parent != child]
    return seconds, islands.compare(arcs, case.true_arcs).shd


def _warm_up(case: _Case) -> None:
    """Compile or load the kernels that a case needs, so that they are not timed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few_rows = replace(case, frame=case.frame.head(_WARM_UP_ROWS), epochs=1)
        _from_python(few_rows, folder, case.options(folder))


def cliffs(given: Namespace) -> str:
    """Tabulate each command's seconds on the unchanged tables, and their ratios after a change."""
    rows: list[list[object]] = []
    for name in given.names.split(",") if given.names else _SAMPLES:
        unchanged: list[float] = []
        table = _SAMPLES[name]()
        for _, case in islice(_cases(table), _WARM_UP_CASES):
            _warm_up(case)
        for change, case in _cases(table):
            seconds, distance = _measured(case, given)
            if unchanged:
                cells = [f"{ratio:.1f}" for ratio in np.divide(seconds, unchanged)]
            else:
                unchanged = seconds
                cells = [f"{own:.2f} s" for own in seconds]
            rows.append([f"{name}, {change}", *cells, distance])
            print(*rows[-1], sep="\t", file=sys.stderr)  # the whole study takes minutes
    return markdown(["table", *_COMMANDS, "distance"], rows)
