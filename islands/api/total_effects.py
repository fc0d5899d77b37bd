"""Ask a run for a total effect, and lay the answers out as a frame."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.api.effect_notes import EffectNotes
from islands.api.effect_questions import Asked, QuestionReader
from islands.causal.effects.answers import PossibleAnswer, possible_answers
from islands.causal.effects.estimation import Estimation, Finding
from islands.causal.effects.extraction import Extractor
from islands.causal.effects.planning import Assumption, Planner
from islands.causal.effects.question import Among, Method, Question
from islands.causal.wording import level_text
from islands.common.errors import InputError
from islands.common.units import some
from islands.running.results.findings import Findings
from islands.running.runtime.display import Display
from islands.running.runtime.progress import FINISHED
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import Record

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_REPLICATES = 200  # more would add time, and next to no precision
_CELLS_FOR_PROGRESS = 500_000  # a smaller table is done in seconds
_COLUMNS = (
    *("lag", "baseline", "level", "state", "estimate", "low", "high", "adjust_for", "directions"),
    *("strength", "simulation_error", "meaning", "among", "rows", "method", "overlap"),
    *("robustness", "confounder", "confounder_strength"),
)


class TotalEffects:
    """Answers questions about total effects in one run."""

    def __init__(self, record: Record, findings: Findings, assessment: Record) -> None:
        self._record = record
        self._assessment = assessment
        self._dataset = record.problem.dataset
        self._display = Display(quiet=True)
        self._extractor = Extractor(record.problem, self._show_progress)
        self._planner = Planner(record.problem, record.arcs, isinstance(record, FitRecord))
        self._reader = QuestionReader(self._dataset, self._extractor)
        self._notes = EffectNotes(record, findings, self._extractor)

    @cached_property
    def _replicates(self) -> list[Planner]:
        assessment = self._assessment
        if not isinstance(assessment, BootstrapRecord):
            return []
        # An older release kept no replicate's graph, but its consensus is a network like any other.
        is_consensus = assessment is self._record and assessment.progress.status == FINISHED
        if is_consensus and not len(assessment.graphs):
            return []
        graphs = assessment.replicate_arcs()[:_MAX_REPLICATES]
        return [Planner(self._record.problem, arcs, is_given=False) for arcs in graphs]

    def _show_progress(self, activity: str, share: float) -> None:
        self._display.update(activity, share)

    @contextmanager
    def _working(self, quiet: bool) -> Iterator[None]:
        """Keep to one thread, and show progress on standard error, apart from the answer."""
        import scipy.linalg  # noqa: F401 - its own BLAS can be limited only once it is loaded
        from threadpoolctl import threadpool_limits

        is_quick = self._dataset.codes.size < _CELLS_FOR_PROGRESS
        self._display = Display(quiet or is_quick, sys.stderr)
        try:
            with threadpool_limits(1):  # the matrices are small, so more threads would only spin
                yield
        finally:
            self._display.close()

    def _answers(self, question: Question, replicates: list[Planner]) -> list[PossibleAnswer]:
        n_outputs = max(int(self._dataset.arity[question.outcome]), 1)
        return possible_answers(question, n_outputs, self._extractor, self._planner, replicates)

    def _directions(self, assumption: Assumption) -> str:
        names = self._dataset.names
        parts = [f"{names[parent]} -> {names[child]}" for parent, child in assumption.arcs]
        if assumption.derived is not None:
            parts.insert(0, f"{names[assumption.derived]} is derived")
        if assumption.order:
            parts.append(" comes before ".join(names[node] for node in assumption.order))
        return ", ".join(parts)

    def _about_answer(self, answer: PossibleAnswer) -> dict[str, Any]:
        """Return the cells that all of one possible answer's rows share."""
        adjusted = None
        strongest = None
        strength = np.nan
        if estimation := answer.estimation:
            question = estimation.question
            adjusted = [self._extractor.name(question, own) for own in estimation.extract.columns]
            if found := estimation.benchmark:
                strongest, strength = adjusted[found.covariate], found.strength
        directions = dict.fromkeys(map(self._directions, answer.assumptions))
        return {
            "adjust_for": adjusted and sorted(adjusted),
            "directions": " or ".join(directions),
            "method": str(answer.plan.method),
            "confounder": strongest,
            "confounder_strength": strength,
            "strength": answer.strength,
            "simulation_error": 0.0,  # no estimate is sampled, but programs may read the column
        }

    def _meaning(self, question: Question, contrast: int, state: str | None) -> str:
        cause = self._dataset.variables[question.layout.variable(question.cause)]
        outcome = self._dataset.names[question.outcome]
        start, end = (level_text(cause, own) for own in question.ends(contrast))
        quantity = outcome if state is None else f"P({outcome} = {state})"
        if question.is_slope:
            return f"change in {quantity} per unit of {cause.name}, from {start} to {end}"
        return f"change in {quantity} from {cause.name} = {start} to {end}"

    def _rows(self, question: Question, finding: Finding) -> Iterator[dict[str, Any]]:
        """Yield a row for each state of the outcome. A binary one needs only its last."""
        cause = self._dataset.variables[question.layout.variable(question.cause)]
        ends = question.ends(finding.contrast)
        baseline, level = (cause.states[int(own)] if cause.states else own for own in ends)
        among = str(question.among)
        if finding.is_within_overlap:
            among = "overlap" if question.among is Among.ALL else f"{among} in the overlap"
        states = list(enumerate(self._dataset.variables[question.outcome].states or [None]))
        for output, state in states[-1:] if len(states) == 2 else states:
            figures = np.array(finding.interval)[:, output] / _unit(question)
            yield {
                "lag": question.lag,
                "baseline": baseline,
                "level": level,
                "state": state,
                **dict(zip(("estimate", "low", "high"), figures.tolist(), strict=True)),
                "among": among,
                "rows": finding.n_rows or 0,
                "overlap": finding.overlap,
                "robustness": np.nan if finding.robustness is None else finding.robustness[output],
                "meaning": self._meaning(question, finding.contrast, state),
            }

    def effect(self, asked: Asked, quiet: bool) -> "DataFrame":
        """Return the frame that `Result.effect` describes."""
        import pandas as pd

        from islands.api.answers import with_notes

        questions = self._reader.questions(asked)
        rows = []
        notes: list[str] = []
        sensitivity: list[str] = []
        with self._working(quiet):
            for question in questions:
                answers = self._answers(question, self._replicates)
                for answer in answers:
                    shared = self._about_answer(answer)
                    for finding in answer.findings:
                        rows += [row | shared for row in self._rows(question, finding)]
                notes += self._notes.lines(question, answers)
                sensitivity = sensitivity or list(self._notes.sensitivity(answers))
        is_unused = {
            "lag": not self._dataset.timing.n_lags,
            "state": not self._dataset.variables[questions[0].outcome].states,
            "strength": not self._replicates,
        }
        frame = pd.DataFrame(rows, columns=[name for name in _COLUMNS if not is_unused.get(name)])
        if any(row["adjust_for"] is not None for row in rows):
            notes.insert(0, self._notes.assumption(questions[0], len(self._replicates)))
        return with_notes(frame, list(dict.fromkeys([*notes, *sensitivity])))

    def _for_row_effects(self, question: Question) -> tuple[Estimation, list[PossibleAnswer]]:
        """Return the first of the possible answers, with them all."""
        answers = self._answers(question, [])
        estimation = answers[0].estimation
        if not (estimation and estimation.plan.method is Method.ADJUSTMENT):
            reason = " ".join(self._notes.lines(question, answers[:1]))
            raise InputError(f"the rows' effects need an estimate by adjustment. {reason}")
        return estimation, answers

    def row_effects(self, asked: Asked, quiet: bool) -> "DataFrame":
        """Return the frame that `Result.row_effects` describes."""
        import pandas as pd

        from islands.api.answers import with_notes

        question = self._reader.questions(asked)[0]
        states = self._dataset.variables[question.outcome].states
        outputs = range(len(states)) if len(states) > 2 else [max(len(states) - 1, 0)]
        frames = []
        modifiers: list[int] = []
        with self._working(quiet):
            estimation, answers = self._for_row_effects(question)
            positions = self._dataset.row_positions[estimation.extract.everyone.places]
            for finding in {own.contrast: own for own in estimation.findings}.values():
                for output, row in zip(outputs, self._rows(question, finding), strict=True):
                    effects, overlap, own = estimation.row_effects(finding.contrast, output)
                    modifiers += own
                    cells = {name: row[name] for name in ("level", "state")} | {
                        "estimate": effects / _unit(question),
                        "overlap": pd.arrays.BooleanArray(overlap == 1, np.isnan(overlap)),
                    }
                    frames.append(pd.DataFrame(cells, positions))
        is_unused = {"level": len(question.levels) == 2, "state": len(outputs) == 1}
        frame = pd.concat(frames).sort_index(kind="stable")
        frame = frame.drop(columns=[name for name in is_unused if is_unused[name]])
        names = [self._extractor.name(question, own) for own in dict.fromkeys(modifiers)]
        notes = [
            f"Each estimate is the {row['meaning']}, in rows like that one." * (len(frames) == 1),
            f"The effect is modified by {some(names, 20)}."
            if names
            else "No variable is found to modify the effect.",
            self._notes.assumption(question, 0),
            *self._notes.lines(question, answers[:1]),
        ]
        if len(answers) > 1:
            notes.append(
                "The data leave directions open, and these are the effects if "
                f"{self._directions(answers[0].assumptions[0])}. `effect` gives each answer."
            )
        answer = with_notes(frame, list(filter(None, notes)))
        answer.attrs["modifiers"] = names
        return answer


def _unit(question: Question) -> float:
    """Return what divides the change between the levels: their distance, if a slope is wanted."""
    return question.levels[1] - question.levels[0] if question.is_slope else 1.0
