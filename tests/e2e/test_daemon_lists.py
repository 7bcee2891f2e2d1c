"""Lists that are written as they are taken, and the limits on readers that do not take them."""
import gzip
import json
import os
import socket
import struct
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import pytest

from agent_client import frame
from daemon_client import (AUTHORIZED, CONTROL_REQUEST, WATCH_ALL, Daemon, acting_as, control_connection, start_agent,
                           write_token)
from harness import PATIENCE, compile_text, program, wait_for
from stand_in import publisher
from suspender import compile_c

LIST = frame(CONTROL_REQUEST, b"")
GET_LIST, GET_STREAM = (b"GET /api/v1/%s HTTP/1.0\r\n\r\n" % path for path in (b"processes", b"stream"))
SERIES = 1000


def fill(sandbox, daemon, count):
    """Agents that each take 250 KB as JSON and twice that in frames. They are listed in this order."""
    agents = []
    for _ in range(count):
        agents.append(publisher(sandbox, SERIES, b"", b"n" * 240))
        wait_for(lambda: f'pid="{agents[-1].pid}"'.encode() in daemon.fetch("/metrics").body)
    wait_for(lambda: daemon.fetch("/metrics").body.count(b"n%d{" % (SERIES - 1)) == count, "every series")
    return agents


def pids_of(listed):
    assert all(len(each["counters"]) >= SERIES for each in listed)
    return sorted(each["pid"] for each in listed)


def rounds(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def slow_reader(daemon, request):
    """One for which the kernel holds little. The answer has begun."""
    reader = socket.socket()
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 200)
    reader.settimeout(PATIENCE)
    reader.connect(daemon.address)
    reader.sendall(request)
    assert reader.recv(1, socket.MSG_PEEK)
    return reader


def stalled_on_control(sandbox, request):
    connection = control_connection(sandbox, request)
    assert connection.recv(1, socket.MSG_PEEK)
    return connection


