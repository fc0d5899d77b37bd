"""Describe in words how a table was read, for `islands check`, the log and the report."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from bncore.arrays import Floats
from islands.common.units import counted, some
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.transform import Transform
from islands.data.tables.numbers import MISSING_AMONG_NUMBERS
from islands.data.tables.settings import AS_ASKED, AS_UNNAMED, ROLES

STATES_NAMED = 12  # in the description of a variable
_FEW_ROWS = 100
_KIND_NAMES = {
    "category": "categorical",
    "measurement": "continuous",
    "binned": "continuous, binned",
}
_MISSING_METHODS = {
    "impute": "they are imputed by structural EM",
    "state": "they count as a state",
    "drop": "their rows are dropped",
}


def _quoted_tokens(tokens: list[str]) -> str:
    return ", ".join(repr(token) if token else "empty" for token in tokens)


def _listed(heading: str, names: list[str]) -> list[str]:
    """Return a line that lists `names` after `heading`, or no line if there are no names."""
    return [f"{heading}: {some(names)}."] if names else []


def _left_out_lines(dataset: Dataset, as_asked: bool) -> list[str]:
    """List by reason the columns that were left out, either on request or automatically."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in dataset.left_out.items():
        if (reason in (AS_ASKED, *ROLES.values())) == as_asked:
            names[reason].append(name)
    advice = "" if as_asked else " To keep a column, name it in --numeric or --categorical."
    return [
        f"Left out {reason}: {some(found)}.{'' if reason == AS_UNNAMED else advice}"
        for reason, found in names.items()
    ]


def _treatment(variable: Variable, transform: Transform) -> Iterator[str]:
    """Yield, in words, what the score does with a continuous column."""
    profile = variable.profile
    if not transform.is_linear:
        yield f"may be taken as {transform.quantity('x')}"
    if profile.normal_scores:
        yield "may be taken as normal scores"
    for side, bound in (("below", profile.low), ("above", profile.high)):
        if bound is not None:
            yield f"values {side} {bound:g} are far out"
    if profile.point_mass is not None:
        yield f"has a point mass at {profile.point_mass:g}"
    if variable.sources:
        yield f"determined by {some(variable.sources)}"


def _intervention_lines(dataset: Dataset) -> Iterator[str]:
    """Summarise the experiments: their number, their targets and the control rows."""
    if not len(dataset.targets):
        return
    names = dataset.names
    sizes = np.bincount(dataset.experiments)
    experiments, nodes = dataset.targets.T
    n_set = np.bincount(nodes, sizes[experiments]).astype(int)
    n_controls = dataset.n_rows - int(sizes[np.unique(experiments)].sum())
    targets = [f"{names[node]} ({counted(n_set[node], 'row')})" for node in np.unique(nodes)]
    yield (
        f"{counted(len(np.unique(experiments)), 'experiment')} and "
        f"{counted(n_controls, 'row')} of controls. Set: {some(targets)}."
    )
    if always := [names[node] for node in dataset.always_set]:
        yield f"Set by an intervention in every row, so without parents: {some(always)}."


def warnings_of(dataset: Dataset, missing: str) -> list[str]:
    """Return a warning for each decision that changes the result without being asked for.

    `missing` is the value of the --missing option, here and in the other functions of this module.
    """
    variables = dataset.in_file_order
    lines = [*dataset.warnings, *_left_out_lines(dataset, as_asked=False)]
    if with_outliers := [v.name for v in variables if v.profile.has_fences]:
        lines.append(
            f"Values are far out in {some(with_outliers)}. One that its variable's parents do not "
            "explain is an outlier, which makes no arc. Check that they are no mistakes."
        )
    if derived := [f"{v.name} (of {some(v.sources, 4)})" for v in variables if v.sources]:
        lines.append(
            f"Copies, exact sums or products of other columns: {some(derived)}. The arcs of such "
            "an identity are left undirected and are not findings. --exclude leaves a column out."
        )
    binned = [v.name for v in variables if v.kind == "binned" and v.n_missing]
    if missing == "state" and binned:
        lines.append(
            "Continuous variables with missing values are binned, because --missing state needs "
            f"a categorical variable: {some(binned)}. --missing impute keeps them continuous."
        )
    words = MISSING_AMONG_NUMBERS - {"-"}
    labels = Counter(s for v in variables for s in v.states if s.lower() in words)
    return lines + [
        f"{label!r} is a state in {counted(n_columns, 'column')}; "
        "list it in --missing-values if it means missing."
        for label, n_columns in labels.items()
    ]


