"""Managed programs when the clock steps, or descriptors or threads run out."""
import struct

import pytest

from harness import EMULATOR, SANITIZER, compile_text
from suspender import compile_c

pytestmark = pytest.mark.skipif(bool(EMULATOR or SANITIZER), reason="these would hit the emulator or the sanitizer")

PROGRAM = """
using System; using System.Diagnostics; using System.IO; using System.Threading; using System.Threading.Tasks;
using System.Runtime.InteropServices;
class Program {
    [DllImport("libc")] static extern int getrlimit(int resource, long[] limits);
    [DllImport("libc")] static extern int setrlimit(int resource, long[] limits);
    [DllImport("libcmocka.so.0")] static extern void cmocka_set_message_output(int kind);

    static void Limited(int resource, long limit, Action action) {
        var before = new long[2];
        getrlimit(resource, before);
        setrlimit(resource, new[] { limit, before[1] });
        try { action(); } catch (Exception failure) { Console.WriteLine(failure.Message); }
        setrlimit(resource, before);
    }

    static void Main() { %s }
}"""


@pytest.mark.parametrize("step", [3600, -3600])
def test_a_clock_step_changes_no_wait(sandbox, step):
    (sandbox.dir / "offsets").write_bytes(struct.pack("=3q", 0, 0, step))
    env = {"LD_PRELOAD": str(compile_c(sandbox, "shifted_clock", "-shared")), "CLOCK_OFFSET_FILE": "offsets"}
    result = sandbox.run_managed(compile_text("program", PROGRAM % """
        object gate = new object(), taken = new object();
        var never = new ManualResetEvent(false);
        var fired = new AutoResetEvent(false);
        var stuck = new Thread(() => { lock (taken) { fired.Set(); never.WaitOne(); } }) { IsBackground = true };
        stuck.Start();
        fired.WaitOne();
        Action[] waits = {
            () => Thread.Sleep(30), () => never.WaitOne(30), () => stuck.Join(30), () => Monitor.TryEnter(taken, 30),
            () => { lock (gate) Monitor.Wait(gate, 30); }, () => new SemaphoreSlim(0).Wait(30),
            () => Task.Delay(30).Wait(), () => new CancellationTokenSource(30).Token.WaitHandle.WaitOne(),
            () => { using (new Timer(_ => fired.Set(), null, 30, -1)) fired.WaitOne(); },
            () => { ThreadPool.RegisterWaitForSingleObject(never, (_, late) => fired.Set(), null, 30, true);
                    fired.WaitOne(); } };
        foreach (Action wait in waits) {
            DateTime day = DateTime.UtcNow;
            int ticks = Environment.TickCount;
            var watch = Stopwatch.StartNew();
            wait();
            Console.WriteLine("{0} {1} {2}", Math.Abs((DateTime.UtcNow - day).TotalMinutes),
                              watch.ElapsedMilliseconds, Environment.TickCount - ticks);
        }"""), env=env)
    rows = [[float(word) for word in line.split()] for line in result.stdout.splitlines()]
    assert len(rows) == 10
    for minutes_stepped, *milliseconds in rows:
        assert minutes_stepped > 58
        assert all(28 <= each < 60000 for each in milliseconds)


@pytest.mark.parametrize("action", [
    'File.ReadAllText("/proc/self/stat")', 'Directory.GetFiles("/")', "DriveInfo.GetDrives()[0].ToString()",
    "Process.GetProcesses()", "Process.GetCurrentProcess().WorkingSet64.ToString()", "Environment.UserName.Trim()",
    "cmocka_set_message_output(0)"])
def test_no_descriptors_is_named_and_passes(sandbox, action):
    result = sandbox.run_managed(compile_text("program", PROGRAM % f"""
        new Stopwatch().Start(); // Loads System.dll.
        Action action = () => {action};
        Limited(7, 0, action);
        action();"""))
    assert "Too many open files" in result.stdout


def test_the_pool_says_that_it_has_no_thread_and_recovers(sandbox):
    result = sandbox.run_managed(compile_text("program", PROGRAM % """
        int tries = Environment.ProcessorCount + 1;
        var left = new CountdownEvent(tries + 1);
        WaitCallback work = _ => left.Signal();
        for (int i = 0; i < tries; i++)
            Limited(9, Process.GetCurrentProcess().VirtualMemorySize64 + (4 << 20),
                    () => ThreadPool.QueueUserWorkItem(work));
        ThreadPool.QueueUserWorkItem(work);
        left.Wait();"""))
    assert set(result.stdout.splitlines()) == {"The thread pool cannot start a thread."}
