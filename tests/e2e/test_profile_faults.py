"""Profile files when writing fails or is cut off, and a start from a profile with many hot methods."""
import json
import os
import resource
import shutil
import signal

import pytest

from harness import ROOT, compile_cs, compile_text, program
from large_programs import each

SITES = ROOT / "tests/hosts/Sites.cs"
GOOD = (ROOT / "tests/hosts/version-1.profile").read_bytes()


@pytest.fixture
def old(sandbox):
    path = sandbox.dir / "old"
    path.write_bytes(GOOD)
    return path


def test_line_ends_after_a_profile_change_nothing(sandbox, old):
    (sandbox.dir / "edited").write_bytes(GOOD + b"\r\n\n")
    assert sandbox.client("profile", "show", "edited").stdout == sandbox.client("profile", "show", old).stdout


def test_a_file_past_the_limit_is_refused(sandbox, old):
    os.truncate(old, 1 << 40)
    assert "larger than the limit of 64 MB" in sandbox.client("profile", "show", old, check=False).stderr


@pytest.mark.parametrize("action", [signal.SIG_IGN, signal.SIG_DFL], ids=["refused", "killed"])
def test_a_write_that_stops_halfway_leaves_the_old_file(sandbox, old, action):
    def limit_files():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(GOOD) // 2, len(GOOD) // 2))

    result = sandbox.run(program("pitchpipe-profile"), "merge", "-o", old, old, old, check=False,
                         preexec_fn=limit_files)
    assert result.returncode and old.read_bytes() == GOOD
    if action == signal.SIG_IGN:
        assert f"cannot write {old}: File too large" in result.stderr and not list(sandbox.dir.glob("*.tmp"))


def test_a_full_disk_at_exit_is_reported_and_leaves_the_old_file(sandbox, require, old):
    in_namespace = ["unshare", "--user", "--map-root-user", "--mount"]
    require(shutil.which("unshare") and not sandbox.run(*in_namespace, "true", check=False).returncode,
            "user namespaces")
    script = """mkdir disk && mount -t tmpfs -o size=64k none disk && cp old disk && ! cat /dev/zero >disk/rest &&
                ! "$@" && cmp old disk/old && ls disk"""
    result = sandbox.run(*in_namespace, "sh", "-c", script, "sh", program("pitchpipe-run"), "--profile-out", "disk/old",
                         compile_cs(SITES), 2000)
    assert result.stdout.split()[2:] == ["old", "rest"] and "old: No space left on device" in result.stderr


def test_a_replaced_file_stays_private(sandbox, old):
    old.chmod(0o600)
    sandbox.client("profile", "merge", "-o", old, old, old)
    assert old.stat().st_mode & 0o777 == 0o600 and old.read_bytes() != GOOD


@pytest.mark.parametrize("assembly", ["absent.exe", "early.exe"])
def test_a_run_that_profiled_nothing_leaves_the_old_file(sandbox, old, assembly):
    shutil.copy(compile_text("early", "class Early { static int Main() => 1; }"), sandbox.dir)
    assert sandbox.run_managed("--profile-out", old, assembly, check=False).returncode
    assert old.read_bytes() == GOOD


MANY_HOT = f"""class Hot {{
    static long sum;
    [System.Runtime.CompilerServices.MethodImpl(8)] static void Work<T>() {{ {each(100, "sum = sum * 31 + #;")} }}
    {each(20, "struct S# {}")}
    static void Main() {{
        for (int turn = 0; turn < 1000; turn++) {{ {each(20, "Work<S#>();")} }}
        System.Console.WriteLine(sum);
    }}
}}"""


@pytest.mark.parametrize("cpu_count", [1, 2])
def test_hot_methods_are_not_instrumented_again_and_only_one_cpu_waits_for_them_all(sandbox, require, cpu_count):
    cpus = sorted(os.sched_getaffinity(0))[:cpu_count]
    require(len(cpus) == cpu_count, "two CPUs")

    def run(*flags):
        output = sandbox.run_managed("--stats", "stats", *flags, compile_text("hot", MANY_HOT),
                                     preexec_fn=lambda: os.sched_setaffinity(0, cpus)).stdout
        rows = json.loads((sandbox.dir / "stats").read_text())["jit"]
        return output, {row["name"]: row["count"] for row in rows if row["by"] == "tier"}

    expected, before = run("--profile-out", "profile")
    output, after = run("--profile-in", "profile")
    assert output == expected and before["instrumented"] >= 20 and after.get("instrumented", 0) == 0
    assert (before["baseline"] - after["baseline"] >= 20) == (cpu_count == 1)
