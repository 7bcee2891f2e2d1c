"""Every verb of the client and every HTTP endpoint, on a small and a large input, beside Microsoft's tools.

interfaces.py [processes|methods|series|traces]...

A figure is the time from start to exit or, for a stream, to its first values. CPU is the client's own.
"""
import contextlib
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from support import Sandbox, compile_text, heading, program, seconds, wait_for

from daemon_client import AUTHORIZED, WORKER, Daemon, write_token
from decode_speed import record
from harness import Environment, Word
from stock_dotnet import CAPTURES, Target, compile_for, runtime, tool, tool_env, traceevent

ROUNDS = 3
WATCH_SECONDS = 3
TRACE_BYTES = 100_000_000


@dataclass
class Cost:
    wall: float
    cpu: Optional[float] = None
    is_paced: bool = False  # It ran for a set time, so only its CPU can be compared.


def run(box: Sandbox, *command: Word, until: str = "", env: Environment = None) -> Cost:
    """Runs a command to its end, or until it prints some text."""
    began = time.perf_counter()
    process = box.start(*command, env=env, stdout=subprocess.PIPE if until else subprocess.DEVNULL)
    wall = 0.0
    if process.stdout:
        with process.stdout:
            if any(until in line for line in process.stdout):
                wall = time.perf_counter() - began
                process.terminate()
    _, status, usage = os.wait4(process.pid, 0)
    box.processes.remove(process)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode or (until and not wall):
        raise RuntimeError(f"{command} ended with {process.returncode}: {process.error_output()}")
    return Cost(wall or time.perf_counter() - began, usage.ru_utime + usage.ru_stime, "--duration" in command)


def ratio(ours: Cost, theirs: Cost) -> str:
    assert ours.cpu and theirs.cpu
    return ("" if theirs.is_paced else f"{theirs.wall / ours.wall:.1f}x ") + f"({theirs.cpu / ours.cpu:.1f}x)"


