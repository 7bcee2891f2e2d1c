"""The HTTP API and the control socket: who may do what, and clients that misbehave."""
import json
import os
import shutil
import signal
import socket
import time
from contextlib import ExitStack

import pytest

from agent_client import frame
from daemon_client import (AUTHORIZED, CONTROL_REQUEST, TOKEN, WATCH_ALL, Daemon, control_connection, descriptors,
                           make_certificate, start_agent, start_worker, write_token)
from harness import PATIENCE, program, wait_for

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="other users and network namespaces need root")


def test_pitching_and_budgets_need_the_token_and_are_logged(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    worker = start_worker(sandbox)
    process = f"/api/v1/processes/{worker.pid}"
    for path, method in (("/pitch", "POST"), ("/budget?bytes=1", "PUT"), ("/methods", "GET"), ("/profile", "GET")):
        assert daemon.fetch(process + path, method).status == 401
        assert daemon.fetch(process + path, method, {"Authorization": f"Bearer {TOKEN}x"}).status == 401
    assert daemon.fetch(process + "/pitch", "GET", AUTHORIZED).status == 405
    assert daemon.fetch(process + "/pitch?all=1&dryrun=1", "POST", AUTHORIZED).status == 400
    dry = daemon.fetch(process + "/pitch", "POST", AUTHORIZED, b'{"all": true, "dry_run": true}').json()
    assert dry["dry_run"] and daemon.fetch(process).json()["counters"]["methods-pitched-count"] == 0

    report = daemon.fetch(process + "/pitch?all=true", "POST", AUTHORIZED).json()
    assert report["methods_pitched"] >= 40 and report["bytes_pitched"] > 0
    assert daemon.fetch(process).json()["counters"]["methods-pitched-count"] == report["methods_pitched"]
    assert any("M39" in each["name"] for each in daemon.fetch(process + "/methods", "GET", AUTHORIZED).json())
    assert daemon.fetch(process + "/budget?bytes=5000000", "PUT", AUTHORIZED).status == 200
    assert daemon.fetch(process + "/budget").json()["bytes"] == 5000000

    log = daemon.process.error_output()
    assert f"127.0.0.1 over HTTP asked for a full pitch of pid {worker.pid}: {report['methods_pitched']} methods" in log
    assert "refused: the token is wrong" in log and "a budget of 5000000 bytes" in log and TOKEN not in log


def test_without_a_configured_token_nothing_can_be_changed_and_no_arguments_show(sandbox):
    daemon = Daemon(sandbox)
    agent = sandbox.start_runtime(program("examples/counters-only"), "60", "--password=hunter2")
    daemon.wait_for_processes(agent.pid)
    for headers in ({}, AUTHORIZED, {"Authorization": "Bearer "}):
        assert daemon.fetch(f"/api/v1/processes/{agent.pid}/pitch", "POST", headers).status == 403
    for path in ("/metrics", "/api/v1/processes", f"/api/v1/processes/{agent.pid}"):
        body = daemon.fetch(path).body
        assert b"counters-only" in body and b"hunter2" not in body
    assert b"hunter2" not in daemon.fetch("/api/v1/call", "POST", body=frame(CONTROL_REQUEST)).body
    assert "hunter2" in sandbox.client("ps", "--format", "json").stdout


def test_guesses_and_changes_are_rate_limited(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    path = "/api/v1/processes/2147483647/pitch"
    assert {daemon.fetch(path, "POST", AUTHORIZED).status for _ in range(1020)} == {404}, "one for each on a full host"
    wait_for(lambda: any(b"too many pitches" in daemon.fetch(path, "POST", AUTHORIZED).body for _ in range(200)))
    statuses = [daemon.fetch(path, "POST", {"Authorization": "Bearer wrong"}).status for _ in range(200)]
    assert statuses[0] == 401 and set(statuses) == {401, 429}
    assert daemon.health("requests_throttled") > 0


@pytest.mark.parametrize("allowed", [(), ("--allowed-hosts", "*.example")])
def test_another_site_cannot_use_a_browser(sandbox, allowed):
    daemon = Daemon(sandbox, *allowed)

    def status(headers, path="/api/v1/processes"):
        response = daemon.fetch(path, headers=headers)
        assert not [name for name in response.headers if name.lower().startswith("access-control")]
        return response.status
    assert status({"Host": "metrics.example:9477"}) == (200 if allowed else 403)
    assert status({"Host": "localhost.rebound.test"}) == 403
    assert status({"Origin": "http://other.test"}) == status({"Origin": "null"}) == 403
    assert status({"Sec-Fetch-Site": "cross-site"}) == status({"Sec-Fetch-Site": "same-site"}) == 403
    assert status({"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"}) == status({"Host": "localhost:1"}) == 200
    assert status({"Sec-Fetch-Site": "cross-site"}, "/") == 200, "a link to the page works"


def test_a_stream_follows_a_process_to_its_end(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.05")
    agent = start_agent(sandbox, "line\nbreak")
    with daemon.connect(f"GET /api/v1/stream?pid={agent.pid} HTTP/1.0\r\n\r\n".encode()) as connection:
        stream = connection.makefile("rb")
        assert b"event: process\n" in stream
        assert json.loads(stream.readline().removeprefix(b"data: "))["name"] == "line\nbreak"
        agent.stdin.close()
        assert stream.read().endswith(b'event: end\ndata: {"message":"the process has ended"}\n\n')
    assert daemon.fetch(f"/api/v1/stream?pid={agent.pid}").status == 404


def test_bad_requests_get_clear_errors(sandbox):
    daemon = Daemon(sandbox)
    for path in ("/nothing", "/api/v1/processes/x", "/api/v1/processes/0", "/api/v1/processes/4294967297",
                 "/api/v1/processes/1//metrics"):
        assert daemon.fetch(path).status == 404, path
    assert "parameter 'pid'" in daemon.fetch("/api/v1/stream?pid=-1").json()["error"]
    assert daemon.fetch("/api/v1/stream?%ff=1").json()["error"]
    assert daemon.fetch("/api/v1/call", "POST", body=b"junk").status == 400
    with daemon.connect(b"POST /api/v1/call HTTP/1.0\r\nContent-Length: 1000000000\r\n\r\n") as connection:
        assert b" 413 " in connection.makefile("rb").readline()
    for request in (b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", frame(CONTROL_REQUEST, b"\xff")):
        with control_connection(sandbox, request) as connection:
            assert b"not a control request" in connection.makefile("rb").read()
    assert daemon.health("requests_malformed") == 5


@as_root
def test_clients_that_stall_or_vanish_keep_nobody_out_and_leave_nothing_behind(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.02")
    agent = start_agent(sandbox, "plain")
    daemon.wait_for_processes(agent.pid)
    at_rest = descriptors(daemon.process.pid)
    with ExitStack() as stalled:
        streams = [stalled.enter_context(daemon.connect(b"GET /api/v1/stream HTTP/1.0\r\n\r\n")) for _ in range(70)]
        assert sorted(each.recv(12, socket.MSG_WAITALL)[-3:] for each in streams) == [b"200"] * 64 + [b"503"] * 6
        for _ in range(300):
            stalled.enter_context(daemon.connect(b"GET /metr"))
        for request in (b"", WATCH_ALL[:9], WATCH_ALL) * 40:
            stalled.enter_context(control_connection(sandbox, request))
        assert daemon.pids() == {agent.pid} and daemon.health("clients_dropped") >= 100
        assert sandbox.client_json("ps")[0]["pid"] == agent.pid
        for _ in range(10):
            last = stalled.enter_context(control_connection(sandbox))
        assert b"too many connections" in last.recv(200)
    wait_for(lambda: descriptors(daemon.process.pid) <= at_rest, "descriptors to be closed")
    assert daemon.process.stop() == 0


@as_root
def test_a_user_neither_sees_nor_pitches_another_users_process(sandbox):
    sandbox.dir.chmod(0o1777)
    client = shutil.copy(program("pitchpipe"), sandbox.dir)
    daemon = Daemon(sandbox, "--admin-group", "staff")
    alice, bob = start_agent(sandbox, "alice", 61001), start_agent(sandbox, "bob", 61002)
    daemon.wait_for_processes(alice.pid, bob.pid)

    def as_alice(*arguments, groups=()):
        return sandbox.run(client, *arguments, user=61001, group=61001, extra_groups=groups, check=False)

    def names(**options):
        return sorted(each["name"] for each in json.loads(as_alice("ps", "--format", "json", **options).stdout))
    assert names() == ["alice"] and names(groups=["staff"]) == ["alice", "bob"]
    assert as_alice("snapshot", "-p", alice.pid).returncode == 0
    assert "alice" in as_alice("pitch", "-p", alice.pid).stderr, "it reached her agent, which has nothing to pitch"

    attempts = [sandbox.start(client, *words, user=61001, group=61001, extra_groups=[])
                for words in (("pitch", "-p", bob.pid), ("snapshot", "-p", bob.pid), ("monitor", "-p", bob.pid),
                              ("methods", "-p", bob.pid), ("pitch", "-n", "bob"))]
    for attempt in attempts:
        assert attempt.wait(PATIENCE) != 0 and not attempt.output()
        assert "another user" in attempt.error_output() or "no process is named" in attempt.error_output()
    assert "uid 61001" in daemon.process.error_output()


@as_root
def test_a_pitch_from_another_network_namespace_needs_tls_and_the_token(sandbox):
    holders = [sandbox.start("unshare", "--net", "sh", "-c", "echo apart; exec cat") for _ in range(2)]
    for holder in holders:
        holder.wait_for_output("apart")
    here, there = (("nsenter", f"--net=/proc/{holder.pid}/ns/net") for holder in holders)
    sandbox.run(*here, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", holders[1].pid)
    for side, address in ((here, "192.0.2.1/24"), (there, "192.0.2.2/24")):
        sandbox.run(*side, "ip", "-batch", "-", input=f"address add {address} dev wire\nlink set wire up\n")

    token, wrong, config = write_token(sandbox), sandbox.dir / "wrong", sandbox.dir / "pitchpiped.conf"
    wrong.write_text("wrong\n")
    certificate, key = make_certificate(sandbox, "daemon", "192.0.2.1")
    plain = f"[http]\nlisten = 192.0.2.1:9477\ntoken-file = {token}\n"
    config.write_text(f"{plain}tls-certificate = {certificate}\ntls-key = {key}\n")
    daemon = sandbox.start(*here, program("pitchpiped"), "--config", config)
    daemon.wait_for_output("is ready")
    worker = start_worker(sandbox)

    def pitch(scheme, *options):
        return sandbox.run(*there, program("pitchpipe"), "pitch", "-p", worker.pid, "--all", "--format", "json",
                           "--url", f"{scheme}://192.0.2.1:9477", *options, check=False)
    assert "needs the token" in pitch("https", "--ca-file", certificate).stderr
    assert "token is wrong" in pitch("https", "--ca-file", certificate, "--token-file", wrong).stderr
    assert "certificate" in pitch("https", "--token-file", token).stderr
    assert pitch("http", "--token-file", token).returncode != 0
    assert sandbox.client_json("snapshot", "-p", worker.pid)["counters"]["methods-pitched-count"] == 0
    assert json.loads(pitch("https", "--ca-file", certificate, "--token-file", token).stdout)["methods_pitched"] >= 40
    assert "192.0.2.2 over HTTPS asked for a full pitch" in daemon.error_output()

    # The client never sends a token in the clear, so the daemon's own check needs another.
    config.write_text(plain)
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_for_output("reloaded the")
    request = (f"import http.client; c = http.client.HTTPConnection('192.0.2.1:9477'); "
               f"c.request('POST', '/api/v1/processes/{worker.pid}/pitch', None, {AUTHORIZED}); "
               f"r = c.getresponse(); print(r.status, r.read())")
    assert "403 b'{\"error\":\"this needs TLS" in sandbox.run(*there, "/usr/bin/python3", "-c", request).stdout


def test_a_pitch_of_a_stopped_or_dying_target_is_answered_and_logged(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    stopped, *dying = workers = [start_worker(sandbox) for _ in range(6)]
    daemon.wait_for_processes(*(worker.pid for worker in workers))
    stopped.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, stopped.pid, os.WSTOPPED)
    assert "is stopped" in daemon.fetch(f"/api/v1/processes/{stopped.pid}/pitch", "POST", AUTHORIZED).json()["error"]

    for step, worker in enumerate(dying):
        request = f"POST /api/v1/processes/{worker.pid}/pitch HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
        daemon.connect(request.encode()).close()
        with daemon.connect(request.encode()) as patient:
            time.sleep(step * 0.0003)
            worker.kill()
            assert patient.makefile("rb").readline().split()[1] in (b"200", b"404", b"502")
        wait_for(lambda: daemon.process.error_output().count(f"pitch of pid {worker.pid}: ") == 2, "both outcomes")
    daemon.wait_for_processes(stopped.pid)