def test_a_long_list_takes_little_memory_by_any_way(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.1")
    pids = sorted(agent.pid for agent in fill(sandbox, daemon, 16))
    Path(f"/proc/{daemon.process.pid}/clear_refs").write_text("5")
    before = daemon.peak_kb()
    assert pids_of(daemon.fetch("/api/v1/processes").json()) == pids
    assert pids_of(sandbox.client_json("ps")) == pids_of(sandbox.client_json("ps", "--url", daemon.url)) == pids
    with daemon.connect(GET_STREAM) as page:
        assert [pids_of(each) for each in islice(rounds(page.makefile("rb")), 2)] == [pids] * 2
    top = sandbox.start(program("pitchpipe"), "top", "--format", "jsonl")
    top.wait_for_output("\n")
    assert pids_of(json.loads(top.output().split("\n")[0])["processes"]) == pids
    assert daemon.peak_kb() - before < 4 << 10, "in frames, the whole list has 8 MB"


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_lists_in_pieces_follow_one_another_whole(sandbox, tls):
    daemon = Daemon(sandbox, "--interval", "0.01", tls=tls)
    pids = sorted(agent.pid for agent in fill(sandbox, daemon, 2))
    packed = daemon.fetch("/api/v1/processes", headers={"Accept-Encoding": "gzip"}).body
    assert pids_of(json.loads(gzip.decompress(packed))) == pids
    assert daemon.fetch("/api/v1/processes", "HEAD").status == 200
    with daemon.connect(GET_STREAM) as page:
        assert [pids_of(each) for each in islice(rounds(page.makefile("rb")), 4)] == [pids] * 4
    awaited = daemon.fetch("/api/v1/call", "POST", body=frame(CONTROL_REQUEST, b"\x20\x01")).body
    assert awaited.count(b"n%d" % (SERIES - 1)) == 4, "a name and a display name in each process"


def test_a_process_or_a_reader_may_go_in_the_middle_of_a_list(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.05", "--ebpf=no")
    *staying, leaving = fill(sandbox, daemon, 4)
    pids = sorted(agent.pid for agent in staying)
    with slow_reader(daemon, GET_LIST) as once, slow_reader(daemon, GET_STREAM) as page:
        vanishing = [slow_reader(daemon, GET_LIST), slow_reader(daemon, GET_STREAM),
                     stalled_on_control(sandbox, LIST), stalled_on_control(sandbox, WATCH_ALL)]
        wait_for(lambda: daemon.health("replies_skipped"), "a stream to miss a round")
        leaving.process.stop()
        wait_for(lambda: len(daemon.pids()) == len(pids))
        for connection in vanishing:
            connection.close()
        assert pids_of(json.loads(once.makefile("rb").read().partition(b"\r\n\r\n")[2])) == pids
        assert [pids_of(each) for each in islice(rounds(page.makefile("rb")), 2)] == [pids] * 2
    with slow_reader(daemon, GET_STREAM), stalled_on_control(sandbox, LIST):
        assert daemon.process.stop() == 0


def test_a_long_list_of_methods_is_the_same_by_any_way(sandbox):
    names = [f"M{number}_{'x' * 300}" for number in range(1000)]
    source = ("static class Many {" + "".join(f"static void {name}() {{ }}" for name in names) +
              "static void Main() {" + "".join(f"{name}();" for name in names) +
              'System.Console.WriteLine("done"); System.Console.ReadLine(); } }')
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    many = sandbox.start_managed(compile_text("many", source))
    many.wait_for_output("done")
    daemon.wait_for_processes(many.pid)
    response = daemon.fetch(f"/api/v1/processes/{many.pid}/methods", headers=AUTHORIZED)
    assert response.headers["Transfer-Encoding"] == "chunked"
    by_client = (sandbox.client_json("methods", "-p", many.pid, *way) for way in ((), ("--direct",)))
    ours = [sorted(each["name"] for each in listed if "x" * 300 in each["name"])
            for listed in (response.json(), *by_client)]
    assert len(ours[0]) == len(names) and ours[0] == ours[1] == ours[2]


def test_past_the_cap_on_unsent_answers_the_oldest_reader_is_dropped(sandbox):
    daemon = Daemon(sandbox)
    fill(sandbox, daemon, 1)
    with ExitStack() as stack:
        readers = []
        while not daemon.health("clients_dropped"):
            assert len(readers) < 120
            readers += [stack.enter_context(stalled_on_control(sandbox, WATCH_ALL)) for _ in range(10)]
        with control_connection(sandbox, LIST) as fresh:
            size = len(fresh.makefile("rb").read())
        assert size > 480 * SERIES and len(readers[0].makefile("rb").read()) < size
        assert len(readers[-1].makefile("rb").read(size)) == size
    assert len(readers) > 20, "each holds 1.5 MB at most"


def test_a_response_that_is_not_taken_in_time_is_dropped(sandbox):
    offsets = sandbox.dir / "offsets"
    offsets.write_bytes(bytes(16))
    daemon = Daemon(sandbox, "--ebpf=no", env={
        "LD_PRELOAD": str(compile_c(sandbox, "shifted_clock", "-shared")), "CLOCK_OFFSET_FILE": str(offsets),
        "ASAN_OPTIONS": "verify_asan_link_order=0"})

    def dropped_after(seconds):
        with open(offsets, "r+b") as file:
            file.write(struct.pack("=qq", 0, seconds))
        daemon.fetch("/healthz")  # Wakes its loop.
        return daemon.health("clients_dropped")

    fill(sandbox, daemon, 2)
    quiet = publisher(sandbox, SERIES, b"", "é".encode() * 120 + b"q")  # 700 KB as JSON.
    wait_for(lambda: b"q%d{" % (SERIES - 1) in daemon.fetch("/metrics").body)
    with (slow_reader(daemon, GET_LIST) as once, slow_reader(daemon, GET_STREAM),
          stalled_on_control(sandbox, LIST) as control,
          daemon.connect(b"GET /api/v1/stream?pid=%d HTTP/1.0\r\n\r\n" % quiet.pid) as prompt):
        stream = prompt.makefile("rb")
        next(each for each in rounds(stream) if "rows" in each)
        assert dropped_after(11) == 1 and len(control.makefile("rb").read()) < 480 * SERIES
        assert dropped_after(102) == 3 and not once.makefile("rb").read().endswith(b"]\n")
        quiet.process.kill()  # One that has taken its long round may wait for the next.
        assert stream.read().endswith(b'ended"}\n\n')


@pytest.mark.skipif(os.geteuid() != 0, reason="other users need root")
def test_past_the_limit_on_all_streams_the_next_is_refused_until_one_ends(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.2")

    def open_stream(uid):
        with acting_as(uid):
            connection = stack.enter_context(daemon.connect(GET_STREAM))
        return connection, int(connection.recv(12, socket.MSG_WAITALL)[-3:])
    with ExitStack() as stack:
        streams = [open_stream(61001 + number % 3) for number in range(128)]
        assert {status for _, status in streams} == {200}
        assert (open_stream(61004)[1], daemon.health("connections_refused")) == (503, 1)
        streams[0][0].close()
        wait_for(lambda: open_stream(61004)[1] == 200, "room for a stream")


def test_scrapes_the_page_top_and_a_round_of_pitches_meet_no_limit(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox), "--ebpf=no")
    agents = [start_agent(sandbox, "plain") for _ in range(5)]
    daemon.wait_for_processes(*(agent.pid for agent in agents))
    top = sandbox.start(program("pitchpipe"), "top", "--format", "jsonl", "--url", daemon.url)
    top.wait_for_output("\n")
    with daemon.connect(GET_STREAM), daemon.connect(GET_STREAM.replace(b"m ", b"m?pid=%d " % agents[0].pid)):
        for agent in agents * 10:
            assert daemon.fetch(f"/api/v1/processes/{agent.pid}/pitch", "POST", AUTHORIZED).status == 502, "no runtime"
            assert daemon.fetch("/metrics").status == 200
    assert not any(map(daemon.health, ("requests_throttled", "commands_held_back", "connections_refused")))
