"""The daemon's log: text stays text, and a log that stalls or fills up stops nothing."""
import fcntl
import os
import signal
import socket

import pytest

from daemon_client import Daemon, ask_control, control_request, fetch, start_agent
from harness import free_port, program, wait_for


def start_logging_to(sandbox, stderr, *arguments, wrapper=(), env=None):
    url = f"127.0.0.1:{free_port()}"
    daemon = sandbox.start(*wrapper, program("pitchpiped"), "--listen", url, *arguments, stderr=stderr, env=env)
    daemon.wait_until(sandbox.socket.exists, "listening")
    return daemon, url


def health(url, name):
    text = fetch(url, "/metrics").body.decode()
    return float(text.partition(f"\npitchpipe_daemon_{name}_total ")[2].split()[0])


def test_a_name_cannot_forge_a_line_or_steer_a_terminal(sandbox):
    daemon = Daemon(sandbox, "--verbose", env={"JOURNAL_STREAM": "8:1"})
    agent = start_agent(sandbox, "a\n<0>b\r\x1b[2J\x9b\u2028\u202e%n é")
    daemon.wait_for_processes(agent.pid)
    daemon.process.wait_for_output("watching")
    expected = f"\npitchpiped: a\\x0a<0>b\\x0d\\x1b[2J\\x9b\\u2028\\u202e%n é ({agent.pid}): watching\n"
    assert expected.encode() in daemon.process.stderr_path.read_bytes()


def test_lines_have_priorities_when_the_journal_reads_them(sandbox):
    journal, stream = socket.socketpair()
    with journal, stream:
        status = os.fstat(stream.fileno())
        start_logging_to(sandbox, stream, env={"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"})
        assert journal.recv(99).startswith(b"<6>version ")


def test_a_reader_that_stalls_stops_nothing_and_learns_what_it_missed(sandbox):
    config = sandbox.dir / "test.conf"
    config.write_text("")
    source, sink = os.pipe()
    fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096)
    daemon, url = start_logging_to(sandbox, sink, "--config", config)
    os.close(sink)
    config.write_text("[daemon]\ninterval = " + "\x01" * 600)

    def complain_at_length():
        for _ in range(20):
            daemon.send_signal(signal.SIGHUP)
            assert fetch(url, "/healthz").status == 200
        return health(url, "log_lines_dropped")
    wait_for(complain_at_length, "the queue to fill")
    with open(source, "rb") as log:
        for _ in range(50):
            assert log.readline().startswith(b"pitchpiped: ")
        daemon.send_signal(signal.SIGHUP)
        assert any(line.endswith(b" lines of the log were lost\n") for line in log)
        assert daemon.stop() == 0


@pytest.mark.parametrize("fault", ["full disk", "size limit", "no reader", "stalled for good"])
def test_a_log_that_cannot_be_written_stops_nothing(sandbox, fault):
    ours, theirs = socket.socketpair()
    with ours, theirs, open("/dev/full" if fault == "full disk" else sandbox.dir / "log", "w") as file:
        if fault == "no reader":
            ours.close()
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        daemon, url = start_logging_to(sandbox, file if fault in ("full disk", "size limit") else theirs,
                                       wrapper=["prlimit", "--fsize=200"] * (fault == "size limit"))
        assert fetch(url, "/healthz").status == 200
        for _ in range(20):
            assert b"no such process" in ask_control(sandbox, control_request(3, 1 << 23))
        assert fault == "stalled for good" or health(url, "log_lines_dropped") > 0
        assert daemon.stop() == 0


def test_refusals_cannot_flood_the_log(sandbox):
    daemon = Daemon(sandbox)
    for _ in range(400):
        ask_control(sandbox, control_request(3, 1 << 23))
    assert 100 <= daemon.process.error_output().count("refused: ") < 400
