"""`islands COMMAND`, or `python -m islands COMMAND`."""

import sys

from islands.cli.dispatch import dispatch


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    return dispatch(command, arguments)


if __name__ == "__main__":
    sys.exit(main())
