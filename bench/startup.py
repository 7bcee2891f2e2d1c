"""Start-up: the time and peak memory of hello world and of mcs on a 500-line file, beside Mono's JIT."""
import functools
import os
import time
from pathlib import Path

from support import WORKLOADS, Sandbox, compare, compile_text, heading, medians, program

MCS = "/usr/lib/mono/4.5/mcs.exe"
HELLO = 'class Hello { static void Main() { System.Console.WriteLine("Hello, world"); } }'
SOURCES = ["collections", "dispatch", "intloops", "ledger", "parsing", "queries"]  # 507 lines.


def write_source(path: Path) -> None:
    """One file made of several workloads, each in a namespace of its own."""
    path.write_text("".join(f"namespace {name} {{ {(WORKLOADS / f'{name}.cs').read_text()}}}" for name in SOURCES))


def milliseconds(sandbox: Sandbox, command: list[str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], command, sandbox.env, file_actions=quiet), 0)
    if status:
        raise RuntimeError(f"{command} ended with status {status}")
    return (time.perf_counter() - began) * 1000


def peak_megabytes(sandbox: Sandbox, command: list[str]) -> float:
    """Through time(1): a child of Python would be charged Python's own peak."""
    return int(sandbox.run("/usr/bin/time", "--format=%M", *command).stderr.split()[-1]) / 1024


def main() -> None:
    runtimes = {"pitchpipe-run": [str(program("pitchpipe-run"))], "mono -O=-aot": ["mono", "-O=-aot"]}
    with Sandbox() as sandbox:
        source = sandbox.dir / "lines.cs"
        write_source(source)
        jobs = {"hello world": ([str(compile_text("hello", HELLO))], 41),
                "mcs on 500 lines": ([MCS, "-target:library", str(source)], 11)}
        heading("Start-up")
        for job, (arguments, rounds) in jobs.items():
            for what, unit, measure in ("time", "ms", milliseconds), ("peak memory", "MB", peak_megabytes):
                compare(f"{job}: {what}", unit,
                        medians({name: functools.partial(measure, sandbox, runtime + arguments)
                                 for name, runtime in runtimes.items()}, rounds))


if __name__ == "__main__":
    main()
