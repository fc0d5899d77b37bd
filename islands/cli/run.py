"""Learn a Bayesian network's structure from a table, with one island on each MPI rank."""

from islands.api.learning import search_request
from islands.cli.learning import in_folder, job_parser
from islands.common.console import say
from islands.running.request import Request


def read_request(arguments: list[str]) -> Request:
    """Turn the arguments of `islands run` into a request."""
    given = job_parser("run", __doc__).read(arguments)
    resume = given.pop("resume")
    request = search_request(**given)
    if request.table is None and not resume:
        from islands.api import example

        request.table = example.sheet()
        request.verdict = example.verdict
        if not request.out:
            request.replaces = example.SOURCE  # so that the example can be run again and again
        if not given["quiet"]:
            say("No table was given, so this is the built-in example.")
    return in_folder(request, resume, given["table"] or "built-in-example")
