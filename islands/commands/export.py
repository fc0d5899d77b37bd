"""Write a run's network for other tools, in the format that the file's suffix names."""

from pathlib import Path

from islands.api import load
from islands.commands.parsing import Parser
from islands.console import say
from islands.errors import InputError


def main(arguments: list[str]) -> None:
    parser = Parser("export", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help=".bif or .xmlbif, with probabilities; .graphml; .dot; .txt for bnlearn's model string",
    )
    parsed, _ = parser.read(arguments)
    result = load(parsed.folder)
    inputs = (result.record.problem.dataset.source, parsed.folder / "columns.txt")
    if parsed.file.resolve() in (Path(name).resolve() for name in inputs):
        raise InputError(f"{parsed.file} belongs to the run; export to another file")
    written, *maps = result.export(parsed.file)
    say(f"Wrote {written}.")
    for path in maps:
        say(f"The format cannot hold some names or labels; {path} maps them.")
