"""The time of one call to each of the runtime's services, beside Mono's JIT.

services.py [PROGRAM [CASE]] picks one of bench/services, and the cases whose names begin with CASE.
"""
import statistics
import sys
from pathlib import Path

from support import ROOT, Sandbox, compile_text, heading, program

FOLDER = ROOT / "bench" / "services"
ROUNDS = 3


def nanoseconds(box: Sandbox, command: list[str]) -> dict[str, float]:
    lines = box.run(*command).stdout.splitlines()
    return {name: float(figure) for name, figure in (line.split("\t") for line in lines)}


def table(box: Sandbox, source: Path, case: list[str]) -> None:
    assembly = compile_text(source.stem, source.read_text() + (FOLDER / "Measure.cs").read_text(),
                            ["-r:System.Numerics.dll"])
    commands = [[str(program("pitchpipe-run"))], ["mono", "-O=-aot"]]
    rounds = [[nanoseconds(box, [*command, str(assembly), *case]) for command in commands] for _ in range(ROUNDS)]
    ratios = []
    heading(f"Services: {source.stem}")
    print(f"  {'':<36}{'ours, ns':>14}{'mono, ns':>14}{'of mono':>10}")
    for name in rounds[0][0]:
        ours, mono = (statistics.median(runs[side][name] for runs in rounds) for side in (0, 1))
        ratios.append(ours / mono)
        print(f"  {name:<36}{ours:>14,.1f}{mono:>14,.1f}{ours / mono:>10.2f}")
    print(f"  geometric mean of {len(ratios)} cases: {statistics.geometric_mean(ratios):.2f}", flush=True)


def main() -> None:
    with Sandbox() as box:
        for source in sorted(FOLDER.glob(f"{sys.argv[1] if sys.argv[1:] else '[a-z]*'}.cs")):
            table(box, source, sys.argv[2:])


if __name__ == "__main__":
    main()
