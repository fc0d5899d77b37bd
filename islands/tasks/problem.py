"""What a run is about."""

from dataclasses import dataclass

from islands.data.dataset import Dataset
from islands.data.knowledge import Knowledge
from islands.scores.score import Score
from islands.search.plan import Plan
from islands.tasks.options import Options


@dataclass
class Problem:
    options: Options
    dataset: Dataset  # empty on ranks other than 0
    score: Score
    knowledge: Knowledge

    @property
    def plan(self) -> Plan:
        return plan_of(self.options, self.score)


def plan_of(options: Options, score: Score) -> Plan:
    has_start = options.priors.start is not None
    return options.form(score, options.searching, options.breeding, has_start)