def short_form(dataset: Dataset, missing: str) -> list[str]:
    """Return the lines that summarise how the table was read, including the warnings."""
    variables = dataset.in_file_order
    lines = [f"{dataset.source}: {counted(dataset.n_rows, 'row')}, {len(variables):,} variables."]
    lines += [*dataset.notes, *_intervention_lines(dataset)]
    for kind, heading in (
        ("measurement", "Continuous variables"),
        ("binned", "Binned by quantiles"),
        ("constant", "Constant, so isolated"),
        ("empty", "Empty, so isolated"),
    ):
        lines += _listed(heading, [v.name for v in variables if v.kind == kind])
    lines += _listed(
        "Taken as logarithms or the like where that fits better",
        [v.name for v in variables if v.transform and not v.transform.is_linear],
    )
    lines += _listed(
        "Modelled in two parts, as many rows share one value",
        [v.name for v in variables if v.profile.point_mass is not None],
    )
    lines += _left_out_lines(dataset, as_asked=True)
    if incomplete := [v for v in variables if v.n_missing and v.kind != "empty"]:
        tokens = sorted({token for variable in incomplete for token in variable.missing_tokens})
        n_cells = sum(variable.n_missing for variable in incomplete)
        lines.append(
            f"Missing: {counted(n_cells, 'cell')} in {counted(len(incomplete), 'column')} "
            f"({_quoted_tokens(tokens)}); {_MISSING_METHODS[missing]}."
        )
    lines += warnings_of(dataset, missing)
    if dataset.n_rows < max(_FEW_ROWS, len(variables) / 2):
        lines.append(
            f"Few rows for {len(variables):,} variables: many arcs will be spurious. "
            "`islands bootstrap` shows which are stable."
        )
    return lines


def _range_and_mean(values: Floats) -> str:
    """Format the range and mean, with enough digits to tell the minimum from the maximum."""
    numbers = values[~np.isnan(values)]
    minimum = float(numbers.min())
    maximum = float(numbers.max())
    size = max(abs(minimum), abs(maximum))
    digits = 4 + max(int(-math.log10(maximum / size - minimum / size or 1e-13)), 0)
    mean = (numbers / size).mean() * size  # scaled, so that the sum cannot overflow
    digits = max(digits, len(f"{size:.0f}")) if size < 1e15 else digits
    return f"{minimum:.{digits}g} to {maximum:.{digits}g}, mean {mean:.{digits}g}"


def describe_variable(variable: Variable, values: Floats | None) -> str:
    """Describe one variable. `values` is None unless it is continuous and has a table."""
    missing = f"; {variable.n_missing:,} missing ({_quoted_tokens(variable.missing_tokens)})"
    states = f"{counted(len(variable.states), 'state')}: {some(variable.states, STATES_NAMED)}"
    kind = "ordered" if variable.is_ordinal else _KIND_NAMES.get(variable.kind, variable.kind)
    if values is None and not variable.states:
        return f"{kind}{missing if variable.n_missing else ''}"
    contents = states if values is None else _range_and_mean(values)
    if variable.transform:
        contents += "; " + ("; ".join(_treatment(variable, variable.transform)) or "taken as it is")
    return f"{kind}; {contents}{missing if variable.n_missing else ''}"


def column_readings(dataset: Dataset) -> list[tuple[str, str]]:
    """Return each column's name with a description of how it was read or why it is left out."""
    continuous = (variable.name for variable in dataset.variables if not variable.states)
    values = dict(zip(continuous, dataset.values, strict=True))
    kept = [(v.name, describe_variable(v, values.get(v.name))) for v in dataset.in_file_order]
    return kept + [(name, f"left out {reason}") for name, reason in dataset.left_out.items()]


def long_form(dataset: Dataset, missing: str) -> list[str]:
    """Return the summary of `short_form`, followed by one line for each column."""
    readings = column_readings(dataset)
    width = min(max(len(name) for name, _ in readings), 30)
    return [*short_form(dataset, missing), "", *(f"{n:{width}}  {how}" for n, how in readings)]
