"""The client's verbs against a live agent, through each kind of link."""
import csv
import json
import math
import re
import signal
import time
from datetime import datetime

import pytest

from collector import namespaces
from harness import ROOT, program, wait_for
from stock_dotnet import CAPTURES, Target, compile_for

CSV_HEADER = ["Timestamp", "Provider", "Counter Name", "Counter Type", "Mean/Increment"]


def start_example(sandbox, seconds=600):
    return sandbox.start_runtime(program("counters-only"), seconds)


def read_csv(path):
    return list(csv.reader(path.open(newline=""))) if path.exists() else []


def assert_one_line(result, status, text):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result.stderr
    assert text in result.stderr


@pytest.fixture(params=["direct", "socket", "http"])
def link(request, sandbox):
    """The options that choose a link."""
    if request.param == "direct":
        return []
    sandbox.start_daemon()
    return ["--url", sandbox.url] if request.param == "http" else ["--socket", sandbox.socket]


def test_each_link_lists_samples_and_streams(sandbox, link):
    example = start_example(sandbox)
    listed = wait_for(lambda: sandbox.client_json("ps", *link), "ps to list the example")
    assert [(p["pid"], p["name"], p["runtime"]) for p in listed] == [(example.pid, "counters-only", "pitchpipe")]
    assert re.search(rf"^ *{example.pid}  counters-only  pitchpipe", sandbox.client("ps", *link).stdout, re.M)

    snapshot = sandbox.client_json("snapshot", "-n", "counters-only", *link)
    assert snapshot["pid"] == example.pid and 1 <= snapshot["counters"]["Example.Queue/jobs-waiting"] <= 8

    monitor = sandbox.start(program("pitchpipe"), "monitor", "-p", example.pid, "--counters", "Example.Queue",
                            "--format", "jsonl", *link)
    monitor.wait_until(lambda: monitor.output().count("\n") >= 2, "printing two samples")
    example.stop()
    assert monitor.wait(60) == 0 and "has ended" in monitor.error_output()
    done = [json.loads(line)["counters"]["Example.Queue/jobs-done"] for line in monitor.output().splitlines()]
    assert done == sorted(done) and done[-1] > done[0]


def test_collect_dates_a_round_that_the_daemon_took_earlier(sandbox):
    sandbox.start_daemon("--interval", "1h")
    example = start_example(sandbox)
    wait_for(lambda: any(each["totals_source"] == "agent" for each in sandbox.client_json("ps")), "the first sample")
    sampled_by = time.time()
    time.sleep(0.1)
    recording = sandbox.client_json("collect", "-p", example.pid, "-o", "-", "--duration", "0.1", "Example.Queue")
    assert sampled_by - 60 < datetime.fromisoformat(recording["Events"][0]["timestamp"]).timestamp() < sampled_by


def test_each_link_names_what_is_wrong_with_a_target(sandbox, link):
    plain = sandbox.start("sleep", 600)
    ended = sandbox.start("true")
    ended.wait()
    assert_one_line(sandbox.client("snapshot", "-p", ended.pid, *link, check=False), 1, str(ended.pid))
    assert_one_line(sandbox.client("snapshot", "-p", plain.pid, *link, check=False), 1, "neither .NET nor")


def test_an_ambiguous_name_lists_the_matches(sandbox):
    pids = [start_example(sandbox).pid for _ in range(2)]
    result = sandbox.client("pitch", "-n", "counters-only", check=False)
    assert_one_line(result, 1, "2 processes")
    assert all(str(pid) in result.stderr for pid in pids)


def test_a_dead_daemon_is_reported_and_the_recording_is_whole(sandbox):
    example = start_example(sandbox)
    daemon = sandbox.start_daemon()
    collect = sandbox.start(program("pitchpipe"), "collect", "-p", example.pid, "--counters", "Example.Queue",
                            "--format", "json", "-o", "-")
    collect.wait_for_output("jobs-waiting")
    daemon.kill_group()
    assert collect.wait(60) == 2 and "has gone away" in collect.error_output()
    assert json.loads(collect.output())["Events"]
    assert_one_line(sandbox.client("ps", check=False), 1, "the daemon is dead")
    assert_one_line(sandbox.client("ps", "--url", sandbox.url, check=False), 1, "cannot reach the daemon")
    assert [process["pid"] for process in sandbox.client_json("ps", "--direct")] == [example.pid]


