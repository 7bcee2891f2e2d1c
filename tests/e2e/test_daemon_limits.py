"""The daemon's limits on requests, and on what they may ask of a process."""
import http.client
import os
import re
import time
from contextlib import ExitStack, suppress

import pytest

from agent_client import COLLECT_TRACING2, LIST_METHODS, PITCH, SUBSCRIBE, frame
from daemon_client import (AUTHORIZED, CONTROL_REQUEST, Daemon, acting_as, ask_control, control_connection,
                           control_request, descriptors, start_agent, start_worker, write_token)
from harness import wait_for
from stand_in import StandIn

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="other users need root")
POST = b"POST /api/v1/call HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def status_of(daemon, request):
    """None if the connection was closed with no answer."""
    with daemon.connect() as connection:
        with suppress(OSError):
            connection.sendall(request)
        with suppress(OSError, IndexError):
            return int(connection.recv(99).split()[1])


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_request_past_a_limit_on_size_is_refused_and_counted(sandbox, tls):
    daemon = Daemon(sandbox, tls=tls)
    start = b"GET /healthz HTTP/1.1\r\n"
    assert status_of(daemon, start + b"a: %s\r\n" % (b"x" * 60) * 250 + b"\r\n") == 200
    assert status_of(daemon, POST + b"Expect: 100-continue\r\nContent-Length: 65536\r\n\r\n") == 100
    oversized = ((b"GET /" + b"x" * 17000, 400), (start + b"a: " + b"x" * 17000, 400), (start + b":\n" * 300, 400),
                 (POST + b"Content-Length: 65537\r\n\r\n", 413), (CHUNKED + b"10001\r\n", 413),
                 (POST + b"Expect: 100-continue\r\nContent-Length: 65537\r\n\r\n", 413),
                 (CHUNKED + b"1\r\nx\r\n" * 300 + b"0\r\n\r\n", 413), (CHUNKED + b"0" * 200000, None))
    for count, (request, status) in enumerate(oversized, 1):
        assert (status_of(daemon, request), daemon.health("requests_oversized")) == (status, count), request[:99]
    assert daemon.health("requests_malformed") == 0


def test_a_request_that_a_proxy_could_frame_otherwise_is_refused_and_counted(sandbox):
    daemon = Daemon(sandbox)
    start, hidden = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n", b"GET /metrics HTTP/1.1\r\n\r\n"
    requests = (b"nonsense\r\n\r\n", start + b"Host: other\r\n\r\n", start + b"Transfer-Encoding: gzip\r\n\r\n",
                start + b"Content-Length: 0\r\nContent-Length: 25\r\n\r\n", start + b"Content-Length : 25\r\n\r\n",
                start + b"Content-Length: 30\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
                start.replace(b"GET", b"HEAD") + b"Content-Length: 25\r\n\r\n")
    for request in requests:
        with daemon.connect(request + hidden) as connection:
            assert re.findall(rb"HTTP/1.. (\d+)", connection.makefile("rb").read()) == [b"400"], request
    assert daemon.health("requests_malformed") == len(requests)
    for path, allowed in ("/", "GET, HEAD"), ("/api/v1/stream", "GET"), ("/api/v1/processes/1/pitch", "POST"):
        response = daemon.fetch(path, "PUT")
        assert (response.status, response.headers["Allow"]) == (405, allowed)


def test_deep_long_and_padded_requests_cost_little(sandbox):
    daemon = Daemon(sandbox)
    deep = daemon.fetch("/api/v1/processes/1/pitch", "POST", body=b'{"all":' + b"[" * 60000)
    assert deep.status == 400 and "JSON object" in deep.json()["error"]
    assert daemon.health("requests_malformed") == 1
    cut = daemon.fetch("/api/v1/processes/1/pitch", "POST", body=f'{{"x{"é" * 40}": 1}}'.encode())
    assert "xéé" in cut.json()["error"]
    assert b"at most 1024 bytes" in ask_control(sandbox, frame(CONTROL_REQUEST, b"\x08\x01\x1a\x81\x08" + b"x" * 1025))
    assert daemon.health("requests_oversized") == 1

    before = daemon.peak_kb()
    with ExitStack() as stack:
        for _ in range(60):
            padded = control_connection(sandbox, frame(CONTROL_REQUEST, b"\x08\x02" + b"\x78\x00" * 32000))
            assert stack.enter_context(padded).recv(1)
    assert daemon.peak_kb() - before < 30 << 10, "kept whole, each would take 1.8 MB"


