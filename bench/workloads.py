"""Whole-process time and peak memory of the workloads, and of the programs in bench/programs."""
import statistics
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, Sandbox, compile_cs, heading, program, workload

WORKLOAD_NAMES = ["springs", "intloops", "dispatch", "trees", "collections", "parsing", "queries"]
ROUNDS = 3


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str


def run_once(box: Sandbox, command: list[str]) -> Run:
    """Through time(1): a child of Python would be charged Python's own peak."""
    began = time.perf_counter()
    result = box.run("/usr/bin/time", "--format=%M", *command)
    return Run(time.perf_counter() - began, int(result.stderr.split()[-1]) / 1024, result.stdout)


def measure(box: Sandbox, runtimes: Mapping[str, list[str]], assembly: Path) -> dict[str, Run]:
    """The runtimes take turns, so that a change in the machine's load falls on all of them."""
    rounds = [{name: run_once(box, [*command, str(assembly)]) for name, command in runtimes.items()}
              for _ in range(ROUNDS)]
    if len({run.output for runs in rounds for run in runs.values()}) != 1:
        raise RuntimeError(f"the runtimes disagree on {assembly.name}: {rounds}")
    return {name: sorted((runs[name] for runs in rounds), key=lambda run: run.seconds)[ROUNDS // 2]
            for name in runtimes}


def table(box: Sandbox, title: str, assemblies: list[Path]) -> None:
    runtimes = {"ours": [str(program("pitchpipe-run"))], "mono": ["mono", "-O=-aot"], ".NET": ["dotnet"]}
    ratios = {}
    heading(title)
    print(f"  {'':<12}" + "".join(f"{name:>20}" for name in runtimes) + f"{'of mono':>10}{'of .NET':>10}")
    for assembly in assemblies:
        runs = measure(box, runtimes, assembly)
        ratios[assembly.stem] = runs["ours"].seconds / runs["mono"].seconds
        print(f"  {assembly.stem:<12}"
              + "".join(f"{run.seconds:>10.2f} s{run.megabytes:>5.0f} MB" for run in runs.values())
              + f"{ratios[assembly.stem]:>10.2f}{runs['ours'].seconds / runs['.NET'].seconds:>10.2f}", flush=True)
    print(f"  geometric mean of our time over Mono's: {statistics.geometric_mean(ratios.values()):.2f}")
    if ratios.pop("springs", None) and ratios:
        print(f"  without springs: {statistics.geometric_mean(ratios.values()):.2f}")


def main() -> None:
    """Arguments name the programs to run; by default, all."""
    def wanted(name: str) -> bool:
        return name in sys.argv[1:] or len(sys.argv) == 1

    groups = {"Workloads": [workload(name) for name in WORKLOAD_NAMES if wanted(name)],
              "Other programs": [compile_cs(source) for source in sorted((ROOT / "bench" / "programs").glob("*.cs"))
                                 if wanted(source.stem)]}
    with Sandbox() as box:
        for title, assemblies in groups.items():
            if assemblies:
                table(box, title, assemblies)
        if wanted("dispatch"):
            ours = str(program("pitchpipe-run"))
            runs = measure(box, {"profiles": [ours], "--no-pgo": [ours, "--no-pgo"]}, workload("dispatch"))
            print(f"\ndispatch: {runs['profiles'].seconds:.2f} s with profiles, {runs['--no-pgo'].seconds:.2f} s "
                  f"without: {runs['--no-pgo'].seconds / runs['profiles'].seconds:.2f}x")


if __name__ == "__main__":
    main()
