"""Run Graphviz in a separate process.

It can then work while the rest of the page is made, and an interrupt can end it, whereas Python
cannot interrupt a call into C. It also hides the harmless errors that pygraphviz's wheels print.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from islands.common.errors import InputError, import_extra

_PROGRAM = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(prog=sys.argv[1], format=sys.argv[2]))
"""


@contextmanager
def drawing(dot: str, engine: str, output: str) -> Iterator[Callable[[], str]]:
    """Start drawing a DOT graph, and yield a function that waits for the result.

    `engine` is a layout program, such as dot, and `output` is a format, such as svg.
    """
    import_extra("pygraphviz", "report")
    command = [sys.executable, "-P", "-c", _PROGRAM, engine, output]
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as errors:
        source.write(dot.encode(errors="replace"))
        source.seek(0)
        with subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=errors) as job:

            def wait() -> str:
                drawn = job.communicate()[0]
                if job.returncode:
                    errors.seek(0)
                    cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise InputError(f"Graphviz ended with status {job.returncode}: {cause}")
                return drawn.decode()

            try:
                yield wait
            finally:
                job.kill()
