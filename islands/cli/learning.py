"""The two commands that run on all ranks: `run` and `bootstrap`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from islands.api.learning import bootstrap_request, search_request
from islands.cli.parsing import Parser
from islands.console import say
from islands.errors import EXIT_UNFINISHED, InputError
from islands.runs.job import run_job
from islands.runs.request import Request
from islands.runtime.progress import FINISHED
from islands.runtime.stopping import Stopper
from islands.runtime.world import World
from islands.tasks.options import PARTS


def _parser(command: str, description: str) -> Parser:
    parser = Parser(command, description, *PARTS)
    parser.usage = "[mpirun -n N] %(prog)s [TABLE] [options]"
    parser.add_argument("table", nargs="?", metavar="TABLE", help="CSV, TSV, gzip, Parquet or xlsx")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="default: runs/ and the table's name"
    )
    parser.add_argument("--resume", metavar="DIR", type=Path, help="go on with the saved settings")
    return parser


def _in_folder(request: Request, resume: Path | None, name: str, suffix: str = "") -> Request:
    if resume and request.out and resume.resolve() != request.out.resolve():
        raise InputError("a run goes on in its own folder: give --resume or --out, not both")
    usual = Path("runs", Path(Path(name).name.removesuffix(".gz")).stem + suffix)
    return replace(request, out=resume or request.out or usual, resume=bool(resume))


def _run(arguments: list[str]) -> Request:
    purpose = "Learn a Bayesian network's structure from a table, with one island on each MPI rank."
    given = _parser("run", purpose).read(arguments)
    resume, name = given.pop("resume"), given["table"] or "built-in-example"
    request = search_request(**given)
    if request.table is None and not resume:
        from islands.api import example

        request.table, request.replaces = example.sheet(), None if request.out else example.SOURCE
        request.verdict = example.verdict
        if not given["quiet"]:
            say("No table was given, so this is the built-in example.")
    return _in_folder(request, resume, name)


def _bootstrap(arguments: list[str]) -> Request:
    parser = _parser(
        "bootstrap",
        "Learn from resamples of a table, to see which arcs hold. "
        "--epochs is the effort for each replicate.",
    )
    parser.add_argument("--replicates", metavar="B", help="resamples (default: 100)")
    parser.add_argument(
        "--threshold", metavar="X", help="the strength that the consensus needs (default: 0.5)"
    )
    given = parser.read(arguments)
    resume = given.pop("resume")
    if not (resume or given["table"]):
        parser.error("give a TABLE")
    return _in_folder(bootstrap_request(**given), resume, given["table"] or "", "-bootstrap")


def carry_out(command: str, arguments: list[str], world: World, stopper: Stopper) -> int:
    ask = partial({"run": _run, "bootstrap": _bootstrap}[command], arguments)
    try:
        record = run_job(world, stopper, ask)
    except SystemExit:  # help has been shown
        return 0
    return 0 if record.progress.status == FINISHED else EXIT_UNFINISHED
