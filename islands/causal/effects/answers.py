"""Each total effect that a graph allows, with any doubt that a bootstrap has about the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from islands.causal.effects.estimation import Estimation, Finding, with_graph_doubt
from islands.causal.effects.extraction import Extractor
from islands.causal.effects.planning import Assumption, Planner, commonest
from islands.causal.effects.question import Method, Plan, Question

_MAX_OTHER_PLANS = 8  # of a bootstrap's, each of which takes as long as the answer itself


class PossibleAnswer(NamedTuple):
    """The answer under any one of some assumptions."""

    plan: Plan
    assumptions: list[Assumption]
    findings: list[Finding]
    estimation: Estimation | None  # None if the answer does not come from the rows
    strength: float | None  # the share of a bootstrap's graphs that have a causal path


def possible_answers(
    question: Question,
    n_outputs: int,
    extractor: Extractor,
    planner: Planner,
    replicates: Sequence[Planner],
) -> list[PossibleAnswer]:
    """Return each possible answer. `replicates` has a planner for each of a bootstrap's graphs."""
    rng = np.random.default_rng(question.seed)
    done: dict[object, Estimation] = {}

    def carried_out(plan: Plan) -> Estimation:
        if plan.key not in done:
            done[plan.key] = Estimation(extractor, question, plan)
        return done[plan.key]

    answers = []
    for plan, assumptions in planner.plans(question).items():
        resampled = [own.nearest(question, assumptions[0], rng) for own in replicates]
        strength = float(np.mean([has_path for _, has_path in resampled])) if replicates else None
        if plan.method.is_zero or plan.method is Method.NOT_IDENTIFIED:
            value = 0.0 if plan.method.is_zero else np.nan
            contrasts = range(len(question.levels) - 1)
            findings = [Finding.without_interval(own, value, n_outputs) for own in contrasts]
            answers.append(PossibleAnswer(plan, assumptions, findings, None, strength))
            continue
        estimation = carried_out(plan)
        others = commonest([own for own, _ in resampled], _MAX_OTHER_PLANS)
        estimations = [(carried_out(own), count) for own, count in others]
        findings = [with_graph_doubt(own, estimations) for own in estimation.findings]
        answers.append(PossibleAnswer(plan, assumptions, findings, estimation, strength))
    return answers
