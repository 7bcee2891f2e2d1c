"""pitchpipe-run: its command line, the ways in which it ends, and the commands about compiled code."""
import json
import os
import re
import shutil
import signal
import struct

import pytest

import agent_client as ipc
from agent_client import Agent, Puppet, puppet
from harness import PATIENCE, compile_text, program, wait_for


def test_arguments_after_the_program_are_its_own(sandbox):
    result = sandbox.run_managed("--code-budget=1M", "--no-pgo", puppet(), "--help", "é x", "")
    assert (result.stdout, result.stderr) == ("ready [--help|é x|]\n", "")


def test_help_lists_every_flag(sandbox):
    flags = set(re.findall(r"^  --(\S+)", sandbox.run_managed("--help").stdout, re.M))
    assert flags >= {"code-budget", "pitch-overhead", "pitch-stress", "tier", "no-pgo", "profile-in", "profile-out",
                     "stats", "heap-limit", "class-library", "diagnostics", "jitdump"}


def test_each_mistake_gets_one_line_that_names_it(sandbox):
    good = puppet()
    (sandbox.dir / "cut.exe").write_bytes(good.read_bytes()[:700])
    (sandbox.dir / "empty.exe").touch()
    (sandbox.dir / "text.exe").write_text("hello\n" * 100)
    (sandbox.dir / "folder.exe").mkdir()
    os.mkfifo(sandbox.dir / "fifo.exe")
    shutil.copy("/bin/true", sandbox.dir / "native.exe")
    library = compile_text("Library", "class C {}", ["-target:library"])
    mistakes = [([f"{name}.exe"], f"{name}.exe", 1)
                for name in ("missing", "cut", "empty", "text", "folder", "fifo", "native")]
    mistakes += [([library], "entry point", 1), (["--stats", "no/s.json", good], "no/s.json", 1),
                 (["--class-library", "nowhere", good], "nowhere", 1), (["--jitdump", "nowhere", good], "nowhere", 1),
                 ([], "no program", 2), (["--frob", good], "--frob", 2), (["--pitch", good], "ambiguous", 2),
                 (["--tier"], "--tier", 2), (["--code-budget", "lots", good], "'lots'", 2)]
    for arguments, cause, code in mistakes:
        result = sandbox.run_managed(*arguments, check=False)
        assert re.fullmatch(f"pitchpipe-run: .*{cause}.*\n", result.stderr), arguments
        assert (result.returncode, result.stdout) == (code, ""), arguments
    assert not list(sandbox.dir.glob("dotnet-diagnostic-*"))


def test_stats_never_replace_an_assembly(sandbox):
    """As when FILE is left out, and the program is taken for it."""
    first, second = (shutil.copy(puppet(), sandbox.dir / name) for name in ("a.exe", "b.exe"))
    assert "a.exe" in sandbox.run_managed("--stats", first, second, check=False).stderr
    assert first.read_bytes() == puppet().read_bytes()


def test_flag_overrides_variable(sandbox):
    for flags, budget in ([], 1 << 20), (["--code-budget", "2M"], 2 << 20):
        sandbox.run_managed(*flags, "--stats", "s.json", puppet(), env={"PITCHPIPE_CODE_BUDGET": "1M"})
        assert json.loads((sandbox.dir / "s.json").read_text())["counters"]["code-budget"] == budget


TRACE = r"Unhandled exception. System.InvalidOperationException: on purpose\n +at Puppet.Fail.*"
ENDINGS = {"return": (3, ""), "exit": (4, ""), "throw": (1, TRACE + "Puppet.Main.*"), "thread": (1, TRACE),
           "overflow": (134, r"pitchpipe-run: [^\n]*[Ss]tack overflow.*"),
           "SIGTERM": (-signal.SIGTERM, ""), "SIGHUP": (-signal.SIGHUP, "")}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_ending_gives_a_last_sample_and_stats_and_removes_the_socket(sandbox, ending):
    # In one tier, since the optimizer could finish a method between the two readings.
    agent = Puppet(sandbox, "--stats", "s.json", "--tier=baseline")
    stream = agent.subscribe(3600_000)
    stream.read("Sample")
    if ending.startswith("SIG"):
        agent.process.send_signal(signal.Signals[ending])
    else:
        agent.process.send_line(ending)
    code, complaint = ENDINGS[ending]
    assert agent.process.wait(PATIENCE) == code
    assert re.fullmatch(complaint, agent.process.error_output(), re.S)
    last, = stream.read_all("Sample")
    stats = json.loads((sandbox.dir / "s.json").read_text())
    assert (stats["pid"], stats["name"], stats["runtime"]) == (agent.process.pid, "Puppet", "pitchpipe")
    final = {counter.name: counter.value for counter in last.counters}
    assert last.last and final["il-bytes-jitted"] == stats["counters"]["il-bytes-jitted"] > 0
    assert not agent.path.exists()


