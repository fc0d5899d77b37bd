"""Read the targets, the evidence and the interventions of a question, from Python or the shell."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from islands.common.errors import InputError, suggestion
from islands.common.settings import name_list
from islands.common.units import some
from islands.data.layout import Layout
from islands.data.schema.arcs import node_numbers
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.dates import dates_as_numbers
from islands.data.schema.new_rows import is_beyond_model, label_key
from islands.data.schema.timing import split_lag
from islands.data.tables.limits import MAX_LAGS
from islands.data.tables.names import normalised
from islands.data.tables.numbers import is_number, to_number
from islands.data.tables.sources import cell_text
from islands.data.time.unrolling import variable_at
from islands.inference.conditions import Conditions
from islands.inference.truncation import Range

# A mapping from names to values, or one or more texts such as "rain=yes" and "age>40".
Statements = Mapping[Any, Any] | str | Iterable[str] | None

_OPERATOR = re.compile(r"[<>!=]=|[<>=]")


class _Statement(NamedTuple):
    operator: str
    value: Any


def _number(variable: Variable, value: Any) -> float:
    """Return a value as a number. Dates, times and durations are converted as in a table."""
    text = cell_text(value).strip()
    if is_number(text, "."):
        return to_number(text, ".")
    is_dated = variable.date_format is not None or (variable.dtype and not variable.states)
    if is_dated and text and (dates := dates_as_numbers([text], variable.date_format or "")):
        return float(dates.numbers[0])
    raise ValueError(f"{text!r} is not a number")


def _range(variable: Variable, low: Any, high: Any, closed: str = "both") -> Range:
    """Return the range between two values. An end that is None or empty is open."""
    start = -math.inf if low in (None, "") else _number(variable, low)
    end = math.inf if high in (None, "") else _number(variable, high)
    if start > end:
        raise ValueError(f"the range from {low} to {high} is empty")
    return Range(
        start if closed in ("both", "left") else math.nextafter(start, math.inf),
        end if closed in ("both", "right") else math.nextafter(end, -math.inf),
    )


def _has_numbers(variable: Variable) -> bool:
    """Tell whether a variable's values are numbers, so that it can be in a range."""
    if variable.cut_points or not variable.states:
        return True
    return all(is_number(state, ".") for state in variable.states if state.strip("()") != "missing")


def _as_range(variable: Variable, operator: str, value: Any) -> Range | None:
    """Return the range that a comparison stands for, if it stands for one."""
    if operator[0] in "<>":
        if not _has_numbers(variable):
            raise ValueError("its states are not numbers, so list those that are meant")
        if operator[0] == "<":
            return _range(variable, None, value, "both" if "=" in operator else "left")
        return _range(variable, value, None, "both" if "=" in operator else "right")
    if not _has_numbers(variable):
        return None
    if hasattr(value, "closed"):  # a pandas Interval
        return _range(variable, value.left, value.right, value.closed)
    if isinstance(value, str) and ".." in value:
        return _range(variable, *map(str.strip, value.split("..", 1)))
    return _range(variable, *value) if isinstance(value, tuple) and len(value) == 2 else None


def _states_within(variable: Variable, allowed: Range) -> list[int]:
    """Return the states in a range, whose ends must be cut points if the variable is binned."""
    if not variable.cut_points:
        numbers = [to_number(s, ".") if is_number(s, ".") else math.nan for s in variable.states]
        return np.flatnonzero(allowed.holds(np.array(numbers))).tolist()
    cuts = np.array(variable.cut_points)
    if any(
        math.isfinite(end) and not np.isclose(cuts, end, 1e-12, 1e-300).any() for end in allowed
    ):
        ends = some([cell_text(cut) for cut in variable.cut_points])
        raise ValueError(f"it was cut into bins, so a range must end at their edges: {ends}")
    edges = pairwise([cuts[0] - abs(cuts[0]) - 1, *cuts, cuts[-1] + abs(cuts[-1]) + 1])
    return np.flatnonzero(allowed.holds(np.array([sum(own) / 2 for own in edges]))).tolist()


