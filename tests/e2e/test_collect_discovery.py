"""Finding processes as they come and go, wherever their sockets are, and the reverse port."""
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from agent_client import PITCH
from collector import (EVENT_COUNTER, FROM_AGENT, FROM_MEMORY, Collector, child_of, find, namespaces, private_host,
                       value)
from harness import PATIENCE, program
from stand_in import StandIn, reply, socket_name
from stock_dotnet import CAPTURES, Target, compile_for, runtime


def start_agent(box, seconds=600, **options):
    return box.start(program("examples/counters-only"), seconds, **options)


def test_agents_are_found_sampled_and_forgotten(sandbox):
    early = start_agent(sandbox)
    collector = Collector(sandbox)
    late = start_agent(sandbox)
    for agent in (early, late):
        process = collector.process(agent.pid, lambda each: value(each, "jobs-done", EVENT_COUNTER))
        assert (process["runtime"], process["source"]) == ("pitchpipe", FROM_AGENT)
    assert "no managed code" in collector.ask("request", "reply", pid=late.pid, command=PITCH)["error"]
    late.kill()
    collector.wait("removed", pid=late.pid)
    assert [process["pid"] for process in collector.dump()["processes"]] == [early.pid]
    assert not collector.events("log")


def test_an_agents_last_sample_arrives_before_it_is_forgotten(sandbox):
    collector = Collector(sandbox, interval_ms=3600_000, port=str(sandbox.dir / "port"))
    agent = start_agent(sandbox, 1, env={"DOTNET_DiagnosticPorts": str(sandbox.dir / "port")})
    assert value(collector.wait("removed", pid=agent.pid), "jobs-done", EVENT_COUNTER) > 1


def test_a_runtime_that_replaces_another_under_the_same_pid_is_found(sandbox):
    collector = Collector(sandbox)
    first = StandIn(sandbox, reply(), agent=True, then=[str(program("examples/counters-only")), "600"])
    collector.process(first.pid, lambda process: process["name"] == "counters-only")
    assert [event["name"] for event in collector.events("added")] == ["Agent", "counters-only"]


def test_processes_that_come_and_go_leave_no_descriptor_behind(sandbox):
    collector = Collector(sandbox)
    descriptors = Path(f"/proc/{collector.child.pid}/fd")
    before = min(len(list(descriptors.iterdir())) for _ in range(10))
    agents = [start_agent(sandbox) for _ in range(30)]
    for agent in agents[::2]:
        agent.kill()  # At whatever step the attach has reached.
    for agent in agents[1::2]:
        collector.process(agent.pid)
        agent.kill()
    collector.child.wait_until(lambda: len(list(descriptors.iterdir())) == before, "closing its descriptors")
    assert len(collector.events("added")) == len(collector.events("removed")) >= 15


def test_an_agents_first_sample_gives_no_rate(sandbox):
    agent = sandbox.start_runtime(program("examples/counters-only"), 600)
    collector = Collector(sandbox, interval_ms=3_600_000)
    process = collector.process(agent.pid, lambda each: each["source"] == FROM_AGENT)
    assert find(process, "cpu-time")["change"] == 0


def test_an_agent_without_its_socket_is_told_where_one_was_looked_for(sandbox):
    agent = sandbox.start_runtime(program("examples/counters-only"), 600)
    agent.wait_until(lambda: len(os.listdir(f"/proc/{agent.pid}/task")) > 1, "starting its thread")
    next(sandbox.dir.glob("dotnet-diagnostic-*")).unlink()
    assert f"a socket in {sandbox.dir}" in sandbox.client("snapshot", "-p", agent.pid, check=False).stderr


def test_a_stopped_agent_is_listed_with_the_reason_and_recovers(sandbox):
    agent = sandbox.start_runtime(program("examples/counters-only"), 600)
    agent.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, agent.pid, os.WSTOPPED)
    collector = Collector(sandbox)
    assert collector.process(agent.pid)["unreachable"] == "the process is stopped"
    agent.send_signal(signal.SIGCONT)
    assert collector.process(agent.pid, lambda process: process["source"] == FROM_AGENT)["unreachable"] == ""


def test_stale_and_borrowed_sockets_are_not_taken_for_runtimes(sandbox):
    reused, framed, execed = (sandbox.start("sleep", 600) for _ in range(3))
    listeners = [socket.socket(socket.AF_UNIX) for _ in range(3)]
    for listener, name in zip(
            listeners, (socket_name(reused.pid, 1), socket_name(framed.pid), socket_name(execed.pid))):
        listener.bind(str(sandbox.dir / name))
        listener.listen()
    listeners.pop().close()
    collector = Collector(sandbox)
    assert collector.dump()["processes"] == []
    assert "neither .NET nor" in collector.ask("snapshot", "unknown", pid=reused.pid)["message"]
    # This test listens under another process's name, and is sent nothing.
    assert listeners[1].accept()[0].recv(1) == b""


