"""Learn from resamples of a table, to see which arcs hold. --epochs applies to each replicate."""

from islands.api.learning import bootstrap_request
from islands.cli.learning import in_folder, job_parser
from islands.running.request import Request


def read_request(arguments: list[str]) -> Request:
    """Turn the arguments of `islands bootstrap` into a request."""
    parser = job_parser("bootstrap", __doc__)
    parser.add_argument("--replicates", metavar="B", help="the number of resamples (default: 100)")
    parser.add_argument(
        "--threshold",
        metavar="X",
        help="the strength that a pair must exceed to be in the consensus (default: 0.5)",
    )
    given = parser.read(arguments)
    resume = given.pop("resume")
    if not (resume or given["table"]):
        parser.error("give a TABLE")
    return in_folder(bootstrap_request(**given), resume, given["table"] or "", "-bootstrap")
