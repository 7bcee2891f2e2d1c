"""The client when its output, its terminal, its clock, the daemon or the target gives way."""
import csv
import fcntl
import glob
import json
import os
import signal
import termios
from pathlib import Path

import pytest

from collector import namespaces
from daemon_client import start_worker
from harness import PATIENCE, ROOT, program
from stand_in import StandIn, socket_name
from stock_dotnet import CAPTURES, Target, compile_for

START_SESSION, STOP_SESSION = (0x0203, 0x0204), 0x0201
PAGE = 4096


def start_example(sandbox):
    return sandbox.start_runtime(program("counters-only"), 600)


def start_client(sandbox, *arguments, **options):
    return sandbox.start(program("pitchpipe"), *arguments, **options)


def start_stock(sandbox):
    """A stand-in for .NET 8 that sends a few rounds of counters, and tells which commands it gets."""
    return StandIn(sandbox, (CAPTURES / "net8-counters.nettrace").read_bytes()[:-1])


def records(text, form):
    """Fails unless the text is a whole recording."""
    assert text.endswith("\n")
    if form == "json":
        return json.loads(text)["Events"]
    if form == "jsonl":
        return [json.loads(line) for line in text.splitlines()]
    rows = list(csv.reader(text.splitlines()))
    assert {len(row) for row in rows} == {5} and rows[0][0] == "Timestamp"
    return [float(row[4]) for row in rows[1:]]


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PAGE)))
    return reader, writer


def is_blocked_on_output(process):
    return Path(f"/proc/{process.pid}/syscall").read_text().split()[1:2] == ["0x1"]


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_a_full_disk_leaves_the_rounds_so_far_as_a_whole_file(sandbox):
    pid = start_worker(sandbox).pid
    # The disk fills up once the first round is on it.
    script = ('mount -t tmpfs -o size=64k none "$0" || exit; "$@" -o "$0/run.$0" & '
              'until [ -s "$0/run.$0" ]; do sleep 0.05; done; cat /dev/zero >"$0/filler" 2>/dev/null; '
              'wait $!; status=$?; cat "$0/run.$0"; exit $status')
    namespaces()
    runs = {}
    for form in "csv", "json", "jsonl":
        (sandbox.dir / form).mkdir()
        runs[form] = sandbox.start("unshare", "--mount", "sh", "-c", script, form, program("pitchpipe"), "collect",
                                   "-p", pid, "--format", form, "System.Runtime,Pitchpipe")
    for form, run in runs.items():
        assert run.wait(PATIENCE) == 2
        assert run.error_output() == f"pitchpipe: cannot write {form}/run.{form}: No space left on device\n"
        assert records(run.output(), form)


@pytest.mark.parametrize("old", ["yesterday\n", "yesterday\n" * 1000], ids=["short", "long"])
def test_a_file_is_replaced_only_if_the_first_round_fits(sandbox, old):
    collect = (program("pitchpipe"), "collect", "-p", start_example(sandbox).pid, "--duration", "0.1", "Example.Queue")
    path = sandbox.dir / "kept.csv"
    path.write_text(old)
    (sandbox.dir / "counter.csv").symlink_to(path)
    result = sandbox.run("prlimit", "--fsize=50", *collect, check=False)
    assert (result.returncode, path.read_text()) == (2, old) and "File too large" in result.stderr
    sandbox.run(*collect[:-1], "Mistyped.Queue")
    assert path.read_text() == old
    sandbox.run(*collect)
    assert records(path.read_text(), "csv")


@pytest.mark.parametrize("arguments", [("collect", "-o", "/dev/full"), ("collect", "-o", "-"), ("monitor",),
                                       ("snapshot",)], ids=" ".join)
def test_a_failed_write_stops_the_targets_session(sandbox, arguments):
    target = start_stock(sandbox)
    with open("/dev/full", "w") as full:
        client = start_client(sandbox, *arguments, "-p", target.pid, stdout=full)
    assert client.wait(PATIENCE) == 2 and "No space left on device" in client.error_output()
    assert len(target.commands(STOP_SESSION)) == len(target.commands(*START_SESSION)) == 1