@pytest.mark.parametrize("arguments, text", [
    ([], "a verb is missing"),
    (["frobnicate"], "unknown verb"),
    (["snapshot"], "exactly one target"),
    (["snapshot", "-p", "1x"], "whole number"),
    (["snapshot", "-p"], "needs a value"),
    (["ps", "--all"], "unknown option --all"),
    (["ps", "--format", "csv"], "text|json"),
    (["top", "--sort", "colour"], "pid name"),
    (["monitor", "-n", "x", "--duration", "01:30"], "hh:mm or mm:ss"),
    (["monitor", "-n", "x", "--refresh-interval", "0.5"], "whole seconds"),
    (["monitor", "-n", "x", "--counters", "A[b"], "--counters"),
    (["budget", "-n", "x", "1,5M"], "expected a size"),
    (["ps", "--url", "ftp://127.0.0.1"], "http://"),
    (["ps", "--url", "127.0.0.1:1", "--token-file", "absent"], "absent"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_mistake_gets_one_line(sandbox, arguments, text):
    assert_one_line(sandbox.client(*arguments, check=False), 3, text)


def test_a_launched_command_is_recorded_from_start_to_end(sandbox):
    sandbox.client("collect", "--counters", "Example.Queue", "-o", "run", "--", program("counters-only"), 2)
    header, *rows = read_csv(sandbox.dir / "run.csv")
    assert header == CSV_HEADER
    rates = [row for row in rows if row[3] == "Rate"]
    assert {(row[1], row[2]) for row in rates} == {("Example.Queue", "jobs-done (Count / 1 sec)")}
    assert 0 < sum(float(row[4]) for row in rates) <= 20
    assert not list(sandbox.dir.glob("pitchpipe-*"))


def test_a_launched_command_without_a_runtime_is_reported(sandbox):
    assert_one_line(sandbox.client("monitor", "--", "sh", "-c", "exit 7", check=False), 1, "status 7")
    assert_one_line(sandbox.client("monitor", "--", "./absent", check=False), 1, "cannot run ./absent")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_json_recording_is_whole_however_it_ends(sandbox, ending):
    example = start_example(sandbox)
    path = sandbox.dir / "counter.json"
    collect = sandbox.start(program("pitchpipe"), "collect", "-p", example.pid, "--format", "json", "Example.Queue")
    collect.wait_until(lambda: path.exists() and path.read_text().count("jobs-waiting") >= 2, "writing two rounds")
    assert collect.stop(ending) == (0 if ending == signal.SIGINT else -signal.SIGKILL)
    recording = json.loads(path.read_text())
    assert list(recording) == ["TargetProcess", "StartTime", "Events"]
    assert list(recording["Events"][0]) == ["timestamp", "provider", "name", "tags", "counterType", "meterTags",
                                            "instrumentTags", "value"]


def test_a_round_at_the_daemons_pace_is_not_recorded_as_one_of_ours(sandbox):
    example = start_example(sandbox)
    sandbox.start_daemon("--interval", "0.2")
    wait_for(lambda: sandbox.client_json("snapshot", "-p", example.pid)["counters"]["Example.Queue/jobs-done"] > 5)
    path = sandbox.dir / "counter.csv"
    collect = sandbox.start(program("pitchpipe"), "collect", "-p", example.pid, "--refresh-interval", "1h",
                            "Example.Queue")
    collect.wait_until(lambda: len(read_csv(path)) > 1, "writing its first round")
    assert [row[3] for row in read_csv(path)[1:]] == ["Metric"]


def test_a_scan_directory_keeps_the_client_from_the_hosts_daemon(sandbox):
    start_example(sandbox)
    sandbox.start_daemon()
    (sandbox.dir / "empty").mkdir()
    # In a /run of its own, the test's daemon stands where the host's would.
    script = 'mount -t tmpfs none /run && mkdir /run/pitchpipe && ln -s "$0" /run/pitchpipe/control.sock && exec "$@"'
    ps = (*namespaces(), "sh", "-c", script, sandbox.socket, program("pitchpipe"), "ps", "--format", "json")
    env = {"PITCHPIPE_SOCKET": "", "PITCHPIPE_SCAN_DIR": ""}
    assert len(json.loads(sandbox.run(*ps, env=env).stdout)) == 1
    assert json.loads(sandbox.run(*ps, "--scan-dir", "empty", env=env).stdout) == []


def test_a_low_soft_limit_on_descriptors_hides_no_process(sandbox):
    examples = [start_example(sandbox) for _ in range(12)]
    limited = ("prlimit", "--nofile=16:", program("pitchpipe"), "ps", "--format", "json")
    wait_for(lambda: {each["pid"]: each["unreachable"] for each in json.loads(sandbox.run(*limited).stdout)} ==
             {example.pid: "" for example in examples}, "reaching them all")


def test_a_mistyped_provider_is_not_met_with_silence(sandbox):
    example = start_example(sandbox)
    result = sandbox.client("monitor", "-p", example.pid, "--counters", "Exmaple.Queue", "--duration", "0.3")
    assert_one_line(result, 0, "none of the chosen counters")


def test_a_mistaken_target_overwrites_nothing(sandbox):
    kept = sandbox.dir / "counter.csv"
    kept.write_text("yesterday")
    assert sandbox.client("collect", "-n", "absent", check=False).returncode == 1
    assert kept.read_text() == "yesterday"


def test_stock_meters_are_recorded_in_the_layout_of_dotnet_counters(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, "jit=0", "gc=0", "threads=0")
    path = sandbox.dir / "counter.csv"
    collect = sandbox.start(program("pitchpipe"), "collect", "-p", target.pid, "--counters", "Demo.Meter,Demo-Target")
    wanted = {("temperature (Cel)", "Metric"), ("duration (ms)[route=/x;Percentile=95]", "Metric"),
              ("Größe 😀", "Metric"), ("Requests (Count / 1 sec)", "Rate")}
    collect.wait_until(lambda: wanted <= {tuple(row[2:4]) for row in read_csv(path)}
                       and any("orders ({order} / 1 sec)[" in row[2] for row in read_csv(path)), "recording each kind")
    assert collect.stop(signal.SIGINT) == 0
    rows = read_csv(path)
    assert all(len(row) == len(CSV_HEADER) for row in rows)
    assert {row[4] for row in rows if row[2] == "temperature (Cel)"} == {"21.5"}
    assert_one_line(sandbox.client("pitch", "-p", target.pid, check=False), 1, "cannot")


def test_the_terminal_views(sandbox):
    example = start_example(sandbox)
    server = sandbox.start("tmux", "-D", "-u", "-f", "/dev/null", "-S", sandbox.dir / "tmux")
    server.wait_until((sandbox.dir / "tmux").exists, "opening its socket")

    def tmux(*arguments):
        return sandbox.run("tmux", "-u", "-S", sandbox.dir / "tmux", *arguments).stdout

    def await_screen(pattern):
        wait_for(lambda: re.search(pattern, tmux("capture-pane", "-p")), f"the screen to show {pattern}")

    client = program("pitchpipe")
    tmux("new-session", "-d", "-x", 100, "-y", 20,
         f"{client} monitor -p {example.pid} --counters Example.Queue && {client} top && echo both quit; sleep 600")
    await_screen(r"jobs-done +\d+ +[\d.]+/s +[▁-█]")
    tmux("send-keys", "p")
    await_screen("PAUSED")
    tmux("send-keys", "q")
    await_screen(rf"sorted by CPU[\s\S]*{example.pid}  counters-only")
    tmux("send-keys", ">")
    await_screen("sorted by RSS")
    tmux("send-keys", "q")
    await_screen("both quit")
    tmux("kill-server")


def same_fields(ours, expected):
    if isinstance(expected, dict):
        return all(name in ours and same_fields(ours[name], value) for name, value in expected.items())
    if isinstance(expected, float):
        return math.isclose(ours, expected, rel_tol=1e-15)
    return ours == expected


@pytest.mark.parametrize("capture", sorted(CAPTURES.glob("*.nettrace")), ids=lambda path: path.stem)
def test_decode_gives_the_expected_events(sandbox, capture):
    lines = sandbox.client("decode", capture, "--format", "jsonl").stdout.splitlines()
    events = sorted(map(json.loads, lines), key=lambda event: event["ts"])
    expected = json.loads(capture.with_suffix(".json").read_text())["events"]
    assert len(events) == len(expected)
    for ours, theirs in zip(events, expected):
        assert all(ours[key] == theirs[key] for key in ("ts", "tid", "provider", "id", "version", "size"))
        assert theirs["fields"] is None or same_fields(ours["fields"], theirs["fields"]), (ours, theirs)
    assert sandbox.client("decode", capture).stdout.count("\n") == len(expected)


def test_decode_prints_what_a_cut_trace_holds_and_says_so(sandbox):
    (sandbox.dir / "cut.nettrace").write_bytes((CAPTURES / "net10-counters.nettrace").read_bytes()[:15000])
    result = sandbox.client("decode", "cut.nettrace", check=False)
    assert result.returncode == 2 and "EventCounters" in result.stdout and "cut short" in result.stderr
    assert_one_line(sandbox.client("decode", __file__, check=False), 2, "nettrace")


def test_the_manual_covers_every_verb_and_option(sandbox):
    verbs = re.findall(r"^  (\w+) ", sandbox.client("--help").stdout, re.M)
    options = {option for verb in verbs for option in re.findall(r" (--[\w-]+)", sandbox.client(verb, "-h").stdout)}
    assert sandbox.client("profile", "merge", "--help").stdout == sandbox.client("help", "profile").stdout
    assert len(verbs) >= 11 and len(options) >= 20
    for manual in ("docs/commands.md", "cli/pitchpipe.1"):
        text = (ROOT / manual).read_text().replace("\\-", "-")
        assert [word for word in [*verbs, *options] if word not in text] == [], manual
        unlisted = {"--help", "--pid", "--dport", "--dsrouter", "--gc-events"}  # The last is the daemon's.
        assert set(re.findall(r"--[a-z][\w-]+", text)) - options <= unlisted, manual


def test_completion_offers_verbs_options_and_targets(sandbox):
    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pitchpipe; echo "${COMPREPLY[@]}"'
        completion = ROOT / "cli/completion/pitchpipe"
        return sandbox.run("bash", "-c", script, completion, program("pitchpipe"), *words).stdout.split()

    example = start_example(sandbox)
    assert complete("m") == ["monitor", "methods"]
    assert complete("pitch", "--dr") == ["--dry-run"]
    assert complete("collect", "--format", "js") == ["json", "jsonl"]
    assert complete("profile", "s") == ["save", "show"]
    assert complete("top", "--sort", "r") == ["runtime", "rss", "rate"]
    assert complete("methods", "--sort", "ti") == ["time", "tier"]
    assert complete("pitch", "-p", "") == [str(example.pid)]


def test_a_runtime_that_dials_the_port_is_watched(sandbox):
    port = sandbox.dir / "dial"
    monitor = sandbox.start(program("pitchpipe"), "monitor", "--diagnostic-port", port, "--counters", "Example.Queue",
                            "--duration", "1.5s", "--showDeltas", "true")
    monitor.wait_for_output("waiting for a runtime")
    sandbox.start(program("counters-only"), 600, env={"DOTNET_DiagnosticPorts": str(port)})
    assert monitor.wait(60) == 0 and not port.exists()
    assert re.search(r"^[\d:]+  Example.Queue  jobs-waiting +\d", monitor.output(), re.M)


def test_a_german_target_gives_a_decimal_point_and_safe_text(sandbox, dotnet):
    source = sandbox.dir / "Odd.cs"
    source.write_text(r"""
        using System.Diagnostics.Tracing;
        var source = new EventSource("Odd");
        var counter = new PollingCounter("n", source, () => 1.5) { DisplayName = "=SUM(1,\"2\")\u001b[2J\n" };
        System.Console.WriteLine("ready");
        System.Console.ReadLine();
        System.GC.KeepAlive(counter);""")
    target = sandbox.start_runtime(dotnet.host, compile_for(dotnet, source), env={"LC_ALL": "de_DE.UTF-8"})
    target.wait_for_output("ready")
    views = [sandbox.start(program("pitchpipe"), *verb, "-p", target.pid, "--counters", "Odd")
             for verb in (["collect", "-o", "-"], ["monitor"])]
    for view in views:
        view.wait_for_output("1.5")
        assert "\x1b" not in view.output()
    row = list(csv.reader(views[0].output().splitlines()))[1]
    assert row[1:] == ["Odd", "'=SUM(1,\"2\")?[2J?", "Metric", "1.5"]
