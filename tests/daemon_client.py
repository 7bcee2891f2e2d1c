"""Calls pitchpiped over HTTP, and starts things for it to watch, for tests and benchmarks."""
import http.client
import json
import os
import re
import signal
import socket
import ssl
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, Optional

from agent_client import frame
from harness import LIBRARY, PATIENCE, Environment, Process, Sandbox, Word, compile_text, wait_for

TOKEN = "correct-horse-battery-staple"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
CONTROL_REQUEST = 0x5101
WATCH_ALL = frame(CONTROL_REQUEST, b"\x08\x02")
JIT_TOTALS = ("dotnet_jit_compiled_il_size_bytes_total", "dotnet_jit_compiled_methods_total",
              "dotnet_jit_compilation_time_seconds_total")

# An agent with no runtime, under any name and user.
AGENT_HOST = """
import ctypes, os, sys
library, uid = ctypes.CDLL(sys.argv[1]), int(sys.argv[3])
if uid != os.getuid():
    os.setgid(uid), os.setuid(uid)
assert library.pitchpipe_start_agent(os.fsencode(sys.argv[2])) == 0
sys.stdin.read()
"""

# Calls all its methods and collects garbage: at the start, and for each line that it reads.
WORKER = "using System; static class Worker {" + "".join(
    f"static int M{i}(int x) {{ int s = 0; for (int k = 0; k < x; k++) s += k * {i + 2} ^ s; return s; }}"
    for i in range(40)) + """
    static void Main() {
        while (true) {
            int sum = """ + " + ".join(f"M{i}(9)" for i in range(40)) + """;
            GC.Collect();
            Console.WriteLine("done " + sum);
            if (Console.ReadLine() == null) return;
        }
    }
}"""


def start_agent(box: Sandbox, name: str, uid: Optional[int] = None) -> Process:
    owner = box.dir.stat().st_uid if uid is None else uid
    return box.start_runtime(sys.executable, "-I", "-S", "-c", AGENT_HOST, LIBRARY, name, owner)


def start_worker(box: Sandbox, *options: Word, name: str = "worker") -> Process:
    """A managed program with idle code to pitch. Each line sent to it runs all of that code again."""
    worker = box.start_managed(*options, compile_text(name, WORKER))
    worker.wait_for_output("done")
    return worker


def write_token(box: Sandbox) -> Path:
    path = box.dir / "token"
    path.write_text(TOKEN + "\n")
    return path


def make_certificate(box: Sandbox, name: str, address: str = "127.0.0.1") -> tuple[Path, Path]:
    """A self-signed certificate and its key."""
    certificate, key = box.dir / f"{name}.pem", box.dir / f"{name}.key"
    box.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
            "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key)
    return certificate, key


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def fetch(url: str, path: str, method: str = "GET", headers: Optional[Mapping[str, str]] = None,
          body: Optional[bytes] = None, tls: Optional[ssl.SSLContext] = None) -> Response:
    address = url.rpartition("/")[2]
    connection = (http.client.HTTPSConnection(address, timeout=PATIENCE, context=tls) if tls else
                  http.client.HTTPConnection(address, timeout=PATIENCE))
    try:
        connection.request(method, path, body, dict(headers or {}))
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


def parse_samples(text: str) -> list[tuple[str, dict[str, str], float]]:
    samples = []
    for line in text.split("\n"):
        if line and not line.startswith("#"):
            series, _, value = line.rpartition(" ")
            labels = {name: json.loads(f'"{quoted}"', strict=False)
                      for name, quoted in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', series)}
            samples.append((series.partition("{")[0], labels, float(value)))
    return samples


class Daemon:
    def __init__(self, box: Sandbox, *arguments: Word, env: Environment = None, tls: bool = False,
                 wrapper: Sequence[str] = ()) -> None:
        self.tls: Optional[ssl.SSLContext] = None
        if tls:
            certificate, key = make_certificate(box, "daemon")
            arguments += ("--tls-certificate", certificate, "--tls-key", key)
            self.tls = ssl.create_default_context(cafile=certificate)
            self.tls.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        self.process = box.start_daemon(*arguments, env=env, wrapper=wrapper)
        self.url = box.url.replace("http", "https") if tls else box.url
        self.address = ("127.0.0.1", int(self.url.rpartition(":")[2]))

    def fetch(self, path: str, method: str = "GET", headers: Optional[Mapping[str, str]] = None,
              body: Optional[bytes] = None) -> Response:
        return fetch(self.url, path, method, headers, body, self.tls)

    def connect(self, request: bytes = b"") -> socket.socket:
        connection = socket.create_connection(self.address, PATIENCE)
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_hostname="127.0.0.1", suppress_ragged_eofs=False)
        connection.sendall(request)
        return connection

    def metric(self, name: str, **labels: object) -> Optional[float]:
        """The one sample of that name with those labels, if there is one."""
        values = [value for found, its_labels, value in parse_samples(self.fetch("/metrics").body.decode())
                  if found == name and all(its_labels.get(key) == str(wanted) for key, wanted in labels.items())]
        assert len(values) <= 1, f"{name}{labels} is ambiguous"
        return values[0] if values else None

    def health(self, name: str) -> Optional[float]:
        return self.metric(f"pitchpipe_daemon_{name}_total")

    def peak_kb(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0])

    def pids(self) -> set[int]:
        return {process["pid"] for process in self.fetch("/api/v1/processes").json()}

    def wait_for_processes(self, *pids: int) -> None:
        """Until it watches exactly these, and has a sample of each."""
        def sampled() -> bool:
            listed = self.fetch("/api/v1/processes").json()
            return {each["pid"]: each["totals_source"] != "none" for each in listed} == dict.fromkeys(pids, True)
        self.process.wait_until(sampled, f"watching {pids}")

    def reload(self) -> bool:
        """Whether it took the new configuration."""
        def counts() -> tuple[Optional[float], Optional[float]]:
            return self.health("reloads"), self.health("reload_failures")
        before = counts()
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: counts() != before, "a reload")
        return counts()[0] != before[0]


def control_connection(box: Sandbox, request: bytes = b"") -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(box.socket))
    connection.settimeout(PATIENCE)
    if request:
        connection.sendall(request)
    return connection


def control_request(verb: int, pid: int, more: bytes = b"") -> bytes:
    """`verb` is a number from control.proto, and `more` holds other fields."""
    pid_as_varint = bytes(pid >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)) + b"\0"
    return frame(CONTROL_REQUEST, bytes([0x08, verb, 0x10]) + pid_as_varint + more)


def ask_control(box: Sandbox, request: bytes) -> bytes:
    with control_connection(box, request) as connection:
        return connection.makefile("rb").read()


@contextmanager
def acting_as(uid: int) -> Iterator[None]:
    """Sockets that are opened meanwhile are that user's. Needs root."""
    before = os.geteuid()
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(before)


def privileged_part(daemon: Process) -> int:
    found = [int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat") if parent_of(stat) == daemon.pid]
    assert len(found) == 1, found
    return found[0]


def parent_of(stat: Path) -> int:
    try:
        return int(stat.read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        return 0


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))
