"""The settings of all parts together, as users give them: flat, and by name."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, NamedTuple

from islands.errors import InputError, suggestion
from islands.optimisers.settings import Evolution
from islands.runtime.settings import Budget, JobSettings
from islands.scores.settings import Scoring
from islands.search.plan import MemeticPlan, Plan, PublishedPlan
from islands.search.settings import Searching
from islands.settings import flag, parse_value
from islands.tables.settings import Reading
from islands.tasks.knowledge_options import KnowledgeOptions


class Options(NamedTuple):
    reading: Reading = Reading()
    scoring: Scoring = Scoring()
    knowledge: KnowledgeOptions = KnowledgeOptions()
    searching: Searching = Searching()
    evolution: Evolution = Evolution()
    budget: Budget = Budget()
    job: JobSettings = JobSettings()

    @classmethod
    def of(cls, **values: Any) -> "Options":
        """From values that have been parsed."""
        parts: list[Any] = [
            kind(**{name: values[name] for name in names_in(kind) if name in values})
            for kind in PARTS
        ]
        return cls(*parts)

    def flat(self) -> dict[str, Any]:
        return {name: value for part in self for name, value in asdict(part).items()}

    @property
    def form(self) -> type[Plan]:
        return PublishedPlan if self.evolution.plain else MemeticPlan

    @property
    def epoch_budget(self) -> int | None:
        usual = None if self.budget.time_limit else self.form.usual_epochs
        return self.budget.epochs or self.budget.generations or usual

    def resumed_with(self, given: Mapping[str, Any]) -> "Options":
        """A new budget replaces the whole of the old one."""
        budget = dict.fromkeys(names_in(Budget)) if given.keys() & names_in(Budget) else {}
        return Options.of(**self.flat() | budget | {"walltime": None, "quiet": False, **given})

    def check(self) -> None:
        flat, usual = self.flat(), Options().flat()
        for name in self.form.foreign_options:
            if flat[name] != usual[name]:
                raise InputError(
                    f"{flag(name)} is a setting of the published algorithms: add --plain"
                )


PARTS: tuple[Any, ...] = tuple(map(type, Options()))


def names_in(*parts: Any) -> list[str]:
    return [option.name for part in parts for option in fields(part)]


def parse_options(given: Mapping[str, Any], parts: tuple[Any, ...] = PARTS) -> dict[str, Any]:
    """Check and convert what the shell or Python gave. None stands for not given."""
    parsers = {option.name: option.metadata["parse"] for part in parts for option in fields(part)}
    for name in given.keys() - parsers:
        raise InputError(f"there is no option {name!r}{suggestion(name, parsers)}")
    parsed = {
        name: parse_value(name, value, parsers[name])
        for name, value in given.items()
        if value is not None
    }
    if "epochs" in parsed and "generations" in parsed:
        raise InputError("give --epochs or --generations, not both")
    return parsed
