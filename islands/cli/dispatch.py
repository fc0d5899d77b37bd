"""Choose a command, and turn the way in which it ends into an exit status."""

import importlib
import signal

from islands.console import complain, handling_interrupts, say
from islands.errors import EXIT_BAD_INPUT, InputError, suggestion
from islands.systems import refuse_windows
from islands.version import __version__

_COMMANDS = {
    "check": "show how a table will be read",
    "run": "learn a network from a table",
    "status": "show a live or finished run",
    "bootstrap": "see which arcs hold across resamples",
    "report": "write a run as one HTML page",
    "evaluate": "give the log-likelihood of new rows",
    "predict": "predict a column from the rest of each row",
    "export": "write a run's network for other tools",
    "compare": "measure the distance between two networks",
    "score": "score a given graph",
    "sample": "draw a table from a network",
}
_INTERRUPTED = 130


def _usage() -> str:
    commands = "\n".join(f"  {name:11}{purpose}" for name, purpose in _COMMANDS.items())
    return f"usage: islands COMMAND [--help] ...\n\n{commands}"


def dispatch(command: str, arguments: list[str]) -> int:
    if command in ("-h", "--help", "--version"):
        say(f"islands {__version__}" if command == "--version" else _usage())
        return 0
    try:
        if command not in _COMMANDS:
            hint = suggestion(command, _COMMANDS) or " (see `islands --help`)"
            raise InputError(f"there is no command {command!r}{hint}")
        refuse_windows()
        if command in ("run", "bootstrap"):
            from islands.cli.launch import launch

            return launch(command, arguments)
        _run_alone(command, arguments)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _run_alone(command: str, arguments: list[str]) -> None:
    from islands.runtime.memory import describe_shortage, is_shortage

    try:
        # Python's handler would wait for a call into C to return, which can take minutes.
        with handling_interrupts(signal.SIG_DFL, instead_of=signal.default_int_handler):
            importlib.import_module(f"islands.cli.{command}").main(arguments)
    except Exception as fault:
        if is_shortage(fault) and not isinstance(fault, InputError):
            raise InputError(describe_shortage(fault)) from fault
        raise