def test_jit_report_matches_the_stats(sandbox):
    report = sandbox.run_managed("--jit-report", "--stats", "s.json", puppet()).stderr
    counters = json.loads((sandbox.dir / "s.json").read_text())["counters"]
    methods, il, native, ratio, total, compiler, runtime = map(float, re.findall(r"[\d.]+", report)[:7])
    assert [methods, il, native] == [counters[name]
                                     for name in ("methods-jitted-count", "il-bytes-jitted", "native-bytes-jitted")]
    assert ratio == pytest.approx(native / il, abs=0.01)
    assert compiler > 0 and runtime > 0 and compiler + runtime == pytest.approx(total, abs=0.002)


def test_name_is_the_assemblys_and_not_the_files(sandbox):
    renamed = shutil.copy(puppet(), sandbox.dir / "renamed.exe")
    description = Agent(sandbox, sandbox.start_managed(renamed)).request(ipc.DESCRIBE).read("Description")
    assert (description.name, description.has_runtime) == ("Puppet", True)


def test_runs_without_a_socket(sandbox):
    missing = {"TMPDIR": str(sandbox.dir / "missing")}
    result = sandbox.run_managed(puppet(), env=missing)
    assert result.stdout == "ready []\n" and "cannot create the diagnostics socket" in result.stderr
    assert sandbox.run_managed("--diagnostics=off", puppet(), env=missing).stderr == ""
    assert sandbox.run_managed(puppet(), env={**missing, "DOTNET_EnableDiagnostics": "0"}).stderr == ""


def test_runs_with_its_standard_streams_closed(sandbox):
    sandbox.run("sh", "-c", '"$0" --stats s.json "$1" <&- >&- 2>&-', program("pitchpipe-run"), puppet())
    assert json.loads((sandbox.dir / "s.json").read_text())["name"] == "Puppet"


