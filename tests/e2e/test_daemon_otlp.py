"""OTLP pushes, to a receiver on loopback, decoded with OpenTelemetry's own schema."""
import gzip
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import stock_dotnet
from daemon_client import Daemon, make_certificate, start_agent
from harness import PATIENCE, free_port, wait_for
from stock_dotnet import Target

OFFICIAL_PYTHON = stock_dotnet.INSTALLED / "opentelemetry" / "bin" / "python"
DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
request = ExportMetricsServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "unknown fields"
print(MessageToJson(request))
"""
SILENCE = "silence"


class Receiver(ThreadingHTTPServer):
    """Gives the answers in turn, each a status with headers or SILENCE, and then accepts everything."""

    def __init__(self, *answers, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.answers, self.requests, self.closing = list(answers), [], threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body, self.time = self.rfile.read(int(self.headers["Content-Length"])), time.monotonic()
        answer = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.server.requests.append(self)
        if answer == SILENCE:
            self.server.closing.wait(PATIENCE)
            return
        self.send_response_only(answer[0])
        for name, value in {**answer[1], "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()


def pushing_to(url, **more):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_METRIC_EXPORT_INTERVAL": "100",
            **{f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in more.items()}}


def attributes(message):
    return {each["key"]: next(iter(each["value"].values())) for each in message.get("attributes", [])}


def test_the_official_schema_decodes_every_kind_of_metric(sandbox, require, dotnet):
    require(OFFICIAL_PYTHON.exists(), "opentelemetry-proto")
    started = time.time_ns()
    target = Target.start(sandbox, dotnet, "threads=0")
    config = sandbox.dir / "pitchpiped.conf"
    config.write_text("[process *]\ncounters = Demo.Meter\ngc-events = yes\n")
    with Receiver() as receiver:
        settings = pushing_to(receiver.url + "/base/", METRICS_COMPRESSION="gzip", HEADERS="x-key=a%20b, x-more=c")
        Daemon(sandbox, "--config", config, env={**settings, "OTEL_RESOURCE_ATTRIBUTES": "team=jit,service.name=no"})
        request = wait_for(lambda: next((each for each in receiver.requests if all(
            name in gzip.decompress(each.body) for name in (b"duration", b"temperature", b"suspension", b"queue"))),
                                        None))
        earlier = receiver.requests[0]
    assert request.path == "/base/v1/metrics" and request.headers["Content-Type"] == "application/x-protobuf"
    assert (request.headers["x-key"], request.headers["x-more"]) == ("a b", "c")

    def decode(pushed):
        [resource] = json.loads(subprocess.check_output([OFFICIAL_PYTHON, "-I", "-c", DECODE],
                                                        input=gzip.decompress(pushed.body)))["resourceMetrics"]
        return (attributes(resource["resource"]),
                {metric["name"]: metric for scope in resource["scopeMetrics"] for metric in scope["metrics"]})
    resource, metrics = decode(request)
    assert {"service.name": "Target", "process.pid": str(target.pid), "team": "jit"}.items() <= resource.items()

    methods = metrics["dotnet.jit.compiled_methods"]["sum"]
    assert methods["isMonotonic"] and methods["aggregationTemporality"] == "AGGREGATION_TEMPORALITY_CUMULATIVE"
    [point], [first] = methods["dataPoints"], decode(earlier)[1]["dotnet.jit.compiled_methods"]["sum"]["dataPoints"]
    assert first["asDouble"] < point["asDouble"] <= target.ask("totals")["jit_methods"]
    assert first["startTimeUnixNano"] == point["startTimeUnixNano"]
    assert started - 10**9 < int(point["startTimeUnixNano"]) < int(point["timeUnixNano"]) < time.time_ns()
    assert metrics["dotnet.jit.compilation.time"]["unit"] == "s"
    assert metrics["temperature"]["gauge"]["dataPoints"][0]["asDouble"] == 21.5
    for name in "queue", "dotnet.process.memory.working_set":
        assert not metrics[name]["sum"].get("isMonotonic")
        assert metrics[name]["sum"]["aggregationTemporality"] == "AGGREGATION_TEMPORALITY_CUMULATIVE"
    assert metrics["duration"]["summary"]["dataPoints"][0]["quantileValues"][0]["quantile"] == 0.5
    [histogram] = [metric["histogram"] for name, metric in metrics.items() if "suspension" in name]
    buckets = histogram["dataPoints"][0]
    assert attributes(buckets) == {"reason": "gc"}
    assert len(buckets["bucketCounts"]) == len(buckets["explicitBounds"]) + 1
    assert sum(map(int, buckets["bucketCounts"])) == int(buckets["count"]) > 0


def test_a_batch_is_sent_again_after_429_and_silence_but_not_after_400(sandbox):
    start_agent(sandbox, "plain")
    with Receiver((429, {"Retry-After": "2"}), SILENCE, (400, {})) as receiver:
        daemon = Daemon(sandbox, "--interval", "0.05", env=pushing_to(receiver.url, TIMEOUT=1000))
        wait_for(lambda: daemon.health("otlp_batches_sent") >= 3)
        throttled, unanswered, rejected, *later = receiver.requests
    assert throttled.body == unanswered.body == rejected.body != later[-1].body
    assert unanswered.time - throttled.time > 1.9
    assert daemon.health("otlp_batches_dropped") == 1


def test_the_queue_is_bounded_while_the_receiver_is_down(sandbox):
    port, config = free_port(), sandbox.dir / "pitchpiped.conf"
    config.write_text("[otlp]\nqueue-size = 2K\n")
    start_agent(sandbox, "stays")
    daemon = Daemon(sandbox, "--config", config, env=pushing_to(f"http://127.0.0.1:{port}"))
    wait_for(lambda: daemon.health("otlp_batches_dropped"))
    assert daemon.process.error_output().count("retrying") == 1
    with Receiver(port=port) as receiver:
        config.write_text("[otlp]\nqueue-size = 1M\n")
        assert daemon.reload()
        wait_for(lambda: any(b"stays" in each.body for each in receiver.requests))


def test_final_totals_are_pushed_at_exit(sandbox):
    with Receiver() as receiver:
        daemon = Daemon(sandbox, env={"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": receiver.url + "/exact"})
        brief = start_agent(sandbox, "brief")
        daemon.wait_for_processes(brief.pid)
        brief.stdin.close()
        daemon.wait_for_processes()
        assert daemon.process.stop() == 0
        assert {each.path for each in receiver.requests if b"brief" in each.body} == {"/exact"}


@pytest.mark.parametrize("trusted, address, complaint", [
    (True, "127.0.0.1", None), (False, "127.0.0.1", "certificate verify failed"),
    (True, "127.0.0.2", "certificate verify failed")])
def test_tls_verifies_the_receiver_and_presents_a_client_certificate(sandbox, trusted, address, complaint):
    server, client = make_certificate(sandbox, "server", address), make_certificate(sandbox, "client")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*server)
    tls.load_verify_locations(client[0])
    tls.verify_mode = ssl.CERT_REQUIRED
    start_agent(sandbox, "plain")
    with Receiver(tls=tls) as receiver:
        daemon = Daemon(sandbox, env=pushing_to(receiver.url, CERTIFICATE=server[0] if trusted else client[0],
                                                CLIENT_CERTIFICATE=client[0], CLIENT_KEY=client[1]))
        if complaint:
            daemon.process.wait_for_output(complaint)
            assert not receiver.requests
        else:
            wait_for(lambda: daemon.health("otlp_batches_sent") >= 2)
