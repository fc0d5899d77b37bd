"""A stand-in for OpenPBS's qsub, qstat and server, with the habits that break a resubmission.

Its site has one execution queue, which takes jobs only from routing queues, and a hook that sets a
read-only resource. Each accepted job is a file, job-N.json, in the working directory.
"""

import getopt
import json
import os
import re
import shlex
import sys
from pathlib import Path

ROUTING_QUEUES = ("default", "long")
CHUNK_RESOURCES = {"ncpus", "mem", "mpiprocs"}
READ_ONLY = {"nodect": "1", "charge_rate": "2"}
ATTRIBUTES = {
    "-A": "Account_Name",
    "-j": "Join_Path",
    "-m": "Mail_Points",
    "-M": "Mail_Users",
    "-N": "Job_Name",
    "-P": "project",
    "-q": "queue",
}
OPTIONS = "A:j:l:m:M:N:P:q:v:VW:"


def delivered(environment):
    """What a job gets of qsub -V's variables, which travel as one list with commas between."""
    # qsub escapes quotes, commas and backslashes, except a backslash that precedes a comma.
    listed = ",".join(
        name + "=" + re.sub(r"""(['",]|\\(?!,))""", r"\\\1", value)
        for name, value in environment.items()
        if not name.startswith("PBS_O_")
    )
    entries = re.findall(r"(?:\\.|[^,])+", listed, re.DOTALL)
    unescaped = (re.sub(r"""\\(['",\\])""", r"\1", entry).strip() for entry in entries)
    return dict(entry.split("=", 1) for entry in unescaped if "=" in entry)


def resource_list(text):
    """The resources of one -l option. A value with a comma must be in quotes."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace = ","
    lexer.whitespace_split = True
    return dict(item.split("=", 1) for item in lexer)


def add_derived_resources(resources):
    if "select" not in resources:
        chunk = (f"{name}={resources[name]}" for name in sorted(CHUNK_RESOURCES & {*resources}))
        resources["select"] = ":".join(("1", *chunk))
    elif CHUNK_RESOURCES & {*resources}:
        sys.exit('qsub: "-lresource=" cannot be used with "select" or "place"')
    if READ_ONLY.keys() & resources.keys():
        sys.exit("qsub: Cannot set attribute, read only or insufficient permission")
    resources |= dict(re.findall(r":(\w+)=([^:]+)", resources["select"])) | READ_ONLY
    resources.setdefault("place", "free")


def qsub(arguments):
    given, (script,) = getopt.getopt(arguments, OPTIONS)
    text = Path(script).read_text()
    directives, _ = getopt.getopt(" ".join(re.findall("(?m)^#PBS (.*)", text)).split(), OPTIONS)
    attributes = {"queue": "default", "project": "_pbs_project_default", "Mail_Points": "a"}
    resources = {}
    environment = {}
    for option, value in (*directives, *given):
        if option == "-l":
            resources |= resource_list(value)
        elif option == "-W":
            attributes |= resource_list(value)
        elif option == "-V":
            environment |= delivered(os.environ)
        elif option == "-v":
            environment |= resource_list(value)
        else:
            attributes[ATTRIBUTES[option]] = value
    if attributes["queue"] not in ROUTING_QUEUES:
        sys.exit("qsub: Access to queue is denied")
    add_derived_resources(resources)
    job_id = f"job-{len(list(Path().glob('job-*.json'))) + 1}"
    environment |= {
        "PBS_JOBID": job_id,
        "PBS_O_QUEUE": attributes["queue"],
        "PBS_O_WORKDIR": str(Path.cwd()),
    }
    attributes |= {f"Resource_List.{name}": value for name, value in resources.items()}
    attributes |= {"queue": "execution", "Submit_arguments": " ".join(arguments)}
    job = {"script": text, "attributes": attributes, "environment": environment}
    Path(f"{job_id}.json").write_text(json.dumps(job))


def qstat(arguments):
    """Print a job's attributes, as qstat -f does: a long line goes on after a tab."""
    job = json.loads(Path(f"{arguments[-1]}.json").read_text())
    print(f"Job Id: {arguments[-1]}")
    for name, value in job["attributes"].items():
        print("\n\t".join(re.findall(".{1,78}", f"    {name} = {value}")))


if __name__ == "__main__":
    {"qsub": qsub, "qstat": qstat}[sys.argv[1]](sys.argv[2:])
