"""What pitching saves and what it costs, against the same build with no budget.

usage: pitching.py [budget] [compiler] [pause] [dynamic] [soak=SECONDS]
Memory is the kernel's figure: the blocks of the code heaps' file, and for the process its private pages too.
"""
import json
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from support import (ROOT, WORKLOADS, Process, Sandbox, compare, compile_cs, cpu_seconds, heading, phases, program,
                     status_bytes, wait_for)

import churn
import stock_dotnet

MCS = Path("/usr/lib/mono/4.5/mcs.exe")
KB = 1024
MOST_CPU_SECONDS = 300  # For one run of the compiler, which thrashes in the smallest budgets.


@dataclass
class Sample:
    cpu: float
    code: int
    process: int

    @classmethod
    def of(cls, pid: int) -> "Sample":
        code = churn.code_bytes(pid)
        return cls(cpu_seconds(pid), code, code + status_bytes(pid, "RssAnon"))


@dataclass
class Run:
    wall: float = 0
    cpu: float = 0
    output: str = ""
    counters: dict[str, float] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)


def run(box: Sandbox, *arguments: object, every: float = 0.02, cpu_limit: float = math.inf) -> Run:
    """Runs a managed program to its end, sampling its memory. Past the limit it is stopped, with no counters."""
    result, began, before = Run(), time.perf_counter(), os.times()
    process = box.start(program("pitchpipe-run"), "--stats", "stats.json", *map(str, arguments))
    while process.poll() is None:
        try:
            result.samples.append(Sample.of(process.pid))
        except (OSError, StopIteration):  # It is starting, or has just ended.
            pass
        if result.samples and result.samples[-1].cpu > cpu_limit:
            process.kill_group()
            return Run(cpu=result.samples[-1].cpu, samples=result.samples)
        try:
            process.wait(every)
        except subprocess.TimeoutExpired:
            pass
    result.wall, result.cpu = time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])
    if process.returncode:
        raise RuntimeError(f"{process.args!r} ended with {process.returncode}:\n{process.error_output()}")
    result.output, result.counters = process.output(), json.loads((box.dir / "stats.json").read_text())["counters"]
    return result


