"""The daemon as a service: its configuration, life cycle, privileges and systemd units."""
import configparser
import os
import re
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

from daemon_client import (AUTHORIZED, JIT_TOTALS, Daemon, fetch, parse_samples, privileged_part, start_agent,
                           write_token)
from harness import BUILD, PATIENCE, ROOT, free_port, program, wait_for
from stock_dotnet import Target

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="users, capabilities and limits need root")

CLEAN = """[daemon]
interval = 90s
gc-events = yes
[watch]
exclude = a*, unit:b.service
[process Shop *]
counters = System.Runtime[a,b],Other
[otlp]
queue-size = 2097152
"""


def check(sandbox, content):
    config = sandbox.dir / "test.conf"
    config.write_bytes(content.encode() if isinstance(content, str) else content)
    return sandbox.run(program("pitchpiped"), "--check-config", "--config", config, check=False)


def test_a_file_as_people_save_and_type_it_means_the_same(sandbox):
    expected = check(sandbox, CLEAN).stdout
    assert "interval = 90s\n" in expected and "[process Shop *]\ncounters = System.Runtime[a,b],Other\n" in expected
    variants = ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.rstrip(), CLEAN.replace("\n", " \t\n\n   "),
                CLEAN.replace(" = ", "="), CLEAN.replace(" = ", "\u00a0=\u00a0"), CLEAN.replace("\n", " # why\n"),
                CLEAN.replace("[daemon]", "[ Daemon ]").replace("gc-events", "GC_Events"), expected,
                CLEAN.replace("a*, unit", '"a*"\nexclude = unit'),
                *(CLEAN.replace("90s", each) for each in ("90", "1.5 min", "1m30s", "90000ms", "00:01:30", '"90 s"')),
                *(CLEAN.replace("yes", each) for each in ("True", "ON", "1")),
                *(CLEAN.replace("2097152", each) for each in ("2M", "2 MiB", "2mb", "2048K"))]
    for variant in variants:
        result = check(sandbox, variant)
        assert result.stdout == expected, f"{variant!r}: {result.stderr}"
    sample = (ROOT / "daemon" / "pitchpiped.conf").read_text()
    assert check(sandbox, re.sub(r"^#(?! |t)", "", sample, flags=re.M).replace("admin-group", "#")).returncode == 0


def test_a_bad_file_names_its_line_and_the_cause(sandbox):
    for content, message in (
            (CLEAN.replace("90s", "1,5"), ":2: interval is '1,5'"),
            (CLEAN.replace("90s", "01:30"), ":2: interval is '01:30'"),
            (CLEAN.replace("90s", "0"), ":2: interval is '0'"),
            (CLEAN.replace("yes", "maybe"), ":3: gc-events is 'maybe'"),
            (CLEAN.replace("gc-events", "gc-evnets"), ":3: there is no setting 'gc-evnets'"),
            (CLEAN.replace("gc-events = yes", "interval = 5"), ":3: interval is already set on line 2"),
            (CLEAN.replace("gc-events = yes", "listen = :1"), ":3: listen belongs in [http]"),
            (CLEAN.replace("[watch]", "[watch"), ":4: expected [section]"),
            (CLEAN.replace("[a,b]", "[a,b"), ":7: counters: "),
            (CLEAN + "endpoint = localhost:4318\n", ":10: endpoint: "),
            (CLEAN + "headers = " + "x" * 9000, ":10: the line is longer"),
            (CLEAN.encode("utf-16"), ":1: the file is not UTF-8"),
            (CLEAN.replace("a*", "Café").encode("cp1252"), ":5: 'Caf\ufffd' is not UTF-8"),
            (CLEAN.replace("\n", "\r"), ":1: lines end with a lone carriage return"),
            ("[http]\ntls-key = key.pem", "go together"),
            ("[http]\ntoken-file = absent", "absent: No such file"),
            ("[http]\ntoken-file = /dev/null", "expected one word")):
        result = check(sandbox, content)
        assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1, result.stderr


