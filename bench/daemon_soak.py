"""The daemon's memory and descriptors over time, with processes that stay and clients that come and go.

daemon_soak.py [MINUTES]
History takes two minutes to fill, so only a run of ten or more is judged: it fails if the second half grows.
"""
import itertools
import sys
import time

from daemon_rig import Rig, running_rig
from support import Process, heading, program, wait_for

AGENTS, BUSY_AGENTS, STOCK = 96, 20, 4
REPORTS = 20
LEAST_MINUTES_TO_JUDGE = 10
MEGABYTES_OF_NOISE, DESCRIPTORS_OF_NOISE = 0.5, 4


def visit(rig: Rig, turn: int, agent: Process, other_pid: int) -> None:
    """One second's clients. Some leave in the middle of their answer."""
    rig.scrape("gzip" if turn % 2 else "identity")
    kind = turn % 6
    if kind == 0:
        rig.box.client("ps")
        rig.box.client("snapshot", "-p", other_pid)
    elif kind == 1:
        rig.box.client("pitch", "-p", agent.pid, "--all")
    elif kind == 2:
        monitor = rig.box.start(program("pitchpipe"), "monitor", "-p", other_pid, "--format", "jsonl",
                                "--counters", "System.Runtime,Demo.Meter")
        monitor.wait_for_output("counters")
        rig.dismiss(monitor)
    elif kind == 3:
        assert rig.fetch(f"/api/v1/processes/{agent.pid}/methods").status < 500
        assert rig.fetch("/api/v1/processes").status == 200
    else:
        for path in ("/metrics", "/api/v1/stream" if kind == 4 else f"/api/v1/stream?pid={agent.pid}"):
            with rig.connect(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()) as connection:
                assert connection.recv(100)


def soak(rig: Rig, minutes: float) -> list[tuple[float, int]]:
    agents = [rig.start_agent() for _ in range(AGENTS)]
    others = [each.pid for each in (*rig.start_stock(STOCK), agents[-1])]
    wait_for(lambda: rig.watched("pitchpipe") == AGENTS and rig.watched("coreclr") == len(others) - 1, "everything")
    print(f"  {AGENTS} agents, {BUSY_AGENTS} of them at work, and {len(others) - 1} .NET processes")
    print(f"  {'minute':>8}{'MB':>8}{'descriptors':>13}{'CPU %':>8}{'pushes':>8}{'lost':>6}")
    readings: list[tuple[float, int]] = []
    began, cpu_began = time.monotonic(), rig.cpu_seconds()
    for turn in itertools.count():
        for agent in agents[:BUSY_AGENTS]:
            agent.send_line()
        visit(rig, turn, agents[turn % BUSY_AGENTS], others[turn % len(others)])
        time.sleep(1)
        elapsed = time.monotonic() - began
        if elapsed >= 60 * minutes * (len(readings) + 1) / REPORTS:
            readings.append((rig.megabytes(), rig.descriptors()))
            figures = rig.own_figures()
            print(f"  {elapsed / 60:>8.1f}{readings[-1][0]:>8.2f}{readings[-1][1]:>13}"
                  f"{100 * (rig.cpu_seconds() - cpu_began) / elapsed:>8.2f}{figures['otlp_batches_sent_total']:>8.0f}"
                  f"{figures['samples_lost_total'] + figures['events_lost_total']:>6.0f}", flush=True)
        if elapsed >= 60 * minutes:
            break
    return readings


def main(minutes: float = 0.5) -> None:
    heading(f"The daemon over {minutes:g} minutes")
    with running_rig() as rig:
        readings = soak(rig, minutes)
    if minutes >= LEAST_MINUTES_TO_JUDGE:
        half, quarter = len(readings) // 2, len(readings) // 4
        megabytes, descriptors = (min(each[-quarter:]) - min(each[half - quarter:half]) for each in zip(*readings))
        print(f"  growth in the second half: {megabytes:.2f} MB and {descriptors} descriptors")
        if megabytes > MEGABYTES_OF_NOISE or descriptors > DESCRIPTORS_OF_NOISE:
            sys.exit("the daemon grows")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
