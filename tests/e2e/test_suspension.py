"""Suspensions as eBPF sees them, with the programs loaded into the running kernel."""
import fcntl
import json
import os
import re
import signal
import statistics
import time
import urllib.request
from pathlib import Path

import pytest

from daemon_client import AUTHORIZED, Daemon, control_request, write_token
from harness import BUILD, program, wait_for
from suspender import MANNERS, Suspender, bpf_obstacle, compile_c, only_child

needs_bpf = pytest.mark.skipif(bool(bpf_obstacle()), reason=bpf_obstacle())
LEAST_CAPABILITIES = "+bpf,+perfmon,+sys_ptrace,+dac_override"
KERNEL_VERSION = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


@pytest.fixture(autouse=True)
def one_at_a_time():
    """Stragglers are pinned and of high priority, so those of parallel tests would delay each other."""
    with open(BUILD / "suspension.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def start_suspender(sandbox, *arguments, **options):
    suspender = Suspender(sandbox, *arguments, **options)
    if not suspender.straggler:
        pytest.skip("staging a straggler takes two CPUs and the right to raise priorities")
    return suspender


def pauses(sandbox, pid):
    return sandbox.client_json("pauses", "-p", pid)


def await_tracing(sandbox, pid):
    wait_for(lambda: pauses(sandbox, pid)["suspension_source"] == "ebpf", "the probes to be attached")


def histogram(report, name, reason="gc"):
    found = [h for h in report["histograms"] if h["name"] == name and h["tags"][0]["value"] == reason]
    return found[0] if found else {"count": 0, "sum": 0}


def follow(sandbox, pid):
    follower = sandbox.start(program("pitchpipe"), "pauses", "-p", pid, "--follow", "--format", "jsonl")
    await_tracing(sandbox, pid)
    return follower


def followed(follower):
    return [json.loads(line) for line in follower.output().splitlines(keepends=True) if line.endswith("\n")]


def explained(suspender, follower, count):
    """Makes that many suspensions, once the follower is known to get them with their causes."""
    def is_warm():
        suspender.collect(1)
        return any(s["running_seconds"] > 0 for s in followed(follower))
    wait_for(is_warm, "a first suspension with its cause")
    began = time.time_ns()
    suspender.collect(count)

    def recent():
        found = [s for s in followed(follower) if s["unix_ns"] >= began and not s["in_progress"]]
        return len(found) >= count and found
    return wait_for(recent, f"{count} suspensions")


@needs_bpf
def test_counts_and_durations_agree_with_the_agents_own(sandbox):
    sandbox.start_daemon()
    suspender = start_suspender(sandbox, runner="pitchpipe-run-shared")
    assert "libpitchpipe.so" in Path(f"/proc/{suspender.pid}/maps").read_text()
    await_tracing(sandbox, suspender.pid)
    before = pauses(sandbox, suspender.pid)
    suspender.collect(1000)
    for _ in range(20):
        sandbox.client("pitch", "-p", suspender.pid, "--all")
    after = pauses(sandbox, suspender.pid)

    for reason, least in ("gc", 1000), ("pitch", 20):
        for name in "suspension", "pause":
            own, traced = ({key: histogram(after, source, reason)[key] - histogram(before, source, reason)[key]
                            for key in ("count", "sum")} for source in (name, f"ebpf-{name}"))
            assert traced["count"] == own["count"] >= least
            if reason == "gc":  # Over 20 cycles, one preemption between a probe and its clock would show.
                assert traced["sum"] == pytest.approx(own["sum"], rel=0.1, abs=20e-6 * own["count"])

    metrics = urllib.request.urlopen(sandbox.url + "/metrics").read().decode()
    count = re.search(r'^pitchpipe_ebpf_suspension_seconds_count\{.*reason="gc".*\} (\d+)$', metrics, re.M)
    assert int(count[1]) == histogram(after, "ebpf-suspension")["count"]
    assert "pitchpipe_daemon_ebpf_events_dropped_total 0\n" in metrics
    assert re.search(r"Source: eBPF[\s\S]*Time to stop for gc[\s\S]*█[\s\S]*P99[\s\S]*Slowest to stop",
                     sandbox.client("pauses", "-p", suspender.pid).stdout)


@needs_bpf
def test_over_http_a_late_threads_method_needs_the_token(sandbox):
    daemon = Daemon(sandbox, "--token-file", write_token(sandbox))
    suspender = start_suspender(sandbox, next(iter(MANNERS)), 5)
    await_tracing(sandbox, suspender.pid)
    path = f"/api/v1/processes/{suspender.pid}"
    request = control_request(7, suspender.pid, b"\x58\x01")
    with daemon.connect(b"POST /api/v1/call HTTP/1.0\r\nContent-Length: %d\r\n\r\n" % len(request) + request) as stream:
        followed = stream.recv(9999)
        wait_for(lambda: suspender.collect(5) or b"Dawdle" in daemon.fetch(path, headers=AUTHORIZED).body, "a name")
        assert b"straggler" in (anonymous := daemon.fetch(path).body) and b"Dawdle" not in anonymous
        suspender.process.kill()
        followed += stream.makefile("rb").read()
    assert b"straggler" in followed and b"Dawdle" not in followed


@needs_bpf
@pytest.mark.parametrize("manner", MANNERS)
@pytest.mark.parametrize("kind, share", [("agent", 0.99), ("stock", 0.9)])
def test_a_straggler_is_named_with_its_cause(sandbox, dotnet_version, kind, share, manner):
    sandbox.start_daemon()
    suspender = start_suspender(sandbox, manner, 5, on=dotnet_version() if kind == "stock" else None)
    suspensions = explained(suspender, follow(sandbox, suspender.pid), 100)
    named = [s for s in suspensions if (s["thread_id"], s["thread_name"]) == (suspender.straggler, "straggler")]
    assert len(named) >= share * len(suspensions)
    assert all(s["inferred"] == (kind == "stock") for s in named)
    if kind == "agent":
        assert sum("Dawdle" in s["method"] for s in named) >= 0.9 * len(named)
    # Other work on the machine can add to any thread's wait for a CPU, but to nothing else.
    typical = {part: statistics.median(s[part] for s in named) for part in MANNERS.values()}
    assert typical.pop(MANNERS[manner]) >= 0.004
    assert all(seconds < 0.002 for part, seconds in typical.items() if part != "waiting_seconds")


@needs_bpf
def test_a_slow_suspension_has_the_next_ones_explained(sandbox):
    def worst():
        return [s for s in pauses(sandbox, suspender.pid)["suspensions"] if s["thread_name"] == "straggler"]

    sandbox.start_daemon()
    suspender = start_suspender(sandbox, "blocked", 20)
    await_tracing(sandbox, suspender.pid)
    suspender.collect(1)
    assert [s["blocked_seconds"] for s in worst()] == [0]
    suspender.collect(1)
    assert max(s["blocked_seconds"] for s in worst()) >= 0.015


@needs_bpf
def test_a_suspension_in_progress_shows_as_such(sandbox):
    sandbox.start_daemon()
    suspender = start_suspender(sandbox, "blocked", 600000)
    await_tracing(sandbox, suspender.pid)
    suspender.process.send_line("1")
    stuck = wait_for(lambda: [s for s in pauses(sandbox, suspender.pid)["suspensions"]
                              if s["in_progress"] and s["thread_name"] == "straggler"], "the stuck suspension")
    assert stuck[0]["thread_id"] == suspender.straggler
    assert "IN PROGRESS" in sandbox.client("pauses", "-p", suspender.pid).stdout


@needs_bpf
def test_a_daemon_that_is_not_root_traces_a_target_in_other_namespaces(sandbox):
    capabilities = LEAST_CAPABILITIES + (",+sys_admin" if KERNEL_VERSION < (6, 6) else "")
    sandbox.dir.chmod(0o777)
    sandbox.start_daemon(wrapper=["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                                  f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"])
    suspender = start_suspender(sandbox, "blocked", 5, wrapper=["unshare", "--pid", "--mount-proc", "--fork"])
    pid = wait_for(lambda: sandbox.client_json("ps"), "the target to be found")[0]["pid"]
    late = explained(suspender, follow(sandbox, pid), 10)
    tid = max(late, key=lambda s: s["blocked_seconds"])["thread_id"]
    assert f"NSpid:\t{tid}\t{suspender.straggler}\n" in Path(f"/proc/{pid}/task/{tid}/status").read_text()


@needs_bpf
def test_a_daemon_in_a_pid_namespace_gives_that_namespaces_ids(sandbox):
    daemon = only_child(sandbox.start_daemon(wrapper=["unshare", "--pid", "--mount-proc", "--fork"]))
    suspender = start_suspender(sandbox, "blocked", 5, wrapper=["nsenter", f"--target={daemon}", "--pid", "--mount"])
    pid = wait_for(lambda: sandbox.client_json("ps"), "the target to be found")[0]["pid"]
    late = max(explained(suspender, follow(sandbox, pid), 10), key=lambda s: s["blocked_seconds"])
    assert late["thread_id"] == suspender.straggler and late["blocked_seconds"] >= 0.004


@needs_bpf
@pytest.mark.parametrize("flags", [(), ("-DFIRST_THREAD_ONLY",)], ids=["6.1", "6.8"])
def test_on_an_older_kernel_each_probe_is_a_perf_event(sandbox, flags):
    daemon = sandbox.start_daemon(env={"LD_PRELOAD": str(compile_c(sandbox, "old_kernel", "-shared", *flags))})
    suspender = start_suspender(sandbox)
    await_tracing(sandbox, suspender.pid)
    suspender.collect(10)
    assert histogram(pauses(sandbox, suspender.pid), "ebpf-suspension")["count"] >= 10
    assert sum(kind == "link" for kind, _ in bpf_objects(only_child(daemon))) >= 5


def bpf_objects(pid):
    texts = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            texts.append(path.read_text())
        except FileNotFoundError:
            pass
    return set(re.findall(r"^(link|prog|map)_id:\s+(\d+)", "".join(texts), re.M))


@needs_bpf
def test_nothing_stays_in_the_kernel(sandbox):
    def links():
        return {found for found in bpf_objects(helper) if found[0] == "link"}

    def in_kernel(objects):
        return [found for found in objects
                if sandbox.run("/usr/sbin/bpftool", found[0], "show", "id", found[1], check=False).returncode == 0]

    daemon = sandbox.start_daemon()
    helper = only_child(daemon)  # the privileged part
    assert not bpf_objects(helper)
    first = start_suspender(sandbox)
    await_tracing(sandbox, first.pid)
    of_first = links()
    assert of_first and len(in_kernel(of_first)) == len(of_first)

    follower = follow(sandbox, first.pid)
    wait_for(lambda: len(links() - of_first) == 3, "the scheduler hooks to be attached")
    follower.stop(signal.SIGINT)
    wait_for(lambda: links() == of_first, "the scheduler hooks to be detached")
    first.process.kill_group()
    wait_for(lambda: not in_kernel(of_first), "the target's links to go")

    second = start_suspender(sandbox)
    await_tracing(sandbox, second.pid)
    everything = bpf_objects(helper)
    assert {kind for kind, _ in everything} == {"link", "prog", "map"}
    daemon.stop(signal.SIGKILL)
    wait_for(lambda: not in_kernel(everything), "the daemon's programs, links and maps to go")
    second.collect(3)


def test_without_privileges_the_runtime_times_itself(sandbox):
    wrapper = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"] if os.geteuid() == 0 else []
    daemon = sandbox.start_daemon(wrapper=wrapper)
    for _ in range(2):
        suspender = start_suspender(sandbox)
        suspender.collect(5)
        report = pauses(sandbox, suspender.pid)
        assert report["suspension_source"] == "runtime" and histogram(report, "suspension")["count"] >= 5
    assert "Source: the runtime's own timers" in sandbox.client("pauses", "-p", suspender.pid).stdout
    assert daemon.error_output().count("without eBPF: it needs") == 1


def test_without_a_daemon_follow_gives_each_rounds_mean(sandbox):
    def collected_and_seen():
        suspender.collect(1)
        return followed(follower)

    suspender = start_suspender(sandbox)
    follower = sandbox.start(program("pitchpipe"), "pauses", "-p", suspender.pid, "--follow", "--format", "jsonl")
    mean = wait_for(collected_and_seen, "a round with a collection")[0]
    assert mean["reason"] == "gc" and mean["mean_of"] >= 1 and 0 < mean["suspension_seconds"] <= mean["pause_seconds"]
