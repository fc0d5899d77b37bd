"""Run a command with a time limit, and print its peak memory in MB: peak.py SECONDS COMMAND...

A child's peak starts at its parent's size, so it has to be started by a small process like this.
"""

import resource
import subprocess
import sys

TIMED_OUT = 124

if __name__ == "__main__":
    try:
        status = subprocess.run(sys.argv[2:], timeout=float(sys.argv[1])).returncode
    except subprocess.TimeoutExpired:
        status = TIMED_OUT
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
    sys.exit(status)
