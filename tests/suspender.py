"""Runs programs/Suspender.cs, on our runtime or on stock .NET, for the tests and benchmarks of tracing."""
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from harness import BUILD, ROOT, Process, Sandbox, Word, compile_cs, program
from stock_dotnet import Runtime

PROGRAMS = ROOT / "tests" / "programs"
# How the straggler is delayed, and the part of a suspension's report that should show it.
MANNERS = {"spinning": "running_seconds", "starved": "waiting_seconds", "blocked": "blocked_seconds"}
CAP_PERFMON, CAP_BPF = 38, 39


def bpf_obstacle() -> str:
    """Why eBPF cannot be tried here, or nothing."""
    held = int(re.findall(r"CapEff:\s+(\w+)", Path("/proc/self/status").read_text())[0], 16)
    if not (BUILD / "daemon/bpf/suspension.skel.h").exists():
        return "this build is --without-bpf"
    if os.geteuid() != 0 or not held >> CAP_PERFMON & held >> CAP_BPF & 1:
        return "loading BPF programs takes root with CAP_BPF and CAP_PERFMON"
    return "" if Path("/sys/kernel/btf/vmlinux").exists() else "this kernel has no BTF"


def only_child(parent: Process) -> int:
    return int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())


def compile_c(box: Sandbox, name: str, *flags: str) -> Path:
    """Builds programs/NAME.c in the sandbox, as libNAME.so if the flags have -shared."""
    output = box.dir / (f"lib{name}.so" if "-shared" in flags else name)
    box.run("cc", "-O2", "-D_GNU_SOURCE", "-fPIC", *flags, "-o", output, PROGRAMS / f"{name}.c")
    return output


class Suspender:
    def __init__(self, box: Sandbox, *arguments: Word, on: Optional[Runtime] = None,
                 wrapper: Sequence[str] = (), runner: str = "pitchpipe-run") -> None:
        if arguments:
            compile_c(box, "straggler", "-shared")
        self.process = box.start(*wrapper, on.host if on else program(runner),
                                 compile_cs(PROGRAMS / "Suspender.cs"), *arguments,
                                 env={"LD_LIBRARY_PATH": str(box.dir), **(on.env if on else {})})
        self.pid = self.process.pid
        answer = self.process.wait_until(lambda: re.search(r"ready (\S+)\n", self.process.output()), "starting")[1]
        self.straggler = 0 if answer == "unable" else int(answer)  # Its thread id, or -1 if there is none.

    def collect(self, count: int) -> None:
        done = self.process.output().count("done")
        self.process.send_line(str(count))
        self.process.wait_until(lambda: self.process.output().count("done") > done, f"collecting {count} times")
