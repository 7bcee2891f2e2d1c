"""Bytes of code per IL byte, and the size of the library. In a cross build's folder, for that CPU."""
import json
import re

from support import BUILD, WORKLOADS, Sandbox, compare, heading

from harness import EMULATOR

COMMAND = ["/usr/lib/mono/4.5/mcs.exe", "-out:queries.exe", str(WORKLOADS / "queries.cs")]


def our_ratio(box: Sandbox, tier: str) -> float:
    stats = box.dir / "stats.json"
    box.run_managed("--tier", tier, "--stats", stats, *COMMAND)
    counters = json.loads(stats.read_text())["counters"]
    return float(counters["native-bytes-jitted"] / counters["il-bytes-jitted"])


def monos_ratio(box: Sandbox) -> float:
    report = box.run("mono", "-O=-aot", "--stats", *COMMAND).stdout
    native, il = (int(re.findall(rf"{name} code size *: (\d+)", report)[0]) for name in ("Native", "Compiled CIL"))
    return native / il


def stripped_kilobytes(box: Sandbox, path: str) -> float:
    box.run("llvm-strip", "-o", "stripped", path)
    return (box.dir / "stripped").stat().st_size / 1024


def main() -> None:
    with Sandbox() as box:
        heading(f"Sizes{f' under {EMULATOR.split()[0]}' if EMULATOR else ''}")
        for tier in ("baseline", "optimized"):
            compare(f"code of mcs per IL byte, {tier} tier", "bytes",
                    {"ours": our_ratio(box, tier), **({} if EMULATOR else {"mono -O=-aot": monos_ratio(box)})})
        programs = {"libpitchpipe.so": str(BUILD / ".libs" / "libpitchpipe.so"),
                    **({} if EMULATOR else {"mono": "/usr/bin/mono-sgen"})}
        compare("the runtime, stripped", "KB", {name: stripped_kilobytes(box, path) for name, path in programs.items()})


if __name__ == "__main__":
    main()
