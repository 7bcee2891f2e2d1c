"""Text from a monitored process stays text, in every verb and format of the client."""
import csv
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading

import pytest
from google.protobuf import descriptor_pb2, message_factory

from agent_client import frame
from harness import LIBRARY, PATIENCE, ROOT, Sandbox, compile_text, program
from stock_dotnet import CAPTURES

# A formula, a formula behind a semicolon, C0, DEL, C1, and marks and overrides of direction.
ODD = '=Z;@"\x1b\n\r\x7f\x9b\u202e\u2066\u200f,Z'
ODD_BYTES = ODD.encode() + b"\x9b\xff"  # Not UTF-8.
REORDERING = '=Z;@"' + "\u202e\u2066" * 4 + ",Z"  # A profile holds no name with controls.
# Not DEL, which JSON leaves as it is and terminals ignore.
STEERING = re.compile("[\0-\t\v-\x1f\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
SHOWN = re.compile(r"""=Z;'?@"+\?{8},Z""")

COUNTING_HOST = """
import ctypes, os, sys
class Spec(ctypes.Structure):
    _fields_ = [("provider", ctypes.c_char_p), ("name", ctypes.c_char_p), ("kind", ctypes.c_int),
                ("unit", ctypes.c_char_p), ("help", ctypes.c_char_p)]
library, text = ctypes.CDLL(sys.argv[1]), os.fsencode(sys.argv[2])
assert library.pitchpipe_counter_create(ctypes.byref(Spec(b"Odd", b"n", 0, text, text)),
                                        ctypes.byref(ctypes.c_void_p())) == 0
assert library.pitchpipe_start_agent(text) == 0
sys.stdin.read()
"""


def control_messages():
    with tempfile.NamedTemporaryFile() as schema:
        subprocess.run(["protoc-c", f"-I{ROOT}", "--include_imports", f"-o{schema.name}", "proto/control.proto"],
                       check=True)
        return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(schema.read()).file)


def fill(message):
    """Puts the odd text in every string, however deep."""
    for field in message.DESCRIPTOR.fields:
        if field.type == field.TYPE_STRING:
            setattr(message, field.name, ODD)
        elif field.type == field.TYPE_MESSAGE:
            member = getattr(message, field.name)
            fill(member.add() if field.label == field.LABEL_REPEATED else member)
    return message


def answer_oddly(listener, messages):
    """A stand-in for the daemon, for what no process can be made to say on demand. Pid 2 gives an error."""
    while True:
        try:
            client, _ = listener.accept()
        except OSError:
            return
        with client, client.makefile("rb") as stream:
            request = messages["pp.Request"].FromString(stream.read(struct.unpack("<14xH4x", stream.read(20))[0] - 20))
            reply = fill(messages["pp.Reply"]())
            reply.processes[0].series[0].origin = 2
            summary = fill(reply.processes[0].series.add(kind=3, origin=1, count=1))
            summary.points[0].at = 0.5
            if request.pid != 2:
                reply.ClearField("error")
            for reply.last in False, True:
                client.sendall(frame(0x5102, reply.SerializeToString()))
                if request.pid == 2:
                    break