def test_every_verb_reports_a_failed_write_and_ends_quietly_when_its_reader_leaves(sandbox):
    target = ("-p", start_worker(sandbox).pid)
    verbs = [("profile", "show", ROOT / "tests/hosts/version-1.profile"),
             ("--help",), ("--version",), ("ps", "--help"), ("ps",), ("ps", "--format", "json"), ("top",),
             ("top", "--format", "jsonl"), ("snapshot", *target), ("monitor", *target), ("collect", *target, "-o", "-"),
             ("pitch", *target), ("budget", *target), ("methods", *target), ("pauses", *target),
             ("pauses", "-f", *target), ("profile", "save", *target, "-o", "-"),
             ("decode", CAPTURES / "net10-gc.nettrace")]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as left, open("/dev/full", "w") as full:
        cannot = "pitchpipe: cannot write the output: "
        outputs = [({"stdout": left}, 0, ""), ({"stdout": full}, 2, cannot + "No space left on device\n"),
                   ({"preexec_fn": lambda: os.close(1)}, 2, cannot + "Bad file descriptor\n")]
        for verb in verbs:
            for options, status, complaint in outputs:
                client = start_client(sandbox, *verb, **options)
                assert (client.wait(PATIENCE), client.error_output()) == (status, complaint), verb


def test_redirected_output_ends_with_a_whole_line_at_the_limit(sandbox):
    decode = (program("pitchpipe"), "decode", CAPTURES / "net10-metrics.nettrace", "--format", "jsonl")
    whole = sandbox.run(*decode).stdout
    cut = sandbox.start("prlimit", f"--fsize={len(whole) - 9}", *decode)
    assert cut.wait(PATIENCE) == 2 and "File too large" in cut.error_output()
    assert whole.startswith(cut.output()) and cut.output()[-1:] in ("", "\n")


def test_output_waits_on_a_pipe_that_was_left_non_blocking(sandbox):
    decode = ("decode", CAPTURES / "net10-metrics.nettrace")
    reader, writer = full_pipe()
    os.set_blocking(writer, False)
    client = start_client(sandbox, *decode, stdout=writer)
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read()[PAGE:] == sandbox.client(*decode).stdout
    assert client.wait(PATIENCE) == 0


def test_a_stalled_reader_does_not_keep_the_target_from_exiting(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE)
    reader, writer = full_pipe()
    client = start_client(sandbox, "collect", "-p", target.pid, "-o", "-", "EventCounters\\Demo-Target", stdout=writer)
    os.close(writer)
    client.wait_until(lambda: is_blocked_on_output(client), "blocking")
    target.ask("flood 50000")  # More than a socket holds.
    target.process.send_line("quit")
    assert target.process.wait(PATIENCE) == 0
    with open(reader) as pipe:
        assert records(pipe.read()[PAGE:], "csv")
    assert client.wait(PATIENCE) == 0


def test_a_signal_ends_a_client_whose_reader_has_stalled(sandbox):
    target = start_stock(sandbox)
    reader, writer = full_pipe()
    clients = [start_client(sandbox, "monitor", "-p", target.pid, stdout=writer),
               start_client(sandbox, "top", stdout=writer, stderr=writer)]
    for client in clients:
        client.wait_until(lambda: is_blocked_on_output(client), "blocking")
        client.terminate()
    assert [client.wait(PATIENCE) for client in clients] == [2, 2]
    assert "its reader has stalled" in clients[0].error_output() and target.commands(STOP_SESSION)
    os.close(reader), os.close(writer)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda ending: ending.name)
def test_a_signal_ends_a_recording_whole_and_stops_the_session(sandbox, ending):
    target = start_stock(sandbox)
    client = start_client(sandbox, "collect", "-p", target.pid, "--format", "json", "-o", "-")
    client.wait_for_output("timestamp")
    client.send_signal(ending)
    assert client.stop(ending) == 0 and records(client.output(), "json")
    assert len(target.commands(STOP_SESSION)) == 1


def test_nohup_is_honoured(sandbox):
    client = sandbox.start("nohup", program("pitchpipe"), "top", "--format", "jsonl")
    client.wait_for_output("processes")
    client.send_signal(signal.SIGHUP)
    client.wait_until(lambda: client.output().count("\n") > 1, "printing again")


