"""What the daemon's benchmarks share: a daemon that pushes to a receiver on loopback, and what it costs."""
import resource
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from support import Process, Sandbox, compile_text, cpu_seconds, program, status_bytes, wait_for

import stock_dotnet
from daemon_client import WORKER, Daemon, descriptors, privileged_part

PUSH_SECONDS = 10
CONFIG = "[process runtime:coreclr]\ncounters = System.Runtime\ngc-events = yes\n"


class AcceptEverything(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


class Rig(Daemon):
    """Every figure is the sum over both of the daemon's processes."""

    def __init__(self, box: Sandbox, otlp_port: int) -> None:
        config = box.dir / "pitchpiped.conf"
        config.write_text(CONFIG)
        super().__init__(box, "--config", config, env={"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{otlp_port}",
                                                       "OTEL_METRIC_EXPORT_INTERVAL": str(1000 * PUSH_SECONDS)})
        self.box = box
        self.fetch("/healthz")  # It listens before it forks.
        self.parts = (self.process.pid, privileged_part(self.process))

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.parts))

    def wait_until_settled(self) -> None:
        """eBPF probes are attached and removed in the background, once for each process."""
        def is_quiet() -> bool:
            began = cpu_seconds(self.parts[1])
            time.sleep(2)
            return cpu_seconds(self.parts[1]) - began < 0.02
        wait_for(is_quiet, "the privileged part to be quiet", 600)

    def megabytes(self, field: str = "VmRSS") -> float:
        return sum(status_bytes(part, field) for part in self.parts) / 1e6

    def forget_peaks(self) -> None:
        for part in self.parts:
            Path(f"/proc/{part}/clear_refs").write_text("5")

    def descriptors(self) -> int:
        return sum(map(descriptors, self.parts))

    def own_figures(self) -> dict[str, float]:
        """The samples that belong to no process, by name and labels."""
        lines = (line.rpartition(" ") for line in self.fetch("/metrics").body.decode().split("\n")
                 if line.startswith(("pitchpipe_daemon_", "pitchpipe_processes")))
        return {series.removeprefix("pitchpipe_daemon_"): float(value) for series, _, value in lines}

    def watched(self, runtime: str) -> int:
        return int(self.own_figures()[f'pitchpipe_processes{{runtime="{runtime}"}}'])

    def scrape(self, encoding: str = "identity") -> tuple[float, int]:
        """Seconds and bytes, from a reader that only counts."""
        room, size = bytearray(1 << 20), 0
        began = time.perf_counter()
        with self.connect(f"GET /metrics HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: {encoding}\r\n"
                          "Connection: close\r\n\r\n".encode()) as connection:
            assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
            while received := connection.recv_into(room):
                size += received
        return time.perf_counter() - began, size

    def start_agent(self) -> Process:
        return self.box.start(program("pitchpipe-run"), compile_text("worker", WORKER))

    def start_stock(self, count: int) -> list[Any]:
        """Processes that compile and collect all the time; none where .NET is not installed."""
        dotnet = stock_dotnet.runtime()
        return [stock_dotnet.Target.start(self.box, dotnet, "threads=0", "jit=1", "gc=1", "ticks=1")
                for _ in range(count)] if dotnet else []

    def dismiss(self, *processes: Process) -> None:
        for process in processes:
            process.terminate()
        for process in processes:
            process.communicate()
            self.box.processes.remove(process)


@contextmanager
def running_rig() -> Iterator[Rig]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ThreadingHTTPServer(("127.0.0.1", 0), AcceptEverything) as receiver, Sandbox() as box:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield Rig(box, receiver.server_port)
        finally:
            receiver.shutdown()
