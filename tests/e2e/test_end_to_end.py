"""The runtime, the daemon and the client together."""
import os
import pty
import re
import threading
import urllib.request
from pathlib import Path

import pytest

from harness import BUILD, ROOT, WORKLOADS, compile_text, phases, wait_for, workload

STEPPER = """
using System;
static class Stepper
{
    static int Known(int a) { return a + 1; }   // ldarg.0, ldc.i4.1, add, ret
    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;) {
            if (line[0] == 'c') Known(1);
            Console.WriteLine("stepped");
        }
    }
}
"""
KNOWN_IL_BYTES = 4

PHASES_UNTIL_TOLD = """
using System;
using System.Reflection;
static class PhasesUntilTold
{
    static int Main(string[] args)
    {
        Assembly phases = Assembly.LoadFrom(args[0]);
        FieldInfo limit = phases.GetType("Phases").GetField("millis", BindingFlags.Static | BindingFlags.NonPublic);
        new System.Threading.Thread(() => { Console.ReadLine(); limit.SetValue(null, 1); }).Start();
        return (int)phases.EntryPoint.Invoke(null, new object[] { new[] { "4", "600s" } });
    }
}
"""


def counters(sandbox, process):
    return sandbox.client_json("snapshot", "-p", process.pid)["counters"]


@pytest.mark.parametrize("name, arguments", [("springs", [500]), ("intloops", [10]), ("dispatch", [20000]),
                                             ("phases", [4, 200])])
def test_a_workload_prints_what_it_does_under_mono(sandbox, name, arguments):
    assembly = workload(name)
    expected = sandbox.run("mono", assembly, *arguments).stdout
    assert expected.startswith(name)
    assert sandbox.run_managed(assembly, *arguments).stdout == expected


def test_phases_prints_its_recorded_result(sandbox):
    assert sandbox.run_managed(phases()).stdout == (WORKLOADS / "phases.expected").read_text()


def test_200_pitches_leave_the_checksum_right(sandbox):
    expected = sandbox.run("mono", phases(), 4, 200).stdout
    sandbox.start_daemon()
    app = sandbox.start_managed(compile_text("PhasesUntilTold", PHASES_UNTIL_TOLD), phases())
    app.wait_until(lambda: counters(sandbox, app)["methods-jitted-count"] >= 5000, "compiling the start-up code")
    live = counters(sandbox, app)["code-bytes-live"]
    reports = [sandbox.client_json("pitch", "-p", app.pid, "--all") for _ in range(200)]
    assert reports[0]["bytes_pitched"] >= 0.6 * live
    assert sum(report["methods_pitched"] > 0 for report in reports) > 100
    app.send_line()
    assert (app.wait(60), app.output()) == (0, expected)


def test_one_more_method_shows_alike_in_the_snapshot_and_in_metrics(sandbox):
    def step(line):
        steps = app.output().count("stepped")
        app.send_line(line)
        app.wait_until(lambda: app.output().count("stepped") > steps, "stepping")
        return counters(sandbox, app)

    def scraped(name):
        text = urllib.request.urlopen(sandbox.url + "/metrics").read().decode()
        return float(re.search(rf'^{name}{{.*pid="{app.pid}".*}} (\S+)$', text, re.M)[1])

    sandbox.start_daemon()
    app = sandbox.start_managed("--tier", "baseline", compile_text("Stepper", STEPPER))
    step("skip")
    before, after = step("skip"), step("call")
    assert after["methods-jitted-count"] - before["methods-jitted-count"] == 1
    assert after["il-bytes-jitted"] - before["il-bytes-jitted"] == KNOWN_IL_BYTES
    assert after["time-in-jit"] > before["time-in-jit"]
    assert scraped("dotnet_jit_compiled_methods_total") == after["methods-jitted-count"]
    assert scraped("dotnet_jit_compiled_il_size_bytes_total") == after["il-bytes-jitted"]
    assert scraped("dotnet_jit_compilation_time_seconds_total") == pytest.approx(after["time-in-jit"] / 1000, abs=1e-9)


