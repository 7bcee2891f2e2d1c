"""What being watched costs a program, beside stock .NET; and each call of the C API, beside Mono's."""
import os
import statistics
import sys
import time
from pathlib import Path

from support import BUILD, ROOT, Process, Sandbox, compare, compile_cs, cpu_seconds, heading, phases, program

from agent_client import puppet
from stock_dotnet import compile_for, runtime, tool, tool_env

WATCH_SECONDS = float(os.environ.get("WATCH_SECONDS", 30))
ROUNDS = int(os.environ.get("ROUNDS", 3))
SETTLE_SECONDS = 5
DAEMON, COUNTERS, NOBODY = "watched by pitchpiped", "watched by dotnet-counters", "unwatched"


def own_threads_seconds(pid: int) -> float:
    """The scheduler's exact account of every thread but the agent's."""
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text() != "pitchpipe-agent\n") / 1e9


def watching() -> None:
    """The programs are idle, so all the CPU time that they use is the cost of being watched."""
    heading(f"The cost to a program of a sample each second, over {WATCH_SECONDS:g} s")
    dotnet, counters = runtime(), tool("dotnet-counters")
    with Sandbox() as box, Sandbox() as elsewhere:
        targets: dict[str, Process] = {f"ours, {DAEMON}": box.start_managed(puppet())}
        box.start_daemon()
        if dotnet and counters:
            stock = (dotnet.host, compile_for(dotnet, ROOT / "tests/hosts/Puppet.cs"))
            targets[f"ours, {COUNTERS}"] = elsewhere.start_managed(puppet())
            targets[f".NET, {COUNTERS}"] = elsewhere.start_runtime(*stock, env=dotnet.env)
            targets[f".NET, {NOBODY}"] = elsewhere.start_runtime(*stock, env=dotnet.env)
        else:
            print("agent_cost: no peer, since .NET or dotnet-counters is not installed", file=sys.stderr)
        for name, target in targets.items():
            target.wait_for_output("ready")
            if counters and name.endswith(COUNTERS):
                watcher = elsewhere.start(counters, "collect", "-p", target.pid, "-o", target.pid, env=tool_env())
                watcher.wait_for_output("Starting a counter session")
        time.sleep(SETTLE_SECONDS)

        def totals() -> dict[str, float]:
            threads = own_threads_seconds(targets[f"ours, {DAEMON}"].pid)
            return {"threads": threads, **{name: cpu_seconds(target.pid) for name, target in targets.items()}}
        before = totals()
        time.sleep(WATCH_SECONDS)
        percent = {name: 100 * (total - before[name]) / WATCH_SECONDS for name, total in totals().items()}
        print(f"  Added to the program's own threads: {percent.pop('threads'):.4f}% of a core")
        floor = percent.pop(f".NET, {NOBODY}", 0)
        compare("CPU time added to the process (the limit is 0.1%)", "% of a core",
                {name: share - floor * name.startswith(".NET") for name, share in percent.items()})


def api() -> None:
    heading("The C API, in CPU time for each call")
    hosts = {"pitchpipe": program("bench/api_speed")}
    if (BUILD / "bench/api_speed_mono").exists():
        hosts["Mono"] = program("bench/api_speed_mono")
    else:
        print("agent_cost: no peer, since libmonosgen-2.0-dev is not installed", file=sys.stderr)
    env = {"MONO_THREADS_SUSPEND": "preemptive"}  # In its default mode, Mono aborts in mono_object_to_string.
    times: dict[str, dict[str, list[float]]] = {}
    with Sandbox() as box:
        for _ in range(ROUNDS):
            for name, host in hosts.items():
                output = box.run(host, compile_cs(ROOT / "bench/Embedded.cs"), phases(500), env=env).stdout
                for case, nanoseconds in (line.split("\t") for line in output.splitlines()):
                    times.setdefault(case, {}).setdefault(name, []).append(float(nanoseconds) / 1000)
    for case, results in times.items():
        compare(case, "us", {name: statistics.median(each) for name, each in results.items()})


if __name__ == "__main__":
    for part in (watching, api):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
