"""libpitchpipe as C hosts use it. The scenarios and their checks are in tests/hosts/embedding.c."""
import re
import urllib.request

import pytest

from agent_client import Agent
from harness import BUILD, ROOT, compile_cs, program, wait_for


def scenario(name):
    return program("tests/embedding"), name, compile_cs(ROOT / "tests/hosts/Hosted.cs")


@pytest.mark.parametrize("name", ["values", "from_memory", "errors", "outlives_the_program", "settings",
                                  "missing_class_library", "pitching", "chains_handlers", "forks",
                                  "forks_while_settings_change", "leaves_idle_threads_alone"])
def test_scenario_passes_in_silence(sandbox, name):
    result = sandbox.run(*scenario(name))
    assert (result.stdout, result.stderr) == ("", "")
    assert not list(sandbox.dir.glob("dotnet-diagnostic-*"))


def test_api_snapshot_and_metrics_agree(sandbox):
    host = sandbox.start(*scenario("statistics"))
    host.wait_for_output("\n")
    methods, il_bytes, ticks = map(int, host.output().split())
    counters = sandbox.client_json("snapshot", "-p", host.pid)["counters"]
    assert (counters["methods-jitted-count"], counters["il-bytes-jitted"]) == (methods, il_bytes)
    assert counters["time-in-jit"] == pytest.approx(ticks / 1e4)

    def scrape():
        text = urllib.request.urlopen(sandbox.url + "/metrics").read().decode()
        return {name: float(value) for name, value in re.findall(r"^dotnet_jit_(\w+)_total\{.*\} (\S+)$", text, re.M)}
    sandbox.start_daemon()
    assert wait_for(scrape, "a sample") == {"compiled_methods": methods, "compiled_il_size_bytes": il_bytes,
                                            "compilation_time_seconds": pytest.approx(ticks / 1e7)}


def test_the_largest_set_of_host_counters_fits_a_sample(sandbox):
    counters = Agent(sandbox, sandbox.start(*scenario("host_counters"))).counters()
    assert (counters["total"], counters[f"{127:063}"]) == (200000, 127)


def test_plugin_host_example(sandbox):
    plugin = compile_cs(ROOT / "examples/Plugin.cs", ["-target:library"])
    output = sandbox.run(program("examples/plugin-host"), plugin).stdout
    assert re.fullmatch(r"plugin says: greeting world\nHello, world!\n"
                        r"the plugin failed, and the host goes on: System.ArgumentException: nobody to greet\n.*"
                        r"compiled [1-9].*pitched [1-9].*plugin says: greeting again\nHello, again!\n", output, re.S)


def test_library_exports_the_header_and_nothing_else(sandbox):
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "agent/pitchpipe.h").read_text(), flags=re.S)
    declared = {f"{name}@@PITCHPIPE_0.1" for name in re.findall(r"\b(pitchpipe_\w+)\(", header)}
    symbols = sandbox.run("nm", "-D", "--defined-only", "-j", BUILD / ".libs/libpitchpipe.so").stdout.split()
    assert set(symbols) - {"PITCHPIPE_0.1"} == declared


def test_a_host_builds_with_pkg_config(sandbox):
    stage = sandbox.dir / "stage"
    sandbox.run("make", "-C", BUILD, "-o", "Makefile", "-o", "libpitchpipe.la", f"DESTDIR={stage}",
                "install-libLTLIBRARIES", "install-includeHEADERS", "install-pkgconfigDATA")
    description = next(stage.rglob("pitchpipe.pc"))
    env = {"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(stage),
           "LD_LIBRARY_PATH": str(description.parent.parent)}
    flags = sandbox.run("pkg-config", "--cflags", "--libs", "pitchpipe", env=env).stdout.split()
    sandbox.run("cc", "-o", "host", ROOT / "examples/counters-only.c", *flags)
    assert sandbox.run("./host", 0, env=env).stderr == ""
