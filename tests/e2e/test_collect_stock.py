"""The collector against real runtimes, beside other clients of theirs."""
import contextlib
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from agent_client import Agent, counters_of
from collector import (EVENT_COUNTER, FROM_EVENTPIPE, FROM_MEMORY, METER, NO_TOTALS, Collector, find, value)
from harness import PATIENCE
from stock_dotnet import CAPTURES, Target, compile_for, publish_single_file

QUIET = ("jit=0", "gc=0", "threads=0")


def totals_of(process):
    return [value(process, name) for name in ("methods-jitted-count", "il-bytes-jitted", "time-in-jit")]


def own_totals(target):
    own = target.totals()
    return [own["jit_methods"], own["jit_il_bytes"], pytest.approx(own["jit_ms"], abs=1e-6)]


def meters_of(session, settings="", client="other"):
    return ("System.Diagnostics.Metrics", 2, 4, f"SessionId={session};ClientId={client};Metrics=Demo.Meter{settings}")


def rounds(collector, name, origin, **fields):
    return [series for each in collector.events("round", **fields) if (series := find(each, name, origin))]


def await_rounds(collector, name, origin, count=1, **fields):
    seen = len(rounds(collector, name, origin, **fields))
    collector.child.wait_until(lambda: len(rounds(collector, name, origin, **fields)) >= seen + count, name)
    return rounds(collector, name, origin, **fields)[seen:]


@pytest.mark.parametrize("major", [6, 8, 9, 10, 11])
def test_totals_are_exact_even_from_a_stopped_process(sandbox, dotnet_version, major):
    target = Target.start(sandbox, dotnet_version(major), *Target.IDLE, env=Target.STEADY)
    target.ask("jit 25")
    own = own_totals(target)
    target.process.send_signal(signal.SIGSTOP)
    collector = Collector(sandbox)
    process = collector.process(target.pid)
    assert (totals_of(process), process["source"]) == (own, FROM_MEMORY)
    assert (process["name"], process["runtime"], process["version"].split(".")[0]) == ("Target", "coreclr", str(major))
    assert min(value(process, name) for name in ("working-set", "code-mappings-count", "code-bytes-mapped")) > 0
    assert collector.dump()["sessions_started"] == 0


def test_a_runtime_without_totals_gets_no_session_for_them(sandbox, dotnet_version):
    target = Target.start(sandbox, dotnet_version(3))
    collector = Collector(sandbox)
    process = collector.process(target.pid)
    assert (process["source"], process["problem"]) == (NO_TOTALS, "this version of .NET keeps none")
    assert collector.dump()["sessions_started"] == 0
    collector.subscribe(target.pid, "System.Runtime", gc=True)
    collector.process(target.pid, lambda each: value(each, "alloc-rate") and find(each, "pause"))


@pytest.mark.parametrize("major", [8, 10, 11])
def test_the_fallback_reaches_the_same_totals(sandbox, dotnet_version, major):
    target = Target.start(sandbox, dotnet_version(major), *Target.IDLE, env=Target.STEADY)
    collector = Collector(sandbox, no_memory_reads=True)
    process = collector.process(target.pid, lambda each: totals_of(each)[:2] == own_totals(target)[:2])
    assert process["source"] == FROM_EVENTPIPE and find(process, "time-in-jit")["since_attach"]
    assert value(process, "time-in-jit") < target.totals()["jit_ms"]


def test_a_single_file_application_is_read_too(sandbox, dotnet):
    application = publish_single_file(dotnet, CAPTURES / "Target.cs") or pytest.skip(
        "no single-file app can be built")
    target = Target(sandbox.start(shutil.copy(application, sandbox.dir / "renamed"), *Target.IDLE, env=Target.STEADY))
    target.process.wait_for_output("ready")
    own = own_totals(target)
    process = Collector(sandbox).process(target.pid)
    assert (process["name"], process["source"], totals_of(process)) == ("Target", FROM_MEMORY, own)


def test_a_library_replaced_on_disk_gives_no_wrong_number(sandbox, dotnet_version):
    old, other = dotnet_version(8), dotnet_version()
    root = sandbox.dir / "root"
    shutil.copytree(old.root, root, copy_function=lambda source, to: (
        shutil.copy if source.endswith(("libcoreclr.so", "/dotnet")) else os.symlink)(source, to))
    library = root / old.framework.relative_to(old.root) / "libcoreclr.so"
    target = Target(sandbox.start(root / "dotnet", compile_for(old, CAPTURES / "Target.cs"), *Target.IDLE,
                                  env={**Target.STEADY, "LD_LIBRARY_PATH": str(old.root.parent)}))
    target.process.wait_for_output("ready")
    library.unlink()
    shutil.copy(other.framework / "libcoreclr.so", library)
    # With privilege the deleted file can still be read; without, the fallback takes over.
    collector = Collector(
        sandbox, wrapper=("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore") * (os.geteuid() == 0))
    process = collector.process(target.pid, lambda each: totals_of(each)[:2] == own_totals(target)[:2])
    assert process["source"] == FROM_EVENTPIPE and "build id" in process["problem"]


