#!/usr/bin/python3
"""What eBPF costs a watched process, an unwatched one, and each context switch while the scheduler is traced."""
import json
import os
from collections.abc import Callable

from support import Sandbox, compare, heading, medians, program, wait_for, workload
from suspender import Suspender, bpf_obstacle, compile_c

COLLECTIONS = 2000


def await_tracing(box: Sandbox, pid: int) -> None:
    wait_for(lambda: "Source: eBPF" in box.client("pauses", "-p", pid).stdout, "the probes")


def with_daemon(ebpf: str, measure: Callable[[Sandbox, bool], float]) -> Callable[[], float]:
    def run() -> float:
        with Sandbox() as box:
            box.start_daemon(f"--ebpf={ebpf}")
            return measure(box, ebpf == "yes")
    return run


def allocating(box: Sandbox, _: bool) -> float:
    app = box.start(program("pitchpipe-run"), workload("trees"))
    usage = os.wait4(app.pid, 0)[2]
    return 1e3 * float(usage.ru_utime + usage.ru_stime)


def collections_of_trees() -> int:
    with Sandbox() as box:
        box.run_managed("--stats", "stats.json", workload("trees"))
        return int(json.loads((box.dir / "stats.json").read_text())["counters"]["gen-2-gc-count"])


def collecting(box: Sandbox, traced: bool) -> float:
    suspender = Suspender(box)
    if traced:
        await_tracing(box, suspender.pid)
    suspender.collect(10)
    began = thread_seconds(suspender.pid)
    suspender.collect(COLLECTIONS)
    return 1e6 * (thread_seconds(suspender.pid) - began) / COLLECTIONS


def thread_seconds(pid: int) -> float:
    """CPU time of the main thread alone, since the others spin."""
    with open(f"/proc/{pid}/task/{pid}/schedstat") as figures:
        return int(figures.read().split()[0]) / 1e9


def switching(follow: bool) -> Callable[[Sandbox, bool], float]:
    def measure(box: Sandbox, traced: bool) -> float:
        switches = compile_c(box, "context_switches")
        agent = Suspender(box)
        if traced:
            await_tracing(box, agent.pid)
        if follow:
            box.start(program("pitchpipe"), "pauses", "-p", agent.pid, "--follow").wait_for_output("TO STOP")
        return float(box.run(switches).stdout)
    return measure


def main() -> None:
    heading("The cost of eBPF")
    if bpf_obstacle():
        print(f"  skipped: {bpf_obstacle()}")
        return
    run = medians({"with probes": with_daemon("yes", allocating), "without": with_daemon("no", allocating)}, 9)
    compare("CPU time of a watched process that allocates (trees)", "ms", run)
    each = medians({"with probes": with_daemon("yes", collecting), "without": with_daemon("no", collecting)})
    compare("CPU time of the thread that asks for an empty collection, beside two busy threads", "us", each)
    # The probes' share of a whole run is far below the noise between runs, so it is also worked out.
    count = collections_of_trees()
    share = count * (each["with probes"] - each["without"]) / 1e3 / run["without"]
    print(f"    at that cost, the {count} collections of trees add {share:.3%} to its run")
    figures = medians({"default settings": with_daemon("yes", switching(False)),
                       "no eBPF": with_daemon("no", switching(False)),
                       "scheduler hooks on": with_daemon("yes", switching(True))}, 9)
    compare("A context switch in an unwatched process", "ns", figures)
    print(f"    the hooks add {figures['scheduler hooks on'] - figures['no eBPF']:.0f} ns to a switch and its wake-up")


if __name__ == "__main__":
    main()
