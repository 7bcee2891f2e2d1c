"""Console on a terminal: keys, the window's size, Ctrl-C, and the modes left behind."""
import os
import pty
import select
import signal
import termios

import pytest

from harness import compile_text, program, wait_for

SOURCE = """
using System;
class Keys {
    static void Main(string[] arguments) {
        if (arguments.Length > 0)
            Console.CancelKeyPress += (_, e) => { e.Cancel = true; Console.WriteLine("cancelled"); };
        Console.WriteLine("size {0}x{1}.", Console.WindowWidth, Console.WindowHeight);
        Console.WriteLine("key {0}.", Console.ReadKey(true).Key);
    }
}
"""


class Terminal:
    def __init__(self, sandbox, *arguments):
        self.master, self.slave = pty.openpty()
        termios.tcsetwinsize(self.slave, (30, 100))
        self.modes, self.seen = termios.tcgetattr(self.slave), b""
        self.process = sandbox.start(program("pitchpipe-run"), compile_text("keys", SOURCE), *arguments,
                                     stdin=self.slave, stdout=self.slave, env={"TERM": "vt100"},
                                     preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        self.expect(b"size 100x30.")

    def expect(self, text):
        def arrived():
            if select.select([self.master], [], [], 0)[0]:
                output = os.read(self.master, 4096)
                if b"\033[6n" in output:  # Asks where the cursor is.
                    os.write(self.master, b"\033[1;1R")
                self.seen += output
            return text in self.seen
        wait_for(arrived, f"the terminal to show {text!r}")

    def finish(self):
        status = self.process.wait(60)
        assert termios.tcgetattr(self.slave) == self.modes
        os.close(self.master)
        os.close(self.slave)
        return status


@pytest.mark.parametrize("typed, name", [(b"q", b"Q"), (b"\033OA", b"UpArrow")])
def test_reads_a_key_without_waiting_for_a_line(sandbox, typed, name):
    terminal = Terminal(sandbox)
    os.write(terminal.master, typed)
    terminal.expect(b"key " + name + b".")
    assert terminal.finish() == 0


def test_an_interrupt_restores_the_terminal(sandbox):
    terminal = Terminal(sandbox)
    assert termios.tcgetattr(terminal.slave) != terminal.modes
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == -signal.SIGINT


def test_a_program_can_cancel_an_interrupt(sandbox):
    terminal = Terminal(sandbox, "cancel")
    terminal.process.send_signal(signal.SIGINT)
    terminal.expect(b"cancelled")
    os.write(terminal.master, b"q")
    terminal.expect(b"key Q.")
    assert terminal.finish() == 0
