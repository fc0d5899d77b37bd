"""`islands COMMAND`, or `python -m islands COMMAND`."""

import importlib
import sys

from islands.cli.launch import launch
from islands.console import complain, say
from islands.errors import EXIT_BAD_INPUT, InputError, suggestion
from islands.version import __version__

_COMMANDS = {
    "check": "show how a table will be read",
    "run": "learn a network from a table",
    "status": "show a live or finished run",
    "bootstrap": "see which arcs hold across resamples",
    "report": "write a run as one HTML page",
    "export": "write a run's network for other tools",
    "compare": "measure the distance between two networks",
    "score": "score a given graph",
    "sample": "draw a table from a network",
}
_INTERRUPTED = 130


def _usage() -> str:
    commands = "\n".join(f"  {name:11}{purpose}" for name, purpose in _COMMANDS.items())
    return f"usage: islands COMMAND [--help] ...\n\n{commands}"


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help", "--version"):
        say(f"islands {__version__}" if command == "--version" else _usage())
        return 0
    if command in ("run", "bootstrap"):
        return launch(command, arguments)
    try:
        if command not in _COMMANDS:
            hint = suggestion(command, _COMMANDS) or " (see `islands --help`)"
            raise InputError(f"there is no command {command!r}{hint}")
        importlib.import_module(f"islands.cli.{command}").main(arguments)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