def test_a_suspended_client_lets_go_of_its_target_and_comes_back(sandbox):
    stock, _ = start_stock(sandbox), start_example(sandbox)
    collect = ("collect", "--format", "json", "-o", "-", "System.Runtime,Example.Queue", "-n")
    clients = [start_client(sandbox, *collect, name) for name in ("StandIn", "counters-only")]
    for client in clients:
        client.wait_for_output("timestamp")
        client.send_signal(signal.SIGTSTP)
        client.wait_until(lambda: state_of(client) == "T", "stopping")
    assert len(stock.commands(STOP_SESSION)) == 1
    before = clients[1].output()
    start_example(sandbox)  # A namesake, which must not confuse it.
    for client in clients:
        client.send_signal(signal.SIGCONT)
    clients[0].wait_until(lambda: len(stock.commands(*START_SESSION)) == 2, "starting another session")
    clients[1].wait_until(lambda: clients[1].output() != before, "recording again")
    for client in clients:
        assert client.stop() == 0 and records(client.output(), "json")


@pytest.mark.parametrize("ending", ["hang-up", "signal"])
@pytest.mark.parametrize("verb", ["monitor", "top"])
def test_a_full_screen_view_ends_with_its_terminal_or_gives_it_back(sandbox, verb, ending):
    target = start_stock(sandbox)
    terminal, far_end = os.openpty()
    modes = termios.tcgetattr(far_end)
    client = start_client(sandbox, verb, *["-p", target.pid] * (verb == "monitor"), env={"TERM": "xterm"},
                          stdin=far_end, stdout=far_end)
    shown = b""
    while (b"[System.Runtime]" if verb == "monitor" else b"StandIn") not in shown:
        shown += os.read(terminal, PAGE)
    assert termios.tcgetattr(far_end) != modes
    if ending == "signal":
        assert client.stop() == 0 and termios.tcgetattr(far_end) == modes
    os.close(terminal), os.close(far_end)
    assert client.wait(PATIENCE) == 0
    assert len(target.commands(STOP_SESSION)) == len(target.commands(*START_SESSION))


