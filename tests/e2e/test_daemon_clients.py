"""Clients that stall, trickle, vanish or hog, over HTTP, HTTPS and the control socket."""
import json
import os
import select
import signal
import socket
import ssl
import struct
import time
from contextlib import ExitStack, suppress
from itertools import product

import pytest

from agent_client import frame
from daemon_client import (AUTHORIZED, CONTROL_REQUEST, WATCH_ALL, Daemon, acting_as, ask_control, control_connection,
                           control_request, descriptors, start_agent, write_token)
from harness import PATIENCE, Sandbox, wait_for

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="other users need root")
both_transports = pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
SNAPSHOT, WATCH = 1, 2
AWAIT_ABSENT = frame(CONTROL_REQUEST, b"\x08\x02\x1a\x06absent\x20\x01")
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
STREAM = b"GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /api/v1/call HTTP/1.1\r\nHost: localhost\r\n"
UNFINISHED = (b"", b"GET /metr", HEALTH[:-2], POST + b"Content-Length: 9000\r\n\r\nx",
              POST + b"Expect: 100-continue\r\nContent-Length: 9000\r\n\r\n",
              POST + b"Transfer-Encoding: chunked\r\n\r\n2000\r\nx", POST + b"Transfer-Encoding: chunked\r\n\r\n0\r\n")


def call(request):
    return POST + b"Content-Length: %d\r\n\r\n" % len(request) + request


def client_hello(daemon):
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        daemon.tls.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="127.0.0.1").do_handshake()
    return hello.read()


def in_handshake(daemon):
    """Connections that stop before, within and after their first TLS message."""
    hello = client_hello(daemon)
    connections = [socket.create_connection(daemon.address) for _ in range(3)]
    for connection, size in zip(connections, (0, 20, len(hello))):
        connection.sendall(hello[:size])
    return connections


def has_been_closed(connection):
    watcher = select.poll()
    watcher.register(connection, select.POLLRDHUP)
    return bool(watcher.poll(0))


def test_a_request_that_stalls_or_trickles_at_any_stage_is_closed_while_others_are_served(sandbox):
    with Sandbox() as other_box, ExitStack() as stack:
        plain, secure = Daemon(sandbox, "--interval", "0.1"), Daemon(other_box, tls=True)
        listing = control_request(0, 0, b"\x1a\xe8\x07" + b"x" * 1000)
        stalled, trickling = in_handshake(secure), []
        for daemon in plain, secure:
            stalled += [daemon.connect(start) for start in UNFINISHED]
            trickling += [daemon.connect(start) for start in UNFINISHED]
        stalled += [control_connection(sandbox, listing[:size]) for size in (0, 9, 20, 30)]
        trickling += [control_connection(sandbox, listing[:30])]
        patient = [plain.connect(STREAM), secure.connect(STREAM), plain.connect(HEALTH),
                   control_connection(sandbox, WATCH_ALL)]
        for connection in stalled + trickling + patient:
            stack.enter_context(connection)

        def all_closed():
            for connection in trickling:
                with suppress(OSError):
                    connection.send(b"x")
            assert plain.fetch("/healthz").status == secure.fetch("/healthz").status == 200
            assert b"too many" not in ask_control(sandbox, listing)
            time.sleep(0.2)
            return all(map(has_been_closed, stalled + trickling))
        wait_for(all_closed, "the deadlines")
        assert not any(map(has_been_closed, patient))
        assert plain.health("clients_dropped") + secure.health("clients_dropped") == len(stalled + trickling)


@both_transports
def test_a_client_that_vanishes_at_any_stage_leaves_nothing_behind(sandbox, tls):
    daemon = Daemon(sandbox, "--interval", "0.02", "--ebpf=no", tls=tls)
    agent = start_agent(sandbox, "plain")
    daemon.wait_for_processes(agent.pid)
    at_rest = descriptors(daemon.process.pid)
    requests = (control_request(SNAPSHOT, agent.pid), control_request(WATCH, agent.pid), WATCH_ALL, AWAIT_ABSENT,
                control_request(SNAPSHOT, os.getpid()))
    answered = (HEALTH * 50, STREAM, b"GET /dygraph.js HTTP/1.1\r\n\r\n" * 50, *map(call, requests[:-1]))
    for reset in False, True:
        connections = in_handshake(daemon) if tls else []
        connections += [daemon.connect(each) for each in (*UNFINISHED, *answered, call(requests[-1]))]
        connections += [control_connection(sandbox, each) for each in (b"", WATCH_ALL[:9], *requests)]
        for request in answered:
            connections.append(daemon.connect(request))
            assert connections[-1].recv(5) == b"HTTP/"
        for connection in connections:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
            connection.close()
    assert daemon.pids() == {agent.pid}
    wait_for(lambda: descriptors(daemon.process.pid) <= at_rest, "descriptors to be closed")
    assert daemon.process.stop() == 0


