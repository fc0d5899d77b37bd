"""How a table was read, in words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from bncore.arrays import Floats
from islands.schema.dataset import Dataset, Variable
from islands.schema.transform import Transform
from islands.tables.numbers import MISSING_AMONG_NUMBERS
from islands.tables.settings import AS_ASKED, AS_COUNTS, AS_INTERVENTIONS
from islands.units import counted, some

_FEW_ROWS = 100
_MISSING_METHODS = {
    "impute": "they are imputed by structural EM",
    "state": "they count as a state",
    "drop": "their rows are dropped",
}


def _tokens(tokens: list[str]) -> str:
    return ", ".join(repr(token) if token else "empty" for token in tokens)


def _listed(heading: str, names: list[str]) -> list[str]:
    return [f"{heading}: {some(names)}."] if names else []


def _left_out(dataset: Dataset, as_asked: bool) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in dataset.left_out.items():
        if (reason in (AS_ASKED, AS_COUNTS, AS_INTERVENTIONS)) == as_asked:
            names[reason].append(name)
    return [f"Left out {reason}: {some(found)}." for reason, found in names.items()]


def _treatment(variable: Variable, transform: Transform) -> Iterator[str]:
    if transform.log_shift is not None:
        yield (
            f"taken as ln(x + {transform.log_shift:g})" if transform.log_shift else "taken as ln x"
        )
    for side, bound in (("below", transform.low), ("above", transform.high)):
        if bound is not None:
            yield f"wild values {side} {bound:g} are taken for the mean"
    if variable.curved_parents:
        yield f"may curve with {some(variable.curved_parents)}"
    if variable.sources:
        yield f"determined by {some(variable.sources)}"


def _experiments(dataset: Dataset) -> Iterator[str]:
    if not len(dataset.targets):
        return
    names, sizes = dataset.names, np.bincount(dataset.experiments)
    setting, nodes = dataset.targets.T
    n_set = np.bincount(nodes, sizes[setting]).astype(int)
    n_controls = dataset.n_rows - int(sizes[np.unique(setting)].sum())
    targets = [f"{names[node]} ({counted(n_set[node], 'row')})" for node in np.unique(nodes)]
    yield (
        f"{counted(len(np.unique(setting)), 'experiment')} and "
        f"{counted(n_controls, 'row')} of controls. Set: {some(targets)}."
    )
    if always := [names[node] for node in dataset.always_set]:
        yield f"Set in every row, so without parents: {some(always)}."


def warnings_of(dataset: Dataset, missing: str) -> list[str]:
    """What changes the result, though the user did not ask for it."""
    variables = dataset.in_file_order
    lines = [*dataset.warnings, *_left_out(dataset, as_asked=False)]
    lines += _listed(
        "Wild values taken for the mean",
        [v.name for v in variables if (t := v.transform) and (t.low, t.high) != (None, None)],
    )
    if derived := [f"{v.name} (of {some(v.sources, 4)})" for v in variables if v.sources]:
        lines.append(
            f"Copies, exact sums or products of other columns: {some(derived)}. The arcs of such "
            "an identity are left undirected and are not findings. --exclude leaves a column out."
        )
    if missing == "state" and any(v.kind == "binned" and v.n_missing for v in variables):
        lines.append("Only states can have one more, so measurements with blanks are binned.")
    words = MISSING_AMONG_NUMBERS - {"-"}
    labels = Counter(s for v in variables for s in v.states if s.lower() in words)
    return lines + [
        f"{label!r} is a state in {counted(n_columns, 'column')}; "
        "list it in --missing-values if it means missing."
        for label, n_columns in labels.items()
    ]


def short_form(dataset: Dataset, missing: str) -> list[str]:
    variables = dataset.in_file_order
    lines = [f"{dataset.source}: {counted(dataset.n_rows, 'row')}, {len(variables):,} variables."]
    lines += [*dataset.notes, *_experiments(dataset)]
    for kind, heading in (
        ("measurement", "Measurements"),
        ("binned", "Binned by quantiles"),
        ("constant", "Constant, so isolated"),
        ("empty", "Empty, so isolated"),
    ):
        lines += _listed(heading, [v.name for v in variables if v.kind == kind])
    lines += _listed(
        "Taken as logarithms",
        [v.name for v in variables if v.transform and v.transform.log_shift is not None],
    )
    lines += _listed("May depend on a curve", [v.name for v in variables if v.curved_parents])
    lines += _left_out(dataset, as_asked=True)
    if holed := [v for v in variables if v.n_missing and v.kind != "empty"]:
        tokens = sorted({token for variable in holed for token in variable.missing_tokens})
        lines.append(
            f"Missing: {counted(sum(variable.n_missing for variable in holed), 'cell')} in "
            f"{counted(len(holed), 'column')} ({_tokens(tokens)}); {_MISSING_METHODS[missing]}."
        )
    lines += warnings_of(dataset, missing)
    if dataset.n_rows < max(_FEW_ROWS, len(variables) / 2):
        lines.append(
            f"Few rows for {len(variables):,} variables: many arcs will be chance. "
            "`islands bootstrap` shows which hold."
        )
    return lines


def _spread(values: Floats) -> str:
    """With digits enough to show the range, even where it is narrow beside the values."""
    numbers = values[~np.isnan(values)]
    least, most = float(numbers.min()), float(numbers.max())
    size = max(abs(least), abs(most))
    digits = 4 + max(int(-math.log10(most / size - least / size or 1e-13)), 0)
    mean = (numbers / size).mean() * size
    digits = max(digits, len(f"{size:.0f}")) if size < 1e15 else digits
    return f"{least:.{digits}g} to {most:.{digits}g}, mean {mean:.{digits}g}"


def _describe(variable: Variable, values: Floats | None) -> str:
    missing = f"; {variable.n_missing:,} missing ({_tokens(variable.missing_tokens)})"
    states = f"{counted(len(variable.states), 'state')}: {some(variable.states, 12)}"
    kind = "measurement, binned" if variable.kind == "binned" else variable.kind
    contents = states if values is None else _spread(values)
    if variable.transform:
        contents += "; " + ("; ".join(_treatment(variable, variable.transform)) or "taken as it is")
    return f"{kind}; {contents}{missing if variable.n_missing else ''}"


def column_readings(dataset: Dataset) -> list[tuple[str, str]]:
    measured = (variable.name for variable in dataset.variables if not variable.states)
    values = dict(zip(measured, dataset.values, strict=True))
    kept = [(v.name, _describe(v, values.get(v.name))) for v in dataset.in_file_order]
    return kept + [(name, f"left out {reason}") for name, reason in dataset.left_out.items()]


def long_form(dataset: Dataset, missing: str) -> list[str]:
    readings = column_readings(dataset)
    width = min(max(len(name) for name, _ in readings), 30)
    return [*short_form(dataset, missing), "", *(f"{n:{width}}  {how}" for n, how in readings)]
