"""Simulated hosts for MPICH: network namespaces that talk over TCP through a private bridge."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support import MPIRUN, execute

_SUBNET = "10.213.0"


def _ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout


class Hosts:
    """A context manager that creates hosts numbered from 1, and removes them afterwards."""

    def __init__(self, n_hosts, folder):
        self._numbers = range(1, n_hosts + 1)
        self._folder = folder
        self._prefix = f"islands-{os.getpid()}"
        self._made = []
        self._shell = folder / "remote-shell"

    def __enter__(self):
        if not MPIRUN or "HYDRA" not in execute([MPIRUN, "--version"]).stdout:
            pytest.skip("needs MPICH's mpirun")
        try:
            self._build()
        except (OSError, subprocess.CalledProcessError):
            self.__exit__()
            pytest.skip("network namespaces cannot be made here")
        return self

    def _add(self, name):
        _ip(f"netns add {self._prefix}-{name}")
        self._made.append(f"{self._prefix}-{name}")
        return self._made[-1]

    def _build(self):
        switch = self._add("switch")
        _ip(f"-n {switch} link add name hub up type bridge")
        for number in self._numbers:
            host = self._add(number)
            _ip(f"-n {switch} link add to{number} type veth peer name eth0 netns {host}")
            _ip(f"-n {switch} link set to{number} master hub up")
            _ip(f"-n {host} address add {_SUBNET}.{number}/24 dev eth0")
            for device in ("lo", "eth0"):
                _ip(f"-n {host} link set {device} up")
            self.set_environment(number)
        self._shell.write_text(
            f"""#!/bin/bash
number=${{1##*.}}; shift
exec ip netns exec {self._prefix}-$number unshare --uts --ipc --mount bash -ec "
  hostname node$number; mount -t tmpfs none /dev/shm; . {self._folder}/env$number; exec $*"
"""
        )
        self._shell.chmod(0o755)
        subprocess.run([self._shell, "1", "true"], check=True, capture_output=True)

    def set_environment(self, number, **variables):
        """Set the environment variables of the processes on one host."""
        variables |= {"FI_PROVIDER": "tcp", "UCX_TLS": "tcp,self"}
        lines = (f"export {name}={value}\n" for name, value in variables.items())
        Path(self._folder, f"env{number}").write_text("".join(lines))

    def python_command(self, *arguments):
        """Return the command that runs Python with one rank on each host."""
        addresses = [f"{_SUBNET}.{number}" for number in self._numbers]
        launcher = [MPIRUN, "-launcher", "rsh", "-launcher-exec", self._shell, "-iface", "eth0"]
        ranks = ["-hosts", ",".join(addresses), "-n", len(addresses)]
        words = [self._shell, addresses[0], *launcher, *ranks, sys.executable, *arguments]
        return list(map(str, words))

    def cut_off(self, number):
        """Take down a host's network link, as if its cable were pulled."""
        _ip(f"-n {self._prefix}-switch link set to{number} down")

    def __exit__(self, *_):
        for namespace in self._made:
            for process in _ip(f"netns pids {namespace}").split():
                with suppress(ProcessLookupError):
                    os.kill(int(process), signal.SIGKILL)
            _ip(f"netns delete {namespace}")