def test_every_option_and_setting_is_documented(sandbox):
    manual = (ROOT / "daemon" / "pitchpiped.8").read_text().replace("\\-", "-")
    options = re.findall(r"--[a-z-]+", sandbox.run(program("pitchpiped"), "--help").stdout)
    assert len(options) > 10 and [each for each in options if each not in manual] == []
    keys = re.findall(r'\{"[a-z]+", "([a-z-]+)", [A-Z]+,', (ROOT / "daemon" / "setting_table.c").read_text())
    page = (ROOT / "docs" / "configuration.md").read_text()
    assert len(keys) > 30 and [key for key in keys if f"`{key}`" not in page or key not in manual] == []


def test_reload_keeps_unchanged_sessions_and_survives_a_bad_file(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, "threads=0")
    other, config, token = start_agent(sandbox, "other"), sandbox.dir / "pitchpiped.conf", write_token(sandbox)
    rule = "[process Target]\ngc-events = yes\n"
    config.write_text(rule)
    daemon = Daemon(sandbox, "--config", config)
    daemon.wait_for_processes(target.pid, other.pid)
    wait_for(lambda: daemon.health("events"))

    config.write_text(f"[watch]\nexclude = oth*\n{rule}[http]\ntoken-file = {token}\n")
    assert daemon.reload()
    daemon.wait_for_processes(target.pid)
    assert daemon.fetch(f"/api/v1/processes/{target.pid}/pitch", "POST", AUTHORIZED).status == 422

    config.write_text("[daemon]\n\ninterval = soon\n")
    assert not daemon.reload() and f"{config}:3: interval is 'soon'" in daemon.process.error_output()
    assert daemon.pids() == {target.pid}

    config.write_text(rule)
    assert daemon.reload()
    daemon.wait_for_processes(target.pid, other.pid)
    assert daemon.fetch(f"/api/v1/processes/{target.pid}/pitch", "POST", AUTHORIZED).status == 403
    assert daemon.health("sessions_started") == 1


def test_a_killed_daemon_is_replaced_and_a_live_one_is_not(sandbox):
    example = sandbox.start_runtime(program("examples/counters-only"))
    first = Daemon(sandbox, "--interval", "0.05")
    done = wait_for(lambda: first.metric("example_queue_jobs_done_total"))
    second = sandbox.run(program("pitchpiped"), "--listen", "off", check=False)
    assert second.returncode == 1 and "another daemon is listening" in second.stderr

    first.process.kill_group()
    third = Daemon(sandbox)
    assert wait_for(lambda: third.metric("example_queue_jobs_done_total")) >= done and example.poll() is None
    assert third.process.stop() == 0 and not list(sandbox.dir.glob("control.*"))

    sandbox.socket.write_text("precious")
    assert "is not a socket" in sandbox.run(program("pitchpiped"), "--listen", "off", check=False).stderr
    assert sandbox.socket.read_text() == "precious"


def test_the_daemon_fails_when_its_privileged_part_ends(sandbox):
    daemon = Daemon(sandbox)
    daemon.process.wait_for_output("is ready")
    os.kill(privileged_part(daemon.process), signal.SIGKILL)
    assert daemon.process.wait(PATIENCE) == 1 and "privileged part has ended" in daemon.process.error_output()


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


@as_root
def test_started_as_root_it_serves_as_someone_else_with_no_capabilities(sandbox):
    daemon = Daemon(sandbox)
    assert daemon.fetch("/healthz").body == b"ok\n"
    status = status_of(daemon.process.pid)
    assert "0" not in status["Uid"].split() and int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"


