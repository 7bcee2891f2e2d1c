"""The daemon killed, starved of descriptors or under a stepping clock, and processes too brief to poll."""
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from collector import FROM_MEMORY, Collector, child_of, private_host
from daemon_client import JIT_TOTALS, Daemon, descriptors, privileged_part, start_worker
from faults import JOBS, METHODS, cpu_seconds, example, exported, listed, thread_names
from harness import PATIENCE, compile_text, program, wait_for
from stock_dotnet import Target, compile_for
from suspender import compile_c

BRIEF = """using System; using System.Runtime; using System.Threading;
static class Brief {
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static int Late(int x) { return x * 3; }
    static void Report() {
        Console.WriteLine(JitInfo.GetCompiledILBytes(false) + " " + JitInfo.GetCompiledMethodCount(false));
    }
    static void Main(string[] arguments) {
        int linger = int.Parse(arguments[0]);
        Report();
        Thread.Sleep(200);
        Late(linger);
        Report();
        Thread.Sleep(linger);
    }
}"""


def sessions(pid):
    """Each has a thread, and the diagnostics server has one more of that name."""
    return thread_names(pid).count(".NET EventPipe") - 1


def test_programs_do_not_notice_a_daemon_that_is_killed_and_restarted(sandbox, dotnet):
    env = {"DOTNET_DiagnosticPorts": f"{sandbox.dir}/control.port,nosuspend"}
    stock = Target.start(sandbox, dotnet, *Target.IDLE, env={**env, **Target.STEADY})
    worker = start_worker(sandbox)
    agent_descriptors = descriptors(worker.pid)
    for turn, kill in enumerate((lambda daemon: daemon.kill(),
                                 lambda daemon: os.kill(privileged_part(daemon), signal.SIGKILL),
                                 lambda daemon: daemon.kill_group(),
                                 lambda daemon: daemon.terminate())):
        daemon = Daemon(sandbox, "--gc-events", "--interval", "0.1")
        daemon.wait_for_processes(stock.pid, worker.pid)
        # An idle runtime would never find out by itself that the last daemon's session has no reader.
        wait_for(lambda: daemon.health("sessions_started") and sessions(stock.pid) == 1, "one session")
        wait_for(lambda: daemon.metric(METHODS, pid=stock.pid) == stock.totals()["jit_methods"], "agreeing")
        own = sandbox.client_json("snapshot", "--direct", "-p", worker.pid)["counters"]["methods-jitted-count"]
        wait_for(lambda: daemon.metric(METHODS, pid=worker.pid) >= own > 40, "the agent's totals")
        kill(daemon.process)
        daemon.process.wait(PATIENCE)

        stock.ask("jit 5")
        worker.send_line()
        worker.wait_until(lambda: worker.output().count("done") == turn + 2, "going on")
        wait_for(lambda: descriptors(worker.pid) <= agent_descriptors, "the agent to drop its subscription")
    wait_for(lambda: sessions(stock.pid) == 0, "the last session to end")
    for process in (stock.process, worker):
        process.stdin.close()
        assert process.wait(PATIENCE) == 0 and not process.error_output()


@pytest.mark.parametrize("part", ["main", "privileged"])
def test_the_daemon_outlasts_a_want_of_descriptors(sandbox, dotnet, part):
    (sandbox.dir / "config").write_text("[daemon]\nebpf = no\n")
    daemon = Daemon(sandbox, "--interval", "0.1", "--config", "config")
    known = Target.start(sandbox, dotnet, *Target.IDLE, env=Target.STEADY)
    daemon.wait_for_processes(known.pid)
    parts = {"main": daemon.process.pid, "privileged": privileged_part(daemon.process)}
    limits = set_descriptor_limit(sandbox, parts[part], 3)

    env = {"DOTNET_DiagnosticPorts": f"{sandbox.dir}/control.port,nosuspend"}
    newcomers = [Target.start(sandbox, dotnet, *Target.IDLE, env=env).pid,
                 sandbox.start_runtime(*example(), env=env).pid]
    daemon.process.wait_for_output("processes may be missing or stale")
    before, began = sum(map(cpu_seconds, parts.values())), time.monotonic()
    time.sleep(1)
    assert sum(map(cpu_seconds, parts.values())) - before < (time.monotonic() - began) / 10, "it must not spin"

    set_descriptor_limit(sandbox, parts[part], limits)
    daemon.wait_for_processes(known.pid, *newcomers)
    known.ask("jit 5")
    wait_for(lambda: daemon.metric(METHODS, pid=known.pid) == known.totals()["jit_methods"], "agreeing")
    assert daemon.health("shortages") and daemon.health("sessions_started") == 0
    assert daemon.process.error_output().count("\n") < 10


