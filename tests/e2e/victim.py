"""An agent that meets its fate at a chosen step of an exchange, for the tests of faults.

Run as `victim.py STEP FATE SUCCESSOR...`. It prints its pid, and then a line when its fate comes.
  killed, stopped   by its own signal
  exec              it becomes the successor
  replaced          it is killed, and the successor gets its pid: only in a private pid namespace
  unseen            the same, while the process that $FREEZE names is stopped
  trickle, flood    from that step on it sends a byte at a time, or samples without a pause
  backlog           it never accepts, and its backlog is full
"""
import ctypes
import os
import signal
import socket
import struct
import sys
import time

from stand_in import reply, socket_name

CLONE3 = 435
METHODS = 777
ATTACH_STEPS = ("listening", "asked-to-describe", "describing", "asked-to-subscribe", "sampling", "sampled")
PITCH_STEPS = ("asked-to-pitch", "reporting")


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


SAMPLE = reply(field(3, field(1, b"methods-jitted-count") + b"\x11" + struct.pack("<d", METHODS)))
EXCHANGES = {0x5001: ("asked-to-describe", "describing", reply(field(3, b"Victim"))),
             0x5002: ("asked-to-subscribe", "sampling", SAMPLE),
             0x5003: ("asked-to-pitch", "reporting", reply(b"\x08\x2a"))}


def serve(fatal_step, fate, successor):
    def reach(step, client=None, rest=b""):
        nonlocal fatal_step
        if step != fatal_step:
            return
        fatal_step = None
        print(fate, flush=True)
        if fate == "exec":
            os.execv(successor[0], successor)
        while fate == "trickle":
            client.send(rest[:1])
            rest = rest[1:] + SAMPLE
            time.sleep(1)
        while fate == "flood":
            client.sendall(SAMPLE * 1000)
        if fate == "backlog":
            signal.pause()
        if fate == "unseen":
            os.kill(int(os.environ["FREEZE"]), signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP if fate == "stopped" else signal.SIGKILL)

    listener = socket.socket(socket.AF_UNIX)
    draft = f"{os.environ['TMPDIR']}/draft{os.getpid()}"
    listener.bind(draft)
    listener.listen(0 if fate == "backlog" else 8)
    held = [socket.socket(socket.AF_UNIX)]
    if fate == "backlog":
        held[0].connect(draft)
    os.rename(draft, f"{os.environ['TMPDIR']}/{socket_name(os.getpid())}")
    print(os.getpid(), flush=True)
    reach("listening")
    while True:
        held.append(client := listener.accept()[0])
        try:
            command = int.from_bytes(client.recv(65536)[16:18], "big")
            asked, answering, answer = EXCHANGES[command]
            reach(asked, client, answer)
            client.sendall(answer[:21])
            reach(answering, client, answer[21:])
            client.sendall(answer[21:])
            if command == 0x5002:
                reach("sampled", client, SAMPLE)
        except (OSError, KeyError):
            client.close()


def replace(pid, successor):
    """Unlike a write to ns_last_pid, clone3 lets no other new thread take the pid first."""
    os.waitpid(pid, 0)
    wanted = ctypes.c_int(pid)
    arguments = struct.pack("10Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    child = ctypes.PyDLL(None).syscall(CLONE3, arguments, len(arguments))
    if not child:
        os.execv(successor[0], successor)
    assert child == pid


def main(step, fate, *successor):
    if fate not in ("replaced", "unseen") or not (pid := os.fork()):
        serve(step, fate, successor)
    replace(pid, successor)
    if fate == "unseen":
        os.kill(int(os.environ["FREEZE"]), signal.SIGCONT)
    os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
