"""The project as it is handed over: its wheel and its scripts."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bncore
from support import ROOT, execute, python_command


def test_the_wheel_has_every_file_and_runs_beside_a_users_core_module(table):
    for name in ("islands", "core"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    sources = [p for name in ("islands", "core") for p in Path("source", name).rglob("*.*")]
    built = execute(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "./source"]
    )
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        wheel.extractall("installed")
    assert packed == {str(path.relative_to("source")).removeprefix("core/") for path in sources}
    Path("core.py").write_text("raise SystemExit('the wrong core')")
    done = execute(
        python_command("-m", "islands", "check", table),
        env=os.environ | {"PYTHONPATH": "installed"},
    )
    assert "10 variables" in done.stdout


def script(name, *arguments, ranks=None):
    command = python_command("-m", f"scripts.{name}", *arguments, ranks=ranks)
    core = Path(bncore.__file__).parents[1]  # the one whose kernels are compiled already
    done = execute(command, env=os.environ | {"PYTHONPATH": f"{ROOT}:{core}"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_papers_experiments_in_their_quick_form():
    script("papers", "--quick", ranks=2)
    assert Path("papers/eda_mutation.md").read_text().count("±") == 9 * (8 + 7 + 3)
    rows = Path("papers/water_cycle.md").read_text().splitlines()
    assert len(rows) == 2 + 8
    assert all("2 of 2" in row for row in rows if "asia" in row and "local search" in row)


def test_the_benchmark_on_one_small_network():
    script(
        "benchmark",
        "--names",
        "asia",
        "--seconds",
        0.3,
        "--seeds",
        1,
        "--jobs",
        2,
        "--parts",
        "race",
    )
    row = next(line for line in Path("bench/results.md").read_text().splitlines() if "asia" in line)
    leads = re.findall(r"\| ([-+][\d,]+) (?=\|)", row)[1:]
    assert len(leads) >= 2
    assert all(float(lead.replace(",", "")) >= 0 for lead in leads)
    assert Path("bench/score-against-time.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("compiled_for_regressions")
def test_the_benchmark_on_a_known_graph_with_a_cycle():
    """Every solver finds a → c ← b and c → d. The true graph also has the arcs d → a and e → a."""
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, 1000))
    c += a + b
    Path("own").mkdir()
    pd.DataFrame({"a": a, "b": b, "c": c, "d": c + d, "e": e}).to_csv("own/loop.csv", index=False)
    Path("own/loop.true.csv").write_text("from,to\na,c\nb,c\nc,d\nd,a\ne,a\n")
    printed = script("benchmark", "--tables", "own", "--names", "loop", "--seconds", 1)
    row = next(line for line in printed.splitlines() if line.startswith("| loop | 5 |"))
    assert row.count("| 0.75; 2;") >= 2
