#!/usr/bin/python3
"""Runs random C# programs under Pitchpipe, Mono and .NET, and lists the seeds on which Pitchpipe stands alone."""
import argparse
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent), str(Path(__file__).resolve().parent.parent)]
import generate  # noqa: E402
from harness import Sandbox, Word, compile_text, program  # noqa: E402

MODES = ["--tier=auto", "--tier=baseline", "--tier=optimized", "--pitch-stress"]
BATCH = 10


def results(box: Sandbox, *command: Word) -> dict[str, str]:
    """The checksum of each seed that the program reached."""
    lines = box.run(*command, check=False, timeout=600).stdout.splitlines()
    return {name: checksum for name, _, checksum in (line.partition(" ") for line in lines)}


def compare(box: Sandbox, seeds: range, peers: Mapping[str, list[str]]) -> tuple[list[str], list[str]]:
    """Our faults, and the seeds on which the peers disagree.

    There .NET is the judge. Mono 6.8's JIT departs from ECMA-335 in two ways that these programs meet: its
    conv.ovf.u8 of a negative int32 does not throw (III.3.19), and its conv.r.un of 2**63 or more rounds a tie
    upwards, where IEC 60559's round to nearest takes the even neighbour (I.12.1.3).
    """
    assembly = compile_text("random", generate.program(seeds))
    theirs = {name: results(box, *command, assembly) for name, command in peers.items()}
    ours = {mode: results(box, program("pitchpipe-run"), mode, assembly) for mode in MODES}
    faults, disputes = [], []
    for name in (f"Seed{seed}" for seed in seeds):
        expected = {peer: checksums[name] for peer, checksums in theirs.items() if name in checksums}
        if len(set(expected.values())) != 1 or len(expected) != len(peers):
            disputes.append(f"{name}: {expected}")
        accepted = [expected["dotnet"]] if "dotnet" in expected else list(expected.values())
        faults += [f"{name} with {mode}: {checksums.get(name, 'no result')}, not {expected}"
                   for mode, checksums in ours.items() if checksums.get(name) not in accepted]
    shutil.rmtree(assembly.parent)
    return faults, disputes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds")
    options = parser.parse_args()
    peers = {name: [name] for name in ("mono", "dotnet") if shutil.which(name)}
    end, fault_count, dispute_count = options.first + options.count, 0, 0
    for first in range(options.first, end, BATCH):
        with Sandbox() as box:
            faults, disputes = compare(box, range(first, min(first + BATCH, end)), peers)
        for line in [*faults, *(f"the peers disagree on {dispute}" for dispute in disputes)]:
            print(line, flush=True)
        fault_count += len(faults)
        dispute_count += len(disputes)
    print(f"{options.count} seeds beside {' and '.join(peers)}: {fault_count} faults, {dispute_count} disputed")
    return int(fault_count > 0)


if __name__ == "__main__":
    sys.exit(main())
