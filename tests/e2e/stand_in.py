"""A stand-in for a stock runtime, for what real ones do not do on demand.

Run as a program with its behaviour as JSON, it prints a line for each command that it gets:
  stream   a file to send after accepting a session
  close    end the stream after that
  ignore   commands that get no answer
  refuse   commands that get an error
  error    its code
  backlog  bytes that must be drained from the stream before a stop is answered
  agent    answer Describe, and send the file as the subscription
  then     a command to become, after sending that
"""
import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

MAGIC = b"DOTNET_IPC_V1\0"


def start_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


def socket_name(pid, ticks=None):
    return f"dotnet-diagnostic-{pid}-{ticks or start_ticks(pid)}-socket"


def reply(payload=b"", status=0):
    return MAGIC + struct.pack("<HBBH", 20 + len(payload), 0xFF, status, 0) + payload


def text(value):
    units = (value + "\0").encode("utf-16-le")
    return struct.pack("<I", len(units) // 2) + units


def serve(stream=None, close=False, ignore=(), refuse=(), backlog=0, agent=False, version="8.0.0", then=None,
          error=0x80004005):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{os.environ['TMPDIR']}/{socket_name(os.getpid())}")
    listener.listen()
    print("{}", flush=True)
    held, sessions = [], []
    while True:
        client, _ = listener.accept()
        request = client.recv(65536)
        command = int.from_bytes(request[16:18], "big")
        print(json.dumps({"command": command, "payload": request[20:].hex(), "time": time.monotonic(),
                          "whole": len(request) == int.from_bytes(request[14:16], "little")}), flush=True)
        held.append(client)
        try:
            if command in ignore:
                continue
            if command in refuse:
                client.sendall(reply(struct.pack("<I", error), 0xFF))
            elif command == 0x5001 and agent:
                client.sendall(reply(b"\x1a\x05Agent"))
            elif command == 0x5002 and agent:
                client.sendall(Path(stream).read_bytes())
                if then:
                    os.unlink(listener.getsockname())
                    os.execv(then[0], then)
            elif command == 0x0404:
                client.sendall(reply(bytes(24) + text("") * 3 + text("StandIn") + text(version)))
            elif command in (0x0203, 0x0204):
                sessions.append(client)
                client.sendall(reply(struct.pack("<Q", len(sessions))) + (Path(stream).read_bytes() if stream else b""))
                if close:
                    client.close()
            elif command == 0x0201:
                with sessions[int.from_bytes(request[20:], "little") - 1] as session:
                    session.sendall(b"\x01" + bytes(backlog))
                print(json.dumps({"command": "drained"}), flush=True)
                client.sendall(reply(request[20:]))
                client.close()
            else:
                client.sendall(reply(struct.pack("<I", 0x80131385), 0xFF))
        except OSError:
            client.close()


class StandIn:
    def __init__(self, box, stream=None, **behaviour):
        if stream is not None:
            path = box.dir / f"stream{len(box.processes)}"
            path.write_bytes(stream)
            behaviour["stream"] = str(path)
        self.process = box.start(sys.executable, "-S", __file__, json.dumps(behaviour))
        self.process.wait_for_output("{}")
        self.pid = self.process.pid

    def commands(self, *wanted):
        lines = map(json.loads, self.process.output().split("\n")[1:-1])
        return [line for line in lines if not wanted or line["command"] in wanted]

    def wait_for(self, command, count=1):
        self.process.wait_until(lambda: len(self.commands(command)) >= count, f"getting command {command}")
        return self.commands(command)


def field(number, content):
    """A protobuf field with a length."""
    size, length = len(content), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def publisher(sandbox, count, help=b"h" * 400, prefix=b"n"):
    """An agent with that many gauges, each with its own number as the value."""
    def counter(number):
        return field(5, field(1, prefix + b"%d" % number) + b"\x11" + struct.pack("<d", number) +
                     field(3, b"P") + field(6, help))
    return StandIn(sandbox, b"".join(reply(b"".join(map(counter, range(first, min(first + 100, count)))))
                                     for first in range(0, count, 100)), agent=True)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
