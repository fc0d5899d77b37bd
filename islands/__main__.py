"""The entry point for `islands COMMAND` and `python -m islands COMMAND`."""

import sys

from islands.cli.dispatch import dispatch


def main() -> int:
    """Run the command that the first argument names, and return the exit status."""
    command, *arguments = sys.argv[1:] or ["--help"]
    return dispatch(command, arguments)


if __name__ == "__main__":
    sys.exit(main())
