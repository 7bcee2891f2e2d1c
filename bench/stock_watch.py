"""What watching a stock .NET process costs, beside dotnet-counters on the same target."""
import os
import sys
import time

from support import Sandbox, compare, cpu_seconds, heading, medians, program, seconds, status_bytes

from stock_dotnet import Target, run_until_shown, runtime, tool, tool_env

PEER = "dotnet-counters collect"
WATCH_SECONDS = float(os.environ.get("WATCH_SECONDS", 60))


def family(pid: int) -> list[int]:
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return [pid, *map(int, children.read().split())]


def proportional_bytes(pid: int) -> int:
    """Unlike resident memory, this splits a page among the processes that share it."""
    with open(f"/proc/{pid}/smaps_rollup") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def main() -> None:
    dotnet, counters, client = runtime(), tool("dotnet-counters"), program("pitchpipe")
    if not dotnet or not counters:
        print("stock_watch: skipped, since .NET or dotnet-counters is not installed", file=sys.stderr)
        return
    heading(f"Watching one .NET {dotnet.framework.name} process")
    with Sandbox() as box:
        def theirs() -> float:
            assert dotnet and counters
            target = Target.start(box, dotnet)
            monitor = (counters, "monitor", "-p", str(target.pid))
            elapsed = 1000 * seconds(lambda: run_until_shown(box, monitor, "dotnet.jit.compiled_methods"))
            target.process.kill_group()
            return elapsed

        pid = Target.start(box, dotnet).pid
        compare("Time to the first JIT value", "ms", medians({
            "pitchpipe snapshot": lambda: 1000 * seconds(lambda: box.client("snapshot", "-p", pid, "--direct")),
            "dotnet-counters monitor": theirs}))

        # At the same time, on one target. Theirs goes first, since it cannot join a running collection.
        watchers = {PEER: box.start(counters, "collect", "-p", pid, "-o", "theirs", env=tool_env())}
        began = time.monotonic()
        watchers[PEER].wait_for_output("Starting a counter session")
        time.sleep(2)
        watchers["pitchpipe collect"] = box.start(client, "collect", "-p", pid, "-o", "ours", "--direct")
        watchers["pitchpiped"] = box.start_daemon()
        delay = time.monotonic() - began
        time.sleep(WATCH_SECONDS - delay)
        memory, share, cpu = {}, {}, {}
        for name, watcher in watchers.items():
            pids = family(watcher.pid)
            memory[name] = sum(status_bytes(each, "VmHWM") for each in pids) / 1e6
            share[name] = sum(map(proportional_bytes, pids)) / 1e6
            cpu[name] = sum(map(cpu_seconds, pids)) * 1000
            time.sleep(delay)
            delay = 0
        rows = {name: (box.dir / f"{name}.csv").read_text().count("\n") for name in ("ours", "theirs")}
        print(f"  Rows recorded: {rows}")
        for ours in ("pitchpipe collect", "pitchpiped"):
            pair = (ours, PEER)
            compare("Peak resident memory", "MB", {name: memory[name] for name in pair})
            compare("Proportional memory", "MB", {name: share[name] for name in pair})
            compare(f"CPU over the first {WATCH_SECONDS:g} s", "ms", {name: cpu[name] for name in pair})


if __name__ == "__main__":
    main()
