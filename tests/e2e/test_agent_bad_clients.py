"""Clients that stall, vanish or crowd in, and a host short of descriptors. tests/fuzz covers failed allocations."""
import os
import resource
import socket
import sys

import pytest

import agent_client as ipc
from agent_client import Agent, Puppet, Refusal, counters_of, frame, tracing_request
from harness import ROOT, compile_cs, program, wait_for

METHODS = 2000  # Their rundown takes 8 MB, twice a session's buffer.
SILENT = ("Silent", 0, 0, "")


@pytest.fixture
def agent(sandbox):
    agent = Agent(sandbox, sandbox.start(program("examples/counters-only"), 600))
    agent.counters()
    return agent


@pytest.fixture
def large(sandbox):
    process = sandbox.start_managed(compile_cs(ROOT / "tests/hosts/LongNames.cs"), METHODS)
    process.wait_for_output("ready")
    return Agent(sandbox, process)


def count(agent, folder):
    return len(os.listdir(f"/proc/{agent.process.pid}/{folder}"))


def limit_descriptors(agent, most):
    _, hard = resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (most, hard))


def methods_in(trace):
    return trace.count("long".encode("utf-16-le"))


def test_clients_that_vanish_at_any_step_leave_nothing_behind(sandbox):
    agent = Puppet(sandbox)
    agent.pitch(all=True)
    before = count(agent, "fd"), count(agent, "task")
    for request in (frame(ipc.LIST_METHODS), frame(ipc.PROFILE), frame(ipc.PITCH, b"\x08\x01"),
                    frame(ipc.SUBSCRIBE, b"\x08\x0a"),
                    tracing_request([ipc.JIT_EVENTS, counters_of("System.Runtime", 0.01)], rundown=True)):
        for size in (0, 1, 19, len(request) - 1, len(request)):
            agent.connect().send(request[:size]).close()
        deaf = agent.connect()
        deaf.socket.shutdown(socket.SHUT_RD)  # The reply raises SIGPIPE, unless the agent prevents it.
        deaf.send(request).close()
    stream, session = agent.trace(SILENT, rundown=True)
    agent.stop_tracing(session)
    stream.close()
    wait_for(lambda: count(agent, "fd") <= before[0] and count(agent, "task") <= before[1], "all to be released")
    agent.order("once")


def test_a_client_past_the_request_rate_is_refused_and_others_are_not(sandbox, agent):
    # Each burst goes out before any reply is read, so that a slow test still outruns the limit.
    def burst_is_refused():
        for client in [agent.connect().send(frame(ipc.DESCRIBE)) for _ in range(100)]:
            try:
                client.reply()
            except Refusal as refusal:
                assert "1,000 requests a second" in str(refusal)
                return True
        return False
    if not any(burst_is_refused() for _ in range(100)):
        pytest.skip("this machine is too busy to send 1,000 requests a second")
    sandbox.run(sys.executable, "-c", f"""
import socket
for _ in range(200):
    client = socket.socket(socket.AF_UNIX)
    client.connect({str(agent.path)!r})
    client.send({frame(ipc.DESCRIBE)!r})
    assert b"counters-only" in client.recv(999)""")
    assert agent.counters()["requests-refused-count"] >= 1


def test_clients_get_an_eighth_of_the_hosts_descriptors(agent):
    limit_descriptors(agent, 64)
    before = count(agent, "fd")
    clients = [agent.trace(SILENT) for _ in range(4)] + [agent.connect() for _ in range(100)]
    with pytest.raises(Refusal, match="no room"):
        agent.subscribe(1000).reply()
    assert count(agent, "fd") <= before + 8 + 2  # Two are open while a sample is taken.
    assert agent.stop_tracing(clients[0][1])


def test_a_host_with_no_descriptors_left_still_answers(agent):
    stream = agent.subscribe(10)
    stream.read("Sample")
    # Every number below the stream's own is taken.
    limit_descriptors(agent, 1 + max(int(fd.name) for fd in os.scandir(f"/proc/{agent.process.pid}/fd")
                                     if "socket:" in link_of(fd)))
    idle = agent.connect()
    assert "jobs-done" in agent.counters()
    with pytest.raises(Refusal, match="no descriptors left"):
        idle.reply()
    with pytest.raises(Refusal, match="no room"):
        agent.subscribe(1000).reply()
    stream.read("Sample")
    limit_descriptors(agent, 1024)
    assert agent.subscribe(1000).read("Sample")


def link_of(path):
    try:
        return os.readlink(path)
    except FileNotFoundError:
        return ""


def test_the_agent_outlasts_a_limit_too_low_for_poll(agent):
    stream = agent.subscribe(10)
    stream.read("Sample")
    limit_descriptors(agent, 1)
    for _ in range(3):
        while "working-set" in [counter.name for counter in stream.read("Sample").counters]:
            pass
    limit_descriptors(agent, 1024)
    assert "working-set" in agent.counters()


def test_a_rundown_larger_than_the_buffer_is_whole(large):
    stream, session = large.trace(SILENT, rundown=True)
    large.stop_tracing(session)
    trace = stream.stream.read()
    assert methods_in(trace) >= METHODS and trace.endswith(b"\x06\x01")
    assert large.counters()["events-lost-count"] == 0


def test_stalled_clients_cannot_hold_much_memory(large):
    stalled = [large.trace(SILENT, rundown=True) for _ in range(8)]
    for _, session in stalled:
        large.stop_tracing(session)
    wait_for(lambda: large.counters()["clients-dropped-count"] >= 3, "the slowest to be dropped")
    assert max(methods_in(stream.stream.read()) for stream, _ in stalled) >= METHODS


def test_names_that_are_cut_stay_utf8(large):
    chunks = large.request(ipc.LIST_METHODS).read_all("MethodChunk")
    assert sum("\u00e9" in method.name for chunk in chunks for method in chunk.methods) == METHODS


@pytest.mark.parametrize("only_ids, has_loads", [([143], True), ([144], False)])
def test_an_event_filter_chooses_the_method_events(sandbox, only_ids, has_loads):
    agent = Puppet(sandbox)
    stream, session = agent.trace(ipc.JIT_EVENTS, command=ipc.COLLECT_TRACING5, only_ids=only_ids)
    agent.order("once")
    agent.stop_tracing(session)
    assert ("Once".encode("utf-16-le") in stream.stream.read()) == has_loads