def test_pitch_methods_and_budget(sandbox):
    def known():
        return next(m for m in sandbox.client_json("methods", "-p", app.pid) if "Known" in m["name"])

    app = sandbox.start_managed(compile_text("Stepper", STEPPER))
    app.send_line("call")
    app.wait_for_output("stepped")
    assert (known()["state"], known()["il_bytes"], known()["pitch_count"]) == ("live", KNOWN_IL_BYTES, 0)
    sizes = [m["il_bytes"] for m in sandbox.client_json("methods", "-p", app.pid, "--sort", "IL", "--limit", 5)]
    assert len(sizes) == 5 and sizes == sorted(sizes, reverse=True)
    assert re.search(r"baseline +live +Stepper.*Known", sandbox.client("methods", "-p", app.pid).stdout)

    assert sandbox.client("pitch", "-n", "Stepper", "--all", "--dry-run").stdout.startswith("Would pitch")
    assert known()["state"] == "live" and counters(sandbox, app)["methods-pitched-count"] == 0
    report = sandbox.client_json("pitch", "-p", app.pid, "--all")
    assert report["methods_pitched"] == counters(sandbox, app)["methods-pitched-count"] > 0
    assert report["methods_kept"] == report["kept_on_stack"] > 0
    assert (known()["state"], known()["pitch_count"]) == ("pitched", 1)

    assert "1.50 MiB (was none)" in sandbox.client("budget", "-p", app.pid, "1.5M").stdout
    assert sandbox.client_json("budget", "-p", app.pid)["bytes"] == counters(sandbox, app)["code-budget"] == 1536 << 10
    assert sandbox.client_json("budget", "-p", app.pid, "none")["bytes"] == 0


@pytest.mark.parametrize("name, cause", [("absent.exe", "No such file"), ("cut.exe", "cut.exe"),
                                         ("text.exe", "text.exe")])
def test_a_bad_assembly_gets_one_line(sandbox, name, cause):
    (sandbox.dir / "cut.exe").write_bytes(workload("intloops").read_bytes()[:1000])
    (sandbox.dir / "text.exe").write_text("Not a program. " * 100)
    result = sandbox.run_managed(name, check=False)
    assert result.returncode > 0 and result.stdout == ""
    assert result.stderr.count("\n") == 1 and cause in result.stderr


def test_an_unhandled_exception_shows_its_type_message_and_stack(sandbox):
    result = sandbox.run_managed(compile_text("Thrower", """
        static class Thrower
        {
            static void Inner() { throw new System.InvalidOperationException("out of tune"); }
            static void Main() { Inner(); }
        }"""), check=False)
    assert result.returncode != 0
    assert re.search(r"System.InvalidOperationException: out of tune[\s\S]*Inner[\s\S]*Main", result.stderr)


def session_members(session):
    def session_of(stat):
        try:
            return int(stat.read_text().rpartition(")")[2].split()[3])
        except OSError:
            return None
    return [stat.parent.name for stat in Path("/proc").glob("[0-9]*/stat") if session_of(stat) == session]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_demo(sandbox, terminal):
    def read_screen():
        try:
            while chunk := os.read(screen, 4096):
                shown.append(chunk)
        except OSError:  # The terminal's last user has closed it.
            pass

    screen, device = pty.openpty()
    demo = sandbox.start(ROOT / "scripts/demo", env={"PITCHPIPE_BUILD": str(BUILD), "TERM": "xterm"},
                         **({"stdin": device, "stdout": device} if terminal else {}))
    os.close(device)
    shown = []
    reader = threading.Thread(target=read_screen, daemon=True)
    reader.start()
    assert demo.wait(120) == 0
    wait_for(lambda: not session_members(demo.pid), "every process of the demo to be gone")
    reader.join()
    os.close(screen)

    text = b"".join(shown).decode() + demo.output()
    assert ("q quit" in text) == terminal and "That is the right result." in text
    if not terminal:
        assert len(set(re.findall(r"Number of Methods Jitted +([\d,]+)", text))) > 1
    after, before = (int(n.replace(",", "")) for n in re.search(r"holds (\S+) bytes .* from (\S+)\.", text).groups())
    assert after < before / 2
    assert not list(sandbox.dir.glob("tmp.*"))
