"""The daemon and the client on real .NET processes, beside Microsoft's tools."""
import os
import re
import signal
import time
import urllib.request
from pathlib import Path

import pytest

from collector import child_of, namespaces
from daemon_client import privileged_part
from harness import PATIENCE, program, wait_for
from stock_dotnet import Target, run_until_shown, runtime, tool, tool_env

METHODS = "dotnet_jit_compiled_methods_total"
EVERYTHING = "[process *]\ncounters = System.Runtime\ninterval = 5s\ngc-events = yes\n"


def scrape(box):
    with urllib.request.urlopen(f"{box.url}/metrics", timeout=PATIENCE) as response:
        return response.read().decode()


def exported(box, name, pid):
    """The values of a family for one process. Each line has a value and no timestamp."""
    return [float(text) for text in re.findall(rf'^{name}{{[^}}]*\bpid="{pid}"[^}}]*}} (.*)$', scrape(box), re.M)]


def footprint(pid):
    """Threads, mappings and the memory that a process has written to."""
    status = Path(f"/proc/{pid}/status").read_text()
    return (sorted(os.listdir(f"/proc/{pid}/task")), Path(f"/proc/{pid}/maps").read_text(),
            re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))


def steady_footprint(pid):
    def look():
        before = footprint(pid)
        time.sleep(0.3)
        return before if footprint(pid) == before else None
    return wait_for(look, "the target to come to rest")


@pytest.mark.parametrize("major", [8, 10, 11])
def test_watching_is_exact_and_adds_nothing_to_the_target(sandbox, dotnet_version, major):
    target = Target.start(sandbox, dotnet_version(major), *Target.IDLE, env=Target.STEADY)
    target.ask("jit 7")
    own = target.totals()
    expected = {"methods-jitted-count": own["jit_methods"], "il-bytes-jitted": own["jit_il_bytes"],
                "time-in-jit": pytest.approx(own["jit_ms"], abs=1e-6)}
    before = steady_footprint(target.pid)

    for turn in range(100):
        if turn == 50:
            daemon = sandbox.start_daemon()
            daemon.wait_until(lambda: exported(sandbox, METHODS, target.pid), "finding the target")
        snapshot = sandbox.client_json("snapshot", "-p", target.pid)
        assert {name: snapshot["counters"][name] for name in expected} == expected
    assert (snapshot["name"], snapshot["runtime"]) == ("Target", "coreclr")
    assert exported(sandbox, METHODS, target.pid) == [own["jit_methods"]]
    assert exported(sandbox, "dotnet_jit_compilation_time_seconds_total", target.pid) == [
        pytest.approx(own["jit_ms"] / 1000)]
    assert footprint(target.pid) == before
    assert target.totals() == own


def test_one_daemon_exports_several_runtimes_at_once(sandbox, dotnet):
    daemon = sandbox.start_daemon("--gc-events")
    targets = {}
    for on in filter(None, map(runtime, (6, 8, 9, 10))):
        target = Target.start(sandbox, on, "jit=0", "threads=0", env=Target.STEADY)
        targets[target.pid] = target
    contained = Target.start(sandbox, dotnet, "jit=0", "threads=0", env=Target.STEADY, wrapper=namespaces())
    targets[child_of(contained.pid)] = contained
    agent = sandbox.start(program("examples/counters-only"), 600)

    for pid, target in targets.items():
        daemon.wait_until(lambda: sum(exported(sandbox, "dotnet_gc_collections_total", pid)), "counting a collection")
        daemon.wait_until(lambda: exported(sandbox, METHODS, pid) == [target.totals()["jit_methods"]], "agreeing")
    daemon.wait_until(lambda: exported(sandbox, "example_queue_jobs_done_total", agent.pid), "finding the agent")
    assert {each["pid"] for each in sandbox.client_json("ps")} == {*targets, agent.pid}
    series = [line.rpartition(" ")[0] for line in scrape(sandbox).splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))


