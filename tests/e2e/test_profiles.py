"""Profile files, the JIT report, and record and replay."""
import json
import os
import re
import shutil
import signal
import struct
import zlib

import pytest

from harness import ROOT, compile_cs, compile_text, program, workload

SOURCE = ROOT / "tests/hosts/Sites.cs"
SITES = ("Plain", "Boxed", "Generic", "Unnamed", "Caller")
VERSION_1 = ROOT / "tests/hosts/version-1.profile"


def show(sandbox, path):
    return sandbox.client_json("profile", "show", path)


def methods(profile):
    """Those of the class Sites, by their own names."""
    return {match[1]: method for method in profile["methods"]
            if (match := re.match(r"\[Sites\]Sites\.(\w+) ", method["name"]))}


def likely_classes(profile):
    return {name: [(site["likely_class"], site["share"]) for site in method["sites"]]
            for name, method in methods(profile).items() if name in SITES}


def compiled(sandbox, *flags, assembly=None):
    """The tier and size of each method after one call, and the counters."""
    process = sandbox.start_managed(*flags, assembly or compile_cs(SOURCE), 1)
    process.wait_for_output("sum ")
    listed = sandbox.client_json("methods", "-p", process.pid, "--limit", 100000)
    listed = listed["methods"] if isinstance(listed, dict) else listed
    return ({match[1]: (method["tier"], method["native_bytes"]) for method in listed
             if (match := re.match(r"Sites\.(\w+) ", method["name"])) and match[1] in SITES},
            sandbox.client_json("snapshot", "-p", process.pid)["counters"])


@pytest.fixture
def full(sandbox):
    assert sandbox.run_managed("--profile-out", "full", compile_cs(SOURCE), 2000).stdout == "sum 68000\n"
    return sandbox.dir / "full"


EXPECTED = {"Plain": [("[Sites]Square", 100)], "Boxed": [("[Sites]Point", 100)], "Unnamed": [(None, 0)], "Caller": [],
            "Generic": [("[Sites]Deep.Outer/Inner`2[[mscorlib]System.Collections.Generic.List`1"
                         "[[mscorlib]System.Int32],[mscorlib]System.String[]]", 100)]}


def test_a_run_leaves_its_classes_by_name(sandbox, full):
    assert likely_classes(show(sandbox, full)) == EXPECTED
    assert "100% [Sites]Square; classes seen: 1; guarded: yes" in sandbox.client("profile", "show", full).stdout


def test_hot_methods_start_optimized_and_both_forms_lead_to_the_same_code(sandbox, full):
    sandbox.client("profile", "compact", "-o", "compact", full)
    assert (sandbox.dir / "compact").stat().st_size < full.stat().st_size
    assert show(sandbox, "compact")["compact"] and likely_classes(show(sandbox, "compact")) == EXPECTED
    guided, counters = compiled(sandbox, "--profile-in", full)
    assert {tier for tier, _ in guided.values()} == {"optimized"} and len(guided) == len(SITES)
    assert counters["profiles-used-count"] > len(SITES) and counters["profiles-stale-count"] == 0
    assert compiled(sandbox, "--profile-in", "compact")[0] == guided
    # A guard shows in the size. Caller's comes from the profile of the method that it inlines.
    unguided, _ = compiled(sandbox, "--tier", "optimized")
    assert {name for name in SITES if guided[name] == unguided[name]} == {"Unnamed"}
    assert {tier for tier, _ in compiled(sandbox, "--profile-in", full, "--no-pgo")[0].values()} == {"baseline"}


def test_changed_il_is_dropped_and_counted(sandbox, full):
    changed = compile_text("Sites", SOURCE.read_text().replace("Area() + 1", "Area() + 2"))
    code, counters = compiled(sandbox, "--profile-in", full, assembly=changed)
    assert (code["Plain"][0], code["Boxed"][0], counters["profiles-stale-count"]) == ("baseline", "optimized", 1)
    sandbox.run_managed("--profile-in", full, "--profile-out", "next", changed, 1)
    assert methods(show(sandbox, "next")).keys() == methods(show(sandbox, full)).keys() - {"Plain"}
    sandbox.run_managed("--profile-out", "new", changed, 2000)
    assert "dropped: 1;" in sandbox.client("profile", "merge", "-o", "both", full, "new").stderr
    assert methods(show(sandbox, "both"))["Plain"] == methods(show(sandbox, "new"))["Plain"]


