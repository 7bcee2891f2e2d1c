"""Pitching in real programs, and the effect of each of its settings."""
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

import churn
from agent_client import PITCH, Agent
from harness import BUILD, ROOT, compile_cs, phases, wait_for

STRICT = ("--code-budget", "64K", "--pitch-overhead", "100")


def run_phases(sandbox, *flags, threads=1):
    """Its counters at exit. The program itself fails if a round gives another result."""
    result = sandbox.run_managed("--tier", "baseline", *flags, "--stats", "s.json", phases(500), threads, 600)
    return {**json.loads((sandbox.dir / "s.json").read_text())["counters"], "output": result.stdout}


def start_churn(sandbox, *flags, env=None):
    process = sandbox.start_managed("--tier", "baseline", *flags, churn.assembly(), env=env)
    churn.ask(process, "make 0 300")
    return process


def counters(sandbox, process):
    return sandbox.client_json("snapshot", "-p", process.pid)["counters"]


def log_lines(sandbox, verb):
    return [line.split() for line in (sandbox.dir / "log").read_text().splitlines() if line.startswith(verb + " ")]


def test_with_no_budget_nothing_is_pitched(sandbox):
    assert run_phases(sandbox)["pitch-cycles-count"] == 0


@pytest.mark.parametrize("threads", [1, 4])
def test_a_strict_budget_holds_and_changes_no_result(sandbox, threads):
    free, held = run_phases(sandbox, threads=threads), run_phases(sandbox, *STRICT, threads=threads)
    assert held["output"] == free["output"]
    assert held["code-bytes-live"] <= 64 << 10 < free["code-bytes-live"] / 4
    assert held["methods-rejitted-count"] > 0 == held["budget-yields-count"]


def test_the_budget_yields_to_the_overhead_cap(sandbox):
    process = start_churn(sandbox, "--code-budget", "16K", "--pitch-overhead", "0")
    wait_for(lambda: counters(sandbox, process)["budget-yields-count"], "the budget to yield")
    assert counters(sandbox, process)["code-bytes-live"] > 16 << 10


def test_wholesale_pitching_recompiles_more(sandbox):
    roomy = ("--code-budget", "256K", "--pitch-overhead", "100")
    coldest, wholesale = run_phases(sandbox, *roomy), run_phases(sandbox, *roomy, "--pitch-wholesale")
    assert wholesale["methods-pitched-count"] / wholesale["pitch-cycles-count"] > 2 * (
        coldest["methods-pitched-count"] / coldest["pitch-cycles-count"])


def test_the_interval_spaces_cycles(sandbox):
    assert run_phases(sandbox, *STRICT, "--pitch-interval", "1000s")["pitch-cycles-count"] == 1


def test_the_log_and_the_least_size(sandbox):
    stats = run_phases(sandbox, *STRICT, "--pitch-min-size", "400", "--pitch-log", "log")
    pitches = log_lines(sandbox, "pitch")
    assert len(log_lines(sandbox, "candidate")) >= len(pitches) == stats["methods-pitched-count"] > 0
    assert len(log_lines(sandbox, "cycle")) == stats["pitch-cycles-count"]
    assert min(int(words[2].removeprefix("bytes=")) for words in pitches) >= 400
    assert any(re.fullmatch(r"C\d+\.M\d+", words[4]) for words in pitches)


def test_pitches_can_be_bisected(sandbox):
    stats = run_phases(sandbox, *STRICT, "--pitch-first", "20", "--pitch-last", "24", "--pitch-log", "log")
    assert [int(words[1]) for words in log_lines(sandbox, "pitch")] == [20, 21, 22, 23, 24]
    assert stats["methods-pitched-count"] == 5


def test_what_is_called_during_the_window_stays(sandbox):
    process = sandbox.start_managed("--tier", "baseline", "--pitch-window", "1s", phases(500), 1, "600s")
    wait_for(lambda: counters(sandbox, process)["methods-jitted-count"] > 500, "the start-up to end")
    report = sandbox.client_json("pitch", "-p", process.pid)
    assert report["methods_pitched"] >= 350 and report["kept_recently_used"] >= 10


