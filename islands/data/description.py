"""How a table was read, in words."""

from collections import Counter, defaultdict

from islands.data.dataset import Dataset, Variable
from islands.data.numbers import MISSING_AMONG_NUMBERS
from islands.units import counted

_FEW_ROWS = 100
_MISSING_METHODS = {
    "impute": "they are imputed by structural EM",
    "state": "they count as a state",
    "drop": "their rows are dropped",
}


def _some(items: list[str], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def _tokens(tokens: list[str]) -> str:
    return ", ".join(repr(token) if token else "empty" for token in tokens)


def short_form(dataset: Dataset, missing: str) -> list[str]:
    variables = dataset.in_file_order
    lines = [f"{dataset.source}: {counted(dataset.n_rows, 'row')}, {len(variables):,} variables."]
    lines += dataset.notes
    for kind, heading in (
        ("binned", "Binned by quantiles"),
        ("constant", "Constant, so isolated"),
        ("empty", "Empty, so isolated"),
    ):
        if names := [variable.name for variable in variables if variable.kind == kind]:
            lines.append(f"{heading}: {_some(names, 8)}.")
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, reason in dataset.left_out.items():
        left_out[reason].append(name)
    lines += [f"Left out {reason}: {_some(names, 8)}." for reason, names in left_out.items()]
    if holed := [v for v in variables if v.n_missing and v.kind != "empty"]:
        tokens = sorted({token for variable in holed for token in variable.missing_tokens})
        lines.append(
            f"Missing: {counted(sum(variable.n_missing for variable in holed), 'cell')} in "
            f"{counted(len(holed), 'column')} ({_tokens(tokens)}); {_MISSING_METHODS[missing]}."
        )
    labels = Counter(
        s for v in variables for s in v.states if s.lower() in MISSING_AMONG_NUMBERS - {"-"}
    )
    lines += [
        f"{label!r} is a state in {counted(n_columns, 'column')}; "
        "list it in --missing-values if it means missing."
        for label, n_columns in labels.items()
    ]
    if dataset.n_rows < max(_FEW_ROWS, len(variables) / 2):
        lines.append(
            f"Few rows for {len(variables):,} variables: many arcs will be chance. "
            "`islands bootstrap` shows which hold."
        )
    return lines


def describe_variable(variable: Variable) -> str:
    missing = f"; {variable.n_missing:,} missing ({_tokens(variable.missing_tokens)})"
    states = f"{counted(len(variable.states), 'state')}: {_some(variable.states, 12)}"
    kind = "measurement, binned" if variable.kind == "binned" else variable.kind
    return f"{kind}; {states}{missing if variable.n_missing else ''}"


def column_readings(dataset: Dataset) -> list[tuple[str, str]]:
    kept = [(variable.name, describe_variable(variable)) for variable in dataset.in_file_order]
    return kept + [(name, f"left out {reason}") for name, reason in dataset.left_out.items()]


def long_form(dataset: Dataset, missing: str) -> list[str]:
    readings = column_readings(dataset)
    width = min(max(len(name) for name, _ in readings), 30)
    return [*short_form(dataset, missing), "", *(f"{n:{width}}  {how}" for n, how in readings)]
