"""Microsoft's own tools and reader against the agent."""
import csv
import json
import re
import shlex
import signal

import pytest

from agent_client import JIT_EVENTS, Agent, Puppet, counters_of, puppet
from harness import PATIENCE, ROOT, program, wait_for
from stock_dotnet import compile_for, tool, tool_env, traceevent


@pytest.fixture
def dotnet_counters(require):
    return require(tool("dotnet-counters"), "dotnet-counters")


@pytest.fixture
def read_trace(sandbox, require, dotnet):
    """Gives what TraceEvent finds in a stream, as lists by kind."""
    libraries = require(traceevent(), "TraceEvent")
    reader = compile_for(dotnet, ROOT / "tests/hosts/ReadTrace.cs", libraries)

    def read(data):
        (sandbox.dir / "read.nettrace").write_bytes(data)
        events = {}
        for line in sandbox.run(dotnet.host, reader, "read.nettrace", env=tool_env()).stdout.splitlines():
            kind, *fields = json.loads(line)
            events.setdefault(kind, []).append(fields)
        return events
    return read


def test_dotnet_counters_ps_and_collect(sandbox, dotnet_counters):
    agent = Puppet(sandbox)
    listed = sandbox.run(dotnet_counters, "ps", env=tool_env()).stdout
    assert re.search(rf"^ *{agent.process.pid} +pitchpipe-run", listed, re.M)
    sandbox.run(dotnet_counters, "collect", "-p", agent.process.pid, "--duration", "00:00:00:03", "-o", "out.csv",
                env=tool_env())
    with open(sandbox.dir / "out.csv") as file:
        shown = {row["Counter Name"]: float(row["Mean/Increment"]) for row in csv.DictReader(file)}
    counters = agent.counters()
    assert shown["IL Bytes Jitted (B)"] == counters["il-bytes-jitted"] > 0
    assert shown["Number of Methods Jitted"] == counters["methods-jitted-count"]
    assert shown["Number of Assemblies Loaded"] == counters["assembly-count"]
    assert shown["Time spent in JIT (ms / 1 sec)"] == 0


def test_dotnet_counters_monitor_beside_a_faster_client(sandbox, dotnet_counters):
    agent = Puppet(sandbox)
    faster = agent.trace(counters_of("System.Runtime", 0.1))
    tmux = ("tmux", "-S", sandbox.dir / "tmux", "-f", "/dev/null")
    sandbox.start(*tmux, "-D", env=tool_env())
    wait_for((sandbox.dir / "tmux").exists, "tmux")
    sandbox.run(*tmux, "new-session", "-d", "-x120", "-y50",
                shlex.join([str(dotnet_counters), "monitor", "-p", str(agent.process.pid)]))
    row = rf"Number of Methods Jitted +{agent.counters()['methods-jitted-count']:,.0f}\b"
    wait_for(lambda: re.search(row, sandbox.run(*tmux, "capture-pane", "-p").stdout), row)
    sandbox.run(*tmux, "kill-server")
    faster[0].close()


def test_dotnet_trace_launches_a_program_and_traceevent_reads_every_compilation(sandbox, require, read_trace):
    providers = "Microsoft-Windows-DotNETRuntime:0x10:5,System.Runtime:0:4:EventCounterIntervalSec=1"
    (sandbox.dir / "orders").write_text("once\n")
    sandbox.run(require(tool("dotnet-trace"), "dotnet-trace"), "collect", "--providers", providers,
                "-o", "t.nettrace", "--", "sh", "-c",
                'DOTNET_EnableDiagnostics=1 exec "$0" --stats s.json "$1" <orders',
                program("pitchpipe-run"), puppet(), env=tool_env())
    events = read_trace((sandbox.dir / "t.nettrace").read_bytes())
    stats = json.loads((sandbox.dir / "s.json").read_text())
    means = {payload["Name"]: payload.get("Mean") for _, payload in events["counter"]}
    assert means["il-bytes-jitted"] == stats["counters"]["il-bytes-jitted"]
    assert {name for owner, name, *_ in events["load"] if owner == "Puppet"} == {"Main", "Once"}
    assert len(events["rundown"]) == stats["counters"]["methods-jitted-count"]
    assert events["lost"] == [[0]]


def test_loads_and_unloads_reach_a_session(sandbox, read_trace):
    agent = Puppet(sandbox)
    stream, session = agent.trace(JIT_EVENTS)
    agent.order("once")
    report = agent.pitch(all=True)
    agent.order("once")
    agent.stop_tracing(session)
    events = read_trace(stream.stream.read())
    first, _ = [event for event in events["load"] if event[1] == "Once"]
    unload, = [event for event in events["unload"] if event[1] == "Once"]
    assert first[:4] == unload[:4] and first[4:] == [agent.process.pid, "QuickJitted"]
    assert len(events["unload"]) >= report.methods_pitched and "rundown" not in events


def test_each_client_has_its_own_interval_and_increments_add_up(sandbox, read_trace):
    agent = Agent(sandbox, sandbox.start(program("examples/counters-only"), 600))
    before = agent.counters()["jobs-done"]
    streams = {ms: agent.trace(counters_of("example.queue", seconds))[0]
               for ms, seconds in ((50, "0,05"), (3600_000, 3600))}
    started = agent.counters()["jobs-done"]
    samples = agent.subscribe(3600_000)
    wait_for(lambda: agent.counters()["jobs-done"] > started + 3, "some jobs")
    agent.process.send_signal(signal.SIGTERM)
    total = samples.read_all("Sample")[-1].host_counters[0].value
    assert agent.process.wait(PATIENCE) == 0
    for ms, stream in streams.items():
        rounds = [payload for _, payload in read_trace(stream.stream.read())["counter"]
                  if payload["Name"] == "jobs-done"]
        assert {payload["Series"] for payload in rounds} == {f"Interval={ms}"} and (len(rounds) > 1) == (ms == 50)
        assert total - started <= sum(payload["Increment"] for payload in rounds) <= total - before