@as_root
def test_a_flood_of_reads_is_refused_and_other_users_are_served(sandbox):
    sandbox.dir.chmod(0o755)
    daemon = Daemon(sandbox, "--interval", "0.01")
    agent = start_agent(sandbox, "plain")
    with acting_as(61001):
        watching = daemon.connect(f"GET /api/v1/stream?pid={agent.pid} HTTP/1.0\r\n\r\n".encode())
        with watching, daemon.connect() as connection:
            stream = connection.makefile("rb")

            def statuses():
                connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n" * 500)
                return [(stream.readline()[9:], http.client.parse_headers(stream)["Retry-After"]) for _ in range(500)]
            assert set(statuses()) == {(b"200 OK\r\n", None)}
            wait_for(lambda: (b"429 Too Many Requests\r\n", "1") in statuses(), "a refusal")
            with acting_as(0):
                wait_for(lambda: statuses() and daemon.health("replies_skipped"), "its stream to miss a round")
    throttled = daemon.health("requests_throttled")

    def is_refused():
        with ExitStack() as stack:
            batch = [stack.enter_context(control_connection(sandbox, control_request(0, 0))) for _ in range(100)]
            return any(b"too many requests" in each.makefile("rb").read() for each in batch)
    with acting_as(61001):
        assert not is_refused()
        wait_for(lambda: any(is_refused() for _ in range(10)), "a refusal")
    assert not is_refused() and daemon.health("requests_throttled") > throttled > 0


def flood(sandbox, request, count):
    """Clients that leave at once, since those that are past the limit would wait for their turn."""
    for _ in range(count):
        control_connection(sandbox, request).close()


def test_a_process_is_spared_a_loop_of_listings_and_snapshots_and_can_still_be_pitched(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    worker = start_worker(sandbox)
    daemon.wait_for_processes(worker.pid)
    path = f"/api/v1/processes/{worker.pid}"
    assert [daemon.fetch(path + "/methods", headers=AUTHORIZED).status for _ in range(21)] == [200] * 21

    def refusal():
        flood(sandbox, control_request(5, worker.pid), 10)
        response = daemon.fetch(path + "/profile", headers=AUTHORIZED)
        return response.status == 429 and response.json()["error"]
    assert "too many method lists and profiles" in wait_for(refusal)

    held_back = daemon.health("commands_held_back")
    wait_for(lambda: all(daemon.fetch(path).json()["counters"]["methods-jitted-count"] > 40 for _ in range(100)) and
             daemon.health("commands_held_back") > held_back, "a snapshot from the last sample")
    assert daemon.fetch(path + "/pitch?all=1", "POST", AUTHORIZED).json()["methods_pitched"] >= 40


def test_a_loop_of_pitches_reaches_a_process_only_so_often(sandbox):
    daemon = Daemon(sandbox)
    agent = StandIn(sandbox, b"", agent=True, ignore=[LIST_METHODS])
    agent.wait_for(SUBSCRIBE)
    began = time.monotonic()
    for _ in range(200):
        assert b"too many" not in ask_control(sandbox, control_request(3, agent.pid))
    flood(sandbox, control_request(3, agent.pid), 100)
    wait_for(lambda: daemon.health("commands_held_back"))
    assert 200 <= len(agent.commands(PITCH)) <= 201 + time.monotonic() - began

    flood(sandbox, control_request(5, agent.pid), 16)
    wait_for(lambda: daemon.health("control_requests") == 316)
    assert b"too many method lists" in ask_control(sandbox, control_request(5, agent.pid)), "16 are unanswered"


def test_a_loop_of_sessions_is_refused_but_many_may_share_one(sandbox):
    daemon = Daemon(sandbox)
    stock = StandIn(sandbox)
    stock.wait_for(COLLECT_TRACING2)
    watch = control_request(2, stock.pid, b"\x2a\x05Other")
    with ExitStack() as stack:
        for _ in range(40):
            assert b"StandIn" in stack.enter_context(control_connection(sandbox, watch)).recv(9999)
        assert daemon.health("commands_held_back") == 0
        while_shared = descriptors(daemon.process.pid)
    wait_for(lambda: descriptors(daemon.process.pid) < while_shared - 35, "the clients to be gone")

    def is_refused():
        with control_connection(sandbox, watch) as connection:
            return b"too many brief event sessions" in connection.recv(9999)
    wait_for(is_refused)
    assert daemon.fetch(f"/api/v1/processes/{stock.pid}").status == 200
