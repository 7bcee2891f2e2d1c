"""The agent on ARM, beside the native one, and what running it in an emulator would not show."""
import os
import re
import struct
import subprocess
import urllib.request
from pathlib import Path

import pytest

import harness
from harness import EMULATOR, ROOT, WORKLOADS, compile_cs, compile_text, phases, program, workload

NATIVE = Path(os.environ.get("PITCHPIPE_NATIVE_BUILD", ROOT / "build"))
IS_ARMV7 = EMULATOR.startswith("qemu-arm ")
MODES = ["--tier=baseline", "--tier=optimized", "--pitch-stress"]
SIZES = {"springs": [100], "intloops": [1], "dispatch": [2000], "trees": [5000], "collections": [2], "parsing": [20],
         "queries": [4], "ledger": [20], "phases": [2, 200]}

pytestmark = pytest.mark.skipif(not EMULATOR, reason="this is not a cross build")
only_armv7 = pytest.mark.skipif(not IS_ARMV7, reason="this is particular to ARMv7")


def disassemble(code):
    target = ["-triple=thumbv7a", "-mattr=+vfp3,+hwdiv"] if IS_ARMV7 else ["-triple=aarch64"]
    result = subprocess.run(["llvm-mc", "--disassemble", *target], input=" ".join(map(hex, code)),
                            capture_output=True, text=True, check=True)
    assert not result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines()[1:]]


def compiled_code(sandbox, assembly, *options, env=None):
    """The machine code of each method, by name, from a jitdump file."""
    sandbox.run_managed("--jitdump", sandbox.dir, *options, assembly, env=env)
    dump = next(sandbox.dir.glob("jit-*.dump"))
    data, methods = dump.read_bytes(), {}
    dump.unlink()
    offset, = struct.unpack_from("<I", data, 8)
    while offset < len(data):
        size, = struct.unpack_from("<I", data, offset + 4)
        name, _, code = data[offset + 56:offset + size].partition(b"\0")
        methods[name.decode()] = code
        offset += size
    return methods


def listing(methods, name):
    return "; ".join(disassemble(next(code for found, code in methods.items() if name in found)))


@pytest.mark.parametrize("name", SIZES)
def test_a_workload_prints_what_it_does_under_mono(sandbox, name):
    assembly = phases(200) if name == "phases" else workload(name)
    expected = sandbox.run("mono", assembly, *SIZES[name]).stdout
    assert expected.startswith(name)
    for mode in MODES:
        assert (mode, sandbox.run_managed(mode, assembly, *SIZES[name]).stdout) == (mode, expected)


def test_mcs_writes_the_same_bytes_as_natively(sandbox):
    def compiled_by(runner, folder):
        (sandbox.dir / folder).mkdir()
        sandbox.run(runner, "/usr/lib/mono/4.5/mcs.exe", "-optimize+", f"-out:{folder}/queries.exe",
                    WORKLOADS / "queries.cs", timeout=300)
        return (sandbox.dir / folder / "queries.exe").read_bytes()

    assert compiled_by(program("pitchpipe-run"), "arm") == compiled_by(NATIVE / "pitchpipe-run", "native")


def test_the_native_daemon_watches_and_pitches_it(sandbox, monkeypatch):
    echo = "class Echo { static void Main() { for (;;) System.Console.WriteLine(System.Console.ReadLine()); } }"
    app = sandbox.start_managed(compile_text("Echo", echo))
    app.send_line("before")
    app.wait_for_output("before")
    monkeypatch.setattr(harness, "BUILD", NATIVE)
    monkeypatch.setattr(harness, "EMULATOR", "")
    sandbox.start_daemon()

    before = sandbox.client_json("snapshot", "-n", "Echo")
    assert (before["pid"], before["runtime"]) == (app.pid, "pitchpipe")
    assert 0 < before["counters"]["il-bytes-jitted"] < before["counters"]["native-bytes-jitted"] < 1 << 20
    pitched = sandbox.client_json("pitch", "-p", app.pid, "--all")["methods_pitched"]
    assert pitched > 50
    app.send_line("after")
    app.wait_for_output("after")
    after = sandbox.client_json("snapshot", "-p", app.pid)["counters"]
    assert after["methods-pitched-count"] == pitched and after["methods-rejitted-count"] > 0
    row = rf'^pitchpipe_pitched_methods_total{{.*pid="{app.pid}".*}} {pitched}$'
    app.wait_until(lambda: re.search(row, urllib.request.urlopen(sandbox.url + "/metrics").read().decode(), re.M),
                   "showing in the metrics")


