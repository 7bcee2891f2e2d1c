"""What the collector sends, and what it makes of recorded and damaged streams, against a stand-in."""
import json
import struct

import pytest

from agent_client import COLLECT_TRACING2, DESCRIBE, PITCH, PROCESS_INFO2, STOP_TRACING, SUBSCRIBE, message
from collector import (CATALOGUE, EVENT_COUNTER, FROM_EVENTPIPE, GAUGE, METER, TOTAL, Collector, find, value)
from stand_in import StandIn, reply
from stock_dotnet import CAPTURES

COLLECT_TRACING3 = 0x0204
HEADER_SIZE = 102
PATIENT = 3600_000  # An interval at which a stand-in's silence brings no second attach.


def capture(name):
    """A recorded stream that is still open: without its end mark."""
    return (CAPTURES / f"{name}.nettrace").read_bytes()[:-1]


def recorded(name):
    return json.loads((CAPTURES / f"{name}.json").read_text())


def counter_payloads(name, counter):
    payloads = (
        event["fields"][""]["Payload"] for event in recorded(name)["events"] if event["name"] == "EventCounters")
    return [payload for payload in payloads if payload["Name"] == counter]


def session_of(command):
    """A CollectTracing request's buffer size, switches and providers."""
    data = bytes.fromhex(command["payload"])
    at = 9 + (command["command"] == COLLECT_TRACING3)
    switches, providers = data[8:at], {}

    def take(size):
        nonlocal at
        at += size
        return data[at - size:at]

    def take_text():
        return take(2 * int.from_bytes(take(4), "little")).decode("utf-16-le")[:-1]
    for _ in range(int.from_bytes(take(4), "little")):
        keywords, level = struct.unpack("<QI", take(12))
        name = take_text()
        providers[name] = (keywords, level, take_text())
    return int.from_bytes(data[:4], "little"), switches, providers


