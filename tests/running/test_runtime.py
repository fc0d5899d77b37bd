"""Parts of the runtime that can be tested in one process, without starting a job."""

import os
import queue
import time
from unittest.mock import Mock

import numpy as np
import pytest

from islands.common.console import say
from islands.common.units import parse_megabytes
from islands.running.runtime import stopping, watchdog
from islands.running.runtime.driver import Driver
from islands.running.runtime.progress import Progress
from support import TIMEOUT


def test_a_rank_stops_when_its_launcher_dies(monkeypatch):
    monkeypatch.setattr(stopping, "is_launched", lambda: True)
    stopper = stopping.Stopper(started=time.monotonic())
    assert stopper.cause() == 0
    new_parent = os.getppid() + 1
    monkeypatch.setattr(os, "getppid", lambda: new_parent)
    assert stopping.describe_cause(stopper.cause()) == "the launcher has gone"


def test_one_ranks_stop_request_shortens_the_wait_for_another_that_is_silent(monkeypatch):
    monkeypatch.setattr(watchdog, "_URGENT_PATIENCE_SECONDS", 0.2)
    monkeypatch.setenv("ISLANDS_PATIENCE", "1h")
    faults = queue.Queue()
    with watchdog.Watchdog(lambda: False, faults.put) as watch:
        watch.expect({2: "rank 2"})
        watch.hear(1, is_urgent=True)
        watch.hear(1, is_urgent=False)
        assert "rank 2 gave no sign of life" in str(faults.get(timeout=TIMEOUT))


@pytest.mark.parametrize(("n_saved", "n_ranks"), [(7, 2), (3, 3), (2, 3)])
def test_each_saved_rank_is_restored_or_inherited_exactly_once(n_saved, n_ranks):
    dealt = []

    def deal(states):
        dealt.extend(states)
        return dealt[0]

    world = Mock(size=n_ranks, deal=deal)
    journal = Mock(saved_state=lambda rank, only="": {"rank": np.array(rank)})
    task = Mock(inherited_part="best", share_of_time=0.5, is_done=lambda: "done")
    progress = Progress(task=task.name, ranks=n_saved)
    Driver(world, Mock(), journal, progress, None, None).run_task(task)
    states = [state for own, inherited in dealt for state in (own, *inherited) if state]
    assert len(dealt) == n_ranks
    assert sorted(int(state["rank"]) for state in states) == list(range(n_saved))


def test_control_characters_are_printed_as_escapes(capsys):
    say("a\x1b[2J\rb\tc")
    assert capsys.readouterr().out == "a\\x1b[2J\\rb\tc\n"


@pytest.mark.parametrize(
    ("text", "megabytes"), [("200", 200), ("200MB", 200), ("1.5G", 1536), ("512k", 0.5)]
)
def test_sizes_are_read_in_megabytes(text, megabytes):
    assert parse_megabytes(text) == megabytes