def test_runs_are_summed(sandbox, full):
    once = show(sandbox, full)
    sandbox.client("profile", "merge", "-o", "sum", full, full, full)
    summed = show(sandbox, "sum")
    assert (once["runs"], summed["runs"], likely_classes(summed)) == (1, 3, EXPECTED)
    assert methods(summed)["Plain"]["calls"] == 3 * methods(once)["Plain"]["calls"] > 0
    sandbox.run_managed("--profile-in", "sum", "--profile-out", "sum", compile_cs(SOURCE), 2000)
    assert show(sandbox, "sum")["runs"] == 4 and likely_classes(show(sandbox, "sum")) == EXPECTED
    sandbox.client("profile", "compact", "-o", "compact", full)
    assert "compact is compact" in sandbox.client("profile", "merge", "-o", "x", full, "compact", check=False).stderr


def test_save_from_a_live_process_and_at_a_signal(sandbox):
    names = [f"M{i:0200}" for i in range(400)]  # Enough for several frames.
    text = ("class Many { static void Main() { for (int i = 0; i < 500; i++) {" + "".join(f"{n}();" for n in names)
            + '} System.Console.WriteLine("ready"); System.Console.ReadLine(); }'
            + "".join(f"static void {name}() {{}}" for name in names) + "}")
    process = sandbox.start_managed("--profile-out", "last", compile_text("Many", text))
    process.wait_for_output("ready")
    sandbox.client("profile", "save", "-p", process.pid, "-o", "live")
    assert process.stop() == -signal.SIGTERM
    for path in "live", "last":
        assert {method["name"] for method in show(sandbox, path)["methods"]} >= {f"[Many]Many.{n} ()" for n in names}


def test_version_1_still_opens(sandbox):
    assert likely_classes(show(sandbox, VERSION_1)) == EXPECTED
    assert sandbox.run_managed("--profile-in", VERSION_1, compile_cs(SOURCE), 2000).stdout == "sum 68000\n"


def test_a_damaged_file_is_refused_with_the_cause(sandbox):
    good = VERSION_1.read_bytes()
    for data, cause in [(b"", "empty"), (b"MZ" * 50, "not a profile"), (good[:-9], "cut short"),
                        (good + b"x", "longer than it says"), (b"\xef\xbb\xbf" + good, "byte order mark.*binary"),
                        (good.replace(b"\n", b"\r\n"), "copied as text"),
                        (good[:99] + b"\xff" + good[100:], "checksum"),
                        (good[:8] + b"\2" + good[9:], "version 2")]:
        (sandbox.dir / "bad").write_bytes(data)
        for result in (sandbox.client("profile", "show", "bad", check=False),
                       sandbox.run_managed("--profile-in", "bad", compile_cs(SOURCE), 1, check=False)):
            assert re.fullmatch(f"pitchpipe(-run)?: bad is .*{cause}.*\n", result.stderr)
            assert (result.returncode, result.stdout) == (1, "")


def test_a_class_that_is_gone_or_does_not_fit_changes_no_result(sandbox, full):
    original = full.read_bytes()[:-4]
    for other in b"[Sites]Absent", b"[Other]Square", b"[Sites]IShape", b"[Sites]Grid`1", b"[Sites]Sites[":
        data = original.replace(b"[Sites]Square\0", other + b"\0")
        assert data != original
        full.write_bytes(data + struct.pack("<I", zlib.crc32(data)))
        assert sandbox.run_managed("--profile-in", full, compile_cs(SOURCE), 10).stdout == "sum 340\n"


