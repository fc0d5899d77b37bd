"""Build the problem that a run solves, from a table and options."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from islands.common.errors import InputError
from islands.common.units import some
from islands.data.knowledge.checking import NamedKnowledge, read_knowledge
from islands.data.knowledge.derived_constraints import Derivations
from islands.data.knowledge.knowledge import Knowledge
from islands.data.knowledge.prior import Prior
from islands.data.schema.arcs import Arc, numbered_arcs
from islands.data.schema.dataset import Dataset
from islands.data.schema.deadline import Deadline, OutOfTime
from islands.data.schema.timing import split_lag
from islands.data.tables.settings import DEFAULT_BINS
from islands.data.time.arrangement import Arrangement
from islands.data.time.unrolling import unrolled
from islands.learning.options import Options
from islands.learning.problem import Problem, plan_of
from islands.learning.scores import choose_score
from islands.learning.scores.derived import mark_copied_states, mark_derived
from islands.learning.scores.profiling import profile_columns
from islands.learning.search.plan import Plan
from islands.model.graphs.structure import Structure
from islands.running.given_graphs import (
    numbered_dag,
    read_named_knowledge,
    with_graph,
    with_hidden_causes,
    with_known_directions,
    without_hidden_nodes,
)
from islands.running.runtime import memory
from islands.running.runtime.memory import OtherRanks

# A small table is always analysed in full, so that its model does not depend on the clock.
_MIN_ANALYSIS_SECONDS = 1.0

# Takes the names of the table's variables, and returns the graph with its name for messages.
GraphReader = Callable[[Collection[str]], tuple[Structure, str]]


def read_table(table: Any, options: Options) -> Arrangement:
    """Read a table, and bin its continuous columns if the score cannot model them."""
    reading = options.reading
    scoring = options.scoring
    if not scoring.is_bayesian or reading.bins:
        return Arrangement(table, reading)
    arrangement = Arrangement(table, replace(reading, bins=DEFAULT_BINS))
    dataset = arrangement.dataset
    if binned := [variable.name for variable in dataset.variables if variable.kind == "binned"]:
        dataset.warnings.append(
            f"--score {scoring.score} needs categorical variables, so continuous ones are cut into "
            f"{DEFAULT_BINS} bins: {some(binned)}. --bins sets the number."
        )
    return arrangement


def _choose_timing(arrangement: Arrangement, options: Options, arcs: Iterable[Arc]) -> Dataset:
    """Return the table in order, with its penalty factor or with enough lags for these arcs."""
    columns = set(arrangement.dataset.names)
    lags = [split_lag(parent)[1] for parent, _ in arcs if parent not in columns]
    scoring = options.scoring
    return arrangement.chosen(scoring.penalty_factor, scoring.is_flexible, max(lags, default=0))


def _check_memory(dataset: Dataset, options: Options, other_ranks: OtherRanks = ()) -> None:
    """Raise InputError if the run cannot fit in memory."""
    plan = plan_of(options, choose_score(options.scoring, dataset))
    need = memory.Need(plan.rank_bytes, plan.table_bytes)
    memory.refuse_what_cannot_fit(need, [memory.limits(0), *other_ranks])


def _analysis_deadline(options: Options) -> Deadline:
    """Return the deadline for `_fit_schema`, which may take half of the time limit."""
    limit = options.budget.time_limit
    return Deadline(max(limit / 2, _MIN_ANALYSIS_SECONDS)) if limit else Deadline()


def _fit_schema(
    dataset: Dataset, options: Options, knowledge: Knowledge, deadline: Deadline
) -> Dataset:
    """Profile each continuous column, and find the derived ones.

    The results are stored in the dataset's variables, and the same dataset is returned.
    """
    if options.scoring.is_flexible and not len(dataset.targets):
        mark_copied_states(dataset)
    if not len(dataset.values):
        return dataset
    profile_columns(dataset, options.scoring.is_flexible)
    try:
        mark_derived(dataset, Derivations(knowledge, options.knowledge.max_parents), deadline)
    except OutOfTime:
        dataset.warnings.append(
            "--time-limit left too little time to look for derived columns, so some may have been "
            "missed. To find them, start a new run with a longer limit."
        )
    return dataset


def _checked_plan(dataset: Dataset, options: Options) -> Plan:
    options.check()
    plan = plan_of(options, choose_score(options.scoring, dataset))
    plan.check()
    return plan


def _read_stated(
    dataset: Dataset, options: Options, saved_prior: Prior | None = None
) -> NamedKnowledge:
    """Read what the options state about a table's arcs. See `read_named_knowledge`."""
    columns = [*dataset.names, *dataset.left_out]
    return read_named_knowledge(options.knowledge, columns, saved_prior)


