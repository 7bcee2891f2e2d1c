"""The exporters with awkward series, long answers and receivers that answer back."""
import gzip
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from daemon_client import Daemon, parse_samples
from harness import compile_text, wait_for
from stand_in import field, publisher

TAGGED = """
using System; using System.Collections; using System.Collections.Generic;
static class Tagged {
    static void Main() {
        var meter = Type.GetType("System.Diagnostics.Metrics.Meter, System.Diagnostics.DiagnosticSource");
        var counter = meter.GetMethod("CreateCounter", new[] {typeof(string), typeof(string), typeof(string)})
            .MakeGenericMethod(typeof(int))
            .Invoke(Activator.CreateInstance(meter, "Odd"), new object[] {"hits", null, "x\\nup 1"});
        var add = counter.GetType().GetMethod("Add", new[] {typeof(int), typeof(KeyValuePair<string, object>)});
        string[] keys = {"a.b", "a_b", "c", "d", "pid"}, values = {"x", "x", "", "", "\\"} 1\\nup 1"};
        while (true) {
            for (int i = 0; i < keys.Length; i++)
                add.Invoke(counter, new object[] {1, new KeyValuePair<string, object>(keys[i], values[i])});
            System.Threading.Thread.Sleep(50);
        }
    }
}"""


class Receiver(ThreadingHTTPServer):
    """Keeps connections alive. Gives the answers in turn, each a status and a body, and then accepts everything."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.requests.append((self.client_address, body))
            status, answer = self.server.answers.pop(0) if self.server.answers else (200, b"")
            self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n" % (status, len(answer)) + answer)

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.answers, self.requests = list(answers), []
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
                    "OTEL_METRIC_EXPORT_INTERVAL": "200"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


def test_tags_that_come_out_the_same_lose_no_series(sandbox, dotnet):
    config = sandbox.dir / "pitchpiped.conf"
    config.write_text("[process *]\ncounters = Odd\n")
    daemon = Daemon(sandbox, "--config", config)
    target = sandbox.start_runtime(dotnet.host, compile_text("tagged", TAGGED))

    def scrape():
        samples = parse_samples(daemon.fetch("/metrics").body.decode())
        return sum(name == "hits_total" for name, _, _ in samples) == 5 and samples
    samples = target.wait_until(scrape, "having five series")
    identities = [(name, *sorted(each for each in labels.items() if each[1])) for name, labels, _ in samples]
    assert len(set(identities)) == len(identities) and not any(name == "up" for name, _, _ in samples)
    assert daemon.metric("hits_total", pid=target.pid, tag_pid='"} 1\nup 1') > 0
    assert daemon.health("series_conflicts") == 0


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_long_scrape_arrives_whole_by_either_version_of_http(sandbox, encoding):
    publisher(sandbox, 1000, b"\xff\n" + b"h" * 400)
    daemon = Daemon(sandbox)
    wait_for(lambda: daemon.metric("p_n999"))
    with daemon.connect(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n") as leaving:
        leaving.recv(1)
        leaving.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    with daemon.connect(f"GET /metrics HTTP/1.0\r\nAccept-Encoding: {encoding}\r\n\r\n".encode()) as old:
        old.shutdown(socket.SHUT_WR)
        bodies = [old.makefile("rb").read().partition(b"\r\n\r\n")[2],
                  daemon.fetch("/metrics", headers={"Accept-Encoding": encoding}).body]
    for body in bodies:
        text = (gzip.decompress(body) if encoding == "gzip" else body).decode()
        assert [value for name, _, value in parse_samples(text) if name.startswith("p_n")] == list(range(1000))
        assert "# HELP p_n0 \ufffd\\nhh" in text


@pytest.mark.parametrize("accept, chosen", [
    ("application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1", "application"),
    ("application/openmetrics-text;q=0.2, text/plain", "text"), ("*/*", "text")])
def test_the_format_with_the_greater_weight_is_chosen(sandbox, accept, chosen):
    assert Daemon(sandbox).fetch("/metrics", headers={"Accept": accept}).headers.get_content_maintype() == chosen


def test_a_push_larger_than_the_queue_loses_nothing_and_keeps_its_connection(sandbox):
    config = sandbox.dir / "pitchpiped.conf"
    config.write_text("[otlp]\nqueue-size = 1K\n")
    for _ in range(3):
        publisher(sandbox, 700)
    with Receiver() as receiver:
        daemon = Daemon(sandbox, "--config", config, env={**receiver.env, "OTEL_METRIC_EXPORT_INTERVAL": "3600000"})
        wait_for(lambda: daemon.fetch("/metrics").body.count(b"\np_n699{") == 3)
        assert daemon.process.stop() == 0
    last = receiver.requests[-3:]
    assert [body.count(b"P.n699") for _, body in last] == [1, 1, 1]
    assert len({address for address, _ in last}) == 1


def test_what_a_receiver_says_is_logged_once_and_nothing_it_took_is_sent_again(sandbox):
    publisher(sandbox, 1)
    partial, warning = field(1, b"\x08\x03" + field(2, b"too old")), field(1, field(2, b"slow down"))
    with Receiver((200, partial), (200, partial), (200, warning), (400, field(2, b"bad\nunit")),
                  (200, bytes(100000))) as receiver:
        daemon = Daemon(sandbox, env=receiver.env)
        wait_for(lambda: daemon.health("otlp_batches_sent") >= 4)
        counts = [daemon.health(f"otlp_{name}") for name in ("points_rejected", "batches_dropped", "retries")]
    assert counts == [6, 2, 0]
    log = daemon.process.error_output()
    assert [log.count(text) for text in ("too old", "slow down", "dropped: bad", "too long")] == [1] * 4
    assert "\nunit" not in log
