"""The daemon's cost as a host fills up and as processes come and go, beside the limits that it must keep.

daemon_load.py [AGENTS [DOTNET-PROCESSES [PASSING-PROCESSES]]]
"""
import resource
import statistics
import sys
import time

from support import Sandbox, compile_text, cpu_seconds, heading, program, seconds, status_bytes, wait_for

import stock_dotnet
from daemon_client import WORKER, Daemon, descriptors, privileged_part

WINDOW_SECONDS = 10


def show(what: str, figure: float, unit: str, limit: str = "") -> None:
    print(f"    {what:<34}{figure:>10,.2f} {unit:<4}{f' (limit {limit})' if limit else ''}", flush=True)


def watched(daemon: Daemon, runtime: str) -> int:
    return int(daemon.metric("pitchpipe_processes", runtime=runtime) or 0)


def scrape_ms(daemon: Daemon, encoding: str) -> float:
    return 1000 * statistics.median(seconds(lambda: daemon.fetch("/metrics", headers={"Accept-Encoding": encoding}))
                                    for _ in range(9))


def measure(daemon: Daemon, title: str) -> None:
    """Both of the daemon's processes count."""
    parts = (daemon.process.pid, privileged_part(daemon.process))
    time.sleep(2)
    began = sum(map(cpu_seconds, parts))
    time.sleep(WINDOW_SECONDS)
    print(f"  {title}")
    show("CPU, of one core", 100 * (sum(map(cpu_seconds, parts)) - began) / WINDOW_SECONDS, "%", "3")
    show("scrape", scrape_ms(daemon, "identity"), "ms", "20")
    show("scrape with gzip", scrape_ms(daemon, "gzip"), "ms", "20")
    show("scrape size", len(daemon.fetch("/metrics").body) / 1e6, "MB")
    show("memory", sum(map(status_bytes, parts)) / 1e6, "MB", "32")
    show("peak memory of the main process", status_bytes(parts[0], "VmHWM") / 1e6, "MB")
    show("samples and events lost", sum(daemon.health(name) or 0 for name in ("samples_lost", "events_lost")), "", "0")


def fill(box: Sandbox, agents: int, stock: int) -> None:
    config = box.dir / "pitchpiped.conf"
    config.write_text("[process runtime:coreclr]\ncounters = System.Runtime\ngc-events = yes\n")
    daemon = Daemon(box, "--config", config)
    measure(daemon, "nothing to watch")
    dotnet = stock_dotnet.runtime()
    for count in (agents // 10, agents):
        for _ in range(count - watched(daemon, "pitchpipe")):
            worker = box.start(program("pitchpipe-run"), compile_text("worker", WORKER))
        worker.wait_for_output("done")
        wait_for(lambda: watched(daemon, "pitchpipe") == count, "every agent")
        measure(daemon, f"{count} agents")
    if dotnet and stock:
        for _ in range(stock):
            stock_dotnet.Target.start(box, dotnet, "threads=0", "jit=1", "gc=1", "ticks=1")
        wait_for(lambda: watched(daemon, "coreclr") == stock, "every .NET process")
        measure(daemon, f"{agents} agents and {stock} .NET processes with GC events and EventCounters")


def churn(box: Sandbox, total: int, at_once: int = 50) -> None:
    daemon = Daemon(box)
    parts = (daemon.process.pid, privileged_part(daemon.process))
    for passed in range(at_once, total + 1, at_once):
        group = [box.start(program("examples/counters-only")) for _ in range(at_once)]
        wait_for(lambda: watched(daemon, "pitchpipe") == at_once, "a group to be found")
        for process in group:
            process.terminate()
        for process in group:
            process.communicate()
            box.processes.remove(process)
        wait_for(lambda: not watched(daemon, "pitchpipe"), "a group to be forgotten")
        if passed in (2 * at_once, total):
            print(f"  after {passed} processes have come and gone")
            show("memory", sum(map(status_bytes, parts)) / 1e6, "MB")
            show("descriptors", sum(map(descriptors, parts)), "")


def main(agents: int = 1000, stock: int = 20, passing: int = 10000) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    heading("The daemon under load, at an interval of 1 s")
    if agents:
        with Sandbox() as box:
            fill(box, agents, stock)
    with Sandbox() as box:
        churn(box, passing)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
