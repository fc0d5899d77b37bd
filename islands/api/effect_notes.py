"""The notes on a total effect: what it assumes, and what its checks found."""

from collections.abc import Iterable, Iterator

import numpy as np

from islands.causal.effects.answers import PossibleAnswer
from islands.causal.effects.estimation import Estimation, Finding
from islands.causal.effects.extraction import Extractor
from islands.causal.effects.overlap import LEAST_OVERLAP, NOTABLE_SHARE, Rule
from islands.causal.effects.question import Method, Question
from islands.causal.wording import extrapolation_notes, figure, level_text
from islands.common.units import counted, some
from islands.data.schema.dataset import Variable
from islands.running.results.findings import Findings
from islands.running.results.outputs import is_pag_quick
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import Record

_WITHOUT_ROWS = {
    Method.GIVEN_GRAPH: "The given graph has no directed path from the cause to the outcome, so "
    "the effect is 0 by assumption, and has no interval.",
    Method.GIVEN_ORDER: "The tiers or constraints that were given keep the cause from coming "
    "before the outcome, so the effect is 0 by assumption, and has no interval.",
    Method.LEARNED_ORDER: "The answer of 0 is no estimate, and has no interval: it holds if the "
    "outcome comes before the cause, which only the learned graph suggests.",
    Method.NOT_IDENTIFIED: "The effect is not identified by adjustment, by an instrument or by the "
    "front door: the graph's hidden nodes confound the cause and the outcome.",
}


def _percentage(share: float) -> str:
    return f"{figure(100 * share, digits=2)}%" if share >= 0.001 else "under 0.1%"