@pytest.fixture(scope="module")
def sources():
    """The sandbox, and for each source of odd text the arguments that choose it."""
    with Sandbox() as box, socket.socket(socket.AF_UNIX) as listener:
        host = box.start_runtime(sys.executable, "-I", "-S", "-c", COUNTING_HOST, LIBRARY,
                                 os.fsdecode(ODD_BYTES))

        name, other = "M" * len(ODD_BYTES), "N" * len(REORDERING.encode())
        assembly = box.dir / "odd.exe"
        assembly.write_bytes(compile_text("odd", f"""static class C {{
            [System.Runtime.CompilerServices.MethodImpl(8)] static int {name}(int x) => x > 5 ? x : 1;
            [System.Runtime.CompilerServices.MethodImpl(8)] static int {other}(int x) => x > 5 ? x : 1;
            static void Main() {{
                for (int i = 0; i < 999; i++) {other}({name}(i));
                System.Console.WriteLine("ready"); System.Console.ReadLine(); }} }}""").read_bytes().replace(
                    name.encode(), ODD_BYTES).replace(other.encode(), REORDERING.encode()))
        managed = box.start_managed(assembly)
        managed.wait_for_output("ready")
        box.client("profile", "save", "-p", managed.pid, "-o", "odd.profile")

        for trace, capture, old, new in [("provider", "gc", "Microsoft-Windows-DotNETRuntime", ODD + "\ud800"),
                                         ("field", "counters", "Number of Methods Jitted", ODD)]:
            texts = (text.encode("utf-16-le", "surrogatepass") for text in (old, new.ljust(len(old), "x")))
            (box.dir / trace).write_bytes((CAPTURES / f"net10-{capture}.nettrace").read_bytes().replace(*texts))

        listener.bind(str(box.dir / "odd.sock"))
        listener.listen()
        threading.Thread(target=answer_oddly, args=(listener, control_messages()), daemon=True).start()
        yield box, {"host": ["-p", host.pid], "managed": ["-p", managed.pid], "all": [],
                    "daemon": ["--socket", "odd.sock", "-p", 1], "daemon-all": ["--socket", "odd.sock"],
                    "daemon-error": ["--socket", "odd.sock", "-p", 2], "provider": ["provider"],
                    "profile": ["odd.profile"], "field": ["field"],
                    "argument": ["-n", os.fsdecode(ODD_BYTES + b"absent")]}
        listener.shutdown(socket.SHUT_RDWR)


BRIEFLY = "--duration 0.1"
CASES = [  # The verb, its sources and its formats.
    ("ps", "all daemon-all", "text json"),
    (f"top {BRIEFLY}", "all daemon-all", "text jsonl"),
    ("snapshot", "host daemon", "text json"),
    ("snapshot", "daemon-error argument", "text"),
    (f"monitor --counters Odd {BRIEFLY}", "host daemon", "text jsonl"),
    (f"collect --counters Odd -o - {BRIEFLY}", "host daemon", "csv json jsonl"),
    ("methods", "managed daemon", "text json"),
    ("pauses", "host daemon", "text json"),
    (f"pauses --follow {BRIEFLY}", "daemon", "text jsonl"),
    ("pitch", "host daemon-error", "text"),
    ("budget", "host daemon-error", "text"),
    ("profile show", "profile", "text json"),
    ("decode", "provider field", "text jsonl"),
]


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [text for item in value for text in strings_in(item)] if isinstance(value, list) else [str(value)]


@pytest.mark.parametrize("verb, source, form", [
    (verb, source, form) for verb, sources, forms in CASES for source in sources.split() for form in forms.split()])
def test_text_stays_text(sources, verb, source, form):
    box, arguments = sources
    client = box.start(program("pitchpipe"), *verb.split(), *arguments[source], "--format", form)
    client.wait(PATIENCE)
    output, errors = client.stdout_path.read_bytes().decode(), client.stderr_path.read_bytes().decode()
    assert not STEERING.search(output + errors)
    assert all(line.startswith("pitchpipe: ") for line in errors.splitlines())

    if form in ("json", "jsonl"):
        values = json.loads(output) if form == "json" else [json.loads(line) for line in output.splitlines()]
        assert any((REORDERING if source == "profile" else ODD) in text for text in strings_in(values))
    elif source == "field":
        assert "\\u202e" in output
    else:
        assert SHOWN.search(output or errors)
    if form == "csv":
        assert {len(row) for row in csv.reader(output.splitlines())} == {5}
        for separator in ",;":
            cells = [cell for row in csv.reader(output.splitlines(), delimiter=separator) for cell in row]
            assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


@pytest.mark.parametrize("verb, source", [("top", "all"), ("monitor --counters Odd", "host")])
def test_text_stays_text_on_the_screen(sources, verb, source):
    box, arguments = sources
    terminal, far_end = os.openpty()
    client = box.start(program("pitchpipe"), *verb.split(), *arguments[source], stdin=far_end, stdout=far_end,
                       env={"TERM": "vt100", "COLUMNS": "200", "LINES": "24"})
    shown = b""
    while b'=Z;@"????????,Z' not in shown:
        shown += os.read(terminal, 4096)
    client.kill_group()
    os.close(terminal), os.close(far_end)
    assert not any(character in shown for character in (b"\x7f", b"\x9b", b"\xff", "\u202e".encode()))
