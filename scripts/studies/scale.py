"""Measure time and memory on large tables, in long runs and on many ranks. Linux only."""

import os
import pickle
import re
import subprocess
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from unittest.mock import patch

from islands.running.checkpoints.folder import RunFolder
from scripts.kill_and_resume import descendants
from scripts.measuring import islands_command, markdown, run_islands, score_of
from scripts.tables import FOLDER, BenchTable, copies, random_table, sampled, standard_network


def scale(_: Namespace) -> str:
    """Measure the time to the true graph's score on tables with many variables or many rows."""
    cases = [
        (sampled("andes-x20", copies(standard_network("andes"), 20)), 2, 20),
        (random_table(1000, 5000), 1, 10),
        (random_table(10_000, 5000), 1, 90),
        (random_table(100, 100_000), 1, 5),
        (random_table(100, 1_000_000), 1, 15),
    ]
    no_arcs = FOLDER / "no-arcs.csv"
    rows = []
    no_arcs.write_text("from,to\n")
    for table, ranks, limit in cases:
        result, measured = run_islands(table.path, "--time-limit", limit, ranks=ranks)
        true = score_of(table.path, table.true_file)
        empty = score_of(table.path, no_arcs)
        times = [
            next((f"{time:.2f}" for time, _, score in result.history if score >= goal), None)
            for goal in (true - 0.05 * (true - empty), true - 1e-3)
        ]
        searched = result.summary["search_seconds"]
        facts = [f"{searched:.1f} of {limit}", f"{measured.seconds - searched:.1f}"]
        rows.append(
            [table.name, ranks, *facts, *times, f"{result.score - true:+,.0f}", measured.megabytes]
        )
    header = ["table", "ranks", "searched, s", "the rest, s", "to 95% of the true graph's gain, s"]
    return markdown([*header, "to its score, s", "final lead", "peak MB, rank 0"], rows)


def _megabytes(process: int, kind: str) -> float:
    found = re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def _ranks(launcher: int) -> list[int]:
    return [
        p for p in descendants(launcher) if Path(f"/proc/{p}/comm").read_text().startswith("py")
    ]


def _start(table: BenchTable, out: str, ranks: int, *options: object) -> subprocess.Popen[bytes]:
    """Start a job, and return once its search is under way."""
    job = subprocess.Popen(
        islands_command("run", table.path, "--out", out, "--quiet", *options, ranks=ranks)
    )
    while job.poll() is None and not RunFolder(Path(out)).status_file.exists():
        time.sleep(0.2)
    return job


def memory(_: Namespace) -> str:
    """Measure resident and private memory in a long run, and on a table with many rows."""
    rows = []
    for table, moments in (
        (random_table(1000, 5000), (5, 20, 40, 60)),
        (random_table(100, 1_000_000), (3,)),
    ):
        with tempfile.TemporaryDirectory() as out:
            job = _start(table, out, 2, "--time-limit", moments[-1] + 2)
            started = time.monotonic()
            for moment in moments:
                time.sleep(max(started + moment - time.monotonic(), 0))
                sizes = [
                    _megabytes(p, kind) for p in _ranks(job.pid) for kind in ("VmRSS", "RssAnon")
                ]
                rows.append([table.name, moment, *sizes])
            job.wait()
    return markdown(["table", "second", "rank 0, MB", "private", "rank 1, MB", "private"], rows)


def checkpoint(_: Namespace) -> str:
    """Measure a checkpoint of 1,000 variables on 64 ranks.

    The pause lasts from the first byte of the temporary file until that file is renamed.
    """
    with tempfile.TemporaryDirectory() as out:
        job = _start(random_table(1000, 5000), out, 64, "--epochs", 20)
        folder = RunFolder(Path(out))
        root = _ranks(job.pid)[0]
        draft = folder.path / f".draft.{folder.checkpoint.name}"
        before = during = pause = 0.0
        while not folder.has_checkpoint:
            time.sleep(0.01)
            if draft.exists():
                pause = pause or time.monotonic()
                during = max(during, _megabytes(root, "VmRSS"))
            elif not pause:
                before = _megabytes(root, "VmRSS")
        pause = time.monotonic() - pause
        job.wait()
        epochs = folder.load().progress.epoch
        size = folder.checkpoint.stat().st_size / 2**20
        migrant_size = len(pickle.dumps(list(folder.island(0, "best").values()))) / 1024
    header = ["epochs", "MB", "pause, s", "rank 0 before, MB", "during, MB", "one migrant, kB"]
    return markdown(header, [[epochs, size, f"{pause:.2f}", before, during, migrant_size]])


def start_up(_: Namespace) -> str:
    """Time a whole run on alarm with no budget, before and after the kernels are compiled."""
    table = sampled("alarm")
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        seconds = [f"{run_islands(table.path)[1].seconds:.1f}" for _ in range(4)]
    return markdown(["first run, s", "second", "third", "fourth"], [seconds])
