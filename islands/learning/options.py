"""All the options of a run, gathered from the settings that each part of the program declares."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, NamedTuple

from islands.common.errors import InputError, suggestion
from islands.common.settings import flag, parse_value
from islands.data.tables.settings import Reading
from islands.learning.budget import Budget, JobSettings
from islands.learning.knowledge_options import KnowledgeOptions
from islands.learning.optimisers.settings import Evolution
from islands.learning.scores.settings import Scoring
from islands.learning.search.plan import MemeticPlan, Plan, PublishedPlan
from islands.learning.search.settings import Searching


class Options(NamedTuple):
    """A run's options in groups. Users give them without the groups, by name alone."""

    reading: Reading = Reading()
    scoring: Scoring = Scoring()
    knowledge: KnowledgeOptions = KnowledgeOptions()
    searching: Searching = Searching()
    evolution: Evolution = Evolution()
    budget: Budget = Budget()
    job: JobSettings = JobSettings()

    @classmethod
    def of(cls, **values: Any) -> "Options":
        """Build the options from values that have been parsed. The rest take their defaults."""
        parts: list[Any] = [
            kind(**{name: values[name] for name in names_in(kind) if name in values})
            for kind in PARTS
        ]
        return cls(*parts)

    def flat(self) -> dict[str, Any]:
        """Return the value of every option, by its name."""
        return {name: value for part in self for name, value in asdict(part).items()}

    @property
    def plan_type(self) -> type[Plan]:
        """The form of the search: as published under `--plain`, or else with local search."""
        return PublishedPlan if self.evolution.plain else MemeticPlan

    @property
    def epoch_budget(self) -> int | None:
        """The number of epochs after which the search ends, or None if there is no such limit."""
        default = None if self.budget.time_limit else self.plan_type.usual_epochs
        return self.budget.epochs or self.budget.generations or default

    def resumed_with(self, given: Mapping[str, Any]) -> "Options":
        """Return these options with the `given` ones changed, for a job that resumes the run.

        Any new budget replaces the whole of the old one. `walltime` and `quiet` apply to a single
        job, so they are not carried over.
        """
        budget = dict.fromkeys(names_in(Budget)) if given.keys() & names_in(Budget) else {}
        return Options.of(**self.flat() | budget | {"walltime": None, "quiet": False, **given})

    def check(self) -> None:
        """Raise InputError if an option is set that the chosen form of the search ignores."""
        values = self.flat()
        defaults = Options().flat()
        for name in self.plan_type.foreign_options:
            if values[name] != defaults[name]:
                raise InputError(
                    f"{flag(name)} is a setting of the published algorithms: add --plain"
                )


PARTS: tuple[Any, ...] = tuple(map(type, Options()))  # the classes of settings


def names_in(*parts: Any) -> list[str]:
    """Return the names of the options in these classes of settings."""
    return [option.name for part in parts for option in fields(part)]


def parse_options(given: Mapping[str, Any], parts: tuple[Any, ...] = PARTS) -> dict[str, Any]:
    """Check and convert options from the shell or Python. A value of None means "not given"."""
    parsers = {option.name: option.metadata["parse"] for part in parts for option in fields(part)}
    if unknown := given.keys() - parsers:
        name = min(unknown)
        raise InputError(f"there is no option {name!r}{suggestion(name, parsers)}")
    parsed = {
        name: parse_value(name, value, parsers[name])
        for name, value in given.items()
        if value is not None
    }
    if "epochs" in parsed and "generations" in parsed:
        raise InputError("give --epochs or --generations, not both")
    return parsed