def methods_of(agent):
    chunks = agent.request(ipc.LIST_METHODS).read_all("MethodChunk")
    assert [chunk.last for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    return {method.name: method for chunk in chunks for method in chunk.methods}


def test_pitch_shows_in_the_report_the_list_and_the_histograms(sandbox):
    agent = Puppet(sandbox)
    agent.order("once")
    once = methods_of(agent)["Puppet.Once (System.Int32)"]
    assert (once.state, once.tier, once.il_bytes, once.pitch_count) == ("live", "baseline", 4, 0)
    report = agent.pitch(all=True)
    assert report.methods_pitched > 0 and report.kept_on_stack > 0 and not report.unresponsive_thread
    once = methods_of(agent)[once.name]
    assert (once.state, once.pitch_count) == ("pitched", 1)
    counters = agent.counters()
    assert (counters["code-bytes-pitched"], counters["code-bytes-live"]) == (report.bytes_pitched, report.live_bytes)
    agent.order("collect")
    histograms = agent.subscribe(0).read("Sample").histograms
    assert {(each.name, each.reason) for each in histograms if sum(each.buckets) == each.count > 0} == {
        (name, reason) for name in ("suspension", "pause") for reason in ("pitch", "gc")}
    assert agent.counters()["gen-2-gc-count"] > counters["gen-2-gc-count"]


def test_a_long_list_of_methods_comes_whole(sandbox):
    names = [f"M{i:0100}" for i in range(1500)]
    text = ("class Many { static void Main() {" + "".join(f"{name}();" for name in names)
            + 'System.Console.WriteLine("ready"); System.Console.ReadLine(); }'
            + "".join(f"static void {name}() {{}}" for name in names) + "}")
    process = sandbox.start_managed("--tier", "baseline", compile_text("Many", text))
    process.wait_for_output("ready")
    assert methods_of(Agent(sandbox, process)).keys() >= {f"Many.{name} ()" for name in names}


def test_a_snapshot_and_the_stats_file_name_the_same_counters(sandbox):
    process = sandbox.start_managed("--stats", "stats.json", puppet())
    process.wait_for_output("ready")
    snapshot = sandbox.client_json("snapshot", "-p", process.pid)
    process.stop()
    assert snapshot["counters"].keys() == json.loads((sandbox.dir / "stats.json").read_text())["counters"].keys()


def test_an_overlong_method_name_is_cut_between_characters(sandbox):
    word = "Ж" * 400
    text = (f"class {word} {{ static void a{word}() {{}} static void ab{word}() {{}} static void Main() {{"
            f'a{word}(); ab{word}(); System.Console.WriteLine("ready"); System.Console.ReadLine(); }} }}')
    process = sandbox.start_managed("--tier", "baseline", compile_text("Long", text))
    process.wait_for_output("ready")
    names = [method["name"] for method in sandbox.client_json("methods", "-p", process.pid)]
    assert sum(name.startswith(f"{word}.a") and name.endswith("Ж") for name in names) == 2


def test_a_slow_pitch_delays_neither_other_clients_nor_the_exit(sandbox):
    agent = Puppet(sandbox, "--pitch-window", "10s")
    waiting = agent.request(ipc.PITCH)
    agent.request(ipc.PITCH).close()
    assert agent.counters()["methods-pitched-count"] == 0
    agent.process.send_line("return")
    with pytest.raises(ipc.Refusal, match="the process is ending"):
        waiting.reply()
    assert agent.process.wait(PATIENCE) == 3


def test_budget_changes_while_it_runs(sandbox):
    agent = Puppet(sandbox, "--code-budget", "8M", "--pitch-overhead", "100")
    report = agent.request(ipc.BUDGET).read("BudgetReport")
    assert report.bytes == 8 << 20
    changed = agent.request(ipc.BUDGET, "BudgetRequest", change=True, bytes=4096).read("BudgetReport")
    assert (changed.previous_bytes, changed.bytes) == (8 << 20, 4096)
    wait_for(lambda: agent.counters()["code-bytes-live"] < report.live_bytes, "code to go")


def read_jitdump(path):
    """The address, name and code of each load."""
    data = path.read_bytes()
    magic, _, offset, _, _, pid = struct.unpack_from("<6I", data)
    assert (magic, path.name) == (0x4A695444, f"jit-{pid}.dump")
    while offset < len(data):
        _, size, _, _, _, _, address, _, _ = struct.unpack_from("<IIQIIQQQQ", data, offset)
        yield (address, *data[offset + 56:offset + size].split(b"\0", 1))
        offset += size


def test_jitdump_has_a_record_for_each_compilation(sandbox):
    agent = Puppet(sandbox, "--jitdump", sandbox.dir)
    agent.order("once")
    agent.pitch(all=True)
    agent.order("once")
    pid = agent.process.pid
    loads = read_jitdump(sandbox.dir / f"jit-{pid}.dump")
    _, (address, _, code) = [load for load in loads if load[1].startswith(b"Puppet.Once")]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        assert memory.read(len(code)) == code != b""


def test_perf_names_each_method_that_held_an_address(sandbox):
    home = {"HOME": str(sandbox.dir)}  # perf keeps a cache there.
    record = ("perf", "record", "-q", "-N", "-k", "mono", "-e", "cpu-clock:u", "-o", "perf.data")
    if not shutil.which("perf") or sandbox.run(*record, "true", env=home, check=False).returncode:
        pytest.skip("perf is not installed, or may not record here")
    perf = sandbox.start(*record, program("pitchpipe-run"), "--tier", "baseline", "--jitdump", ".", puppet(), env=home)
    perf.wait_for_output("ready")
    for order in ("first", "second"):
        perf.send_line(order)
        perf.wait_for_output(f"done {order}")
        sandbox.client("pitch", "-n", "Puppet", "--all")
    perf.send_line("return")
    perf.wait(PATIENCE)
    sandbox.run("perf", "inject", "--jit", "-i", "perf.data", "-o", "jit.data", env=home)
    script = sandbox.run("perf", "script", "-i", "jit.data", "-F", "ip,sym", env=home).stdout
    samples = re.findall(r"([0-9a-f]+) Puppet\.(First|Second)", script)
    names = [name for _, name in samples]
    assert names == sorted(names) and set(names) == {"First", "Second"}
    sampled = int(samples[-1][0], 16)
    tenants = {name for address, name, code in read_jitdump(next(sandbox.dir.glob("jit-*.dump")))
               if address <= sampled < address + len(code)}
    assert len(tenants) > 1, "the test needs an address that was used twice"