class Table:
    """Costs by row, one for each size. A peer's row names the row of ours that it is compared with."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Cost]] = {}
        self.rivals: dict[str, str] = {}

    def add(self, name: str, measure: Callable[[], Cost], rounds: int = ROUNDS, beside: str = "") -> None:
        costs = [measure() for _ in range(rounds)]
        times = [cost.cpu for cost in costs if cost.cpu is not None]
        self.rows.setdefault(name, []).append(
            Cost(statistics.median(cost.wall for cost in costs), statistics.median(times) if times else None,
                 costs[0].is_paced))
        self.rivals[name] = beside

    def print(self, sizes: Sequence[str]) -> None:
        print(f"  {'ms (CPU)':<48}" + "".join(f"{size:>24}" for size in sizes))
        for name, costs in self.rows.items():
            cells = (f"{1000 * cost.wall:,.1f}" + ("" if cost.cpu is None else f" ({1000 * cost.cpu:,.1f})")
                     for cost in costs)
            print(f"  {name:<48}" + "".join(f"{cell:>24}" for cell in cells))
            if self.rivals[name]:
                ratios = (ratio(ours, theirs) for theirs, ours in zip(costs, self.rows[self.rivals[name]]))
                print(f"    {'ours: ' + self.rivals[name]:<46}" + "".join(f"{each:>24}" for each in ratios))
        sys.stdout.flush()


class Scene:
    """A sandbox whose costs go into a table."""

    def __init__(self, box: Sandbox, table: Table) -> None:
        self.box, self.table = box, table

    def verb(self, words: str, *arguments: Word, link: str = "", until: str = "", rounds: int = ROUNDS) -> None:
        options: dict[str, list[Word]] = {"direct": ["--direct"], "socket": ["--socket", self.box.socket], "": [],
                                          "url": ["--url", self.box.url, "--token-file", self.box.dir / "token"]}
        command: list[Word] = [program("pitchpipe"), *words.split(), *arguments, *options[link]]
        self.table.add(f"{words}, {link}" if link else words, lambda: run(self.box, *command, until=until), rounds)

    def peer(self, name: str, words: str, *arguments: Word, beside: str) -> None:
        if path := tool(name):
            command: list[Word] = [path, *words.split(), *arguments]
            self.table.add(f"{name} {words}", lambda: run(self.box, *command, env=tool_env()), 1, beside)
        else:
            print(f"  {name} is not installed", file=sys.stderr)

    @contextlib.contextmanager
    def daemon(self) -> Iterator[Daemon]:
        """A fresh one, so that its limits on the rate of requests play no part."""
        daemon = Daemon(self.box, "--token-file", write_token(self.box))
        daemon.wait_for_processes(*(each["pid"] for each in self.box.client_json("ps", "--direct")))
        yield daemon
        daemon.process.stop()

    def links(self) -> Iterator[str]:
        yield "direct"
        for link in "socket", "url":
            with self.daemon():
                yield link

    def endpoints(self, pid: int, *requests: str) -> None:
        def call(method: str, path: str) -> None:
            if "/stream" in path:
                request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                with daemon.connect(request.encode()) as connection, connection.makefile("rb") as lines:
                    assert any(b"data:" in line for line in lines), path
            else:
                assert daemon.fetch(path, method, AUTHORIZED).status == 200, path

        with self.daemon() as daemon:
            for request in requests:
                self.table.add(request.replace("/api/v1/processes/PID/", ".../"),
                               lambda: Cost(seconds(lambda: call(*request.replace("PID", str(pid)).split()))))


def processes(scene: Scene, count: int) -> str:
    box = scene.box
    workers = [box.start(program("pitchpipe-run"), compile_text("worker", WORKER)) for _ in range(count - 1)]
    workers.append(box.start(program("pitchpipe-run"), compile_text("chosen", WORKER)))
    for worker in workers:
        worker.wait_for_output("done")
    target = ("-p", workers[-1].pid)
    for link in scene.links():
        for words in "ps", "ps --format json", "snapshot -n chosen":
            scene.verb(words, link=link)
        for words in "snapshot", "pauses":
            scene.verb(words, *target, link=link)
        scene.verb("top", link=link, until="chosen")
        scene.verb("top --format jsonl", link=link, until="chosen")
        scene.verb("monitor", *target, link=link, until="Methods")
        scene.verb("collect -o -", *target, link=link, until="Methods")
    scene.peer("dotnet-counters", "ps", beside="ps, direct")
    scene.peer("dotnet-trace", "ps", beside="ps, direct")
    scene.endpoints(workers[-1].pid, "GET /", "GET /healthz", "GET /metrics", "GET /api/v1/processes",
                    "GET /api/v1/processes/PID", "GET /api/v1/stream", "GET /api/v1/stream?pid=PID")
    return f"{count} running"


def many_methods(count: int) -> Path:
    """Each has a branch and a virtual call, and runs often enough to be profiled."""
    groups = range(count // 50)
    return compile_text("methods", "using System; using System.Runtime.CompilerServices;" + "".join(
        f"static class Group{group} {{" + "".join(
            f"[MethodImpl(8)] static int Step{i}(object o, int x) => x % {i + 2} > 0 ? o.GetHashCode() : x;"
            for i in range(50)) +
        f"public static int Run(object o, int x) => {'+'.join(f'Step{i}(o, x)' for i in range(50))}; }}"
        for group in groups) + """
        static class Methods { static void Main() {
            for (int x = 0; x < 500; x++) {""" + "".join(f"Group{group}.Run(7, x);" for group in groups) + """}
            Console.WriteLine("done");
            Console.ReadLine(); } }""")


def methods(scene: Scene, count: int) -> str:
    box, assembly = scene.box, many_methods(count)
    managed = box.start_managed("--profile-out", "unused", assembly)
    managed.wait_for_output("done")
    target = ("-p", managed.pid)
    for link in scene.links():
        for words in ("methods", "methods --format json", "methods --sort name --limit 20", "profile save -o saved",
                      "budget", "pitch --all --dry-run"):
            scene.verb(words, *target, link=link)
    for words in ("show saved", "show saved --format json", "merge -o sum saved saved", "compact -o compact saved"):
        scene.verb(f"profile {words}")
    scene.endpoints(managed.pid, *(request.replace(" ", " /api/v1/processes/PID/") for request in (
        "GET methods", "GET profile", "GET budget", "PUT budget?bytes=0", "POST pitch?all=true&dry_run=true")))
    scene.verb("pitch --all", *target, link="direct", rounds=1)
    if dotnet := runtime():
        # The same list from .NET is the rundown at the end of a trace, which lasts a second at least.
        stock = box.start_runtime(dotnet.host, assembly, env=dotnet.env)
        stock.wait_for_output("done")
        scene.peer("dotnet-trace", "collect --duration 00:00:01", "--providers", "None", "-p", stock.pid,
                   beside="methods, direct")
    return f"{count:,}: {(box.dir / 'saved').stat().st_size / 1e6:.2f} MB saved"


def series(scene: Scene, count: int) -> str:
    dotnet = runtime()
    assert dotnet
    target = Target.start(scene.box, dotnet, "jit=0", "gc=0", "threads=0", "ticks=2", f"series={count}")
    chosen = ("-p", target.pid, "--counters", "Demo.Meter", "--maxTimeSeries", count + 100)
    duration = ("--duration", f"00:00:{WATCH_SECONDS:02}")
    for link in scene.links():
        scene.verb("collect -o -", *chosen, link=link, until="wide", rounds=1)
    for words in "collect", "collect --format json", "collect --format jsonl", "monitor":
        scene.verb(words, *chosen, *duration, link="direct", rounds=1)
    for form in "", " --format json":
        scene.peer("dotnet-counters", f"collect{form}", *chosen, *duration, "-o", "theirs",
                   beside=f"collect{form}, direct")
    rows = [path.read_text().count("\n") for path in sorted(scene.box.dir.glob("*.csv"))]  # Ours, then theirs.
    return f"{count:,}: {'/'.join(map(str, rows))} rows"


def traces(scene: Scene, size: int) -> str:
    box, dotnet, path = scene.box, runtime(), CAPTURES / "net10-counters.nettrace"
    assert dotnet
    if size:
        target = Target.start(box, dotnet, "jit=0", "gc=0", "threads=0", "series=500")

        def flood() -> bool:
            target.ask("flood 100000")
            return (box.dir / "trace.nettrace").stat().st_size > size

        meters = ("System.Diagnostics.Metrics", 2, 4, "SessionId=bench;Metrics=Demo.Meter;RefreshInterval=0.1")
        path = record(box, target, [("Demo-Target", 0, 5, ""), meters],
                      lambda: wait_for(flood, "a long trace", timeout=600))
        target.process.kill_group()
    for words in "decode", "decode --format jsonl":
        scene.verb(words, path)
    if traceevent():
        peer = compile_for(dotnet, Path(__file__).with_name("DecodeSpeed.cs").resolve(), traceevent())
        once: list[Word] = [dotnet.host, peer, path, 1]
        scene.table.add("TraceEvent, printing nothing", lambda: run(box, *once, env=tool_env()), 1,
                        beside="decode --format jsonl")
    return f"{path.stat().st_size / 1e6:,.2f} MB"


SUBJECTS = [(processes, "Processes", (1, 300)), (methods, "Compiled methods", (50, 50_000)),
            (series, f"Series of a .NET Meter: the first rows, then {WATCH_SECONDS} s of them", (10, 3000)),
            (traces, "Trace files", (0, TRACE_BYTES))]


def main(wanted: Sequence[str]) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for subject, title, sizes in SUBJECTS:
        if wanted and subject.__name__ not in wanted:
            continue
        if subject in (series, traces) and not runtime():
            print(f"interfaces: {subject.__name__} skipped, since .NET is not installed", file=sys.stderr)
            continue
        heading(title)
        table, labels = Table(), []
        for size in sizes:
            with Sandbox() as box:
                labels.append(subject(Scene(box, table), size))
        table.print(labels)


if __name__ == "__main__":
    main(sys.argv[1:])