class EffectNotes:
    """Writes the notes on the answers of one run."""

    def __init__(self, record: Record, findings: Findings, extractor: Extractor) -> None:
        self._record = record
        self._findings = findings
        self._extractor = extractor
        self._dataset = record.problem.dataset

    def _variable(self, question: Question, column: int) -> Variable:
        layout = self._dataset.layout
        return self._dataset.variables[layout.column(question.layout.variable(column))]

    def _names(self, question: Question, columns: Iterable[int]) -> str:
        return some(sorted(self._extractor.name(question, own) for own in columns))

    def assumption(self, question: Question, n_replicates: int) -> str:
        """Return the line on what every estimate takes for granted."""
        if question.adjust is not None:
            return "Assumes that the variables to adjust for include every common cause."
        if isinstance(self._record, FitRecord):
            line = "Assumes that the given graph is causal, and has every common cause"
        else:
            line = (
                "Assumes that no common cause is unmeasured, and that nothing adjusted for follows "
                "the cause or the outcome"
            )
        if self._dataset.layout.n_factors:
            line += "; the hidden factors' estimated values count as measured"
        if n_replicates:
            graphs = counted(n_replicates, "bootstrap graph")
            return f"{line}; the intervals include the doubt among {graphs}."
        if isinstance(self._record, BootstrapRecord) and not len(self._record.graphs):
            return f"{line}; this bootstrap kept no graphs, so its consensus gives the order."
        return f"{line}."

    def _on_the_method(self, estimation: Estimation) -> Iterator[str]:
        question, plan = estimation.question, estimation.plan
        through = self._names(question, plan.through)
        if later := self._names(question, plan.known_later):
            yield (
                f"The given graph or tiers put {later} after the cause. With that adjusted for, "
                "the estimate is not the total effect."
            )
        if tied := self._names(question, plan.tied):
            yield f"The cause is tied exactly to {tied}, whose effect the estimate includes."
        if plan.method is Method.INSTRUMENT:
            yield (
                f"A hidden node confounds the pair, so the effect is estimated with {through} as "
                "an instrument. That takes the effect to be linear. If it differs between rows, "
                "this is its mean in those whose cause the instrument moves."
            )
            if not all(np.isfinite(own.interval).all() for own in estimation.findings):
                yield "The instrument is too weak to bound the effect."
        if plan.method is Method.FRONT_DOOR:
            yield (
                "A hidden node confounds the pair, so the effect is estimated by the front door, "
                f"through {through}. That takes the mediators' effects to be the same in all rows."
            )

    def _on_the_rows(self, estimation: Estimation) -> Iterator[str]:
        extract = estimation.extract
        sample = extract.sample
        if extract.n_set:
            yield (
                "The estimate leaves out the rows in which an intervention set the outcome or a "
                f"possible mediator: {extract.n_set:,}."
            )
        if extract.n_incomplete:
            yield (
                "The estimate leaves out the rows that lack the cause or a variable that it "
                f"depends on: {extract.n_incomplete:,}. That assumes that they are like the rest."
            )
        if n_missing := int((~sample.is_observed).sum()):
            yield (
                f"The outcome is missing in {counted(n_missing, 'row')}, so the others are "
                "weighted by the inverse of their probability of having one."
            )
        if len(extract.columns) < extract.n_candidates:
            yield (
                f"Of {extract.n_candidates:,} variables that may come before the cause, the "
                f"estimate adjusts for the {len(extract.columns):,} that predict it or the outcome."
            )
        if estimation.clusters is not None:
            n_clusters = len(np.unique(estimation.clusters))
            yield f"The interval allows for dependence within {n_clusters:,} series or blocks."
        if extract.has_series_levels:
            yield "The estimate also adjusts for the level of each series."
        if extract.is_by_series:
            yield "The cause never changes within a series, so this is the effect of keeping it so."

    def _rule(self, estimation: Estimation, rule: Rule) -> str:
        question = estimation.question
        column = estimation.extract.columns[rule.covariate]
        variable = self._variable(question, column)
        relation, value = rule.relation, rule.value
        if relation == "is not" and len(variable.states) == 2:
            relation, value = "is", 1 - value
        return f"{self._extractor.name(question, column)} {relation} {level_text(variable, value)}"

    def _on_overlap(self, estimation: Estimation, finding: Finding) -> Iterator[str]:
        question = estimation.question
        cause = self._variable(question, question.cause)
        both = " and at ".join(level_text(cause, end) for end in question.ends(finding.contrast))
        if finding.n_rows is None:
            yield f"There is no overlap or estimate: too few rows have {cause.name} at {both}."
            return
        marks = " and ".join(self._rule(estimation, rule) for rule in finding.rules)
        marks = marks and f", mostly where {marks}"
        if finding.is_within_overlap:
            rows = counted(finding.n_rows, "row")
            yield f"The estimate among the overlap holds for the {rows} that have the most{marks}."
        if finding.overlap > 1 - NOTABLE_SHARE:
            return
        lack = f"are not seen with {cause.name} both at {both}"
        if question.is_slope:
            lack = f"hardly differ in {cause.name}"
        line = (
            f"There is no overlap in {_percentage(1 - finding.overlap)} of the rows"
            f"{marks}: rows like them {lack}."
        )
        if np.isnan(finding.interval.estimate).any():
            yield f"{line} So the effect cannot be estimated."
        elif finding.overlap >= LEAST_OVERLAP:
            yield f"{line} The interval is widened for that."
        else:
            yield (
                f"{line} Their effect is unknown, so the estimate that includes them extrapolates, "
                "and its interval is wide."
            )

    def _on_sensitivity(self, estimation: Estimation) -> Iterator[str]:
        """Yield the line on the first estimate that has a robustness value."""
        values = [own.robustness[-1] for own in estimation.findings if own.robustness is not None]
        if not (values and np.isfinite(values[0])):
            return
        line = (
            f"To bring the estimate to 0, a hidden confounder would have to explain "
            f"{_percentage(values[0])} of the remaining variance of both the cause and the outcome."
        )
        if found := estimation.benchmark:
            name = self._extractor.name(
                estimation.question, estimation.extract.columns[found.covariate]
            )
            line += (
                f" The strongest measured one, {name}, explains {_percentage(found.of_cause)} and "
                f"{_percentage(found.of_outcome)}."
            )
        yield line

    def _on_the_pag(self, question: Question) -> Iterator[str]:
        record = self._record
        if isinstance(record, FitRecord) or record.score is None or not is_pag_quick(record):
            return
        ends = {question.cause, question.outcome}
        for parent, child in record.arcs.tolist():
            is_pair = {parent, child} == ends and question.lag <= self._dataset.timing.n_lags
            if is_pair and self._findings.is_bidirected((parent, child)):
                names = self._dataset.names
                yield (
                    f"The run's PAG has {names[parent]} <-> {names[child]}: the pair is confounded "
                    "by a hidden cause. If so, neither causes the other and the estimate is biased."
                )

    def lines(self, question: Question, answers: list[PossibleAnswer]) -> Iterator[str]:
        """Yield the notes on the possible answers to one question, the gravest first."""
        yield from self._on_the_pag(question)
        if len(answers) > 1:
            yield (
                "The data leave directions open that change the answer, so each possible one is "
                "given. --tiers or --require settles them."
            )
        if later := self._names(question, answers[0].plan.learned_later):
            yield (
                f"Only the learned graph says that {later} may follow the cause or the outcome, "
                "and so must not be adjusted for. If that is wrong, order them in --tiers."
            )
        cause = self._variable(question, question.cause)
        column = self._extractor.values(question.layout.variable(question.cause))
        levels = question.levels
        if not cause.states and (
            min(levels) < np.nanmin(column) or max(levels) > np.nanmax(column)
        ):
            yield from extrapolation_notes([cause.name])
        for answer in answers:
            if not (estimation := answer.estimation):
                yield _WITHOUT_ROWS[answer.plan.method]
                continue
            for finding in answer.findings if answer.plan.method is Method.ADJUSTMENT else ():
                yield from self._on_overlap(estimation, finding)
            yield from self._on_the_method(estimation)
            yield from self._on_the_rows(estimation)

    def sensitivity(self, answers: list[PossibleAnswer]) -> Iterator[str]:
        """Yield the line on hidden confounding for the first answer that is an estimate."""
        for estimation in [answer.estimation for answer in answers if answer.estimation][:1]:
            yield from self._on_sensitivity(estimation)
