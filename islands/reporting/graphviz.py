"""Graphviz, in a process of its own.

It then works while the rest of the page is made, and an interrupt can end it, which Python cannot
do to a call into C. The wheels' build also prints errors that are none.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from islands.errors import InputError, import_extra

_PROGRAM = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(prog=sys.argv[1], format=sys.argv[2]))
"""


@contextmanager
def drawing(dot: str, engine: str, output: str) -> Iterator[Callable[[], str]]:
    """Begin to draw a graph in the DOT language. Gives a function that waits for the result."""
    import_extra("pygraphviz", "report")
    command = [sys.executable, "-P", "-c", _PROGRAM, engine, output]
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as complaints:
        source.write(dot.encode(errors="replace"))
        source.seek(0)
        with subprocess.Popen(
            command, stdin=source, stdout=subprocess.PIPE, stderr=complaints
        ) as job:

            def wait() -> str:
                drawn = job.communicate()[0]
                if job.returncode:
                    complaints.seek(0)
                    cause = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise InputError(f"Graphviz ended with status {job.returncode}: {cause}")
                return drawn.decode()

            try:
                yield wait
            finally:
                job.kill()