@pytest.mark.parametrize("second", [{}, {"dry_run": True}, {"dry_run": True, "all": True}], ids=str)
def test_a_dry_run_and_another_request_do_not_disturb_each_other(sandbox, second):
    agent = Agent(sandbox, start_churn(sandbox, "--pitch-window", "50ms"))
    asked = [agent.request(PITCH, "PitchRequest", dry_run=True)]
    time.sleep(0.02)
    asked.append(agent.request(PITCH, "PitchRequest", **second))
    dry, other = (connection.read("PitchReport").methods_pitched for connection in asked)
    assert other > 300
    assert dry > 300 or not second  # On a busy machine the real one may come first.


def test_a_cycle_gives_pages_back_while_four_threads_run(sandbox):
    process = sandbox.start_managed(phases(500), 4, "2s")
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 4, "the threads to start")
    live, resident = counters(sandbox, process)["code-bytes-live"], churn.code_bytes(process.pid)
    first = sandbox.client_json("pitch", "-p", process.pid, "--all")
    assert first["bytes_pitched"] >= 0.6 * live and first["bytes_returned"] >= 0.4 * resident
    assert process.wait(60) == 0


def test_memory_pressure_starts_a_cycle(sandbox):
    pressure = sandbox.dir / "pressure"
    os.mkfifo(pressure)
    process = start_churn(sandbox, "--pitch-on-pressure", env={"MEMORY_PRESSURE_WATCH": str(pressure)})
    before, result = churn.code_bytes(process.pid), churn.ask(process, "call")
    assert counters(sandbox, process)["pitch-cycles-count"] == 0
    pressure.write_text("now")
    wait_for(lambda: churn.code_bytes(process.pid) < before / 2, "pages to go back")
    assert churn.ask(process, "call") == result


def test_an_ordinary_file_is_not_taken_for_a_source_of_pressure(sandbox):
    (sandbox.dir / "notes").write_text("keep")
    result = sandbox.run_managed("--pitch-on-pressure", churn.assembly(), check=False,
                                 env={"MEMORY_PRESSURE_WATCH": "notes"})
    assert result.returncode and "cannot watch notes" in result.stderr
    assert (sandbox.dir / "notes").read_text() == "keep"


def test_a_thread_that_blocks_the_signal_is_named(sandbox):
    process = start_churn(sandbox, "--pitch-timeout", "50", "--pitch-log", "log")
    deaf = churn.ask(process, "deafen")
    result = sandbox.client("pitch", "-p", process.pid, "--all", check=False)
    churn.ask(process, "hear")
    assert deaf in result.stdout + result.stderr
    assert log_lines(sandbox, "cycle")[0][-1] == f"unresponsive_thread={deaf}"
    assert counters(sandbox, process)["methods-pitched-count"] == 0


def test_only_the_chosen_signals_are_taken(sandbox):
    process = start_churn(sandbox, "--suspend-signal", "50", "--restart-signal", "51")
    churn.ask(process, "spin 1")
    churn.ask(process, "collect 2")
    caught = int(re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1], 16)
    assert [number for number in (24, 30, *range(34, 65)) if caught >> (number - 1) & 1] == [50, 51]
    refused = sandbox.run_managed("--suspend-signal", "9", churn.assembly(), check=False)
    assert refused.returncode and "signal 9" in refused.stderr


def test_stress_pitches_with_no_budget(sandbox):
    process = start_churn(sandbox, "--pitch-stress")
    result = churn.ask(process, "call")
    wait_for(lambda: counters(sandbox, process)["methods-pitched-count"] > 600, "cycles")
    assert churn.ask(process, "call") == result


def test_the_code_of_collected_dynamic_methods_goes_by_itself(sandbox):
    process = start_churn(sandbox)
    churn.ask(process, "make 20000 200")
    result = churn.ask(process, "call")

    def is_compact():
        now = counters(sandbox, process)
        return now["code-bytes-live"] < now["native-bytes-jitted"] / 4 and (
            churn.code_bytes(process.pid) < 2 * now["code-bytes-live"])
    wait_for(is_compact, "dead code to go")
    assert counters(sandbox, process)["pitch-cycles-count"] == 0
    assert churn.ask(process, "call") == result


def test_jit_info_counts_a_dynamic_method_for_its_own_thread(sandbox):
    library = BUILD / "System.Runtime.JitInfo.dll"
    shutil.copy(library, sandbox.dir)
    shutil.copy(compile_cs(ROOT / "tests" / "hosts" / "CountsItself.cs", [f"-r:{library}"]), sandbox.dir)
    assert sandbox.run_managed("--tier", "baseline", "CountsItself.exe").stdout == (
        "49\nprocess 1 5 True\nown 1 5 True\nother 0 0 False\n")
