"""The entry point for learning: `mpirun -n 64 python -m islands.run TABLE --out DIR`."""

import sys

from islands.cli.dispatch import dispatch


def main() -> int:
    """Run `islands run` with the command line's arguments, and return the exit status."""
    return dispatch("run", sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
