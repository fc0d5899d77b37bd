"""The operations that a job performs across its ranks.

`World` implements them for a single process, which needs no MPI. `MpiWorld` extends it to several.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from islands.common.errors import InputError, StoppedEarly
from islands.common.team import Team, Value
from islands.running.runtime.watchdog import Watchdog


class Outcome(NamedTuple):
    """The result of an action or its expected error, in a form that can be sent between ranks."""

    value: Any
    error: BaseException | None

    @classmethod
    def of(cls, action: Callable[[], Any]) -> "Outcome":
        """Run `action`, and capture its result or its expected error. Other errors propagate."""
        try:
            return cls(action(), None)
        except (InputError, StoppedEarly, SystemExit) as error:
            return cls(None, error)

    def unwrap(self) -> Any:
        """Return the result, or raise the error."""
        if self.error:
            raise self.error
        return self.value


class World(Team):
    """The ranks of a job. It adds to `Team` what the driver needs and a search does not.

    Every rank must call each operation that communicates, and in the same order.
    """

    def collect(self, value: Value) -> Iterator[Value]:
        """Yield each rank's value in turn on rank 0, and nothing on the other ranks.

        Rank 0 thus holds only one value at a time. Every rank must exhaust the iterator.
        """
        yield value

    def deal(self, values: Iterable[Value]) -> Value:
        """Scatter `values`, one for each rank, and return this rank's. Only rank 0 reads them."""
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
        """Start to send heartbeats, and have `watchdog` watch for those of other ranks."""

    def sole_job_in(self, folder: Path) -> AbstractContextManager[None]:
        """Return a context that refuses a folder which another task of this launch also uses."""
        return nullcontext()

    def close(self) -> None:
        """Wait until all ranks are done, so that none is killed while it is writing."""

    def is_transport_error(self, fault: BaseException) -> bool:
        """Tell whether MPI failed to deliver a valid message, so that another job may succeed."""
        return False

    def abort(self, status: int) -> None:
        """End the other ranks, which would otherwise wait for this one for ever."""