def budget(box: Sandbox) -> None:
    app = phases()
    start_up = run(box, app, 1, 200)
    rounds = 200 * round(3 / max(run(box, app, 1, 20200).cpu - start_up.cpu, 0.01) * 100)
    unpitched = int(run(box, app, 1, rounds).counters["code-bytes-live"])
    heading(f"Phases under a budget: {rounds:,} rounds, {unpitched // KB:,} KB of code without one")
    cases = {"none": (0, 5, rounds), "40%": (unpitched * 40 // 100, 5, rounds), "5%": (unpitched // 20, 5, rounds),
             "5%, strict": (unpitched // 20, 100, rounds // 2000 * 200)}
    passes = [{name: run(box, "--code-budget", size, "--pitch-overhead", overhead, app, 1, count)
               for name, (size, overhead, count) in cases.items()} for _ in range(5)]
    print(f"  {'budget':<20}{'rounds/s':>10}{'per CPU s':>11}{'code KB':>9}{'of budget':>11}{'process KB':>12}"
          f"{'cycles':>8}{'yields':>8}\n  (speeds against no budget; memory is the highest after start-up)")
    for name, (size, _, count) in cases.items():
        runs = [each[name] for each in passes]
        assert all(each.output == start_up.output for each in runs), "the checksum changed"
        by_wall = statistics.median(count / each[name].wall / (rounds / each["none"].wall) for each in passes)
        by_cpu = statistics.median(count / each[name].cpu / (rounds / each["none"].cpu) for each in passes)
        late = [sample for each in runs for sample in each.samples if sample.cpu > 2 * start_up.cpu]
        code, process = max(sample.code for sample in late), max(sample.process for sample in late)
        print(f"  {f'{name} ({size // KB} KB)':<20}{by_wall:>10.1%}{by_cpu:>11.1%}{code // KB:>9,}"
              f"{f'{code / size:.0%}' if size else '':>11}{process // KB:>12,}"
              f"{runs[-1].counters['pitch-cycles-count']:>8,}{runs[-1].counters['budget-yields-count']:>8,}")


def compiler(box: Sandbox) -> None:
    source = box.dir / "phases.cs"
    source.write_text(box.run(sys.executable, WORKLOADS / "gen-phases.py", 5000).stdout)
    job = (MCS, "-optimize+", "-out:phases.exe", source)
    free = run(box, *job)
    expected = (box.dir / "phases.exe").read_bytes()
    heading(f"mcs compiling phases: {free.cpu:.1f} s of CPU, {max(s.code for s in free.samples) // KB:,} KB of code "
            f"and {max(s.process for s in free.samples) // KB:,} KB in all with no budget")
    policies: dict[str, list[str]] = {"coldest first": [], "everything": ["--pitch-wholesale"]}
    for size in (1024, 512, 256, 128):
        for policy, flags in policies.items():
            (box.dir / "phases.exe").unlink(missing_ok=True)
            held = run(box, "--code-budget", size * KB, "--pitch-overhead", 100, *flags, *job,
                       cpu_limit=MOST_CPU_SECONDS)
            if not held.counters:
                print(f"  {size:>5} KB {policy:<14}over {held.cpu / free.cpu:.0f}x: stopped unfinished", flush=True)
                continue
            assert (box.dir / "phases.exe").read_bytes() == expected, "the output changed"
            slowdown = held.cpu / free.cpu
            print(f"  {size:>5} KB {policy:<14}{slowdown:>6.2f}x {'#' * min(round(5 * slowdown), 50):<50} "
                  f"code {max(s.code for s in held.samples) // KB:>5,} KB, "
                  f"{held.counters['methods-rejitted-count']:>9,} recompiled", flush=True)


def cycle_medians(box: Sandbox, methods: int, threads: int) -> tuple[float, float]:
    """The longest hold and the whole cycle, in microseconds, with all the methods to pitch each time."""
    process = box.start_managed(churn.assembly())
    churn.ask(process, f"make 0 {methods}")
    churn.ask(process, f"spin {threads}")
    reports = []
    for _ in range(21):
        churn.ask(process, "call")
        reports.append(box.client_json("pitch", "-p", process.pid, "--all"))
    process.kill_group()
    assert all(report["methods_pitched"] >= methods for report in reports)
    return (statistics.median(report["pause_seconds"] for report in reports) * 1e6,
            statistics.median(report["cycle_seconds"] for report in reports) * 1e6)


def coreclr_median(box: Sandbox, runtime: stock_dotnet.Runtime, threads: int) -> float:
    process = box.start(runtime.host, churn.assembly(), env=runtime.env)
    churn.ask(process, f"spin {threads}")
    pauses = churn.ask(process, "collect 41")
    process.kill_group()
    return statistics.median(map(float, pauses.split()))


def pause(box: Sandbox) -> None:
    heading("The longest time that a cycle holds a thread, median")
    for methods in (5000, 50000):
        held, whole = cycle_medians(box, methods, 1)
        print(f"  {methods:>6,} methods, 1 busy thread: {held:,.1f} us, in a cycle of {whole:,.0f} us")
    runtime = stock_dotnet.runtime()
    for threads in (8, 64):
        held, whole = cycle_medians(box, 1000, threads)
        peer = {"CoreCLR, empty gen 0": coreclr_median(box, runtime, threads)} if runtime else {}
        compare(f"{threads} busy threads, in a cycle of {whole:,.0f} us", "us", {"Pitchpipe": held, **peer})
    if not runtime:
        print("  CoreCLR skipped: dotnet is not on PATH")


def settled_counters(box: Sandbox, process: Process) -> dict[str, float]:
    readings: list[dict[str, float]] = [{}]

    def stand_still() -> bool:
        readings.append(box.client_json("snapshot", "-p", process.pid)["counters"])
        return readings[-1]["code-bytes-live"] == readings[-2].get("code-bytes-live")
    wait_for(stand_still)
    return readings[-1]


def dynamic(box: Sandbox) -> None:
    heading("A million short-lived dynamic methods, and one in 500 that stays; no budget")
    print(f"  {'made':>10}{'live KB':>10}{'resident KB':>13}{'ratio':>7}{'process KB':>12}")
    process = box.start_managed(churn.assembly())
    for step in range(1, 11):
        churn.ask(process, "make 100000 200")
        live, sample = settled_counters(box, process)["code-bytes-live"], Sample.of(process.pid)
        print(f"  {step * 100000:>10,}{live / KB:>10,.0f}{sample.code // KB:>13,}{sample.code / live:>7.2f}"
              f"{sample.process // KB:>12,}", flush=True)


def soak(box: Sandbox, seconds: int) -> None:
    heading(f"{seconds} s under --pitch-stress: 16 threads, churn, exceptions, collections and callbacks from C")
    source = ROOT / "tests" / "managed" / "pitch_soak.cs"
    result = run(box, "--pitch-stress", compile_cs(source), seconds, every=0.2)
    assert result.output == source.with_suffix(".expected").read_text(), result.output
    tenth = len(result.samples) // 10
    peaks = [max(sample.process for sample in result.samples[i * tenth:(i + 1) * tenth]) // KB for i in range(10)]
    print(f"  {result.counters['pitch-cycles-count']:,} cycles, {result.counters['methods-pitched-count']:,} methods "
          f"pitched, {result.counters['gen-2-gc-count']:,} collections\n  highest KB in each tenth: {peaks}")


def main() -> None:
    parts = {part.__name__: part for part in (budget, compiler, pause, dynamic)}
    for word in sys.argv[1:] or [*parts, "soak=20"]:
        with Sandbox() as box:
            if word.startswith("soak="):
                soak(box, int(word[5:]))
            elif word in parts:
                parts[word](box)
            else:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
