"""Drives hosts/Churn.cs, and reads from the kernel what a process's code costs."""
import os
from pathlib import Path

from harness import ROOT, Process, compile_cs


def assembly() -> Path:
    return compile_cs(ROOT / "tests" / "hosts" / "Churn.cs")


def ask(process: Process, line: str) -> str:
    answers = process.output().count("\n")
    process.send_line(line)
    process.wait_until(lambda: process.output().count("\n") > answers, f"answering {line!r}")
    return process.output().splitlines()[answers]


def code_file(pid: int) -> Path:
    """The file behind the code heaps. Its blocks are their true cost, which RSS does not show."""
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if "pitchpipe-code" in os.readlink(path):
                return path
        except FileNotFoundError:  # It was closed meanwhile.
            pass
    raise FileNotFoundError(f"process {pid} has no code heaps")


def code_bytes(pid: int) -> int:
    return code_file(pid).stat().st_blocks * 512
