"""What the commands that run on all ranks have in common."""

import importlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from islands.cli.parsing import CommandParser
from islands.common.errors import EXIT_UNFINISHED, InputError
from islands.learning.options import PARTS
from islands.running.job import run_job
from islands.running.request import Request
from islands.running.runtime.progress import FINISHED
from islands.running.runtime.stopping import Stopper
from islands.running.runtime.world import World


def job_parser(command: str, description: str | None) -> CommandParser:
    """Return a parser for a table, a folder and all the options of a run."""
    parser = CommandParser(command, description, *PARTS)
    parser.usage = "[mpirun -n N] %(prog)s [TABLE] [options]"
    parser.add_argument("table", nargs="?", metavar="TABLE", help="CSV, TSV, gzip, Parquet or xlsx")
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="the run's folder (default: runs/ and the table's name)",
    )
    parser.add_argument(
        "--resume", metavar="DIR", type=Path, help="continue the run in DIR with its saved settings"
    )
    return parser


def default_folder(table: str, suffix: str) -> Path:
    """Return the folder that is named after a table's file and a suffix."""
    return Path("runs", Path(Path(table).name.removesuffix(".gz")).stem + suffix)


def in_folder(request: Request, resume: Path | None, table: str, suffix: str = "") -> Request:
    """Return the request with its folder set. The default is named after `table` and `suffix`."""
    if resume and request.out and resume.resolve() != request.out.resolve():
        raise InputError("a run goes on in its own folder: give --resume or --out, not both")
    default = default_folder(table, suffix)
    return replace(request, out=resume or request.out or default, resume=bool(resume))


def carry_out(command: str, arguments: list[str], world: World, stopper: Stopper) -> int:
    """Run the job that the command's module reads from `arguments`, and return its exit status."""
    read_request = importlib.import_module(f"islands.cli.{command}").read_request
    try:
        record = run_job(world, stopper, partial(read_request, arguments))
    except SystemExit:  # argparse has shown the help
        return 0
    return 0 if record.progress.status == FINISHED else EXIT_UNFINISHED
