"""Methods climb the tiers as they get hot, and what a pitch does to their tier."""
import pytest

from harness import compile_text, wait_for

PROGRAM = """
using System;
using System.Runtime.CompilerServices;
interface IStep { int Next(int x); }
class Doubler : IStep { public int Next(int x) { return x * 2 + 1; } }
static class Climb
{
    static IStep step = new Doubler();
    [MethodImpl(MethodImplOptions.NoInlining)] static int Call(int x) { return step.Next(x); }
    static int Loop(int turns) { int x = 0; while (turns-- > 0) x += turns; return x; }
    static int Huge(int x) { %s return x; }
    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;) {
            string[] words = line.Split(' ');
            int count = int.Parse(words[1]);
            if (words[0] == "Loop") Loop(count);
            for (int i = 0; words[0] == "Call" && i < count; i++) Call(i);
            for (int i = 0; words[0] == "Huge" && i < count; i++) Huge(i);
            Console.WriteLine("done " + line);
        }
    }
}""" % ("x = x * 31 + 1000;" * 2000)


class Climber:
    def __init__(self, sandbox, *flags):
        self.sandbox = sandbox
        self.process = sandbox.start_managed(*flags, compile_text("Climb", PROGRAM))
        self.requests = 0

    def run(self, method, count):
        self.requests += 1
        line = f"{method} {count} {self.requests}"
        self.process.send_line(line)
        self.process.wait_for_output(f"done {line}\n")

    def bodies(self, method):
        listed = self.sandbox.client_json("methods", "-p", self.process.pid)
        return [body for body in listed if body["name"].startswith(f"Climb.{method} ") and body["state"] == "live"]

    def tiers(self, method):
        return sorted(body["tier"] for body in self.bodies(method))

    def make_hot(self):
        self.run("Call", 1000)
        wait_for(lambda: self.tiers("Call") == ["optimized"], "the background compilation")

    def pitch(self):
        self.sandbox.client("pitch", "-p", self.process.pid, "--all")


def test_a_method_is_instrumented_when_warm_and_optimized_when_hot(sandbox):
    climber = Climber(sandbox)
    climber.run("Call", 100)
    assert climber.tiers("Call") == ["baseline"]
    climber.run("Call", 400)
    assert climber.tiers("Call") == ["instrumented"]
    climber.make_hot()


@pytest.mark.parametrize("flags, tiers", [([], ["baseline", "optimized"]), (["--tier=baseline"], ["baseline"]),
                                          (["--code-budget=512", "--pitch-overhead=0"], ["baseline"])])
def test_a_long_loop_entered_once_is_optimized(sandbox, flags, tiers):
    climber = Climber(sandbox, *flags)
    climber.run("Loop", 100000)
    assert climber.tiers("Loop") == tiers


def test_a_huge_method_stays_in_the_baseline_tier(sandbox):
    climber = Climber(sandbox)
    climber.run("Huge", 1000)
    assert climber.tiers("Huge") == ["baseline"]


def test_a_pitched_method_keeps_its_profile(sandbox):
    guarded, plain = Climber(sandbox), Climber(sandbox, "--no-pgo")
    guarded.make_hot()
    plain.make_hot()
    [before], [unguarded] = guarded.bodies("Call"), plain.bodies("Call")
    guarded.pitch()
    assert guarded.bodies("Call") == []
    guarded.run("Call", 1)
    [after] = guarded.bodies("Call")
    assert after["tier"] == "optimized"
    assert after["native_bytes"] == before["native_bytes"] > unguarded["native_bytes"]


@pytest.mark.parametrize("flags, tier", [([], "optimized"), (["--code-budget=64M"], "baseline")])
def test_a_method_pitched_again_and_again_under_a_budget_comes_back_cheaply(sandbox, flags, tier):
    climber = Climber(sandbox, *flags)
    climber.make_hot()
    for _ in range(3):
        climber.pitch()
        climber.run("Call", 1)
    assert climber.tiers("Call") == [tier]
    climber.make_hot()
