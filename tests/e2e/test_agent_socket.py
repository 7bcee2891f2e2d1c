"""The agent's socket, served by a host that publishes counters only."""
import os
import random
import re
import socket
import stat
import struct
import time
from pathlib import Path

import pytest

import agent_client as ipc
from agent_client import Agent, Connection, Refusal, counters_of, frame, tracing_request
from harness import PATIENCE, program, wait_for


def start_host(sandbox, **env):
    return sandbox.start(program("examples/counters-only"), 600, env=env)


@pytest.fixture
def agent(sandbox):
    return Agent(sandbox, start_host(sandbox))


def agent_thread_status(pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        status = dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines() if ":\t" in line)
        if status["Name"] == "pitchpipe-agent":
            return status


def strings(payload):
    while payload:
        end = 4 + 2 * int.from_bytes(payload[:4], "little")
        yield payload[4:end].decode("utf-16-le").rstrip("\0")
        payload = payload[end:]


def test_socket_is_named_like_dotnets_and_is_private(agent):
    start_time = Path(f"/proc/{agent.process.pid}/stat").read_text().rpartition(")")[2].split()[19]
    assert agent.path.name == f"dotnet-diagnostic-{agent.process.pid}-{start_time}-socket"
    assert stat.S_IMODE(agent.path.stat().st_mode) == 0o600


def test_description(agent):
    description = agent.request(ipc.DESCRIBE).read("Description")
    assert (description.pid, description.name, description.has_runtime) == (agent.process.pid, "counters-only", False)


def test_each_process_info_extends_the_one_before(agent):
    first, second, third = (agent.request(command).reply()
                            for command in (ipc.PROCESS_INFO, ipc.PROCESS_INFO2, ipc.PROCESS_INFO3))
    assert second.startswith(first) and third.startswith(struct.pack("<I", 1) + second)
    assert struct.unpack_from("<Q", first) == (agent.process.pid,)
    command_line, system, architecture, name, _, runtime_id = strings(third[28:])
    assert re.fullmatch(r"/.*/examples/counters-only 600", command_line)
    assert (system, name, runtime_id) == ("Linux", "counters-only", f"linux-{architecture.removesuffix('32')}")


def test_subscriber_gets_samples_and_a_last_one(agent):
    stream, slow = agent.subscribe(10), agent.subscribe(3600_000)
    slow.read("Sample")
    while stream.read("Sample").host_counters[0].value < 2:
        pass
    assert agent.process.stop() == 0
    samples = stream.read_all("Sample")
    assert [sample.last for sample in samples] == [False] * (len(samples) - 1) + [True]
    done, waiting = samples[-1].host_counters
    assert (done.provider, done.name, done.is_total, waiting.is_total) == ("Example.Queue", "jobs-done", True, False)
    assert [(sample.last, sample.host_counters[0]) for sample in slow.read_all("Sample")] == [(True, done)]
    assert not agent.path.exists()


def test_thread_blocks_signals_and_sleeps_without_subscribers(agent):
    stream = agent.subscribe(10)
    stream.read("Sample")
    stream.close()
    standard = sum(1 << number - 1 for number in range(1, 32) if number not in (9, 19))
    assert int(agent_thread_status(agent.process.pid)["SigBlk"], 16) & standard == standard

    def slept():
        before = agent_thread_status(agent.process.pid)["voluntary_ctxt_switches"]
        time.sleep(0.5)
        after = agent_thread_status(agent.process.pid)
        return after["voluntary_ctxt_switches"] == before and after["State"].startswith("S")
    wait_for(slept, "the agent to sleep")


