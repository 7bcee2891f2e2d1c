"""What the daemon exports, judged by Debian's Prometheus."""
import gzip
import json
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import quote

import pytest

from daemon_client import JIT_TOTALS, Daemon, fetch, parse_samples, start_agent, start_worker
from harness import ROOT, compile_text, free_port, program, wait_for
from stock_dotnet import Target

AWKWARD_NAME = 'a"b\\c\n# TYPE x <b>ü\x1b[31m'


def lint(sandbox, daemon):
    result = sandbox.run("promtool", "check", "metrics", input=daemon.fetch("/metrics").body.decode(), check=False)
    return result.stdout + result.stderr


def threads_of(pid):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def start_prometheus(sandbox, daemon):
    """Returns a function that runs a query."""
    config = sandbox.dir / "prometheus.yml"
    config.write_text(json.dumps({
        "global": {"scrape_interval": "250ms", "scrape_timeout": "250ms"},
        "rule_files": [str(ROOT / "dashboards" / "rules.yml")],
        "scrape_configs": [{"job_name": "pitchpipe", "static_configs": [{"targets": [daemon.url[len("http://"):]]}]}]}))
    address = f"127.0.0.1:{free_port()}"
    sandbox.start("prometheus", f"--config.file={config}", f"--storage.tsdb.path={sandbox.dir}/tsdb",
                  f"--web.listen-address={address}").wait_for_output("Server is ready")

    def query(expression):
        answer = fetch(address, f"/api/v1/query?query={quote(expression)}").json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]
    return query