def test_a_german_target_gives_the_same_intervals_and_values(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *QUIET, env={"LC_ALL": "de_DE.UTF-8"})
    collector = Collector(sandbox, wish={"counters": "System.Runtime,Demo.Meter,Demo-Target"})
    assert await_rounds(collector, "temperature", METER)[0]["value"] == 21.5
    collector.process(target.pid, lambda each: (find(each, "größe.日本.😀", METER) or {}).get("interval") == 1)
    assert await_rounds(collector, "größe-日本", EVENT_COUNTER)[0]["value"] == 42.5
    # As in dotnet-counters, the runtime's Meter hides its EventCounters.
    await_rounds(collector, "dotnet.jit.compiled_methods", METER)
    seen = len(rounds(collector, "alloc-rate", EVENT_COUNTER))
    await_rounds(collector, "größe-日本", EVENT_COUNTER)
    assert len(rounds(collector, "alloc-rate", EVENT_COUNTER)) == seen
    # Nor does an open session keep the process from ending.
    target.process.send_line("quit")
    assert target.process.wait(PATIENCE) == 0
    collector.wait("removed")


def test_no_collection_is_lost_or_counted_twice_while_clients_come_and_go(sandbox, dotnet_version):
    target = Target.start(sandbox, dotnet_version(8), "jit=0", "gc=100", "threads=0")
    target.ask("pause")
    collector = Collector(sandbox, wish={"gc": True})
    collector.process(target.pid, lambda each: find(each, "gen-0-gc-count"))
    before = target.ask("totals")
    target.ask("go")
    for command in ("subscribe", "unsubscribe") * 3:
        sessions = collector.dump()["sessions_started"]
        collector.send(command, pid=target.pid, counters="Demo.Meter,Demo-Target", slot=1)
        collector.child.wait_until(lambda: collector.dump()["sessions_started"] > sessions, "a new session")
    target.ask("pause")

    def agrees(process):
        counted = sum(value(process, f"gen-{n}-gc-count") for n in range(3))
        return counted == target.ask("totals")["gc"][0] - before["gc"][0] == find(process, "pause")["count"]
    process = collector.process(target.pid, lambda each: agrees(each) and not find(each, "orders", METER))
    assert value(process, "events-lost-count") == 0


def test_counters_go_on_while_other_counters_come_and_go(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *QUIET)
    collector = Collector(sandbox, wish={"counters": "Demo.Meter[orders],Demo-Target[requests]"})
    for command in ("subscribe", "unsubscribe"):
        await_rounds(collector, "orders", METER)
        collector.send(command, pid=target.pid, counters="System.Runtime", slot=1)
    await_rounds(collector, "orders", METER, 2)
    await_rounds(collector, "requests", EVENT_COUNTER)
    assert not collector.events("notice")


def collects_meters(pid):
    with contextlib.suppress(OSError):  # A thread has ended.
        return any(name.read_text().startswith("MetricsEvent") for name in Path(f"/proc/{pid}/task").glob("*/comm"))


@pytest.mark.parametrize("leave", [lambda collector: collector.send("unsubscribe"), Collector.stop],
                         ids=["the client", "the collector"])
def test_leaving_at_the_first_round_of_meters_does_not_deadlock_the_runtime(sandbox, dotnet, leave):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    collector = Collector(sandbox)
    asked = time.monotonic()
    collector.subscribe(target.pid, "System.Runtime")
    while not collects_meters(target.pid):
        assert time.monotonic() < asked + PATIENCE
        time.sleep(0.001)
    time.sleep(0.988)  # A stop in the last 20 ms before the round meets it.
    leave(collector)
    target.process.wait_until(lambda: not collects_meters(target.pid), "ending its collection")
    assert time.monotonic() - asked > 1.25
    target.process.send_line("quit")
    assert target.process.wait(PATIENCE) == 0


