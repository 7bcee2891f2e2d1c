"""IL bytes compiled per second of JIT time: each tier beside RyuJIT's, and beside Mono."""
import json
import re
import statistics
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from support import ROOT, WORKLOADS, Sandbox, compare, compile_cs, heading, medians, phases, program

MCS = Path("/usr/lib/mono/4.5/mcs.exe")
TIER_0 = {"DOTNET_TC_CallCounting": "0", "DOTNET_TieredPGO": "0"}
OPTIMIZING = {"DOTNET_TieredCompilation": "0"}


def our_counters(box: Sandbox, tier: str, command: list[str]) -> dict[str, float]:
    stats = box.dir / "stats.json"
    box.run(program("pitchpipe-run"), "--tier", tier, "--stats", stats, "--jit-details=off", *command)
    return dict(json.loads(stats.read_text())["counters"])


def ours(box: Sandbox, tier: str, command: list[str]) -> float:
    counters = our_counters(box, tier, command)
    return counters["il-bytes-jitted"] / counters["time-in-jit"] / 1e3


def ryujit(box: Sandbox, settings: Mapping[str, str], command: list[str]) -> float:
    report = box.run("dotnet", compile_cs(ROOT / "bench" / "JitTotals.cs"), *command, env=settings).stderr
    il_bytes, ticks = map(int, report.split()[-2:])
    return il_bytes / ticks * 10


def mono(box: Sandbox, command: list[str]) -> float:
    report = box.run("mono", "-O=-aot", "--stats", *command).stdout
    il_bytes, milliseconds = (float(re.findall(rf"{name} *: ([\d.]+)", report)[0])
                              for name in ("Compiled CIL code size", "Total time spent JITting"))
    return il_bytes / milliseconds / 1e3


def measure(box: Sandbox, title: str, command: list[str]) -> None:
    heading(title)
    compare("baseline tier", "MB/s", medians({
        "--tier baseline": partial(ours, box, "baseline", command),
        "RyuJIT tier 0": partial(ryujit, box, TIER_0, command),
        "mono -O=-aot": partial(mono, box, command)}), higher_is_better=True)
    compare("optimizing tier", "MB/s", medians({
        "--tier optimized": partial(ours, box, "optimized", command),
        "RyuJIT, optimizing": partial(ryujit, box, OPTIMIZING, command)}, rounds=3), higher_is_better=True)
    for tier in ("baseline", "auto", "optimized"):
        runs = [our_counters(box, tier, command) for _ in range(3)]
        size = statistics.median(run["native-bytes-jitted"] / run["il-bytes-jitted"] for run in runs)
        print(f"  --tier {tier}: {size:.2f} native bytes per IL byte")


def main() -> None:
    with Sandbox() as box:
        measure(box, "Compiling phases", [str(phases()), "1", "1"])
        source = box.dir / "small.cs"
        source.write_text(subprocess.check_output([sys.executable, WORKLOADS / "gen-phases.py", "50"], text=True))
        measure(box, "Compiling mcs, as it compiles a small program",
                [str(MCS), "-noconfig", "-nostdlib", f"-r:{MCS.parent}/mscorlib.dll", str(source)])


if __name__ == "__main__":
    main()
