"""Put questions to a network: `query`, and `sample` with evidence or interventions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.api.frames import sampled_frame
from islands.api.prediction import answer_columns
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles, quantile_columns
from islands.api.sample_files import draw_rows
from islands.api.statements import ConditionReader, Statements
from islands.api.training import Training
from islands.causal.wording import extrapolation_notes
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import DataMatrix
from islands.inference.conditions import Conditions
from islands.inference.marginals import ImpossibleError, Marginal
from islands.inference.questions import ConditionalSampler, answer_question
from islands.model.network import Network

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_BLANK_FRAMES = 10_000
_ASSUMPTION = "Assumes that the arcs are causal as drawn, and that no common cause is unmeasured"
_APPROXIMATE_ROWS = (
    "The rows were drawn by sequential Monte Carlo, so they follow the conditional distribution "
    "approximately, and a few may repeat."
)


class Querier:
    """Reads questions about one network, and words their answers."""

    def __init__(self, network: Network, training: Training) -> None:
        self.network = network
        self.schema = training.schema
        self._undirected = sorted(training.undirected)
        self.reader = ConditionReader(self.schema, network.names[network.layout.factors.start :])
        self.file_order = self.schema.file_order
        self._blank_frames: dict[tuple[int, int], DataFrame] = {}

    @contextmanager
    def refusing_the_impossible(self, conditions: Conditions) -> Iterator[None]:
        """Turn an ImpossibleError into an InputError that names the variables at fault."""
        try:
            yield
        except ImpossibleError as error:
            stated = [*conditions.observed, *conditions.interventions]
            nodes = [node for node in stated if node in error.nodes] or stated
            names = some([repr(self.reader.variable(node).name) for node in nodes])
            if error.is_certain:
                cause = f"impossible: the network gives what is said of {names} a probability of 0"
            else:
                cause = (
                    f"impossible, or too unlikely to sample: no draw met what is said of {names}"
                )
            raise InputError(f"the evidence is {cause}") from None

    def assumptions(self, conditions: Conditions) -> list[str]:
        """Return the lines that say what an answer under some conditions takes for granted."""
        values = conditions.values | conditions.interventions
        families = {
            node: self.network.continuous.get(self.reader.layout.variable(node)) for node in values
        }
        beyond = [
            node for node, own in families.items() if own and own.is_extrapolation(values[node])
        ]
        names = [self.reader.variable(node).name for node in beyond]
        return self._causal_assumptions(conditions) + extrapolation_notes(names)

    def _causal_assumptions(self, conditions: Conditions) -> list[str]:
        """Return the line that says what an intervention's answer assumes, if there is one."""
        if not conditions.interventions:
            return []
        variables = self.schema.variables
        names = {
            variables[self.reader.layout.variable(node)].name for node in conditions.interventions
        }
        doubtful = [" -> ".join(arc) for arc in self._undirected if not names.isdisjoint(arc)]
        if doubtful:
            return [f"{_ASSUMPTION}; the data leave open the direction of {some(doubtful, 4)}."]
        return [f"{_ASSUMPTION}."]

    def _frame(self, found: dict[int, Any], quantiles: Quantiles) -> "DataFrame":
        import pandas as pd

        columns: dict[str, Any] = {}
        for target, summary in found.items():
            columns |= answer_columns(self.reader.variable(target), np.array([summary]), quantiles)
        return pd.DataFrame(columns)

    def _frame_of_states(self, target: int, probabilities: list[float]) -> "DataFrame":
        """Fill in a copy of an earlier frame, since making one takes longer than the inference."""
        key = target, probabilities.index(max(probabilities))
        if key not in self._blank_frames:
            if len(self._blank_frames) == _MAX_BLANK_FRAMES:
                self._blank_frames.clear()
            self._blank_frames[key] = self._frame({target: probabilities}, None).copy()
        frame = self._blank_frames[key].copy()
        cells = frame.iat
        for place, probability in enumerate(probabilities, 1):
            cells[0, place] = probability
        return frame

    def _standard_errors(self, target: int, marginal: Marginal) -> dict[str, float]:
        """Return a sampled answer's standard errors, under the names of their columns."""
        assert marginal.errors is not None
        variable = self.reader.variable(target)
        without_quantiles = marginal.summary[np.newaxis, : len(variable.states) or 2]
        labels = list(answer_columns(variable, without_quantiles, None))
        own = labels[1:] if variable.states else labels[:1]
        return dict(zip(own, marginal.errors.tolist(), strict=True))

    def _precision(self, target: int, errors: dict[str, float]) -> str:
        variable = self.reader.variable(target)
        quantity = "each probability is at most" if variable.states else "its mean is"
        return (
            f"The answer for {variable.name} is sampled: the standard error of {quantity} "
            f"{max(errors.values()):.2g}."
        )

    def query(
        self, target: Any, given: Statements, do: Statements, quantiles: Quantiles
    ) -> "DataFrame":
        """Return the targets' distributions as one row. See `FittedNetwork.query`."""
        conditions = self.reader.conditions(given, do)
        if target is None:
            stated = {*conditions.observed, *conditions.interventions}
            targets = [node for node in self.file_order if node not in stated]
        else:
            targets = self.reader.targets(target)
        if not targets:
            raise InputError("the question has no target")
        levels: Sequence[float] = DEFAULT_QUANTILES
        if quantiles is not DEFAULT_QUANTILES:
            levels = list(quantile_columns(quantiles, "").values())
        notes = self.assumptions(conditions)
        with self.refusing_the_impossible(conditions):
            answers = answer_question(self.network, targets, conditions, levels)
        errors: dict[str, float] = {}
        for node, marginal in zip(targets, answers, strict=True):
            if marginal.errors is not None:
                errors |= (own := self._standard_errors(node, marginal))
                notes.append(self._precision(node, own))
        if len(targets) == 1 and self.reader.variable(targets[0]).states:
            frame = self._frame_of_states(targets[0], answers[0].summary.tolist())
        else:
            summaries = (marginal.summary for marginal in answers)
            frame = self._frame(dict(zip(targets, summaries, strict=True)), quantiles)
        if notes:
            from islands.api.answers import with_notes

            frame = with_notes(frame, notes)
            frame.attrs["standard_errors"] = errors
        return frame