def test_a_stall_of_the_privileged_part_opens_no_session_and_hides_no_process(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    daemon = sandbox.start_daemon("--interval", "0.1")
    daemon.wait_until(lambda: exported(sandbox, METHODS, target.pid), "finding the target")

    os.kill(privileged_part(daemon), signal.SIGSTOP)
    try:
        newcomer = sandbox.start_runtime(program("examples/counters-only"), 600)
        daemon.wait_until(lambda: any(age > 7 for age in exported(sandbox, "pitchpipe_sample_age_seconds", target.pid))
                          or not exported(sandbox, METHODS, target.pid), "giving up on an answer")
    finally:
        os.kill(privileged_part(daemon), signal.SIGCONT)

    daemon.wait_until(lambda: {each["pid"]: each["totals_source"] for each in sandbox.client_json("ps")} ==
                      {target.pid: "memory", newcomer.pid: "agent"}, "recovering")
    assert "pitchpipe_daemon_sessions_started_total 0\n" in scrape(sandbox)


def test_a_runtime_that_dials_during_a_stall_is_resumed_after_it(sandbox):
    daemon = sandbox.start_daemon()
    assert sandbox.client_json("ps") == []

    os.kill(privileged_part(daemon), signal.SIGSTOP)
    try:
        # With no socket of its own, the answer that comes too late is the one that announces it.
        waiting = sandbox.start(program("examples/counters-only"), 0, env={
            "TMPDIR": str(sandbox.dir / "absent"), "DOTNET_DiagnosticPorts": str(sandbox.socket.with_suffix(".port"))})
        daemon.wait_for_output("no answer from the daemon's privileged part")
    finally:
        os.kill(privileged_part(daemon), signal.SIGCONT)
    assert waiting.wait(PATIENCE) == 0


def test_a_failed_session_leaves_no_mark_on_the_process(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    daemon = sandbox.start_daemon()
    daemon.wait_until(lambda: exported(sandbox, METHODS, target.pid), "finding the target")

    os.kill(target.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    # Each client hears the cause, however long the back-off from those before it has grown.
    for _ in range(8):
        refused = sandbox.run(program("pitchpipe"), "monitor", "-p", target.pid, "--duration", "20", check=False)
        assert "the process is stopped" in refused.stderr
    os.kill(target.pid, signal.SIGCONT)
    daemon.wait_until(lambda: sandbox.client_json("ps")[0]["unreachable"] == "", "taking its verdict back")


def test_the_daemon_resumes_a_runtime_on_its_port(sandbox, dotnet):
    daemon = sandbox.start_daemon()
    target = Target.start(sandbox, dotnet, *Target.IDLE,
                          env={"DOTNET_DiagnosticPorts": str(sandbox.socket.with_suffix(".port"))})
    daemon.wait_until(lambda: exported(sandbox, METHODS, target.pid), "finding the target")


@pytest.mark.parametrize("configuration", ["", EVERYTHING], ids=["default", "configured"])
def test_dotnet_counters_keeps_working_on_a_watched_process(sandbox, require, dotnet, configuration):
    counters = require(tool("dotnet-counters"), "dotnet-counters")
    # One each, since the two verbs get in each other's way.
    target, monitored = Target.start(sandbox, dotnet), Target.start(sandbox, dotnet)
    (sandbox.dir / "config").write_text(configuration)
    daemon = sandbox.start_daemon("--config", sandbox.dir / "config")
    family = "dotnet_gc_collections_total" if configuration else METHODS
    daemon.wait_until(lambda: all(exported(sandbox, family, each.pid) for each in (target, monitored)), "watching")
    # Untagged ones, since its monitor fails on the odd tags of the others.
    selection = ("--counters", "System.Runtime,Demo-Target[requests],Demo.Meter[temperature]")

    names = ("dotnet.jit.compiled_methods", "temperature", "Requests")
    recording = sandbox.dir / "counter.csv"
    collect = sandbox.start(counters, "collect", "-p", target.pid, *selection, env=tool_env())
    run_until_shown(sandbox, (counters, "monitor", "-p", monitored.pid, *selection), *names)
    collect.wait_until(lambda: recording.exists() and all(name.encode() in recording.read_bytes() for name in names),
                       "recording each kind of counter")


def test_the_client_needs_no_dotnet_and_writes_no_file(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    namespaces()
    slim = 'mount -o bind,ro "$TMPDIR" "$TMPDIR" && cd "$TMPDIR" && HOME=$TMPDIR PATH= exec "$@"'
    monitor = sandbox.start("unshare", "--mount", "sh", "-c", slim, "sh", program("pitchpipe"), "monitor",
                            "-p", target.pid, "--counters", "System.Runtime[methods-jitted-count]")
    monitor.wait_until(lambda: "jitted" in monitor.output().lower(), "showing the counter")
    assert monitor.stop(signal.SIGINT) == 0
