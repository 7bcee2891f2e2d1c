"""The collector as tests see it, through tests/unit/collect/driver.c."""
import json
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, program, wait_for

CATALOGUE, EVENT_COUNTER, METER = range(3)
GAUGE, TOTAL, HISTOGRAM, SUMMARY = range(4)
NO_TOTALS, FROM_AGENT, FROM_MEMORY, FROM_EVENTPIPE = range(4)


def find(process, name, origin=CATALOGUE, **tags):
    """The series of that name that has these tags, or None."""
    return next((series for series in process["series"] if (series["name"], series["origin"]) == (name, origin)
                 and tags.items() <= series["tags"].items()), None)


def value(process, name, origin=CATALOGUE, **tags):
    return (find(process, name, origin, **tags) or {}).get("value")


def namespaces(*options):
    """The words that run a command in a pid and mount namespace of its own."""
    words = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *options)
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("namespaces cannot be made here")
    return words


def child_of(pid):
    return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, "a child").split()[0])


def private_host(box):
    """The words that run commands together in one pid namespace, where only they can be found."""
    init = box.start(*namespaces(), "sh", "-c", "echo mounted; exec sleep infinity")
    init.wait_for_output("mounted")
    return ("nsenter", "--pid", "--mount", f"--wd={box.dir}", "--target", str(child_of(init.pid)))


class Collector:
    def __init__(self, box, wrapper=(), wait=True, **settings):
        self.child = box.start(*wrapper, program("tests/unit/collect/driver"))
        self.parsed = []
        self.send("start", **{"scan_dir": str(box.dir), "interval_ms": 100, **settings})
        if wait:
            self.child.wait_until(lambda: self.events("settled") or self.events("refused"), "settling")

    def send(self, command, /, **arguments):
        self.child.send_line(json.dumps({"do": command, **arguments}))

    def events(self, event, **fields):
        self.parsed += map(json.loads, self.child.output().split("\n")[len(self.parsed):-1])
        return [each for each in self.parsed if each["event"] == event and fields.items() <= each.items()]

    def wait(self, event, condition=lambda each: True, **fields):
        return self.child.wait_until(lambda: next(filter(condition, self.events(event, **fields)), None),
                                     f"the event {event} {fields}")

    def wait_for_text(self, event, text):
        return self.wait(event, lambda each: text in each["message"])

    def ask(self, command, event=None, /, **arguments):
        seen = len(self.events(event or command))
        self.send(command, **arguments)
        return self.child.wait_until(lambda: self.events(event or command)[seen:], f"answering {command}")[0]

    def dump(self):
        return self.ask("dump")

    def process(self, pid, condition=lambda process: True):
        """Waits until the process is known and meets the condition."""
        def look():
            return next((each for each in self.dump()["processes"] if each["pid"] == pid and condition(each)), None)
        return self.child.wait_until(look, f"a state of process {pid}")

    def subscribe(self, pid, counters=None, **wish):
        self.process(pid)
        self.send("subscribe", pid=pid, counters=counters, **wish)

    def stop(self):
        self.child.stdin.close()
        assert self.child.wait(PATIENCE) == 0
