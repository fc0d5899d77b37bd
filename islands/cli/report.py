"""Write a run as report.html, one file that needs no network."""

from pathlib import Path

from islands.api import load
from islands.cli.parsing import Parser
from islands.console import say
from islands.errors import InputError
from islands.files import write_text
from islands.report.page import render
from islands.search.warm_up import prepare, scoring_kernels


def main(arguments: list[str]) -> None:
    parser = Parser("report", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run or a bootstrap")
    parser.add_argument(
        "--bootstrap", metavar="DIR", type=Path, help="a bootstrap of the same table, for strengths"
    )
    parsed, _ = parser.read(arguments)
    result = bootstrap = load(parsed.folder)
    if parsed.bootstrap:
        bootstrap = load(parsed.bootstrap)
        if bootstrap.record.replicates is None:
            raise InputError(f"{parsed.bootstrap} holds a run, not a bootstrap")
        if bootstrap.record.problem.dataset.digest != result.record.problem.dataset.digest:
            raise InputError(
                f"{parsed.bootstrap} is a bootstrap of other data than {parsed.folder}"
            )
    prepare(scoring_kernels, quiet=False)
    path = parsed.folder / "report.html"
    write_text(path, render(result, bootstrap.strength))
    say(f"Wrote {path}.")
