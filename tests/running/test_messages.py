"""MPI messages that are too large for one call, and how MPI's errors are reported."""

import pytest

from support import execute, python_command, write

# Open MPI refuses a count or offset above 2 GiB. This communicator does so above 1,000 bytes.
LARGE_MESSAGES = """
import numpy as np
from mpi4py import MPI
from islands.running.runtime import mpi_world

mpi_world._MAX_MESSAGE_BYTES = LIMIT = 1000

class Limited:
    def __init__(self, comm):
        self.comm = comm

    def __getattr__(self, name):
        found = getattr(self.comm, name)

        def call(*arguments):
            for argument in arguments:
                buffer = argument[0] if isinstance(argument, list) else argument
                if isinstance(buffer, bytes | bytearray | memoryview | np.ndarray):
                    assert memoryview(buffer).nbytes <= LIMIT, name
            return found(*arguments)

        return call if callable(found) else found

world = mpi_world.MpiWorld(MPI.COMM_WORLD)
world._comm = Limited(world._comm)
me, everyone = world.rank, range(world.size)
for sizes in ([0, 1, 2], [400, 400, 400], [0, 2000, 1000], [3500, 0, 10]):
    values = [np.random.default_rng(rank).bytes(size) for rank, size in enumerate(sizes)]
    assert world.gather_all(values[me]) == values
    assert world.broadcast(values[me]) == values[0]
    assert list(world.collect(values[me])) == ([] if me else values)
    assert world.deal(values) == values[me]
    assert world.start_pass(values[me])() == values[me - 1]
    arrays = [np.arange(2 * sizes[0]).reshape(-1, 2) + rank for rank in everyone]
    np.testing.assert_array_equal(world.start_gather(arrays[me])(), arrays)
    items = [np.arange(size) + 10_000 * rank for rank, size in enumerate(sizes)]
    for targets in ([part % 3 for part in items], [0 * part for part in items]):
        expected = np.concatenate([part[to == me] for part, to in zip(items, targets)])
        np.testing.assert_array_equal(world.exchange(items[me], targets[me]), expected)
world.close()
"""


def test_every_kind_of_message_can_exceed_what_one_call_carries():
    script = write("large.py", LARGE_MESSAGES)
    done = execute(python_command("-m", "mpi4py", script, ranks=3))
    assert done.returncode == 0, done.stderr


FAILING_JOB = """
import sys, time, types
from islands import run

def search(command, arguments, world, stopper):
    from mpi4py import MPI
    from islands.running.runtime.watchdog import Heartbeat

    def fail(*_):
        raise MPI.Exception(MPI.{error})

    if world.rank == 1:
        {action}
    time.sleep(1000)

sys.modules["islands.cli.learning"] = types.SimpleNamespace(carry_out=search)
sys.exit(run.main())
"""


@pytest.mark.parametrize(
    ("error", "action", "status", "text"),
    [
        ("ERR_COUNT", "fail()", 1, "invalid count"),
        ("ERR_INTERN", "fail()", 75, "mpi reported an error on rank 1"),
        ("ERR_COUNT", "Heartbeat.poll = fail", 1, "invalid count"),
    ],
)
def test_an_mpi_error_is_reported_as_itself(error, action, status, text, monkeypatch):
    monkeypatch.setenv("ISLANDS_PATIENCE", "20s")
    script = write("failing.py", FAILING_JOB.format(error=error, action=action))
    done = execute(python_command(script, ranks=2))
    assert done.returncode == status, done.stderr
    assert text in done.stderr.lower()
    assert "lost" not in done.stderr
    assert "no sign of life" not in done.stderr