def fake_clock(require, **settings):
    return {"LD_PRELOAD": require(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1"), "libfaketime")[0],
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0", **settings}


def test_a_step_of_the_clock_moves_the_timestamps_and_nothing_else(sandbox, require):
    offset = sandbox.dir / "offset"
    offset.write_text("+0")
    env = fake_clock(require, FAKETIME_TIMESTAMP_FILE=str(offset), FAKETIME_NO_CACHE="1",
                     FAKETIME_DONT_FAKE_MONOTONIC="1")
    pid = start_example(sandbox).pid
    client = start_client(sandbox, "collect", "-p", pid, "-o", "-", "--duration", "1h", "Example.Queue[jobs-done]",
                          env=env)

    def rows():
        return list(csv.reader(client.output().splitlines()))[1:]

    for years, step in enumerate(["+2y", "-2y", None], 1):
        client.wait_until(lambda: len({row[0][:4] for row in rows()}) == years, "recording a round")
        if step:
            (sandbox.dir / "draft").write_text(step)
            (sandbox.dir / "draft").replace(offset)
    assert client.stop() == 0
    total = sandbox.client_json("snapshot", "-p", pid)["counters"]["Example.Queue/jobs-done"]
    assert all(float(row[4]) >= 0 for row in rows()) and 0 < sum(float(row[4]) for row in rows()) <= total


def test_a_stopped_daemon_is_reported_by_streams_and_single_answers(sandbox, require):
    example = start_example(sandbox)
    daemon = sandbox.start_daemon()
    running = start_client(sandbox, "collect", "-p", example.pid, "-o", "-", "Example.Queue")
    running.wait_for_output("jobs-waiting")
    daemon.send_signal(signal.SIGSTOP)
    hasty = fake_clock(require, FAKETIME="+0 x50")
    for client in [start_client(sandbox, *verb, *link, env=hasty) for link in ([], ["--url", sandbox.url])
                   for verb in (["ps"], ["top"], ["collect", "-p", example.pid, "--duration", "1"])]:
        assert client.wait(PATIENCE) == 1 and "is the daemon stopped?" in client.error_output()
    running.wait_for_output("no samples are coming")
    before = running.output()
    daemon.send_signal(signal.SIGCONT)
    running.wait_until(lambda: running.output() != before, "recording again")
    assert running.stop() == 0 and records(running.output(), "csv")


@pytest.mark.parametrize("link", ["direct", "socket", "url"])
def test_a_target_killed_under_a_verb_ends_it(sandbox, link):
    worker = start_worker(sandbox)
    if link != "direct":
        sandbox.start_daemon()
    target = ("-p", worker.pid, *["--url", sandbox.url] * (link == "url"))
    streams = [start_client(sandbox, *verb, *target)
               for verb in (["collect", "-o", "-", "--format", "json"], ["monitor"], ["pauses", "-f"])]
    for stream in streams:
        stream.wait_until(stream.output, "printing")
    worker.send_signal(signal.SIGSTOP)
    budget = start_client(sandbox, "budget", *target)
    worker.kill_group()
    for stream in streams:
        assert stream.wait(PATIENCE) == 0 and "the process has ended" in stream.error_output()
    assert records(streams[0].output(), "json")
    assert (budget.wait(PATIENCE), budget.output()) == (1, "") and str(worker.pid) in budget.error_output()


@pytest.mark.parametrize("link", ["socket", "url"])
def test_a_daemon_killed_under_a_verb_ends_it(sandbox, link):
    worker = start_worker(sandbox)
    daemon = sandbox.start_daemon()
    options = ["--url", sandbox.url] * (link == "url")
    streams = [start_client(sandbox, *verb, *options) for verb in (
        ["collect", "-o", "-", "-p", worker.pid], ["monitor", "-p", worker.pid], ["pauses", "-f", "-p", worker.pid],
        ["top"])]
    for stream in streams:
        stream.wait_until(stream.output, "printing")
    daemon.kill_group()
    for stream in streams:
        assert stream.wait(PATIENCE) == 2 and "has gone away" in stream.error_output()
    assert records(streams[0].output(), "csv")


def test_connect_takes_a_runtimes_own_socket(sandbox):
    example = start_example(sandbox)
    own = sandbox.dir / socket_name(example.pid)
    (sandbox.dir / "alias").symlink_to(own)
    for port in f"{own},connect", f"{own.name}, Connect", "alias,connect":
        result = sandbox.client("monitor", "--dport", port, "--duration", "0.1", "--format", "jsonl", "Example.Queue",
                                env={"PITCHPIPE_SCAN_DIR": ""})
        assert json.loads(result.stdout.splitlines()[0])["pid"] == example.pid
    example.kill_group()
    for port, status, cause in [(f"{own},connect", 1, "Connection refused"), ("absent,connect", 1, "No such file"),
                                (".,connect", 3, "own socket"), ("port,sideways", 3, "PATH,listen")]:
        result = sandbox.client("monitor", "--dport", port, check=False)
        assert result.returncode == status and cause in result.stderr


def test_dsrouter_is_refused_with_the_reason(sandbox):
    result = sandbox.client("collect", "--dsrouter", "android", check=False)
    assert result.returncode == 3 and "--dsrouter is not supported" in result.stderr


def test_resume_runtime_false_leaves_the_runtime_waiting_for_the_next_client(sandbox, dotnet):
    port = sandbox.dir / "dial"
    watch = ("monitor", "--diagnostic-port", port, "--format", "jsonl")
    holder = start_client(sandbox, *watch, "--resume-runtime", "false", "--duration", "1")
    target = sandbox.start(dotnet.host, compile_for(dotnet, CAPTURES / "Target.cs"), *Target.IDLE,
                           env={**dotnet.env, "DOTNET_DiagnosticPorts": str(port)})
    assert holder.wait(PATIENCE) == 0
    assert target.poll() is None and "ready" not in target.output()
    start_client(sandbox, *watch).wait_for_output("counters")
    target.wait_for_output("ready")