def test_each_process_is_found_in_its_own_root_and_tmpdir_or_explained(sandbox, dotnet):
    host = private_host(sandbox)
    collector = Collector(sandbox, wrapper=host, scan_dir=None)
    assembly = compile_for(dotnet, CAPTURES / "Target.cs")

    def start(name, tmpdir, *wrapper, **env):
        """A copy of the target under a name of its own."""
        for suffix in (".dll", ".runtimeconfig.json"):
            shutil.copy(assembly.with_suffix(suffix), sandbox.dir / (name + suffix))
        if name != "Missing":
            (sandbox.dir / tmpdir).mkdir()
        process = sandbox.start(
            *host, *wrapper, dotnet.host, f"{name}.dll", *Target.IDLE, env={"TMPDIR": tmpdir, **env})
        process.wait_for_output("ready")
        return collector.process(collector.wait("added", name=name)["pid"], lambda each: each["source"] == FROM_MEMORY)

    hidden = f"{sandbox.dir}/hidden"
    reachable = [
        start("Relative", "relative"),
        start("CutInPid", f"{sandbox.dir}/".ljust(87, "n")),
        start("Contained", hidden, *namespaces(), "sh", "-c", 'mount -t tmpfs none "$TMPDIR" && exec "$@"', "sh"),
    ]
    assert reachable[-1]["namespace_pid"] == 1 and not os.listdir(hidden)
    for slot, process in enumerate(reachable):
        collector.subscribe(process["pid"], gc=True, slot=slot)
        collector.process(process["pid"], lambda each: find(each, "gen-0-gc-count") and not each["unreachable"])

    disabled = start("Disabled", f"{sandbox.dir}/disabled", DOTNET_EnableDiagnostics="0")
    assert "DOTNET_EnableDiagnostics=0" in disabled["unreachable"]
    assert "too long" in start("Overlong", f"{sandbox.dir}/".ljust(200, "f"))["unreachable"]
    assert "cannot open its TMPDIR" in start("Missing", f"{sandbox.dir}/missing")["unreachable"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_users_process_is_listed_as_denied(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    sandbox.dir.chmod(0o755)
    collector = Collector(sandbox, wrapper=("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"))
    process = collector.process(target.pid)
    assert (process["name"], process["unreachable"]) == ("Target", "permission denied: it runs as uid 0")
    assert not find(process, "methods-jitted-count") and value(process, "working-set") > 0


def test_the_port_replaces_a_dead_socket_and_respects_a_live_one(sandbox):
    port = str(sandbox.dir / "port")
    first = Collector(sandbox, port=port)
    assert "already in use" in Collector(sandbox, port=port).wait("refused")["message"]
    first.child.kill_group()
    third = Collector(sandbox, port=port)
    assert third.events("settled")
    third.stop()
    assert not os.path.exists(port)

    Path(port).write_text("not a socket")
    assert Collector(sandbox, port=port).events("refused") and Path(port).read_text() == "not a socket"


def test_a_waiting_runtime_is_always_resumed(sandbox, dotnet):
    port = str(sandbox.dir / "port")
    idlers = [socket.socket(socket.AF_UNIX) for _ in range(2)]
    for settings in ({"ignore": "Target"}, {"wish": {"counters": "not[valid"}}, {"wrapper": namespaces()}):
        collector = Collector(sandbox, port=port, **settings)
        if idlers:
            (idler := idlers.pop()).connect(port)
            idler.send(b"?" * 34 * len(idlers))  # First nonsense, then silence.
        Target.start(sandbox, dotnet, *Target.IDLE, env={"DOTNET_DiagnosticPorts": port}).process.kill_group()
        collector.stop()


def test_a_runtime_that_only_dials_is_watched_from_its_start(sandbox, require):
    port = str(sandbox.dir / "port")
    collector = Collector(sandbox, port=port, wish={"counters": "System.Runtime"}, no_memory_reads=True)
    env = {"DOTNET_DiagnosticPorts": port, "TMPDIR": str(sandbox.dir / "missing"), **Target.STEADY}
    target = Target.start(sandbox, require(runtime(8), ".NET 8"), *Target.IDLE, env=env)
    collector.process(target.pid, lambda process: find(process, "time-in-jit"))
    collector.process(target.pid, lambda process: value(process, "time-in-jit") == pytest.approx(
        target.ask("totals")["jit_ms"]))


def test_a_brief_stock_process_is_counted_with_its_final_totals(sandbox, dotnet):
    port = str(sandbox.dir / "port")
    collector = Collector(sandbox, port=port, interval_ms=3600_000)
    target = Target.start(sandbox, dotnet, *Target.IDLE, env={"DOTNET_DiagnosticPorts": port, **Target.STEADY})
    target.ask("jit 50")
    own = target.totals()
    collector.process(target.pid, lambda process: value(process, "methods-jitted-count") == own["jit_methods"])
    target.process.send_line("quit")
    assert target.process.wait(PATIENCE) == 0
    assert value(collector.wait("removed", pid=target.pid), "methods-jitted-count") >= own["jit_methods"]


def test_a_socket_shared_from_another_pid_namespace_is_found(sandbox):
    collector = Collector(sandbox)
    outer = sandbox.start(*namespaces(), program("examples/counters-only"), 600)
    assert collector.process(child_of(outer.pid), lambda process: process["source"] == FROM_AGENT)["namespace_pid"] == 1
