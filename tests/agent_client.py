"""A client of the agent's socket that shares no code with the product, for tests."""
import functools
import socket
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import]

from harness import PATIENCE, ROOT, Process, Sandbox, Word, compile_cs, wait_for

STOP_TRACING, COLLECT_TRACING, COLLECT_TRACING2, COLLECT_TRACING3, COLLECT_TRACING4, COLLECT_TRACING5 = range(
    0x0201, 0x0207)
PROCESS_INFO, RESUME_RUNTIME, PROCESS_INFO2, PROCESS_INFO3 = 0x0400, 0x0401, 0x0404, 0x0408
DESCRIBE, SUBSCRIBE, PITCH, BUDGET, LIST_METHODS, PROFILE = range(0x5001, 0x5007)
BAD_ENCODING, UNKNOWN_COMMAND, BAD_MAGIC = 0x80131384, 0x80131385, 0x80131386
NOT_SUPPORTED, BAD_ARGUMENT, FAILED = 0x80131515, 0x80070057, 0x80004005

Provider = tuple[str, int, int, str]  # Name, keywords, level and arguments.
JIT_EVENTS: Provider = ("Microsoft-Windows-DotNETRuntime", 0x10, 5, "")


@functools.cache
def message(name: str) -> Any:
    """The class of a message in pitchpipe.proto."""
    with tempfile.NamedTemporaryFile() as schema:
        subprocess.run(["protoc-c", f"-I{ROOT}", f"-o{schema.name}", "proto/pitchpipe.proto"], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(schema.read()).file
    return message_factory.GetMessages(files)[f"pp.{name}"]


def frame(command: int, payload: bytes = b"") -> bytes:
    return b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(payload), command >> 8, command & 0xFF, 0) + payload


def counters_of(provider: str, seconds: object) -> Provider:
    return (provider, 0, 4, f"EventCounterIntervalSec={seconds}")


def tracing_request(providers: Sequence[Provider], command: int = COLLECT_TRACING2, buffer_mb: int = 256,
                    stream_format: int = 1, rundown: bool = False, only_ids: Sequence[int] = ()) -> bytes:
    def text(value: str) -> bytes:
        units = (value + "\0").encode("utf-16-le")
        return struct.pack("<I", len(units) // 2) + units
    head = struct.pack("<II", buffer_mb, stream_format) + {
        COLLECT_TRACING: b"", COLLECT_TRACING2: bytes([rundown]), COLLECT_TRACING3: bytes([rundown, 0]),
    }.get(command, struct.pack("<QB", 0x80020139 * rundown, 0))
    event_filter = b""
    if command == COLLECT_TRACING5:
        head, event_filter = bytes(4) + head, struct.pack(f"<?I{len(only_ids)}I", only_ids, len(only_ids), *only_ids)
    return frame(command, head + struct.pack("<I", len(providers)) + b"".join(
        struct.pack("<QI", keywords, level) + text(name) + text(arguments) + event_filter
        for name, keywords, level, arguments in providers))


class Refusal(Exception):
    def __init__(self, payload: bytes) -> None:
        self.code = int.from_bytes(payload[:4], "little")
        super().__init__(f"{self.code:#x} {message('Failure').FromString(payload[4:]).reason}")


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        connected.settimeout(PATIENCE)
        self.socket, self.stream = connected, connected.makefile("rb")

    def send(self, data: bytes) -> "Connection":
        self.socket.sendall(data)
        return self

    def reply(self) -> bytes:
        magic, size, command = struct.unpack("<14sHH2x", self.stream.read(20))
        assert magic == b"DOTNET_IPC_V1\0" and command in (0x00FF, 0xFFFF)
        payload = self.stream.read(size - 20)
        if command == 0xFFFF:
            raise Refusal(payload)
        return payload

    def read(self, name: str) -> Any:
        return message(name).FromString(self.reply())

    def read_all(self, name: str) -> list[Any]:
        """The messages up to the end of the stream."""
        messages = []
        while self.stream.peek(1):
            messages.append(self.read(name))
        return messages

    def close(self) -> None:
        self.stream.close()
        self.socket.close()


class Agent:
    def __init__(self, box: Sandbox, process: Process) -> None:
        self.process = process
        self.path: Path = process.wait_until(lambda: next(box.dir.rglob(f"dotnet-diagnostic-{process.pid}-*"), None),
                                             "opening its socket")

    def connect(self) -> Connection:
        client = socket.socket(socket.AF_UNIX)
        wait_for(lambda: client.connect_ex(str(self.path)) == 0, "the agent to listen")
        return Connection(client)

    def request(self, command: int, name: str = "", **fields: Any) -> Connection:
        return self.connect().send(frame(command, message(name)(**fields).SerializeToString() if name else b""))

    def subscribe(self, interval_ms: int) -> Connection:
        return self.request(SUBSCRIBE, "SubscribeRequest", interval_ms=interval_ms)

    def counters(self) -> dict[str, float]:
        sample = self.subscribe(0).read("Sample")
        return {counter.name: counter.value for counter in (*sample.counters, *sample.host_counters)}

    def pitch(self, **fields: Any) -> Any:
        return self.request(PITCH, "PitchRequest", **fields).read("PitchReport")

    def trace(self, *providers: Provider, **options: Any) -> tuple[Connection, bytes]:
        """The stream, and the session's id."""
        connection = self.connect().send(tracing_request(providers, **options))
        return connection, connection.reply()

    def stop_tracing(self, session: bytes) -> bytes:
        return self.connect().send(frame(STOP_TRACING, session)).reply()


def puppet() -> Path:
    return compile_cs(ROOT / "tests/hosts/Puppet.cs")


class Puppet(Agent):
    """tests/hosts/Puppet.cs under pitchpipe-run. Once it has answered a line, it compiles only when told to."""

    def __init__(self, box: Sandbox, *flags: Word) -> None:
        super().__init__(box, box.start_managed(*flags, puppet()))
        self.order("warm up")

    def order(self, line: str) -> None:
        answers = self.process.output().count(f"done {line}\n")
        self.process.send_line(line)
        self.process.wait_until(lambda: self.process.output().count(f"done {line}\n") > answers, f"doing {line!r}")