def test_prometheus_answers_for_both_runtimes_and_every_dashboard_query(sandbox, require, dotnet):
    require(shutil.which("prometheus"), "Prometheus")
    daemon = Daemon(sandbox, "--gc-events", "--interval", "0.2")
    query = start_prometheus(sandbox, daemon)
    worker, stock = start_worker(sandbox, "--code-budget", "8M"), Target.start(sandbox, dotnet)
    odd = start_agent(sandbox, AWKWARD_NAME)
    daemon.wait_for_processes(worker.pid, stock.pid, odd.pid)
    sandbox.client("pitch", "-p", worker.pid, "--all")

    for name in JIT_TOTALS:
        wait_for(lambda: {each["metric"]["runtime"] for each in query(f"{name} > 0")} == {"pitchpipe", "coreclr"}, name)
    counters = sandbox.client_json("snapshot", "-p", worker.pid)["counters"]
    for name, value in zip(JIT_TOTALS, (counters["il-bytes-jitted"], counters["methods-jitted-count"],
                                        pytest.approx(counters["time-in-jit"] / 1000))):
        wait_for(lambda: float(query(f'{name}{{pid="{worker.pid}"}}')[0]["value"][1]) == value, f"{name} to agree")
    assert query(f'pitchpipe_process_info{{pid="{odd.pid}"}}')[0]["metric"]["process"] == AWKWARD_NAME

    dashboard = json.loads((ROOT / "dashboards" / "grafana.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(expressions) > 15
    for expression in expressions:
        filled = expression.replace("$instance", ".*").replace("$process", ".*").replace("$__rate_interval", "1m")
        wait_for(lambda: query(filled), filled)
    assert query("pitchpipe_budget_yields_total"), "the rules use it, and the dashboard does not"
    assert lint(sandbox, daemon) == ""


def test_alert_rules_fire_for_trouble_only(sandbox, require):
    require(shutil.which("promtool"), "promtool")
    assert "SUCCESS" in sandbox.run("promtool", "test", "rules", ROOT / "dashboards" / "rules.test.yml").stdout


def test_formats_are_negotiated(sandbox):
    daemon = Daemon(sandbox)
    daemon.wait_for_processes(sandbox.start_runtime(program("examples/counters-only")).pid)
    plain = daemon.fetch("/metrics")
    assert plain.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert b"# TYPE example_queue_jobs_done_total counter\n" in plain.body

    packed = daemon.fetch("/metrics", headers={"Accept": "application/openmetrics-text", "Accept-Encoding": "gzip"})
    text = gzip.decompress(packed.body).decode()
    assert packed.headers["Content-Type"].startswith("application/openmetrics-text")
    assert "# TYPE example_queue_jobs_done counter\n" in text and text.endswith("\n# EOF\n")
    series = [(name, *labels.items()) for name, labels, _ in parse_samples(text)]
    assert len(series) == len(set(series))
    assert "Content-Encoding" not in daemon.fetch("/metrics", headers={"Accept-Encoding": "gzip;q=0"}).headers


def test_defaults_run_nothing_in_a_stock_runtime_and_a_session_lasts_while_a_client_asks(sandbox, dotnet):
    target = Target.start(sandbox, dotnet, *Target.IDLE, env=Target.STEADY)
    before, threads = target.totals(), threads_of(target.pid)
    daemon = Daemon(sandbox, "--interval", "0.05")
    wait_for(lambda: daemon.health("samples") > 10)
    assert daemon.metric(JIT_TOTALS[1], pid=target.pid) == before["jit_methods"] == target.totals()["jit_methods"]
    assert threads_of(target.pid) <= threads and daemon.health("sessions_started") == 0

    with daemon.connect(f"GET /api/v1/stream?pid={target.pid}&counters=Demo.Meter HTTP/1.0\r\n\r\n".encode()) as stream:
        assert any(b"needs the token" in line for line in stream.makefile("rb"))
    assert daemon.health("sessions_started") == 0

    monitor = sandbox.start(program("pitchpipe"), "monitor", "-p", target.pid,
                            "--counters", "Demo.Meter,System.Runtime")
    monitor.wait_for_output("temperature")
    wait_for(lambda: daemon.metric("dotnet_assembly_count", pid=target.pid))
    assert b"temperature" not in daemon.fetch("/metrics").body, "one user's monitor must not publish to everyone"
    monitor.stop(signal.SIGINT)
    wait_for(lambda: daemon.metric("dotnet_assembly_count", pid=target.pid) is None, "the session to end")


def test_configured_meters_and_dotnet_monitor_names(sandbox, dotnet):
    config = sandbox.dir / "pitchpiped.conf"
    config.write_text("[process Tar*]\ncounters = Demo.Meter, System.Runtime\n[http]\ndotnet-monitor-names = yes\n")
    target = Target.start(sandbox, dotnet, "gc=10", "threads=0")
    daemon = Daemon(sandbox, "--config", config)
    assert wait_for(lambda: daemon.metric("demometer_temperature_Cel")) == 21.5
    assert daemon.metric("temperature", pid=target.pid) == 21.5
    assert wait_for(lambda: daemon.metric("systemruntime_working_set_bytes")) > 10e6
    assert wait_for(lambda: daemon.metric("systemruntime_gen_0_gc_count")) > 0
    wait_for(lambda: daemon.metric("systemruntime_cpu_usage_ratio") is not None)
    assert b"# TYPE systemruntime_alloc_rate_bytes gauge" in daemon.fetch("/metrics").body
    assert "error" not in lint(sandbox, daemon)


def test_a_short_lived_runtime_on_the_reverse_port_is_resumed_and_counted(sandbox, dotnet):
    daemon = Daemon(sandbox)
    brief = compile_text("brief", "class Brief { static void Main() { System.Threading.Thread.Sleep(200); } }")
    sandbox.run(dotnet.host, brief, env={"DOTNET_DiagnosticPorts": str(sandbox.dir / "control.port")})
    wait_for(lambda: daemon.metric("pitchpipe_ended_processes_total", runtime="coreclr") == 1)
    assert daemon.metric("pitchpipe_ended_jit_compiled_methods_total", runtime="coreclr") >= 1


def test_a_stopped_agent_goes_stale_and_delays_nobody(sandbox):
    daemon = Daemon(sandbox, "--interval", "0.05")
    stopped, running = start_agent(sandbox, "stopped"), start_agent(sandbox, "running")
    daemon.wait_for_processes(stopped.pid, running.pid)
    stopped.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, stopped.pid, os.WSTOPPED)
    with daemon.connect(f"GET /api/v1/processes/{stopped.pid} HTTP/1.0\r\n\r\n".encode()) as waiting:
        assert daemon.fetch(f"/api/v1/processes/{running.pid}").json()["name"] == "running"
        wait_for(lambda: daemon.metric("pitchpipe_sample_age_seconds", pid=stopped.pid) >
                 daemon.metric("pitchpipe_sample_age_seconds", pid=running.pid) + 0.3)
        stopped.kill()
        assert waiting.makefile("rb").readline().startswith(b"HTTP/1.0 502")
    daemon.wait_for_processes(running.pid)