def test_a_client_that_closes_its_side_after_asking_still_gets_the_answer(sandbox):
    daemon = Daemon(sandbox)
    agent = start_agent(sandbox, "answering")
    daemon.wait_for_processes(agent.pid)
    daemon.process.send_signal(signal.SIGSTOP)
    connections = [daemon.connect(f"GET {path} HTTP/1.0\r\n\r\n".encode())
                   for path in ("/metrics", f"/api/v1/processes/{agent.pid}")]
    connections += [control_connection(sandbox, control_request(verb, agent.pid)) for verb in (0, SNAPSHOT)]
    for connection in connections:
        connection.shutdown(socket.SHUT_WR)
    daemon.process.send_signal(signal.SIGCONT)
    for connection in connections:
        with connection:
            assert b"answering" in connection.makefile("rb").read()


@both_transports
def test_streams_announce_no_length_and_end_whole(sandbox, tls):
    """With a round in nearly every turn of the daemon's loop, one is being written as the process ends."""
    daemon = Daemon(sandbox, "--interval", "0.01", "--ebpf=no", tls=tls)
    agents = [start_agent(sandbox, "plain") for _ in range(6)]
    endings = {"1.0\r\nConnection: keep-alive": b"", "1.1\r\nConnection: close": b"\r\n0\r\n\r\n"}
    with ExitStack() as stack:
        streams = []
        for agent, version in product(agents, endings):
            connection = daemon.connect(f"GET /api/v1/stream?pid={agent.pid} HTTP/{version}\r\n\r\n".encode())
            stream = stack.enter_context(connection).makefile("rb")
            assert b"Content-Length" not in b"".join(iter(stream.readline, b"\r\n"))
            streams.append((stream, b'ended"}\n\n' + endings[version]))
        for agent in agents:
            agent.stdin.close()
        assert all(stream.read().endswith(ending) for stream, ending in streams)


def test_a_reader_that_stalls_misses_rounds_and_then_carries_on(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.01")
    agents = [start_agent(sandbox, "x" * 200) for _ in range(4)]
    daemon.wait_for_processes(*(agent.pid for agent in agents))
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 200)  # The daemon's buffer is sized by this.
        reader.settimeout(PATIENCE)
        reader.connect(daemon.address)
        reader.sendall(b"GET /api/v1/stream HTTP/1.0\r\n\r\n")
        wait_for(lambda: daemon.health("replies_skipped"), "a round to be skipped")
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        agents[0].stdin.close()
        rounds = (json.loads(line[6:]) for line in reader.makefile("rb") if line.startswith(b"data: "))
        assert any(len(each) == 3 for each in rounds)


@as_root
def test_a_user_who_hogs_connections_streams_and_guesses_harms_no_other(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    with ExitStack() as stack:
        scraper = stack.enter_context(daemon.connect(HEALTH))
        assert b" 200 " in scraper.recv(999)
        with acting_as(61001):
            streams = [stack.enter_context(daemon.connect(STREAM)) for _ in range(65)]
            assert sorted(each.recv(12, socket.MSG_WAITALL)[-3:] for each in streams)[-2:] == [b"200", b"503"]
            for _ in range(300):
                stack.enter_context(daemon.connect())
            wait_for(lambda: daemon.fetch("/api/v1/processes", headers={"Authorization": "Bearer x"}).status == 429)
        assert daemon.fetch("/api/v1/processes", headers=AUTHORIZED).status == 200
        assert b" 200 " in stack.enter_context(daemon.connect(STREAM)).recv(999)
        assert daemon.health("clients_dropped") > 100 and not has_been_closed(scraper)


@as_root
def test_users_who_fill_the_control_socket_keep_out_no_other(sandbox):
    sandbox.dir.chmod(0o755)
    daemon = Daemon(sandbox)
    with ExitStack() as stack:
        for uid in range(61001, 61005):
            with acting_as(uid):
                for _ in range(128):
                    stack.enter_context(control_connection(sandbox, AWAIT_ABSENT))
        with acting_as(61005):
            answer = ask_control(sandbox, control_request(0, 0))
        assert answer and b"too many" not in answer and daemon.health("clients_dropped") == 1


def test_when_streams_hold_every_descriptor_a_new_client_is_still_served(sandbox):
    daemon = Daemon(sandbox, wrapper=("prlimit", "--nofile=48"))
    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(control_connection(sandbox, WATCH_ALL))
        assert wait_for(lambda: daemon.health("accept_failures")) and daemon.health("clients_dropped")
        assert sandbox.client_json("ps") == []
        for _ in range(10):
            assert stack.enter_context(control_connection(sandbox, WATCH_ALL)).recv(1), "the newest was dropped"
    assert 1 <= daemon.process.error_output().count("Too many open files") <= 2
