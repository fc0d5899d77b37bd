"""The main job: `mpirun -n 64 python -m islands.run TABLE --out DIR`."""

import sys

from islands.cli.dispatch import dispatch


def main() -> int:
    return dispatch("run", sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