def _state(variable: Variable, value: Any) -> int:
    """Return the code of one state, however it is spelt. A number stands for its bin."""
    text = normalised(cell_text(value))
    if text in variable.states:
        return variable.states.index(text)
    if variable.cut_points:
        return int(np.searchsorted(variable.cut_points, _number(variable, value)))
    for code, state in enumerate(variable.states):
        if label_key(text, ".") in (label_key(state, "."), label_key(state, ",")):
            return code
    listed = some(list(map(repr, variable.states)))
    raise ValueError(f"it has no state {text!r}; its states are {listed}")


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _states(variable: Variable, operator: str, value: Any) -> list[int]:
    """Return the codes of the states for which a comparison holds, in ascending order."""
    if operator[0] not in "<>" and (text := cell_text(value)) in variable.states:
        codes = {variable.states.index(text)}
    elif allowed := _as_range(variable, operator, value):
        codes = set(_states_within(variable, allowed))
    else:
        if isinstance(value, str) and "," in value:
            value = next(csv.reader([value], skipinitialspace=True))
        codes = {_state(variable, own) for own in (value if _is_several(value) else [value])}
    return sorted(set(range(len(variable.states))) - codes if operator == "!=" else codes)


def _values(variable: Variable, operator: str, value: Any) -> Range:
    """Return the range for which a comparison holds. A single value is both of its ends."""
    if operator == "!=":
        raise ValueError("it is continuous, so give a value or a range")
    if allowed := _as_range(variable, operator, value):
        return allowed
    if _is_several(value):
        raise ValueError("it is continuous, so give a value, or a range as a tuple (low, high)")
    number = _number(variable, value)
    return Range(number, number)