def test_sessions_are_given_back_and_a_full_table_is_explained(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    other = Agent(sandbox, target.process)
    taken = [other.trace(("Unknown", 0, 4, ""), buffer_mb=1) for _ in range(63)]
    for _ in range(2):  # The last place, for a session that stays silent.
        collector = Collector(sandbox, wish={"gc": True})
        collector.process(target.pid, lambda each: find(each, "gen-0-gc-count"))
        collector.stop()
    taken.append(other.trace(("Unknown", 0, 4, ""), buffer_mb=1))
    assert Collector(sandbox, wish={"gc": True}).wait_for_text("notice", "64 already")["is_error"]


def test_a_faster_client_sets_the_interval_and_one_that_asks_for_zero_is_outlived(sandbox, dotnet_version):
    target = Target.start(sandbox, dotnet_version(8), *QUIET)
    other = Agent(sandbox, target.process)
    collector = Collector(sandbox, wish={"counters": "EventCounters\\Demo-Target"})
    await_rounds(collector, "requests", EVENT_COUNTER)
    streams = [other.trace(counters_of("Demo-Target", 0.2), buffer_mb=1)]
    collector.child.wait_until(
        lambda: any(
            0 < series["interval"] < 0.9 for series in rounds(collector, "requests", EVENT_COUNTER)), "hurrying")
    streams.append(other.trace(counters_of("Demo-Target", 0), buffer_mb=1))
    collector.wait_for_text("notice", "its counters have stopped")
    await_rounds(collector, "requests", EVENT_COUNTER, 2)


def test_a_pause_shows_in_the_age_of_counters_and_not_of_what_proc_gives(sandbox, dotnet_version):
    target = Target.start(sandbox, dotnet_version(8), *QUIET)
    collector = Collector(sandbox, wish={"counters": "System.Runtime"})
    await_rounds(collector, "alloc-rate", EVENT_COUNTER)
    target.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    stopped_ns = time.monotonic_ns()
    process = collector.process(target.pid, lambda each: find(each, "working-set")["updated_ns"] > stopped_ns + 3e8)
    assert find(process, "alloc-rate")["updated_ns"] < stopped_ns
    target.process.send_signal(signal.SIGCONT)
    await_rounds(collector, "alloc-rate", EVENT_COUNTER)


def test_a_running_meter_collection_is_joined_on_its_own_terms(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *QUIET, "series=30")
    other = Agent(sandbox, target.process).trace(
        meters_of("SHARED", ";RefreshInterval=1;MaxTimeSeries=500;MaxHistograms=7"), buffer_mb=8)
    collector = Collector(sandbox, wish={"counters": "Demo.Meter[orders],System.Runtime[dotnet.assembly.count]"})
    assert "interval of 1 s and limits of 500 time series and 7 histograms" in collector.wait("notice")["message"]
    await_rounds(collector, "dotnet.assembly.count", METER)
    assert not find(collector.process(target.pid), "wide", METER)
    other[0].close()


def test_meters_that_began_with_the_process_outlive_other_sessions(sandbox, dotnet):
    port = str(sandbox.dir / "port")
    collector = Collector(sandbox, port=port, wish={"counters": "Demo.Meter[orders]"})
    target = Target.start(sandbox, dotnet, *QUIET, env={"DOTNET_DiagnosticPorts": port})
    other = Agent(sandbox, target.process)
    for client in ("other", ""):  # The second is refused under the same id as the collector's.
        stream, session = other.trace(meters_of("SHARED", "" if client else ";RefreshInterval=7", client), buffer_mb=1)
        other.stop_tracing(session)
        stream.close()
    collector.subscribe(target.pid, "Demo.Meter[temperature]", slot=1)  # This replaces the collector's own.
    assert await_rounds(collector, "temperature", METER)[0]["value"] == 21.5
    assert not collector.events("notice")
    collector.stop()
    target.process.wait_until(lambda: not collects_meters(target.pid), "ending its collection")


def test_a_reached_limit_on_series_is_a_metric(sandbox, dotnet_version):
    target = Target.start(sandbox, dotnet_version(8), *QUIET, "series=30")
    collector = Collector(sandbox, wish={"counters": "Demo.Meter", "max_time_series": 12})
    collector.wait_for_text("notice", "limit on time series")
    assert value(collector.process(target.pid), "meter-limits-count") == 1


def test_an_applications_own_listener_is_undisturbed_and_thread_churn_loses_nothing(sandbox, dotnet):
    application = sandbox.start_runtime(dotnet.host, compile_for(dotnet, Path(__file__).with_name("Listener.cs")))
    application.wait_for_output("Interval")
    collector = Collector(sandbox, wish={"counters": "System.Runtime", "gc": True, "background": True, "interval": 5})
    await_rounds(collector, "alloc-rate", EVENT_COUNTER)
    process = collector.process(application.pid, lambda each: value(each, "gen-0-gc-count") > 20)
    assert value(process, "events-lost-count") == 0
    collector.stop()
    heard = application.output().count("\n")
    application.wait_until(lambda: application.output().count("\n") >= heard + 2, "hearing more rounds")
    assert set(application.output().split()) == {"Interval=1000"}
