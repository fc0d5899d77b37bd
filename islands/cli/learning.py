"""The two commands that run on all ranks: `run` and `bootstrap`."""

from pathlib import Path

from islands import example
from islands.cli.parsing import ALL_GROUPS, Parser
from islands.console import say
from islands.errors import EXIT_UNFINISHED, InputError
from islands.runs.conduct import conduct
from islands.runs.record import FINISHED
from islands.runs.request import Request
from islands.runtime.stopping import Stopper
from islands.runtime.world import World
from islands.settings import parse_value, whole

_DESCRIPTIONS = {
    "run": "Learn a Bayesian network's structure from a table, with one island on each MPI rank.",
    "bootstrap": "Learn from resamples of a table, to see which arcs hold. "
    "--epochs is the effort for each replicate.",
}


def _parse(command: str, arguments: list[str]) -> Request | None:
    """None once help has been shown."""
    parser = Parser(command, _DESCRIPTIONS[command], *ALL_GROUPS)
    parser.usage = "[mpirun -n N] %(prog)s [TABLE] [options]"
    parser.add_argument("table", nargs="?", metavar="TABLE", help="CSV, TSV, gzip, Parquet or xlsx")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="default: runs/ and the table's name"
    )
    parser.add_argument("--resume", metavar="DIR", type=Path, help="go on with the saved settings")
    is_bootstrap = command == "bootstrap"
    if is_bootstrap:
        parser.add_argument("--replicates", metavar="B", help="resamples (default: 100)")
    try:
        parsed, given = parser.read(arguments)
    except SystemExit:
        return None
    if parsed.resume and parsed.out and parsed.resume.resolve() != parsed.out.resolve():
        raise InputError("a run goes on in its own folder: give --resume or --out, not both")
    request = Request(
        parsed.table, parsed.resume or parsed.out, given, bool(parsed.resume), is_bootstrap
    )
    if is_bootstrap and parsed.replicates is not None:
        request.replicates = parse_value("replicates", parsed.replicates, whole(1, 1_000_000))
    if request.table is None and not request.resume:
        if is_bootstrap:
            parser.error("give a TABLE")
        request.table, request.afresh = example.sheet(), request.out is None
        if not given.get("quiet"):
            say("No table was given, so this is the built-in example.")
    if request.out is None:
        name = Path(parsed.table or "built-in-example").name.removesuffix(".gz")
        request.out = Path("runs", Path(name).stem + ("-bootstrap" if is_bootstrap else ""))
    return request


def carry_out(command: str, arguments: list[str], world: World, stopper: Stopper) -> int:
    request = world.together(lambda: None if world.rank else _parse(command, arguments))
    if world.broadcast(request is None):
        return 0
    request = request or Request(None, None, {}, is_bootstrap=command == "bootstrap")
    status, record = conduct(world, stopper, request)
    if (
        record
        and record.problem.dataset.source == example.SOURCE
        and not request.given.get("quiet")
    ):
        say(example.verdict(record))
    return 0 if status == FINISHED else EXIT_UNFINISHED