class Sampler:
    """Draws rows from a network, under any evidence and interventions."""

    def __init__(self, querier: Querier, given: Statements, do: Statements) -> None:
        self._querier = querier
        self._conditions = conditions = querier.reader.conditions(given, do)
        self._network = network = querier.network
        self._conditional = None
        # Interventions on present values alone hold at every step of one series.
        is_series = network.n_lags and all(
            node < network.n_nodes for node in conditions.interventions
        )
        if conditions.observed or (conditions.interventions and not is_series):
            with querier.refusing_the_impossible(conditions):
                self._conditional = ConditionalSampler(network, conditions)

    @property
    def arcs(self) -> list[Arc]:
        """The arcs of the network that the rows come from, so none into a variable that is set."""
        present = {
            n: v for n, v in self._conditions.interventions.items() if n < self._network.n_nodes
        }
        return self._network.do(present).observed_arcs

    @property
    def notes(self) -> list[str]:
        """What the rows that have been drawn assume, and whether they are approximate."""
        notes = self._querier.assumptions(self._conditions)
        if self._conditional and not self._conditional.is_exact:
            notes.append(_APPROXIMATE_ROWS)
        return notes

    def frame(self, n_rows: int, rng: np.random.Generator) -> "DataFrame":
        """Draw rows as a frame, with the notes in its `attrs`."""
        frame = sampled_frame(self, n_rows, rng, self._querier.schema.variables)
        frame = frame.take(self._querier.file_order, axis=1)
        if notes := self.notes:
            frame.attrs["notes"] = notes
        return frame

    def __call__(self, n_rows: int, rng: np.random.Generator) -> DataMatrix:
        if not self._conditional:
            return draw_rows(self._network.do(self._conditions.interventions), n_rows, rng)
        with self._querier.refusing_the_impossible(self._conditions):
            return self._conditional(n_rows, rng)