def _checked_knowledge(dataset: Dataset, options: Options, stated: NamedKnowledge) -> Knowledge:
    """Check the options and what the user stated against a table, and return the constraints."""
    plan = _checked_plan(dataset, options)
    max_parents = options.knowledge.max_parents
    return read_knowledge(
        dataset, stated, max_parents, plan.parent_limit, not plan.prunes_idle_arcs
    )


def build_problem(
    dataset: Dataset,
    options: Options,
    knowledge: Knowledge | None = None,
    saved_prior: Prior | None = None,
) -> Problem:
    """Build the problem for a dataset.

    Without `knowledge`, the constraints are read anew, and so is the prior unless it was saved.
    """
    plan = _checked_plan(dataset, options)
    if knowledge is None:
        knowledge = _checked_knowledge(
            dataset, options, _read_stated(dataset, options, saved_prior)
        )
    for child in np.unique(knowledge.required[:, 1]).tolist():
        parents = knowledge.required[knowledge.required[:, 1] == child, 0]
        if not plan.score.can_score(child, parents):
            option = "--prior" if child in knowledge.prior.required[:, 1] else "--require"
            raise InputError(
                f"{option} gives {dataset.names[child]!r} parents with too many states for a "
                "regression. Require fewer, or give --bins"
            )
    options = options._replace(knowledge=options.knowledge.for_saving())
    return Problem(options, dataset, plan.score, knowledge)


def read_problem(
    table: Any,
    options: Options,
    other_ranks: OtherRanks = (),
    read_graph: GraphReader | None = None,
) -> Problem:
    """Read a table and build its problem. The quick checks come before the slow analysis.

    With `read_graph`, the problem is not for a search. It starts from that graph, and requires
    its directed arcs.
    """
    arrangement = read_table(table, options)
    stated = _read_stated(arrangement.dataset, options)
    # A date with a tier is meant as a possible cause, though it differs in every row as an ID does.
    arrangement.keep_dates([name for name, _ in stated.tiers])
    names = arrangement.dataset.names
    graph = None
    if read_graph:
        graph, name = read_graph([*names, *arrangement.dataset.left_out])
        graph, confounded = without_hidden_nodes(graph, name)
        graph = with_known_directions(graph, stated, name)
    ordered = _choose_timing(
        arrangement, options, graph.arcs if graph else stated.present_arcs(names)
    )

    dataset = unrolled(ordered)
    if graph:
        memory.refuse_large_table(choose_score(options.scoring, dataset).table_bytes)
    else:
        _check_memory(dataset, options, other_ranks)
    knowledge = _checked_knowledge(dataset, options, stated)
    if graph:
        knowledge = replace(knowledge, required=numbered_arcs(graph.directed, dataset, name))

    deadline = _analysis_deadline(options)
    # It is unrolled again, so that each lagged copy has the profile of its variable.
    dataset = unrolled(_fit_schema(ordered, options, knowledge, deadline))
    if graph:
        knowledge = with_graph(knowledge, numbered_dag(graph, dataset, name), dataset, name)
        knowledge = with_hidden_causes(knowledge, confounded, dataset, name)
        return Problem(options, dataset, choose_score(options.scoring, dataset), knowledge)
    problem = build_problem(dataset, options, knowledge)
    dataset.warnings += problem.identities.warnings(dataset.names)
    problem.analysis_seconds = deadline.elapsed
    return problem
