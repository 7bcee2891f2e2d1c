"""The daemon's cost as a host fills up and as processes come and go, beside the limits that it must keep.

daemon_load.py [AGENTS [DOTNET-PROCESSES [PASSING-PROCESSES]]]
It fails if a sample is lost.
"""
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from daemon_rig import PUSH_SECONDS, Rig, running_rig
from support import Sandbox, cpu_seconds, heading, program, wait_for

from daemon_client import Daemon, privileged_part

WINDOW_SECONDS = PUSH_SECONDS  # So that each window holds one push.
SCRAPES = 15
STREAM_ROUNDS = 3
AT_ONCE = 50
ALONE = "--alone"
LOSSES = ("samples_lost_total", "events_lost_total", "series_dropped_total", "otlp_batches_dropped_total")


def show(what: str, figure: float, unit: str, limit: str = "") -> None:
    print(f"    {what:<34}{figure:>10,.2f} {unit:<4}{f' (limit {limit})' if limit else ''}", flush=True)


def sample_times(rig: Rig) -> tuple[dict[int, float], float]:
    """When each agent last took a sample, and how many rounds the daemon has had, at one moment."""
    began = time.monotonic()
    with rig.connect(b"GET /metrics HTTP/1.0\r\n\r\n") as connection:
        connection.recv(1)
        asked = (began + time.monotonic()) / 2
        lines = connection.makefile().read().split("\n")
    ages = {int(line.split('"')[1]): asked - float(line.split()[-1]) for line in lines
            if line.startswith("pitchpipe_sample_age_seconds") and 'runtime="pitchpipe"' in line}
    return ages, next(float(line.split()[1]) for line in lines if line.startswith("pitchpipe_daemon_samples_total"))


def missing_samples(before: tuple[dict[int, float], float], after: tuple[dict[int, float], float],
                    only_agents: bool) -> int:
    """By the agents' own clocks, and not by the daemon's count of its losses.

    A stock runtime's rounds have no fixed rate, so with those the check is only for agents that fall silent.
    """
    seconds = [round(after[0].get(pid, then) - then) for pid, then in before[0].items()]
    silent = sum(max(0, WINDOW_SECONDS - 1 - each) for each in seconds)
    return silent + (max(0, sum(seconds) - round(after[1] - before[1])) if only_agents else 0)


def measure_listings(rig: Rig) -> None:
    def over_http() -> None:
        assert rig.fetch("/api/v1/processes").status == 200

    def in_streams() -> None:
        with rig.connect(b"GET /api/v1/stream HTTP/1.0\r\n\r\n") as page:
            top = rig.box.start(program("pitchpipe"), "top", "--format", "jsonl")
            rounds = (line for line in page.makefile("rb") if line.startswith(b"data: "))
            assert len(list(islice(rounds, STREAM_ROUNDS))) == STREAM_ROUNDS
            top.wait_for_output("\n")
            rig.dismiss(top)

    listings: dict[str, Callable[[], object]] = {
        "a list over HTTP": over_http, "pitchpipe ps": lambda: rig.box.client("ps"), "the page and top": in_streams}
    for name, listing in listings.items():
        rig.forget_peaks()
        listing()
        show(f"memory, peak in {name}", rig.megabytes("VmHWM"), "MB", "32")


def measure(rig: Rig, title: str, only_agents: bool = True) -> int:
    """Returns how many samples were lost."""
    rig.wait_until_settled()
    rig.forget_peaks()
    retried = rig.own_figures()["stream_errors_total"]
    before, began = sample_times(rig), rig.cpu_seconds()
    time.sleep(WINDOW_SECONDS)
    used, after = rig.cpu_seconds() - began, sample_times(rig)
    print(f"  {title}")
    show("CPU, of one core", 100 * used / WINDOW_SECONDS, "%", "3")
    for encoding, name in (("identity", "scrape"), ("gzip", "scrape with gzip")):
        began = rig.cpu_seconds()
        scrapes = [rig.scrape(encoding) for _ in range(SCRAPES)]
        show(name, 1000 * statistics.median(seconds for seconds, _ in scrapes), "ms", "20")
        show("  the daemon's CPU for it", 1000 * (rig.cpu_seconds() - began) / SCRAPES, "ms")
        show("  its size", scrapes[-1][1] / 1e6, "MB")
    show("memory", rig.megabytes(), "MB", "32")
    show("memory, peak in pushes and scrapes", rig.megabytes("VmHWM"), "MB", "32")
    figures = rig.own_figures()
    losses = {"missing": missing_samples(before, after, only_agents), **{name: int(figures[name]) for name in LOSSES}}
    losses["streams broken"] = int(figures["stream_errors_total"] - retried)
    lost = sum(losses.values())
    show("samples and events lost", lost, "", f"0: {losses}" if lost else "0")
    show("attaches retried until then", retried, "")
    measure_listings(rig)
    show("memory after those", rig.megabytes(), "MB", "32")
    assert figures["otlp_batches_sent_total"] or not after[0], "nothing was pushed"
    return lost


