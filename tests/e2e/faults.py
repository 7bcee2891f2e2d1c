"""What the tests of faults share."""
import os
import sys
from pathlib import Path

import pytest

import victim
from daemon_client import descriptors, parse_samples
from harness import program, wait_for

METHODS = "dotnet_jit_compiled_methods_total"
JOBS = "example_queue_jobs_done_total"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount, or act as another user")


def example():
    return program("examples/counters-only"), 600


def start_victim(box, step, fate, wrapper=(), env=None):
    return box.start(*wrapper, sys.executable, "-S", victim.__file__, step, fate, *example(), env=env)


def pid_of(process):
    """As the victim itself knows it."""
    return int(process.wait_until(lambda: process.output().split("\n")[:-1], "listening")[0])


def listed(daemon):
    return {each["pid"]: each for each in daemon.fetch("/api/v1/processes").json()}


def exported(daemon, name):
    """A family's values, by pid and name."""
    return {(int(labels["pid"]), labels["process"]): value
            for found, labels, value in parse_samples(daemon.fetch("/metrics").body.decode()) if found == name}


def at_rest(pid):
    """A process's descriptors, without those that it holds only for a moment."""
    return min(descriptors(pid) for _ in range(20))


def wait_for_descriptors(counts):
    wait_for(lambda: all(descriptors(pid) <= count for pid, count in counts.items()), "descriptors to be closed")


def thread_names(pid):
    names = []
    for path in Path(f"/proc/{pid}/task").glob("*/comm"):
        try:
            names.append(path.read_text().strip())
        except OSError:
            pass
    return names


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