def set_descriptor_limit(box, pid, soft):
    """As the process's own user, which needs no capability. Returns the limit that it had."""
    owner = os.stat(f"/proc/{pid}")
    become = ("setpriv", f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}", "--clear-groups")
    command = (*become * (owner.st_uid != os.getuid()), "prlimit", f"--pid={pid}")
    before = int(box.run(*command, "--nofile", "--noheadings", "--output=SOFT").stdout)
    box.run(*command, f"--nofile={soft}:")
    return before


def test_more_processes_than_descriptors_leave_room_for_clients(sandbox):
    daemon = Daemon(sandbox, wrapper=("prlimit", "--nofile=100"))
    agents = [sandbox.start(*example()) for _ in range(50)]
    daemon.process.wait_for_output("Too many open files")
    wait_for(lambda: len(exported(daemon, METHODS)) > 30 or len(listed(daemon)) > 30)
    watched = listed(daemon).keys()
    for agent in agents:
        if agent.pid in watched:
            agent.kill()
    daemon.wait_for_processes(*{agent.pid for agent in agents} - watched)


def test_a_client_without_descriptors_gives_the_whole_answer_or_the_cause(sandbox, dotnet):
    stock = Target.start(sandbox, dotnet, *Target.IDLE, env=Target.STEADY)
    agent = sandbox.start_runtime(*example())
    methods, outcomes = stock.totals()["jit_methods"], set()
    for limit in (*range(4, 20, 2), 64):
        for verb, is_right in ((["ps"], lambda answer: {each["pid"] for each in answer} == {stock.pid, agent.pid}),
                               (["snapshot", "-p", stock.pid],
                                lambda answer: answer["counters"]["methods-jitted-count"] == methods)):
            result = sandbox.run("prlimit", f"--nofile={limit}", program("pitchpipe"), *verb, "--format", "json",
                                 check=False)
            outcomes.add(result.returncode == 0)
            assert result.returncode > 0 or is_right(json.loads(result.stdout)), (limit, verb)
            assert result.returncode == 0 or "descriptors" in result.stderr or "open files" in result.stderr, limit
    assert outcomes == {False, True} and stock.totals()["jit_methods"] == methods


def test_a_clock_step_changes_only_what_the_wall_clock_shows(sandbox):
    year = 365 * 86400
    offset = sandbox.dir / "offset"
    offset.write_bytes(bytes(8))
    daemon = Daemon(sandbox, "--interval", "0.1", env={
        "LD_PRELOAD": str(compile_c(sandbox, "shifted_clock", "-shared")), "CLOCK_OFFSET_FILE": str(offset),
        "ASAN_OPTIONS": "verify_asan_link_order=0"})
    began = time.monotonic()
    agent = sandbox.start(*example())
    wait_for(lambda: daemon.metric(JOBS))
    for step in (year, -year):
        with open(offset, "r+b") as file:
            file.write(step.to_bytes(8, "little", signed=True))
        jobs = daemon.metric(JOBS)
        wait_for(lambda: daemon.metric(JOBS) > jobs + 10, "samples to go on")
        process = daemon.fetch(f"/api/v1/processes/{agent.pid}").json()
        elapsed = time.monotonic() - began
        assert 0 <= process["age_seconds"] <= process["uptime_seconds"] <= elapsed + 0.1
        with daemon.connect(f"GET /api/v1/stream?pid={agent.pid} HTTP/1.0\r\n\r\n".encode()) as stream:
            event = json.loads(next(line for line in stream.makefile("rb") if b'"rows"' in line).partition(b"data:")[2])
        cpu_rates = [row[event["columns"].index("cpu-time")] or 0 for row in event["rows"]]
        assert 0 <= min(cpu_rates) <= max(cpu_rates) < 2
        times = [row[0] / 1000 - step for row in event["rows"]]
        assert times == sorted(times) and time.time() - PATIENCE < times[0] <= times[-1] < time.time() + 1
    assert daemon.health("command_timeouts") == daemon.health("stream_errors") == daemon.health("samples_lost") == 0