class ConditionReader:
    """Reads questions about one network, which may name a variable at any lag in `layout`."""

    def __init__(self, schema: Dataset, factors: Collection[str]) -> None:
        self._schema = schema
        self.layout = Layout(schema.n_nodes, MAX_LAGS)
        self._factors = factors  # their names, which users meet in an adjustment set
        self._number_of = {normalised(name): node for node, name in enumerate(schema.names)}

    def variable(self, node: int) -> Variable:
        """Return the variable, or the lagged copy, that a node stands for."""
        return variable_at(
            self._schema.variables[self.layout.variable(node)], self.layout.lag(node)
        )

    def _find(self, name: str) -> int | None:
        if (node := self._number_of.get(name)) is not None:
            return node
        name, lag = split_lag(normalised(name)) if self._schema.timing.n_lags else (name, 0)
        node = self._number_of.get(normalised(name))
        return None if node is None or lag > MAX_LAGS else self.layout.column(node, lag)

    def node(self, name: Any, where: str) -> int:
        """Return the node that a name stands for. `where` begins the message if there is none."""
        if (node := self._find(str(name))) is not None:
            return node
        present = split_lag(normalised(str(name)))[0]
        if present in self._factors:
            raise InputError(
                f"{where}: {name!r} is a hidden factor, which a question cannot name. "
                "`factors` estimates its value in each row"
            )
        if present in self._number_of:
            limit = "this network has no lags"
            if self._schema.timing.n_lags:
                limit = f"the longest lag in a question is {MAX_LAGS}"
            raise InputError(f"{where}: {name!r} names an earlier step, but {limit}")
        return node_numbers([str(name)], self._schema, where).item()  # which words the error

    def targets(self, names: Any) -> list[int]:
        """Return the distinct nodes that a name, or a list of names, stands for."""
        nodes: list[int] = []
        for name in names if _is_several(names) else [names]:
            if (node := self._find(str(name))) is None:
                nodes += (self.node(part, "--target") for part in name_list(str(name)))
            else:
                nodes.append(node)
        return list(dict.fromkeys(nodes))

    def _split(self, text: str) -> tuple[str, _Statement] | None:
        """Split a text after the longest name that it begins with, if an operator follows that."""
        for found in reversed(list(_OPERATOR.finditer(text))):
            if self._find(name := text[: found.start()].strip()) is not None:
                return name, _Statement(found[0], text[found.end() :].strip())
        return None

    def _from_text(self, text: str, where: str) -> Iterator[tuple[str, _Statement]]:
        """Yield the comparisons of a text, where commas separate both those and states."""
        starts = [0]
        for comma in re.finditer(",", text):
            if self._split(text[starts[-1] : comma.start()]) and self._split(text[comma.end() :]):
                starts.append(comma.end())
        for start, end in pairwise([*starts, len(text) + 1]):
            part = text[start : end - 1]
            if found := self._split(part):
                yield found
                continue
            if operator := _OPERATOR.search(part):
                self.node(part[: operator.start()], where)
            hint = suggestion(part, (f"{name}=..." for name in self._number_of))
            raise InputError(f"{where} takes NAME=VALUE, not {part!r}{hint}")

    def _comparisons(self, statements: Any, where: str) -> Iterator[tuple[int, _Statement]]:
        if statements is None:
            return
        if hasattr(statements, "items"):
            for name, value in statements.items():
                node = self.node(name, where)
                is_text = isinstance(value, str) and value not in self.variable(node).states
                if is_text and (found := _OPERATOR.match(value)):
                    yield node, _Statement(found[0], value[found.end() :].strip())
                else:
                    yield node, _Statement("=", value)
            return
        for text in statements if _is_several(statements) else [statements]:
            if not isinstance(text, str):
                raise InputError(f"{where} takes a mapping from names to values, not {text!r}")
            for name, comparison in self._from_text(text, where):
                yield self.node(name, where), comparison

    def _read(self, statements: Statements, where: str) -> Conditions:
        """Read statements as evidence. Several about one variable must all hold."""
        found = Conditions()
        for node, comparison in self._comparisons(statements, where):
            variable = self.variable(node)
            try:
                if variable.states:
                    codes = _states(variable, *comparison)
                    if node in found.states:
                        codes = [code for code in codes if code in found.states[node]]
                    found.states[node] = codes
                    is_empty = not codes
                else:
                    new = _values(variable, *comparison)
                    old = found.ranges.get(node, new)
                    found.ranges[node] = new = Range(max(old.low, new.low), min(old.high, new.high))
                    is_empty = new.low > new.high
                if is_empty:
                    raise ValueError("the evidence is impossible, as no value satisfies it")
            except ValueError as error:
                raise InputError(f"{where}: for {variable.name!r}, {error}") from None
        for node in [node for node, (low, high) in found.ranges.items() if low == high]:
            variable = self.variable(node)
            found.values[node] = value = found.ranges.pop(node).low
            if variable.transform and is_beyond_model(np.array([value]), variable.transform):
                shift = variable.transform.log_shift
                reason = "it is over a million standard deviations out"
                if shift is not None and value <= -shift:
                    reason = f"the model takes a logarithm, which needs more than {0 - shift:g}"
                raise InputError(
                    f"{where}: {value:g} is impossible for {variable.name!r}, as {reason}"
                )
        return found

    def level(self, node: int, value: Any, where: str) -> float:
        """Return the one value, or the code of the one state, at which a variable is to be set."""
        found = self._read({self.variable(node).name: value}, where)
        if len(own := found.states.get(node, [])) == 1:
            return own[0]
        if node not in found.values:
            raise InputError(f"{where} takes single values, not a set or a range such as {value!r}")
        return found.values[node]

    def conditions(self, given: Statements, do: Statements) -> Conditions:
        """Read the evidence and the interventions, or raise an InputError."""
        found = self._read(given, "--given")
        if do is not None:
            stated = self._read(do, "--do")
            codes = {node: own[0] for node, own in stated.states.items() if len(own) == 1}
            found.interventions = stated.values | codes
            for node in stated.observed:
                name = self.variable(node).name
                if node not in found.interventions:
                    raise InputError(f"--do sets {name!r} to one value, not to a set or a range")
                if node in found.observed:
                    raise InputError(f"{name!r} is in both --given and --do")
        return found
