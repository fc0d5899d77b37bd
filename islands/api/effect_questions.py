"""Read and check the arguments of a question about a total effect."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.api.statements import ConditionReader, Statements
from islands.causal.effects.extraction import Extractor
from islands.causal.effects.question import Among, Question
from islands.causal.levels import usual_levels
from islands.common.errors import InputError
from islands.common.settings import name_list, parse_value, whole
from islands.data.layout import Layout
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_LAGS
from islands.data.tables.numbers import is_number, to_number
from islands.inference.conditions import Conditions


@dataclass
class Asked:
    """The arguments of `Result.effect`, as the user gave them."""

    cause: Any
    outcome: Any
    values: Any = None
    lags: Any = None
    among: Any = "all"
    given: Statements = None
    weights: Any = None
    adjust: Any = None
    seed: Any = 0


def _listed(given: Any) -> list[Any]:
    """Return the items of a list, of a text with commas, or of a single value."""
    if isinstance(given, str):
        return list(name_list(given))
    return list(given) if isinstance(given, Iterable) else [given]


class QuestionReader:
    """Turns what was asked of one table into a question for each lag."""

    def __init__(self, dataset: Dataset, extractor: Extractor) -> None:
        self._dataset = dataset
        self._extractor = extractor
        factors = dataset.names[dataset.layout.factors.start :]
        self._reader = ConditionReader(dataset.without_copies(), factors)

    def _levels(self, cause: int, values: Any) -> tuple[float, ...]:
        variable = self._dataset.variables[cause]
        if values is None:
            column = self._extractor.values(cause)
            states = range(len(variable.states))
            levels = tuple(states or usual_levels(column[~np.isnan(column)]))
        else:
            levels = tuple(self._reader.level(cause, own, "--values") for own in _listed(values))
        if len(set(levels)) < max(len(levels), 2):
            if values is None:
                raise InputError(f"{variable.name!r} is constant, so it has no effect to estimate")
            raise InputError("--values takes two or more different values, with the baseline first")
        return levels

    def _lags(self, named_lag: int, lags: Any) -> list[int]:
        n_lags = self._dataset.timing.n_lags
        if lags is None:
            return [named_lag] if named_lag else list(range(n_lags + 1))
        if not n_lags:
            raise InputError("--lags needs a network with lags, and this one has none")
        if named_lag:
            raise InputError("give the lag in the cause's name or in --lags, not in both")
        if not (listed := _listed(lags)):
            raise InputError("--lags needs at least one lag")
        return [parse_value("lags", lag, whole(0, MAX_LAGS)) for lag in listed]

    def _among(self, among: Any, cause: int) -> Among:
        if not isinstance(among, str) or among not in list(Among):
            raise InputError(f"--among takes {', '.join(Among)}, not {among!r}")
        variable = self._dataset.variables[cause]
        if among != Among.ALL and not variable.states:
            raise InputError(
                f"--among {among} needs a categorical cause, and {variable.name!r} is continuous"
            )
        return Among(among)

    def _weights(self, weights: Any) -> tuple[Floats | None, int | None]:
        """Return the rows' weights, and the variable that holds them if they were named."""
        if weights is None:
            return None, None
        dataset = self._dataset
        node = None
        if isinstance(weights, str):
            node = self._reader.layout.variable(self._reader.node(weights, "--weights"))
            values = self._extractor.values(node)
            if states := dataset.variables[node].states:
                if not all(is_number(state, ".") for state in states):
                    raise InputError(
                        f"--weights: {weights!r} does not hold numbers, or was cut into bins"
                    )
                numbers = np.array([*(to_number(state, ".") for state in states), np.nan])
                values = numbers[np.nan_to_num(values, nan=-1).astype(int)]
        else:
            # A run keeps no index, so a reordered Series cannot be matched to its rows.
            if not getattr(getattr(weights, "index", None), "is_monotonic_increasing", True):
                raise InputError(
                    "weights are matched to the table's rows by position, but this Series' index "
                    "is out of order. Give a column's name, or an array in the table's order"
                )
            try:
                values = np.asarray(weights, float)
            except (TypeError, ValueError):
                raise InputError(
                    "weights takes a column's name, or a number for each row"
                ) from None
            positions = dataset.row_positions
            is_whole = not len(dataset.positions)
            if values.ndim != 1 or not (
                len(values) == len(positions) if is_whole else len(values) > positions.max()
            ):
                raise InputError("weights needs one number for each row of the table")
            values = values[positions]
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise InputError("--weights must be numbers from 0 up, with none missing and not all 0")
        return values / values.max(), node

    def _moved(self, node: int, layout: Layout, steps_back: int, where: str) -> int:
        """Return the column of a named variable in a question's layout."""
        lag = self._reader.layout.lag(node) + steps_back
        if not layout.n_steps - 1 <= lag <= layout.n_lags:
            raise InputError(
                f"{where}: {self._reader.variable(node).name!r} must be in the cause's step, or up "
                f"to {self._dataset.timing.n_lags} before it"
            )
        return self._reader.layout.moved(node, layout, steps_back)

    def _at_lag(self, asked: Asked, present: Question, lag: int, steps_back: int) -> Question:
        """Return the question at a lag. Its names count from so many steps before the outcome."""
        layout = present.layout.unrolled(1 + lag)
        given = self._reader.conditions(asked.given, None)
        states, ranges, values = (
            {self._moved(node, layout, steps_back, "--given"): own[node] for node in own}
            for own in (given.states, given.ranges, given.values)
        )
        question = replace(
            present,
            layout=layout,
            cause=layout.column(present.cause, lag),
            given=Conditions(states, ranges, values),  # type: ignore[arg-type]
        )
        if asked.adjust is not None:
            nodes = (self._reader.node(name, "--adjust") for name in _listed(asked.adjust))
            moved = (self._moved(node, layout, steps_back, "--adjust") for node in nodes)
            question.adjust = frozenset(moved)
        for option, named in ("--given", question.given.observed), ("--adjust", question.adjust):
            if {question.cause, question.outcome}.intersection(named or ()):
                raise InputError(f"{option} cannot name the cause or the outcome")
        return question

    def questions(self, asked: Asked) -> list[Question]:
        """Return a question for each lag, or raise InputError."""
        named = self._reader.node(asked.cause, "the cause")
        named_lag = self._reader.layout.lag(named)
        cause = self._reader.layout.variable(named)
        outcome = self._reader.node(asked.outcome, "the outcome")
        if outcome >= self._dataset.n_nodes:
            raise InputError("the outcome is in the present step: give the lag to the cause")
        levels = self._levels(cause, asked.values)
        lags = [lag for lag in self._lags(named_lag, asked.lags) if lag or cause != outcome]
        if not lags:
            raise InputError(f"{asked.outcome!r} is both the cause and the outcome")
        if self._dataset.arity[outcome] == 1:
            raise InputError(f"{asked.outcome!r} is constant, so nothing has an effect on it")
        weights, weights_column = self._weights(asked.weights)
        present = Question(
            self._dataset.layout,
            cause,
            outcome,
            levels,
            is_slope=asked.values is None and not self._dataset.variables[cause].states,
            among=self._among(asked.among, cause),
            weights=weights,
            weights_column=weights_column,
            seed=parse_value("seed", asked.seed, whole(0)),
        )
        return [self._at_lag(asked, present, lag, 0 if named_lag else lag) for lag in lags]
