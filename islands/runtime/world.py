"""The ranks of a job. `World` is a job of one rank, which needs no MPI; `MpiWorld` extends it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from islands.errors import InputError, StoppedEarly
from islands.runtime.watchdog import Watchdog
from islands.team import Team, Value


class Outcome(NamedTuple):
    """A result or an expected error, as it travels between ranks."""

    value: Any
    error: BaseException | None

    @classmethod
    def of(cls, action: Callable[[], Any]) -> "Outcome":
        try:
            return cls(action(), None)
        except (InputError, StoppedEarly, SystemExit) as error:
            return cls(None, error)

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class World(Team):
    def collect(self, value: Value) -> Iterator[Value]:
        """On rank 0, each rank's value in turn, so that only one need be held. Exhaust it."""
        yield value

    def deal(self, values: Iterable[Value]) -> Value:
        """Hand each rank its own of the values that rank 0 has."""
        return next(iter(values))

    def on_root(self, action: Callable[[], Value]) -> Value:
        """Run `action` on rank 0. Every rank gets its result, or raises its expected error."""
        outcome = Outcome.of(action) if self.rank == 0 else Outcome(None, None)
        return self.broadcast(outcome).unwrap()

    def together(self, action: Callable[[], Value]) -> Value:
        """Run `action` on every rank. An expected error on any is raised on all."""
        outcome = Outcome.of(action)
        errors = [error for error in self.collect(outcome.error) if error]
        return Outcome(outcome.value, self.broadcast(errors[0] if errors else None)).unwrap()

    def keep_watch(self, watchdog: Watchdog) -> None:
        """From now on, give signs of life and await the others'."""

    def sole_job_in(self, folder: Path) -> AbstractContextManager[None]:
        """Refuse a folder that processes outside this world were launched to write as well."""
        return nullcontext()

    def close(self) -> None:
        """Wait until all ranks are done, so that none is killed while it is writing."""

    def is_transport_error(self, fault: BaseException) -> bool:
        """Whether MPI failed to carry a valid message, so that another job may succeed."""
        return False

    def abort(self, status: int) -> None:
        """End the other ranks, which would otherwise wait for this one for ever."""
