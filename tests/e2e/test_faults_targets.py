"""Targets that die, stop, change or hang at the worst moment."""
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import victim
from agent_client import COLLECT_TRACING2, PROCESS_INFO2
from collector import Collector, child_of, private_host
from daemon_client import AUTHORIZED, Daemon, privileged_part, write_token
from faults import (JOBS, METHODS, as_root, at_rest, example, exported, listed, pid_of, start_victim, thread_names,
                    wait_for_descriptors)
from harness import LIBRARY, PATIENCE, compile_text, program, wait_for
from stand_in import StandIn
from stock_dotnet import Target

STEPS = victim.ATTACH_STEPS + victim.PITCH_STEPS

# An agent with no runtime that runs each line of its input, and then says so.
OBEDIENT = """
import ctypes, os, sys
assert ctypes.CDLL(sys.argv[1]).pitchpipe_start_agent(b"obedient") == 0
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""

# 80 processes, each with the second thread that makes it worth a look.
CROWD = """
import _thread, os, time
for _ in range(79):
    if not os.fork():
        break
_thread.start_new_thread(time.sleep, (600,))
os.write(1, b"+")
time.sleep(600)
"""

# Covers a folder with a file system whose server never answers, for as long as it runs.
STALLER = """
import ctypes, os, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
assert ctypes.CDLL(None).mount(b"stalled", os.fsencode(sys.argv[1]), b"fuse", 0, options.encode()) == 0
print("mounted", flush=True)
sys.stdin.read()
"""


def start_obedient(box, wrapper=(), env=None):
    return box.start(*wrapper, sys.executable, "-I", "-S", "-c", OBEDIENT, LIBRARY, env=env)


def pitch(daemon, pid):
    return daemon.fetch(f"/api/v1/processes/{pid}/pitch", "POST", AUTHORIZED)


def inner_pid(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("NSpid:")[2].split("\n")[0].split()[-1])


@pytest.mark.parametrize("fate", ["killed", "stopped", "exec", "replaced", "unseen"])
def test_a_target_meets_its_fate_at_every_step(sandbox, fate):
    host = private_host(sandbox) if fate in ("replaced", "unseen") else ()
    (sandbox.dir / "config").write_text("[daemon]\nebpf = no\n")
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox), "--config", "config", wrapper=host)
    main = child_of(daemon.process.pid) if host else daemon.process.pid
    assert listed(daemon) == {}
    before = {pid: at_rest(pid) for pid in (main, child_of(main))}

    victims = {step: start_victim(sandbox, step, fate, host, {"FREEZE": str(inner_pid(main))}) for step in STEPS}
    pids = {step: pid_of(process) for step, process in victims.items()}
    with ThreadPoolExecutor() as pool:
        wait_for(lambda: all((pids[step], "Victim") in exported(daemon, METHODS) for step in victim.PITCH_STEPS))
        pitches = [pool.submit(pitch, daemon, pids[step]) for step in victim.PITCH_STEPS]
        for process in victims.values():
            process.wait_for_output(fate)
        if fate == "stopped":
            for process in victims.values():
                os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            bystander = sandbox.start(*example())
            wait_for(lambda: exported(daemon, JOBS))
            bystander.kill()
            for process in victims.values():
                process.send_signal(signal.SIGCONT)
        for answer in (each.result() for each in pitches):
            assert answer.json()["methods_pitched"] == 42 if fate == "stopped" else answer.status == 502

    name = {"killed": None, "stopped": "Victim"}.get(fate, "counters-only")
    expected = {pid: (name, "agent") for pid in pids.values() if name}

    def has_recovered():
        assert all(value == victim.METHODS if process == "Victim" else not value
                   for (_, process), value in exported(daemon, METHODS).items())
        return {pid: (each["name"], each["totals_source"]) for pid, each in listed(daemon).items()} == expected
    wait_for(has_recovered, "the right processes to be listed")
    assert has_recovered()
    for process in victims.values():
        process.kill_group()
    wait_for_descriptors(before)


def test_stock_runtimes_killed_during_the_attach_leave_nothing_behind(sandbox, dotnet):
    daemon = Daemon(sandbox, "--gc-events")
    assert listed(daemon) == {}
    before = {pid: at_rest(pid) for pid in (daemon.process.pid, privileged_part(daemon.process))}
    # Each kills itself a little later after it has been resumed.
    source = """class Doomed { static void Main(string[] arguments) {
        System.Threading.Thread.Sleep(int.Parse(arguments[0])); kill(getpid(), 9); }
        [System.Runtime.InteropServices.DllImport("libc")] static extern int getpid();
        [System.Runtime.InteropServices.DllImport("libc")] static extern int kill(int pid, int signal); }"""
    for process in [sandbox.start(dotnet.host, compile_text("doomed", source), delay, env={
            "DOTNET_DiagnosticPorts": f"{sandbox.dir}/control.port,{mode}"})
            for delay in (0, 5, 50) for mode in ("suspend", "nosuspend")]:
        assert process.wait(PATIENCE) == -signal.SIGKILL
    wait_for(lambda: not listed(daemon))
    wait_for_descriptors(before)
    assert "not read from outside" not in daemon.process.error_output()


def test_targets_that_trickle_flood_or_never_accept_delay_nobody(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.1")
    bad = {fate: start_victim(sandbox, step, fate) for step, fate in (
        ("describing", "trickle"), ("sampled", "flood"), ("listening", "backlog"))}
    for fate, process in bad.items():
        process.wait_for_output(fate)
    good = sandbox.start(*example())
    wait_for(lambda: daemon.metric(JOBS, pid=good.pid))
    bad["flood"].kill()
    wait_for(lambda: "does not answer" in listed(daemon).get(bad["trickle"].pid, {}).get("unreachable", ""))
    wait_for(lambda: "backlog is full" in listed(daemon).get(bad["backlog"].pid, {}).get("unreachable", ""))


@as_root
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="there is no FUSE to stall")
def test_processes_on_a_stalled_mount_delay_nobody(sandbox):
    host = private_host(sandbox)
    folder = sandbox.dir / "mount"
    folder.mkdir()
    port = {"DOTNET_DiagnosticPorts": str(sandbox.dir / "control.port")}
    established = start_obedient(sandbox, host, {"TMPDIR": str(folder)})
    wait_for(lambda: any(folder.iterdir()))
    established_pid = inner_pid(child_of(established.pid))
    # More of one user's processes than may hang at once.
    crowd = sandbox.start(*host, "setpriv", "--reuid=61001", sys.executable, "-I", "-S", "-c", CROWD,
                          env={"TMPDIR": str(folder)})
    crowd.wait_for_output("+" * 80)
    staller = sandbox.start(*host, sys.executable, "-S", "-c", STALLER, folder)
    staller.wait_for_output("mounted")
    early = sandbox.start(*host, *example())

    anywhere = {"PITCHPIPE_SCAN_DIR": ""}
    daemon = Daemon(sandbox, "--interval", "0.1", env=anywhere, wrapper=host)
    late = sandbox.start(*host, *example(), env=port)
    good = {(inner_pid(child_of(each.pid)), "counters-only") for each in (early, late)}
    wait_for(lambda: exported(daemon, JOBS).keys() == good, "the others to be sampled")
    assert {pid for pid, _ in good} == listed(daemon).keys()
    wait_for(lambda: daemon.health("reads_stalled") >= 65)
    assert len(thread_names(child_of(child_of(daemon.process.pid)))) < 80
    daemon.process.wait_for_output(f"process {established_pid}: looking at it hangs")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(daemon.fetch, f"/api/v1/processes/{established_pid}")
        assert "hangs in the kernel" in answer.result().body.decode()

    # The calls return when the mount's server has gone.
    staller.kill_group()
    sandbox.run(*host, "umount", "--lazy", "--no-canonicalize", folder)
    wait_for(lambda: len(thread_names(child_of(child_of(daemon.process.pid)))) < 10, "its threads to end")


@as_root
@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="there is no FUSE to stall")
def test_a_runtime_whose_inspection_hangs_is_still_resumed(sandbox):
    host = private_host(sandbox)
    (folder := sandbox.dir / "mount").mkdir()
    sandbox.start(*host, sys.executable, "-S", "-c", STALLER, folder).wait_for_output("mounted")
    daemon = Daemon(sandbox, env={"PITCHPIPE_SCAN_DIR": ""}, wrapper=host)
    # It uses a sound folder itself, but its environment in /proc names the stalled one.
    script = f"import os; os.environ['TMPDIR'] = '{sandbox.dir}'" + OBEDIENT
    waiting = sandbox.start(*host, sys.executable, "-I", "-S", "-c", script, LIBRARY, env={
        "TMPDIR": str(folder), "DOTNET_DiagnosticPorts": str(sandbox.dir / "control.port")})
    waiting.send_line()
    waiting.wait_for_output("done")
    os.kill(child_of(daemon.process.pid), signal.SIGTERM)
    assert daemon.process.wait(PATIENCE) == 0


def test_a_runtime_that_does_not_answer_a_start_gets_no_pile_of_them(sandbox):
    deaf = StandIn(sandbox, ignore=[COLLECT_TRACING2])
    Collector(sandbox, wait=False)
    second_start = deaf.wait_for(COLLECT_TRACING2, 2)[1]
    commands = deaf.commands()
    assert commands[commands.index(second_start) - 1]["command"] == PROCESS_INFO2


@as_root
def test_a_process_that_changes_its_user_changes_hands(sandbox):
    sandbox.dir.chmod(0o1777)
    daemon = Daemon(sandbox, "--interval", "0.1")
    process = start_obedient(sandbox)
    process.send_line("os.seteuid(61001)")

    def as_user(uid, *arguments):
        return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", program("pitchpipe"), *arguments)

    def sees(uid):
        return [each["uid"] for each in json.loads(sandbox.run(*as_user(uid, "ps", "--format", "json")).stdout)]

    daemon.wait_for_processes(process.pid)
    process.wait_for_output("done")
    assert (sees(61001), sees(61002)) == ([61001], [])
    stream = sandbox.start(*as_user(61001, "monitor", "-p", process.pid, "--format", "jsonl"))
    stream.wait_until(stream.output, "streaming")

    process.send_line("os.seteuid(0); os.setuid(61002); print('changed')")
    process.wait_for_output("changed")
    assert "another user" in sandbox.run(*as_user(61001, "pitch", "-p", process.pid), check=False).stderr
    assert "no managed code" in sandbox.run(*as_user(61002, "pitch", "-p", process.pid), check=False).stderr
    assert (sees(61001), sees(61002)) == ([], [61002])
    assert stream.wait(PATIENCE) and "another user" in stream.error_output()


def test_a_runtime_that_dialled_and_became_another_program_is_forgotten(sandbox, dotnet):
    source = """class Leaver { static void Main() {
        System.Console.ReadLine(); execv("/bin/sleep", new[] {"sleep", "600", null}); }
        [System.Runtime.InteropServices.DllImport("libc")] static extern int execv(string path, string[] words); }"""
    # Without its memory to read, nothing else would show that a stock runtime has gone.
    collector = Collector(sandbox, port=str(sandbox.dir / "port"), no_memory_reads=True)
    env = {"DOTNET_DiagnosticPorts": str(sandbox.dir / "port"), "TMPDIR": str(sandbox.dir / "absent")}
    agent, stock = start_obedient(sandbox, env=env), sandbox.start(dotnet.host, compile_text("leaver", source), env=env)
    for process in (agent, stock):
        collector.process(process.pid, lambda each: each["source"])
        process.send_line("os.execv('/bin/sleep', ['sleep', '600'])")
    for process in (agent, stock):
        collector.wait("removed", pid=process.pid)
        assert "neither .NET nor" in collector.ask("snapshot", "unknown", pid=process.pid)["message"]
    assert len(collector.events("added")) == 2


def test_a_runtime_in_a_time_namespace_is_reached(sandbox, dotnet):
    shifted = ("unshare", "--time", "--fork", "--kill-child", "--boottime=5000", "--monotonic=7000")
    if sandbox.run(*shifted, "true", check=False).returncode:
        pytest.skip("time namespaces cannot be made here")
    daemon = Daemon(sandbox, "--gc-events", "--interval", "0.1")
    agent = child_of(sandbox.start(*shifted, *example()).pid)
    stock = child_of(Target.start(sandbox, dotnet, "jit=0", "threads=0", wrapper=shifted).process.pid)
    wait_for(lambda: daemon.metric(JOBS, pid=agent))
    wait_for(lambda: daemon.metric("dotnet_gc_collections_total", pid=stock, gc_heap_generation="gen0"))
    pause = wait_for(lambda: daemon.fetch(f"/api/v1/processes/{stock}").json()["suspensions"])[0]
    assert abs(pause["unix_ns"] / 1e9 - time.time()) < PATIENCE
    assert all(0 <= each["age_seconds"] < PATIENCE > each["uptime_seconds"] for each in listed(daemon).values())