ORDERING = """
using System.Runtime.CompilerServices;
using System.Threading;
struct Holder { public int Tag; public object Held; }
sealed class Shared
{
    volatile int flag;
    int plain;
    object reference;
    Holder holder;
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    [MethodImpl(Apart)] int Acquire() { return flag; }
    [MethodImpl(Apart)] void Release(int value) { flag = value; }
    [MethodImpl(Apart)] int Plain(int value) { int old = plain; plain = value; return old; }
    [MethodImpl(Apart)] void PublishField(object value) { reference = value; }
    [MethodImpl(Apart)] void PublishStruct(ref Holder value) { holder = value; }
    [MethodImpl(Apart)] static void PublishIndirect(ref object place, object value) { place = value; }
    [MethodImpl(Apart)] static void PublishElement(string[] array, string value) { array[0] = value; }
    [MethodImpl(Apart)] int Add(int value) { return Interlocked.Add(ref plain, value); }
    [MethodImpl(Apart)] int Swap(int value) { return Interlocked.CompareExchange(ref plain, value, 0); }
    [MethodImpl(Apart)] static void Fence() { Thread.MemoryBarrier(); }
    [MethodImpl(Apart)] static int Divide(int a, int b) { return a / b; }
    static void Main()
    {
        var it = new Shared();
        it.Release(it.Acquire() + it.Plain(1) + it.Add(1) + it.Swap(1) + Divide(7, 2));
        it.PublishField(it);
        it.PublishStruct(ref it.holder);
        PublishIndirect(ref it.reference, it);
        PublishElement(new string[1], "");
        Fence();
    }
}
"""
EXCLUSIVE = r"(dmb ish;.* ldrex .* strex |lda?xr .* stlxr |dmb ish;.* ldxr .* stxr ).* dmb ish;"
BARRIERS = {
    "Acquire": r"ldr[^;]*; dmb ish(ld)?;",
    "Release": r"dmb ish; (ldr[^;]*; )*str",
    "PublishField": r"dmb ishst; (ldr[^;]*; )*str",
    "PublishStruct": r"dmb ishst; (ldr[^;]*; )*str",
    "PublishIndirect": r"dmb ishst; (ldr[^;]*; )*str",
    "Add": EXCLUSIVE,
    "Swap": EXCLUSIVE,
    "Fence": r"dmb ish;",
}


@pytest.mark.parametrize("tier", ["baseline", "optimized"])
def test_barriers_are_issued_where_needed(sandbox, tier):
    methods = compiled_code(sandbox, compile_text("Ordering", ORDERING), "--tier", tier)
    for name, pattern in BARRIERS.items():
        assert re.search(pattern, listing(methods, name)), name
    assert "dmb" not in listing(methods, "Plain")
    if tier == "optimized":  # The baseline tier has a helper store it.
        assert "dmb ishst" in listing(methods, "PublishElement")


@only_armv7
@pytest.mark.parametrize("tier", ["baseline", "optimized"])
def test_a_cpu_that_cannot_divide(sandbox, tier):
    old_cpu, assembly = {"QEMU_CPU": "cortex-a9"}, compile_text("Ordering", ORDERING)
    assert "sdiv" in listing(compiled_code(sandbox, assembly, "--tier", tier), "Divide")
    assert "sdiv" not in listing(compiled_code(sandbox, assembly, "--tier", tier, env=old_cpu), "Divide")
    source = ROOT / "tests" / "managed" / "integers.cs"
    result = sandbox.run_managed("--tier", tier, compile_cs(source), env=old_cpu)
    assert result.stdout == source.with_suffix(".expected").read_text()


@only_armv7
def test_the_thumb_encoder_agrees_with_llvm(sandbox):
    cases = [line.split("\t") for line in sandbox.run(program("tests/unit/jitcore/armv7_listing")).stdout.splitlines()]
    assert len(cases) > 100
    expected = [instruction for _, text in cases for instruction in text.split("; ")]
    assert disassemble(bytes.fromhex("".join(code for code, _ in cases))) == expected


@pytest.mark.parametrize("tier", ["baseline", "optimized"])
def test_a_disassembler_finds_nothing_undefined_or_unpredictable(sandbox, tier):
    methods = compiled_code(sandbox, compile_cs(ROOT / "tests" / "managed" / "conventions.cs"), "--tier", tier)
    assert len(disassemble(b"".join(methods.values()))) > 10000


def test_branches_reach_across_a_method_of_megabytes(sandbox):
    body = "".join(f"a = a * {2 * i + 0x100000001} + (b ^= a);" for i in range(45000))
    source = f"""class Far {{ static void Main(string[] words) {{
        long a = 1, b = 2;
        for (int i = 0; i < 3; i++) if (i != words.Length) {{ {body} }}
        System.Console.Write(a); }} }}"""
    assembly = compile_text("Far", source)
    assert max(map(len, compiled_code(sandbox, assembly, "--tier=baseline").values())) > 1 << 20
    expected = sandbox.run(NATIVE / "pitchpipe-run", "--tier=baseline", assembly).stdout
    assert sandbox.run_managed("--tier=baseline", assembly).stdout == expected
