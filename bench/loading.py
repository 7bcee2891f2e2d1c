"""Programs that are large in one way each: the CPU time of a whole run, beside Mono."""
import functools
import os
from pathlib import Path

from support import Sandbox, compare, heading, medians, program
from large_programs import PROGRAMS

SHARE = 5  # Mono needs minutes for some of the programs at full size.


def milliseconds(sandbox: Sandbox, runtime: str, assembly: Path, size: int) -> float:
    process = sandbox.start(runtime, assembly)
    _, _, usage = os.wait4(process.pid, 0)
    if process.output() != f"{size}\n":
        raise RuntimeError(f"{runtime} failed on {assembly}: {process.error_output()}")
    return float(usage.ru_utime + usage.ru_stime) * 1000


def main() -> None:
    runtimes = {"pitchpipe-run": str(program("pitchpipe-run")), "mono": "mono"}
    with Sandbox() as sandbox:
        heading("Large programs")
        for make, full in PROGRAMS.items():
            size = full // SHARE
            compare(f"{size:,} {make.__name__.replace('_', ' ')}", "ms",
                    medians({name: functools.partial(milliseconds, sandbox, runtime, make(size), size)
                             for name, runtime in runtimes.items()}, rounds=3))
            alone = milliseconds(sandbox, runtimes["pitchpipe-run"], make(full), full)
            print(f"    ours with {full:,}: {alone:,.0f} ms")


if __name__ == "__main__":
    main()