@as_root
def test_with_the_units_capabilities_and_protocols_it_watches_other_users(sandbox, dotnet):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(ROOT / "systemd" / "pitchpiped.service.in")
    assert unit["Service"]["AmbientCapabilities"] == unit["Service"]["CapabilityBoundingSet"]
    names = ",".join("+" + name[4:].lower() for name in unit["Service"]["AmbientCapabilities"].split())
    names = names.replace("+bpf", "+cap_39").replace("+perfmon", "+cap_38")
    stock = Target.start(sandbox, dotnet, *Target.IDLE, env=Target.STEADY)
    sandbox.dir.chmod(0o1777)
    agent = start_agent(sandbox, "alice", 61001)

    url = f"127.0.0.1:{free_port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, socket.socket(socket.AF_UNIX) as control:
        manager.bind(str(sandbox.dir / "notify"))
        (sandbox.dir / "notify").chmod(0o666)
        manager.settimeout(PATIENCE)
        control.bind(str(sandbox.socket))
        control.listen()
        daemon = sandbox.start(
            "sh", "-c", 'LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh",
            "setpriv", "--reuid=61000", "--regid=61000", "--clear-groups", "--no-new-privs",
            f"--bounding-set=-all,{names}", f"--inh-caps=-all,{names}", f"--ambient-caps={names}",
            shutil.copy(program("pitchpiped"), sandbox.dir), "--listen", url, stdin=control,
            env={"LISTEN_FDS": "1", "NOTIFY_SOCKET": str(sandbox.dir / "notify"), "WATCHDOG_USEC": "300000"})
        assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]

    assert int(status_of(daemon.pid)["CapPrm"], 16) == int(status_of(daemon.pid)["CapAmb"], 16) == 0
    assert bin(int(status_of(privileged_part(daemon))["CapEff"], 16)).count("1") == names.count("+")
    wait_for(lambda: {each["pid"]: each["totals_source"] for each in sandbox.client_json("ps")} ==
             {stock.pid: "memory", agent.pid: "agent"})
    methods = stock.totals()["jit_methods"]
    wait_for(lambda: [value for name, _, value in parse_samples(fetch(url, "/metrics").body.decode())
                      if name == JIT_TOTALS[1]] == [methods], "the next sample")
    assert daemon.stop() == 0 and sandbox.socket.exists(), "the socket is systemd's"


def test_a_passed_socket_that_it_cannot_serve_is_an_error(sandbox):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as datagrams:
        daemon = sandbox.start("sh", "-c", 'LISTEN_PID=$$ exec "$0" --listen off 3<&0', program("pitchpiped"),
                               stdin=datagrams, env={"LISTEN_FDS": "1"})
    assert daemon.wait(PATIENCE) == 1 and "one ListenStream= with a path" in daemon.error_output()


def test_systemd_accepts_the_units(sandbox, require):
    require(shutil.which("systemd-analyze"), "systemd")
    service = sandbox.dir / "pitchpiped.service"
    service.write_text((ROOT / "systemd" / "pitchpiped.service.in").read_text().replace("@bindir@", str(BUILD)))
    result = sandbox.run("systemd-analyze", "verify", "--man=no", service,
                         shutil.copy(ROOT / "systemd" / "pitchpiped.socket", sandbox.dir))
    assert "pitchpiped" not in result.stdout + result.stderr


def test_running_out_of_descriptors_passes(sandbox):
    daemon = Daemon(sandbox, *["--user", "root"] * (os.geteuid() == 0))  # Only its own user may set its limits.
    daemon.process.wait_for_output("is ready")
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    began = time.monotonic()
    with daemon.connect(b"GET /healthz HTTP/1.0\r\n\r\n") as waiting:
        daemon.process.wait_for_output("Too many open files")
        agent = start_agent(sandbox, "late")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
        assert b" 200 " in waiting.recv(99)
    daemon.wait_for_processes(agent.pid)
    assert daemon.health("accept_failures") <= 2 + 20 * (time.monotonic() - began), "it must rest rather than spin"


@as_root
def test_from_a_container_with_the_hosts_pids_it_watches_the_host(sandbox):
    """The container has mounts, a network and a host name of its own, and none of the targets' folder."""
    hidden = sandbox.dir / "hidden"
    hidden.mkdir()
    host = sandbox.start("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", """
        TMPDIR=$1 "$2" &
        unshare --mount --net --uts --ipc sh -c 'mount -t tmpfs none "$1" && exec "$2" --listen off' sh "$1" "$3"
        """, "sh", hidden, program("examples/counters-only"), program("pitchpiped"), env={"PITCHPIPE_SCAN_DIR": ""})
    host.wait_for_output("is ready")
    wait_for(lambda: [(each["name"], each["totals_source"]) for each in sandbox.client_json("ps")] ==
             [("counters-only", "agent")])