def run_briefly(box, daemon, kind, *command):
    """What the program last said of itself, and what the daemon counted."""
    env = {"DOTNET_DiagnosticPorts": f"{box.dir}/control.port", **Target.STEADY}
    own = [float(word) for word in box.run(*command, env=env).stdout.split()[-2:]]
    wait_for(lambda: daemon.metric("pitchpipe_ended_processes_total", runtime=kind) == 1)
    return own, [daemon.metric(name.replace("dotnet", "pitchpipe_ended"), runtime=kind) for name in JIT_TOTALS[:2]]


def test_a_brief_agent_is_counted_exactly(sandbox):
    daemon = Daemon(sandbox, "--interval", "3600")
    library = shutil.copy(program("System.Runtime.JitInfo.dll"), sandbox.dir)
    brief = shutil.copy(compile_text("brief", BRIEF, [f"-r:{program(os.path.basename(library))}"]), sandbox.dir)
    own, counted = run_briefly(sandbox, daemon, "pitchpipe", program("pitchpipe-run"), "--stats", "stats", brief, 0)
    final = json.loads((sandbox.dir / "stats").read_text())["counters"]
    assert counted == [final["il-bytes-jitted"], final["methods-jitted-count"]] >= own


def test_a_brief_stock_process_is_counted_as_of_its_last_moments(sandbox, dotnet):
    daemon = Daemon(sandbox, "--interval", "3600")
    (source := sandbox.dir / "Brief.cs").write_text(BRIEF)
    own, counted = run_briefly(sandbox, daemon, "coreclr", dotnet.host, compile_for(dotnet, source), 500)
    assert counted == own


def socket_watches(pid):
    """Watches on files. That on the scan directory has another mask."""
    queues = (Path(f"/proc/{pid}/fdinfo/{fd.name}")
              for fd in Path(f"/proc/{pid}/fd").iterdir() if "inotify" in os.path.realpath(fd))
    return len({watch for queue in queues for watch in re.findall(r"wd:.* mask:8000000?4 ", queue.read_text())})


def test_a_stock_process_found_before_its_socket_is_watched_for_its_end_too(sandbox, dotnet):
    host = private_host(sandbox)
    (source := sandbox.dir / "Brief.cs").write_text(
        BRIEF.replace("Thread.Sleep(200)", "Console.ReadLine(); new Thread(() => Console.ReadLine()).Start()"))
    process = sandbox.start(*host, dotnet.host, compile_for(dotnet, source), 0)
    process.wait_for_output("\n")
    own = next(sandbox.dir.glob("dotnet-diagnostic-*"))
    aside = own.rename(sandbox.dir / "aside")
    collector = Collector(sandbox, wrapper=host, scan_dir=None)
    collector.process(collector.wait("added")["pid"], lambda each: each["source"] == FROM_MEMORY)
    assert socket_watches(child_of(collector.child.pid)) == 0
    aside.rename(own)
    process.send_line("")  # As in a runtime's start, a new thread follows the socket.
    wait_for(lambda: socket_watches(child_of(collector.child.pid)) == 1)


@pytest.mark.parametrize("removes_its_socket", [True, False])
def test_a_stock_process_is_read_once_more_when_its_socket_goes(sandbox, dotnet, removes_its_socket):
    daemon = Daemon(sandbox, "--interval", "3600")
    (source := sandbox.dir / "Brief.cs").write_text(BRIEF.replace("Thread.Sleep(200)", "Console.ReadLine()"))
    process = sandbox.start(dotnet.host, compile_for(dotnet, source), 3600000, env=Target.STEADY)
    wait_for(lambda: socket_watches(daemon.process.pid) == 1)
    process.send_line("")
    wait_for(lambda: process.output().count("\n") == 2)
    if removes_its_socket:
        next(sandbox.dir.glob(f"dotnet-diagnostic-{process.pid}-*")).unlink()
        time.sleep(1)  # Asking the daemon whether it has read would make it read.
    process.kill()
    process.wait()
    wait_for(lambda: daemon.metric("pitchpipe_ended_processes_total", runtime="coreclr") == 1)
    counted = daemon.metric("pitchpipe_ended_jit_compiled_methods_total", runtime="coreclr")
    assert (counted == int(process.output().split()[-1])) == removes_its_socket
    wait_for(lambda: socket_watches(daemon.process.pid) == 0)
