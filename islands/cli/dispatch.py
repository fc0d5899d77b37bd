"""Choose a command, and turn the way in which it ends into an exit status."""

import atexit
import gc
import importlib
import signal
from typing import NamedTuple

from islands.common.console import complain, handling_interrupts, say
from islands.common.errors import EXIT_BAD_INPUT, InputError, suggestion
from islands.common.systems import refuse_windows
from islands.version import __version__


class _Command(NamedTuple):
    """A command, which is implemented by the module of the same name in `islands.cli`.

    That module has `read_request` if the command runs on all ranks, and otherwise `main`.
    """

    purpose: str
    runs_on_all_ranks: bool = False


_COMMANDS = {
    "check": _Command("show how a table will be read"),
    "run": _Command("learn a network from a table", runs_on_all_ranks=True),
    "fit": _Command("fit a given graph, and test it"),
    "status": _Command("show a live or finished run"),
    "bootstrap": _Command("see which arcs hold across resamples", runs_on_all_ranks=True),
    "report": _Command("write a run as one HTML page"),
    "evaluate": _Command("give the log-likelihood of new rows"),
    "predict": _Command("predict a column from the rest of each row"),
    "query": _Command("give a distribution under evidence or an intervention"),
    "impute": _Command("fill in a table's missing values"),
    "forecast": _Command("forecast the next steps of a time series"),
    "factors": _Command("estimate the hidden factors in each row"),
    "effect": _Command("estimate the total effect of one variable on another"),
    "pag": _Command("tell which arcs are causal in spite of hidden causes"),
    "export": _Command("write a run's network for other tools"),
    "compare": _Command("measure the distance between two networks"),
    "score": _Command("score a given graph"),
    "sample": _Command("draw a table from a network"),
}
_EXIT_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 200_000


def _usage() -> str:
    commands = "\n".join(f"  {name:11}{command.purpose}" for name, command in _COMMANDS.items())
    return f"usage: islands COMMAND [--help] ...\n\n{commands}"


def dispatch(command: str, arguments: list[str]) -> int:
    """Run a command, and return the exit status."""
    if command in ("-h", "--help", "--version"):
        say(f"islands {__version__}" if command == "--version" else _usage())
        return 0
    try:
        if command not in _COMMANDS:
            hint = suggestion(command, _COMMANDS) or " (see `islands --help`)"
            raise InputError(f"there is no command {command!r}{hint}")
        refuse_windows()
        if _COMMANDS[command].runs_on_all_ranks:
            from islands.cli.launch import launch

            return launch(command, arguments)
        _run_alone(command, arguments)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return 0


def _run_alone(command: str, arguments: list[str]) -> None:
    from islands.running.runtime.memory import describe_shortage, is_shortage

    # The libraries make many lasting objects, and to collect them would slow a short command.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        # Python's handler would wait for a call into C to return, which can take minutes.
        with handling_interrupts(signal.SIG_DFL, instead_of=signal.default_int_handler):
            importlib.import_module(f"islands.cli.{command}").main(arguments)
    except Exception as fault:
        if is_shortage(fault) and not isinstance(fault, InputError):
            raise InputError(describe_shortage(fault)) from fault
        raise
