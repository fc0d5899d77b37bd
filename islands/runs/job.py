"""One job: some ranks that carry a run from its last checkpoint as far as they can."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from islands.optimisers.optimiser import State
from islands.runtime.stopping import Stopper
from islands.runtime.world import World

if TYPE_CHECKING:  # only rank 0 imports it, and with it h5py
    from islands.runs.steward import Steward

Value = TypeVar("Value")


@dataclass
class Job:
    world: World
    stopper: Stopper
    steward: "Steward | None"  # on rank 0

    def on_root(self, action: Callable[["Steward"], Value]) -> Value:
        """Have rank 0 do something. Every rank gets its result, or raises its expected error."""
        return self.world.on_root(lambda: action(self.root))

    @property
    def root(self) -> "Steward":
        assert self.steward, "only rank 0 has the record"
        return self.steward

    def save(self, state: State | None) -> None:
        """Gather each rank's state, if it has one, into a checkpoint."""
        states = self.world.collect(state)

        def write() -> None:
            try:
                if self.steward:
                    self.steward.save(state for state in states if state)
            finally:
                for _ in states:  # after a failure too, since the other ranks are sending
                    pass

        self.world.together(write)