def replay(sandbox, name, version="8.0.0", **wish):
    """The process after a capture has been played to the collector, and the collector."""
    runtime = StandIn(sandbox, capture(name), version=version)
    collector = Collector(sandbox, wait=False, interval_ms=PATIENT, wish={"interval": PATIENT // 1000, **wish})
    collector.child.wait_until(lambda: collector.dump()["events"] >= recorded(name)["event_count"], "decoding")
    return collector.process(runtime.pid), collector


@pytest.mark.parametrize("version, command, switches", [("8.0.0", COLLECT_TRACING2, b"\0"),
                                                        ("10.0.0-preview+1", COLLECT_TRACING3, b"\0\0")])
def test_a_session_has_a_small_buffer_and_neither_rundown_nor_stacks(sandbox, version, command, switches):
    runtime = StandIn(sandbox, capture("net8-counters"), version=version)
    Collector(sandbox, interval_ms=500, wish={"gc": True, "counters": "Shop[orders]"})
    assert all(each["whole"] for each in runtime.commands())
    buffer_mb, sent_switches, providers = session_of(runtime.wait_for(command)[0])
    assert (buffer_mb, sent_switches) == (4, switches)
    keywords, _, arguments = providers.pop("System.Diagnostics.Metrics")
    client_id = "pitchpipe-" if version == "8.0.0" else ";"
    assert keywords == 2 and arguments.startswith(f"SessionId=SHARED;ClientId={client_id}")
    assert arguments.endswith(";Metrics=Shop\\orders;RefreshInterval=1;MaxTimeSeries=1000;MaxHistograms=10")
    assert providers == {"System.Runtime": (0, 1, "EventCounterIntervalSec=1"),  # Never "0.5", which is 5 in German.
                         "Shop": (0, 1, "EventCounterIntervalSec=1"),
                         "Microsoft-Windows-DotNETRuntime": (1, 4, "")}


def test_clients_share_one_session_and_snapshots_open_none(sandbox):
    runtime = StandIn(sandbox, capture("net8-counters"))
    collector = Collector(sandbox, interval_ms=PATIENT)
    for slot in range(3):
        collector.subscribe(runtime.pid, "System.Runtime", slot=slot, interval=PATIENT // 1000)
        collector.ask("snapshot", pid=runtime.pid)
    collector.stop()
    assert [each["command"] for each in runtime.wait_for("drained") and runtime.commands()] == [
        DESCRIBE, PROCESS_INFO2, COLLECT_TRACING2, STOP_TRACING, "drained"]


def test_restless_clients_cannot_force_sessions_in_quick_succession(sandbox):
    runtime = StandIn(sandbox, capture("net8-counters"))
    collector = Collector(sandbox)
    for turn in range(20):
        collector.subscribe(runtime.pid, f"EventCounters\\Provider{turn}")
        collector.dump()
        collector.send("unsubscribe")
    starts = runtime.wait_for(COLLECT_TRACING2, 3)
    assert starts[-1]["time"] - starts[0]["time"] > 0.25 * (len(starts) - 2)


def test_the_stream_is_drained_while_its_session_stops_and_each_is_stopped_once(sandbox):
    runtime = StandIn(sandbox, capture("net8-counters"), backlog=2 << 20)
    collector = Collector(sandbox, interval_ms=PATIENT)
    collector.subscribe(runtime.pid, gc=True)
    runtime.wait_for("drained")
    collector.stop()
    runtime.wait_for("drained", 2)
    assert [bytes.fromhex(each["payload"])[0] for each in runtime.commands(STOP_TRACING)] == [1, 2]


def test_a_session_whose_stream_has_ended_is_never_stopped(sandbox):
    runtime = StandIn(sandbox, capture("net8-counters") + b"\x01", close=True)
    collector = Collector(sandbox)
    collector.wait_for_text("log", "the runtime stopped the session")
    runtime.wait_for(COLLECT_TRACING2, 2)
    collector.wait("log", lambda line: "again in 1 s" in line["message"])
    runtime.process.kill()
    collector.wait("removed")
    assert not runtime.commands(STOP_TRACING)


def test_a_session_whose_stream_has_not_begun_is_neither_replaced_nor_stopped(sandbox):
    waiting, running = StandIn(sandbox), StandIn(sandbox, capture("net8-counters"))
    collector = Collector(sandbox, wait=False, interval_ms=PATIENT)
    for runtime in (waiting, running):
        runtime.wait_for(COLLECT_TRACING2)
        collector.subscribe(runtime.pid, gc=True, slot=int(runtime is running))
    running.wait_for("drained")
    collector.stop()
    running.wait_for("drained", 2)
    assert [each["command"] for each in waiting.commands(COLLECT_TRACING2, STOP_TRACING)] == [COLLECT_TRACING2]


def test_silence_gets_a_deadline_and_one_command_at_a_time(sandbox):
    mute = StandIn(sandbox, ignore=[DESCRIBE])
    deaf_to_stop = StandIn(sandbox, capture("net8-counters"), ignore=[STOP_TRACING])
    collector = Collector(sandbox, wait=False, interval_ms=PATIENT)
    # The others are served meanwhile, and the mute one is listed with the reason.
    collector.process(deaf_to_stop.pid, lambda process: process["source"] == FROM_EVENTPIPE)
    collector.subscribe(deaf_to_stop.pid, gc=True)
    assert "does not answer" in collector.process(mute.pid)["unreachable"]
    first, second = mute.wait_for(DESCRIBE, 2)[:2]
    assert second["time"] - first["time"] > 3
    collector.child.wait_until(lambda: collector.dump()["command_timeouts"] >= 2, "giving up on the stop")
    assert len(deaf_to_stop.wait_for(STOP_TRACING)) == 1


@pytest.mark.parametrize("stream, close, cause", [
    (b"Nettrace" + struct.pack("<III", 0, 6, 0), False, "nettrace version 6 is not supported"),
    (capture("net8-counters")[:HEADER_SIZE] + b"\xFF" * 64, False, "damaged nettrace object at byte 102"),
    (capture("net8-counters")[:5000], True, "cut short"),
], ids=["unknown", "damaged", "truncated"])
def test_a_bad_stream_costs_that_target_alone_a_reconnect_with_back_off(sandbox, stream, close, cause):
    bad, good = StandIn(sandbox, stream, close=close), StandIn(sandbox, capture("net8-counters"))
    collector = Collector(sandbox)
    first, _, third = bad.wait_for(COLLECT_TRACING2, 3)[:3]
    assert third["time"] - first["time"] > 1
    lines = [line["message"] for line in collector.events("log", pid=bad.pid) if cause in line["message"]]
    assert lines[0].endswith("trying again in 0.5 s") and lines[1].endswith("trying again in 1 s")
    assert collector.process(good.pid)["source"] == FROM_EVENTPIPE
    assert not [line for line in collector.events("log", pid=good.pid) if "stream" in line["message"]]


def test_streams_together_keep_within_their_memory_and_the_largest_go(sandbox):
    opening = b"\x05\x05\x01" + struct.pack("<III", 2, 2, 10) + b"EventBlock\x06" + struct.pack("<I", 4 << 20)
    unfinished = capture("net8-counters")[:HEADER_SIZE] + opening + bytes(4_000_000)
    good = StandIn(sandbox, capture("net8-counters"))
    large = {each.pid: each for each in (StandIn(sandbox, unfinished) for _ in range(9))}
    collector = Collector(sandbox, wait=False, interval_ms=PATIENT)
    shed = large[collector.wait_for_text("log", "that all streams share")["pid"]]
    shed.wait_for("drained")
    shed.wait_for(COLLECT_TRACING2, 2)
    assert collector.dump()["streams_shed"]
    collector.process(good.pid, lambda process: process["source"] == FROM_EVENTPIPE)
    assert not good.commands(STOP_TRACING)

    # What a process held is free again when it has gone.
    for pid, each in large.items():
        each.process.kill()
        collector.wait("removed", pid=pid)
    before = collector.dump()["streams_shed"]
    whole = StandIn(sandbox, unfinished, close=True)
    collector.wait("log", lambda line: "cut short" in line["message"], pid=whole.pid)
    assert collector.dump()["streams_shed"] == before


def test_an_error_code_that_names_a_cause_is_not_taken_for_too_many_sessions(sandbox):
    StandIn(sandbox, refuse=[COLLECT_TRACING2], error=0x80131384)
    assert "the request is malformed" in Collector(sandbox, wish={"gc": True}).wait("notice")["message"]


def test_a_refused_session_is_explained(sandbox):
    runtime = StandIn(sandbox, refuse=[COLLECT_TRACING2])
    collector = Collector(sandbox, wish={"gc": True})
    assert collector.wait_for_text("notice", "64 already")["is_error"]
    assert "refused" in collector.process(runtime.pid)["unreachable"]


@pytest.mark.parametrize("name", ["net6-counters", "net8-counters", "net9-counters", "net10-counters"])
def test_the_fallback_gives_exact_sizes_and_marks_its_time(sandbox, name):
    process, _ = replay(sandbox, name)
    own = recorded(name)["recorded"]["totals_after"]
    assert "not recognised" in process["problem"] or "build id" in process["problem"]
    assert (value(process, "methods-jitted-count"), value(process, "il-bytes-jitted")) == (
        own["jit_methods"], own["jit_il_bytes"])
    assert not find(process, "methods-jitted-count")["since_attach"]
    time = find(process, "time-in-jit")
    assert time["since_attach"] and time["kind"] == TOTAL
    assert time["value"] == pytest.approx(sum(each["Increment"] for each in counter_payloads(name, "time-in-jit")))


@pytest.mark.parametrize("name", ["net31-counters", "net8-counters"])
def test_increments_become_totals_and_each_collection_counts_once(sandbox, name):
    process, collector = replay(sandbox, name, counters="System.Runtime,Demo-Target")
    sums = [sum(each["Increment"] for each in counter_payloads(name, f"gen-{n}-gc-count")) for n in range(3)]
    assert sums[2] > 0
    assert [value(process, f"gen-{n}-gc-count") for n in range(3)] == [sums[0] - sums[1], sums[1] - sums[2], sums[2]]
    assert value(process, "requests", EVENT_COUNTER) == sum(
        each["Increment"] for each in counter_payloads(name, "requests"))
    assert find(process, "latency", EVENT_COUNTER)["tags"] == {"zone": "a", "tier": "front"}
    assert value(process, "größe-日本", EVENT_COUNTER) == 42.5
    # They came in one bunch, yet each round is reported, and no echo of one.
    rounds = [series for each in collector.events("round") if (series := find(each, "requests", EVENT_COUNTER))]
    assert [series["change"] for series in rounds] == [
        each["Increment"] for each in counter_payloads(name, "requests") if each["IntervalSec"] > 0.1]


@pytest.mark.parametrize("name", ["net6-metrics", "net8-metrics", "net10-metrics"])
def test_meters_keep_tags_totals_and_quantiles(sandbox, name):
    process, _ = replay(sandbox, name, counters="Demo.Meter[orders,duration,temperature]")
    values = [event["fields"] for event in recorded(name)["events"] if event["id"] in (4, 6) and event["fields"]]
    total = sum(float(each["rate"]) for each in values if each["tags"] == "code=500,region=東京")
    assert value(process, "orders", METER, region="東京", code="500") == total > 0
    assert find(process, "orders", METER, odd="a,b=c\\d")["prometheus"] == "orders_total"
    assert value(process, "temperature", METER) == 21.5
    assert find(process, "duration", METER)["count"] == sum(each.get("count", 0) for each in values)
    assert not find(process, "ticks", METER)


def test_one_figure_has_one_name_and_type_on_every_version(sandbox):
    old, _ = replay(sandbox, "net8-counters", counters="System.Runtime")
    sandbox.processes[0].kill()
    new, _ = replay(sandbox, "net10-metrics", version="10.0.0", counters="System.Runtime")

    def exported(process):
        return {(series["prometheus"], *series["tags"].values(), series["kind"]) for series in process["series"]
                if series["origin"] == CATALOGUE}
    assert exported(old) & exported(new) >= {
        ("dotnet_gc_collections_total", "gen1", TOTAL), ("dotnet_jit_compilation_time_seconds_total", TOTAL),
        ("dotnet_gc_heap_allocated_bytes_total", TOTAL), ("dotnet_thread_pool_queue_length", GAUGE),
        ("dotnet_gc_last_collection_heap_size_bytes", "loh", GAUGE), ("dotnet_thread_pool_thread_count", GAUGE)}
    assert find(new, "dotnet.thread_pool.thread.count", METER)["kind"] == GAUGE
    assert value(new, "time-in-jit") == pytest.approx(1000 * value(new, "dotnet.jit.compilation.time", METER))
    assert not find(new, "time-in-jit")["since_attach"]


@pytest.mark.parametrize("name", ["net31-gc", "net6-gc", "net8-gc", "net9-gc", "net10-gc"])
def test_gc_events_give_counts_sizes_and_suspensions(sandbox, name):
    process, collector = replay(sandbox, name, gc=True)
    before, after = (recorded(name)["recorded"][f"totals_{when}"] for when in ("before", "after"))
    rises = [new - old for new, old in zip(after["gc"], before["gc"])]
    assert [value(process, f"gen-{n}-gc-count") for n in range(3)] == [
        rises[0] - rises[1], rises[1] - rises[2], rises[2]]
    assert 0 < value(process, "gen-2-size") < 1e8
    times = {id: [event["ts"] for event in recorded(name)["events"]
                  if event["id"] == id and event["provider"].endswith("DotNETRuntime")] for id in (9, 8, 3)}
    suspensions = [(each["begin"], each["stopped"], each["restarted"]) for each in collector.events("suspension")]
    assert len(suspensions) == rises[0] and set(suspensions) <= set(zip(times[9], times[8], times[3]))
    assert find(process, "pause", reason="gc")["sum"] == pytest.approx(
        sum(end - begin for begin, _, end in suspensions) / 1e9)
    assert find(process, "suspension", reason="gc")["points"][-1][1] == rises[0]


def test_a_stock_runtime_says_why_it_cannot_pitch(sandbox):
    runtime = StandIn(sandbox, capture("net8-counters"))
    answer = Collector(sandbox).ask("request", "reply", pid=runtime.pid, command=PITCH)
    assert "cannot pitch: CoreCLR" in answer["error"] and not runtime.commands(PITCH)


def test_an_agent_with_a_malformed_sample_costs_a_reconnect(sandbox):
    sample = message("Sample")(counters=[{"name": "code-bytes-live", "value": 7}, {"name": "from-the-future"}])
    agent = StandIn(sandbox, reply(sample.SerializeToString()) + reply(b"\xFF\xFF"), agent=True)
    collector = Collector(sandbox)
    collector.wait_for_text("log", "a sample is malformed")
    agent.wait_for(SUBSCRIBE, 2)
    process = collector.process(agent.pid)
    assert (process["name"], process["runtime"], value(process, "code-bytes-live")) == ("Agent", "pitchpipe", 7)