def test_only_a_profile_is_ever_replaced(sandbox, full):
    assembly = shutil.copy(compile_cs(SOURCE), sandbox.dir / "app.exe")
    os.mkfifo(sandbox.dir / "pipe")
    for path in "app.exe", "pipe", "missing/p":
        for flag in "--profile-out", "--jit-record":
            result = sandbox.run_managed(flag, path, assembly, 1, check=False)
            assert (result.returncode, result.stdout) == (1, "") and path in result.stderr
        assert sandbox.client("profile", "merge", "-o", path, full, check=False).returncode == 1
    assert assembly.read_bytes() == compile_cs(SOURCE).read_bytes() and (sandbox.dir / "pipe").is_fifo()
    (sandbox.dir / "link").symlink_to(full)
    with open(full, "rb") as reader:
        before = full.read_bytes()
        sandbox.client("profile", "merge", "-o", "link", full, full)
        assert reader.read() == before and show(sandbox, full)["runs"] == 2
    assert not list(sandbox.dir.glob("*.tmp"))


def test_the_reports_parts_add_up(sandbox, full):
    report = sandbox.run_managed("--stats", "s.json", "--jit-report", "--profile-in", full,
                                 compile_cs(SOURCE), 1).stderr
    stats = json.loads((sandbox.dir / "s.json").read_text())
    counters = stats["counters"]

    def total(by, key):
        return sum(row[key] for row in stats["jit"] if row["by"] == by)
    for key, name in ("count", "methods-jitted-count"), ("il_bytes", "il-bytes-jitted"), ("ms", "time-in-jit"):
        assert total("tier", key) == pytest.approx(counters[name], abs=0.01)
    assert total("query", "ms") == pytest.approx(counters["time-in-jit-queries"], abs=0.01)
    assert total("phase", "ms") + total("query", "ms") == pytest.approx(counters["time-in-jit"], abs=0.01)
    assert [row["name"] for row in stats["jit"] if row.get("tier") == "optimized"] == [
        "import", "optimize", "allocate", "generate"]
    for row in stats["jit"]:
        assert row["by"] == "tier" or re.search(rf"^  {row['name']} .* {row['count']} times$", report, re.M)


def replay(sandbox, *arguments):
    result = sandbox.run(program("pitchpipe-replay"), "--rounds", 1, *arguments, check=False)
    rows = re.findall(r"^([a-z]+) +(\d+) +(\d+) +(\d+)", result.stdout, re.M)
    return result, {tier: tuple(map(int, figures)) for tier, *figures in rows}


@pytest.mark.parametrize("tier", ["auto", "optimized"])
def test_a_replay_gives_the_recorded_bytes(sandbox, tier):
    sandbox.run_managed("--tier", tier, "--jit-record", "r", "--stats", "s.json", workload("queries"), 2)
    result, tiers = replay(sandbox, "r")
    assert result.returncode == 0, result.stdout
    assert tiers["optimized"][0] > 0 and all(figures[1:] == (0, 0) for figures in tiers.values())
    counted = json.loads((sandbox.dir / "s.json").read_text())["counters"]["methods-jitted-count"]
    assert sum(figures[0] for figures in tiers.values()) == pytest.approx(counted, rel=0.05)


def test_a_replay_shows_code_that_differs_and_refuses_damage(sandbox):
    sandbox.run_managed("--jit-record", "r", compile_cs(SOURCE), 1)
    data = bytearray((sandbox.dir / "r").read_bytes())
    name = b"Sites.Plain (IShape)\0"
    name_at = data.index(name)
    data[name_at + (len(name) + 7) // 8 * 8] ^= 0xFF  # The first byte of its code, as if another build had made it.
    (sandbox.dir / "r").write_bytes(data)
    result, _ = replay(sandbox, "r")
    assert result.returncode == 2
    start = int(re.search(r"damaged at byte (\d+)", result.stderr)[1])
    size, = struct.unpack_from("<I", data, start + 4)
    struct.pack_into("<I", data, start, zlib.crc32(data[start + 4:start + size]))
    (sandbox.dir / "r").write_bytes(data[:-1])
    result, tiers = replay(sandbox, "--dump", ".", "r")
    assert (result.returncode, tiers["baseline"][1:]) == (1, (1, 0)) and "cut short" in result.stderr
    number = re.search(r"(\d+) +baseline .* Sites.Plain", result.stdout)[1]
    old, new = ((sandbox.dir / f"{number}.{ending}").read_bytes() for ending in ("old", "new"))
    assert old[0] != new[0] and old[1:] == new[1:]