RUNTIME = [counters_of("System.Runtime", 1)]
REFUSALS = {
    "magic": (b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", ipc.BAD_MAGIC),
    "size": (b"DOTNET_IPC_V1\0" + struct.pack("<HHH", 19, 4, 0), ipc.BAD_ENCODING),
    "newer command": (frame(0x0207), ipc.UNKNOWN_COMMAND),
    "protobuf": (frame(ipc.SUBSCRIBE, b"\x08"), ipc.BAD_ENCODING),
    "interval": (frame(ipc.SUBSCRIBE, b"\x08\x01"), ipc.BAD_ARGUMENT),
    "no runtime": (frame(ipc.PITCH), ipc.NOT_SUPPORTED),
    "empty buffer": (tracing_request(RUNTIME, buffer_mb=0), ipc.BAD_ARGUMENT),
    "netperf": (tracing_request(RUNTIME, stream_format=0), ipc.NOT_SUPPORTED),
    "no provider": (tracing_request([]), ipc.BAD_ARGUMENT),
    "many providers": (tracing_request([counters_of(f"P{i}", 1) for i in range(65)]), ipc.FAILED),
    "cut provider": (frame(ipc.COLLECT_TRACING2, tracing_request(RUNTIME)[20:-3]), ipc.BAD_ENCODING),
    "user_events": (frame(ipc.COLLECT_TRACING5, struct.pack("<IQI", 1, 0, 0)), ipc.NOT_SUPPORTED),
    "nameless provider": (tracing_request([counters_of("", 1)]), ipc.BAD_ENCODING),
    "unterminated text": (tracing_request(RUNTIME)[:-2] + b"0\0", ipc.BAD_ENCODING),
    "no session": (frame(ipc.STOP_TRACING), ipc.BAD_ENCODING),
}


def test_bad_requests_are_refused_by_cause(agent):
    for name, (request, code) in REFUSALS.items():
        with pytest.raises(Refusal) as refusal:
            agent.connect().send(request).reply()
        assert refusal.value.code == code, name
    # Tools probe with those two, so they are answers and no refusals.
    assert agent.counters()["requests-refused-count"] == len(REFUSALS.keys() - {"newer command", "no runtime"})


def test_damaged_requests_leave_it_serving(agent):
    dice = random.Random(1)
    for _ in range(300):
        request = bytearray(tracing_request([*RUNTIME, ipc.JIT_EVENTS]))
        for _ in range(3):
            request[dice.randrange(14, len(request))] = dice.choice((0, 0xFF, dice.randrange(256)))
        agent.connect().send(request).close()
    assert "jobs-done" in agent.counters()
    assert agent.process.stop() == 0


def test_request_may_come_in_pieces_among_idle_clients(agent):
    idle = [agent.connect().send(b"DOTNET"[:i % 2 * 6]) for i in range(300)]
    client = agent.connect()
    for byte in frame(ipc.DESCRIBE):
        client.send(bytes([byte]))
        assert "jobs-done" in agent.counters()
    assert client.read("Description").name == "counters-only"
    with pytest.raises(Refusal, match="too many clients"):
        idle[0].reply()
    assert agent.counters()["clients-dropped-count"] >= 300 - 128


def test_streams_are_limited_and_a_closed_one_frees_its_place(agent):
    streams = [agent.trace(("Silent", 0, 0, ""))[0] for _ in range(64)]
    with pytest.raises(Refusal, match="no room"):
        agent.subscribe(1000).reply()
    assert "jobs-done" in agent.counters()
    streams[0].close()
    agent.subscribe(1000).reply()


def test_stalled_readers_delay_neither_others_nor_the_exit(agent):
    stalled = [agent.subscribe(10), agent.trace(counters_of("System.Runtime", 0.01))]
    wait_for(lambda: agent.counters()["events-lost-count"], "a sample to be dropped")
    assert agent.stop_tracing(stalled[1][1]) == stalled[1][1]
    assert agent.process.stop() == 0


@pytest.mark.parametrize("command", range(ipc.COLLECT_TRACING, ipc.COLLECT_TRACING5 + 1))
def test_stop_tracing_ends_that_session_alone(agent, command):
    stream, session = agent.trace(*RUNTIME, command=command)
    agent.stop_tracing(session)
    data = stream.stream.read()
    assert data.startswith(b"Nettrace") and data.endswith(b"\x06\x01")
    later, later_session = agent.trace(counters_of("Example.Queue", 0.05))
    assert later_session != session and agent.stop_tracing(session) == session
    assert len(later.stream.read(3000)) == 3000


def test_long_tmpdir_keeps_the_whole_name(sandbox, monkeypatch):
    folder = sandbox.dir / ("d" * 120)
    folder.mkdir()
    agent = Agent(sandbox, start_host(sandbox, TMPDIR=str(folder)))
    monkeypatch.chdir(folder)
    agent.path = Path(agent.path.name)
    assert agent.path.name.endswith("-socket") and "jobs-done" in agent.counters()
    agent.process.stop()
    assert not os.listdir(folder)


def test_missing_tmpdir_is_named(sandbox):
    host = start_host(sandbox, TMPDIR=str(sandbox.dir / "missing"))
    assert host.wait(PATIENCE) == 1
    assert f"socket in {sandbox.dir}/missing: No such file" in host.error_output()


class Port:
    def __init__(self, path):
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(PATIENCE)
        self.listener.bind(str(path))
        self.listener.listen()

    def accept(self, pid):
        connection = Connection(self.listener.accept()[0])
        magic, self.cookie, advertised = struct.unpack("<8s16sQ2x", connection.stream.read(34))
        assert (magic, advertised) == (b"ADVR_V1\0", pid)
        return connection


def test_host_waits_for_each_port_that_suspends(sandbox):
    a, b, c = (sandbox.dir / name for name in "abc")
    ports = f"{a}; {b},suspend,nosuspend;{c},connect,nosuspend;"
    agent = Agent(sandbox, start_host(sandbox, DOTNET_DiagnosticPorts=ports))
    pid = agent.process.pid
    first, second = Port(a), Port(b)  # They appear late, so the agent has to try again.
    first.accept(pid).close()
    assert first.accept(pid).send(frame(ipc.PROCESS_INFO)).reply()[8:24] == first.cookie
    first.accept(pid).send(frame(ipc.RESUME_RUNTIME)).reply()
    agent.request(ipc.RESUME_RUNTIME).reply()
    time.sleep(0.2)
    assert agent.counters()["jobs-waiting"] == 0
    second.accept(pid).send(frame(ipc.RESUME_RUNTIME)).reply()
    wait_for(lambda: agent.counters()["jobs-done"], "the host to run")
    assert agent.process.stop() == 0


def test_port_serves_where_no_socket_can_be_made(sandbox):
    port = Port(sandbox.dir / "a")
    host = start_host(sandbox, DOTNET_DiagnosticPorts=f"{sandbox.dir}/a,nosuspend", TMPDIR=str(sandbox.dir / "missing"))
    assert port.accept(host.pid).send(frame(ipc.DESCRIBE)).read("Description").pid == host.pid


def test_port_with_an_unknown_tag_is_named_and_left_out(sandbox):
    host = sandbox.start_managed(ipc.puppet(), env={"DOTNET_DiagnosticPorts": f"{sandbox.dir}/a,nosuspnd"})
    host.wait_for_output("ready")
    assert "connect: nosuspnd" in host.error_output()


def test_default_port_can_suspend_the_host(sandbox):
    agent = Agent(sandbox, start_host(sandbox, DOTNET_DefaultDiagnosticPortSuspend="1"))
    time.sleep(0.2)
    assert agent.counters()["jobs-waiting"] == 0
    agent.request(ipc.RESUME_RUNTIME).reply()
    wait_for(lambda: agent.counters()["jobs-done"], "the host to run")


@pytest.mark.parametrize("name", ["DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics",
                                  "DOTNET_EnableDiagnostics_IPC"])
def test_dotnets_switches_turn_the_socket_off(sandbox, name):
    sandbox.start(program("pitchpipe-run"), ipc.puppet(), env={name: "0"}).wait_for_output("ready")
    assert not list(sandbox.dir.glob("dotnet-diagnostic-*"))
