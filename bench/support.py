"""What the benchmarks share: the test harness, repeated measurement and one layout for results."""
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from harness import (BUILD, ROOT, WORKLOADS, Process, Sandbox, compile_cs, compile_text, phases, program,  # noqa: E402
                     wait_for, workload)

__all__ = ["BUILD", "ROOT", "WORKLOADS", "Process", "Sandbox", "compile_cs", "compile_text", "phases", "program",
           "wait_for", "workload", "seconds", "medians", "cpu_seconds", "status_bytes", "heading", "compare"]


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(contenders: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, float]:
    """Measures the contenders in turn, so that a change in the machine's load falls on all of them."""
    results = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(result[name] for result in results) for name in contenders}


def cpu_seconds(pid: int) -> float:
    """User and system time of a live process, its ended threads included."""
    process_clock = (~pid << 3) | 2  # What clock_getcpuclockid() returns.
    return time.clock_gettime(process_clock)


def status_bytes(pid: int, field: str = "VmRSS") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def heading(title: str) -> None:
    print(f"\n{title} ({os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f})")


def compare(what: str, unit: str, figures: Mapping[str, float], higher_is_better: bool = False) -> None:
    """Prints the first figure, which is ours, and how many times better it is than each of the others."""
    (our_name, ours), *peers = figures.items()
    print(f"  {what}\n    {our_name:<28}{ours:>14,.3f} {unit}")
    for name, theirs in peers:
        better, worse = (ours, theirs) if higher_is_better else (theirs, ours)
        ratio = f"{better / worse:.2f}x" if worse else "no ratio"
        print(f"    {name:<28}{theirs:>14,.3f} {unit:<8} ours: {ratio}")