def seconds_to_show_up(daemon: Daemon, box: Sandbox) -> float:
    """From just before a program is started until the daemon has its first values."""
    began = time.perf_counter()
    process = box.start(program("examples/counters-only"))
    while (reply := daemon.fetch(f"/api/v1/processes/{process.pid}")).status != 200 or not reply.json()["counters"]:
        assert time.perf_counter() - began < 60, "a new process did not show up"
        time.sleep(0.01)
    seconds = time.perf_counter() - began
    process.stop()
    return seconds


def slowest_to_show_up(daemon: Daemon, box: Sandbox) -> float:
    return max(seconds_to_show_up(daemon, box) for _ in range(10))


def fill(rig: Rig, agents: int, stock: int) -> int:
    lost = measure(rig, "nothing to watch")
    started = 0
    for count in (agents // 10, agents):
        began = rig.cpu_seconds()
        for first in range(started, count, AT_ONCE):
            for worker in [rig.start_agent() for _ in range(min(AT_ONCE, count - first))]:
                worker.wait_for_output("done")
        wait_for(lambda: rig.watched("pitchpipe") == count, "every agent")
        rig.wait_until_settled()
        attach_seconds, started = (rig.cpu_seconds() - began) / max(count - started, 1), count
        starting_peak = rig.megabytes("VmHWM")
        lost += measure(rig, f"{count} agents")
        show("memory, peak as they started", starting_peak, "MB", "32")
        show("CPU for each as they started", 1000 * attach_seconds, "ms")
    if rig.start_stock(stock):
        wait_for(lambda: rig.watched("coreclr") == stock, "every .NET process")
        lost += measure(rig, f"{agents} agents and {stock} .NET processes with GC events and EventCounters", False)
    show("a new process shows up, at worst", slowest_to_show_up(rig, rig.box), "s", "1")
    for line, times in Counter(re.sub(r"\d+", "N", rig.process.error_output()).splitlines()[1:]).most_common(3):
        print(f"    logged {times} times: {line}")
    return lost


def churn(rig: Rig, total: int, at_once: int = AT_ONCE) -> None:
    for passed in range(at_once, total + 1, at_once):
        group = [rig.box.start(program("examples/counters-only")) for _ in range(at_once)]
        wait_for(lambda: rig.watched("pitchpipe") == at_once, "a group to be found")
        rig.dismiss(*group)
        wait_for(lambda: not rig.watched("pitchpipe"), "a group to be forgotten")
        if passed in (total // 5 // at_once * at_once, total):
            rig.wait_until_settled()
            print(f"  after {passed} processes have come and gone")
            show("memory", rig.megabytes(), "MB")
            show("descriptors", rig.descriptors(), "")


def alone() -> None:
    """Runs as the first process of a pid namespace, so a daemon that looks everywhere finds only what this starts."""
    with Sandbox() as box:
        del box.env["PITCHPIPE_SCAN_DIR"]
        daemon = Daemon(box)
        time.sleep(2)
        parts = (daemon.process.pid, privileged_part(daemon.process))
        began = sum(map(cpu_seconds, parts))
        time.sleep(WINDOW_SECONDS)
        print(json.dumps([100 * (sum(map(cpu_seconds, parts)) - began) / WINDOW_SECONDS,
                          slowest_to_show_up(daemon, box)]))


def without_scan_directory() -> None:
    print("  nothing to watch and no scan directory, in private pid and mount namespaces")
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    refusal = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if refusal.returncode:
        print(f"    skipped: {refusal.stderr.strip()}")
        return
    percent, seconds = json.loads(subprocess.check_output([*unshare, sys.executable, __file__, ALONE]))
    show("CPU, of one core", 1000 * percent, "thousandths of 1%")
    show("a new process shows up, at worst", seconds, "s", "1")


def main(agents: int = 1000, stock: int = 20, passing: int = 10000) -> None:
    heading(f"The daemon under load, sampling each second and pushing every {PUSH_SECONDS} s")
    without_scan_directory()
    lost = 0
    if agents:
        with running_rig() as rig:
            lost = fill(rig, agents, stock)
    with running_rig() as rig:
        churn(rig, passing)
    if lost:
        sys.exit("samples were lost")


if __name__ == "__main__":
    if sys.argv[1:] == [ALONE]:
        assert os.getpid() == 1, "not in a pid namespace of its own"
        alone()
    else:
        main(*map(int, sys.argv[1:]))
