"""Real programs print what they print under Mono, and programs that fail end with a clear message."""
import shutil

import pytest

from harness import WORKLOADS, compile_text, workload

MCS = "/usr/lib/mono/4.5/mcs.exe"
WORKLOAD_NAMES = sorted(path.stem for path in WORKLOADS.glob("*.cs"))


def run_main(sandbox, body, *options, members=""):
    source = f"using System; using System.Threading; class Program {{ {members} static void Main() {{ {body} }} }}"
    return sandbox.run_managed(*options, compile_text("program", source), check=False)


@pytest.mark.parametrize("name", WORKLOAD_NAMES)
def test_workload_prints_its_checksum(sandbox, name):
    assert sandbox.run_managed(workload(name)).stdout == (WORKLOADS / f"{name}.expected").read_text()


def test_main_gets_arguments_and_gives_the_exit_code(sandbox):
    source = 'class P { static int Main(string[] a) { System.Console.Write(string.Join("|", a)); return 3; } }'
    result = sandbox.run_managed(compile_text("program", source), "caf\u00e9 \U0001F600", "", "--x", check=False)
    assert (result.stdout, result.returncode) == ("caf\u00e9 \U0001F600||--x", 3)


def test_foreground_threads_finish_before_the_exit_handlers(sandbox):
    result = run_main(sandbox, """
        var main = new ManualResetEvent(false);
        AppDomain.CurrentDomain.ProcessExit += delegate { Console.WriteLine("exit"); };
        new Thread(() => Thread.Sleep(-1)) { IsBackground = true }.Start();
        new Thread(() => { main.WaitOne(); Thread.Sleep(50); Console.WriteLine("thread"); }).Start();
        Environment.ExitCode = 4;
        main.Set();""")
    assert (result.stdout, result.returncode) == ("thread\nexit\n", 4)


@pytest.mark.parametrize("ending", ["", "Environment.Exit(0);"])
def test_a_file_left_open_gets_its_buffered_bytes(sandbox, ending):
    run_main(sandbox, 'System.IO.File.Create("left-open").WriteByte(65);' + ending)
    assert (sandbox.dir / "left-open").read_text() == "A"


def test_exit_skips_finally_blocks(sandbox):
    result = run_main(sandbox, 'try { Environment.Exit(5); } finally { Console.WriteLine("finally"); }')
    assert (result.stdout, result.returncode) == ("", 5)


@pytest.mark.parametrize("call", ["Fail();", "var thread = new Thread(Fail); thread.Start(); thread.Join();"])
def test_unhandled_exception_prints_type_message_and_stack(sandbox, call):
    handler = 'AppDomain.CurrentDomain.UnhandledException += delegate { Console.WriteLine("told"); };'
    result = run_main(sandbox, handler + call, members='static void Fail() { throw new FormatException("why"); }')
    assert "System.FormatException: why\n  at Program.Fail ()" in result.stderr
    assert (result.stdout, result.returncode) == ("told\n", 1)


@pytest.mark.parametrize("call", ["Recurse(0);", "new Thread(() => Recurse(0)).Start();"])
def test_stack_overflow_ends_with_a_message(sandbox, call):
    result = run_main(sandbox, call, members="static int Recurse(int n) { return Recurse(n + 1) * 3 + n; }")
    assert result.stderr == "pitchpipe-run: Stack overflow in Program.Recurse.\n"
    assert result.returncode == 134


def test_out_of_memory_can_be_caught_and_otherwise_ends_with_a_message(sandbox):
    result = run_main(sandbox, """
        Console.Out.Flush();
        try { try { Fill(); } finally { Console.Out.Flush(); } } catch (OutOfMemoryException) { list = null; }
        Console.WriteLine("recovered");
        Fill();""", "--heap-limit", "8M", members="""
        static object[] list;
        static void Fill() { list = new object[100000]; for (int i = 0; ; i++) list[i] = new object[20]; }""")
    assert result.stdout == "recovered\n"
    assert "System.OutOfMemoryException: Insufficient memory" in result.stderr
    assert result.returncode == 1


def test_a_heap_with_no_room_for_an_exception_still_unwinds(sandbox):
    result = run_main(sandbox, """
        new Thread(() => new Program()).Start();
        while (log == null) { GC.Collect(); GC.WaitForPendingFinalizers(); }
        Console.Write(log);""", "--heap-limit", "1M", members="""
        static object[] list;
        static string log;
        static int steps;
        static void Fill(int size) { for (;;) { var next = new object[size]; next[0] = list; list = next; } }
        static void Nest(int size) { try { try { Fill(size); } finally { steps++; } } finally { steps++; } }
        ~Program() { // Its thread may use up the reserve.
            Exception first = null, last = null;
            for (int size = 31; size > 0; size -= 2)
                try { Nest(size); } catch (OutOfMemoryException e) when (e != null) { first = last; last = e; }
            while (list != null) { var node = list; list = (object[])node[0]; node[0] = null; }
            log = $"{steps} {first == last} {last.Message}";
        }""")
    assert result.stdout == "32 True Insufficient memory to continue the execution of the program."


def test_allocations_that_fail_again_and_again_leave_the_reserve(sandbox):
    result = run_main(sandbox, """
        long most = 0;
        for (int round = 0; round < 40; round++) {
            try { Fill(); } catch (OutOfMemoryException) { }
            most = Math.Max(most, GC.GetTotalMemory(false));
        }
        while (list != null) { var node = list; list = (object[])node[0]; node[0] = null; }
        Console.Write(most >> 10);""", "--heap-limit", "1M", members="""
        static object[] list;
        static void Fill() {
            for (int i = 0; ; i++) { var next = new object[1 + i * 7 % 220]; next[0] = list; list = next; }
        }""")
    assert 1024 <= int(result.stdout) < 1024 + 128


def test_objects_that_wait_for_finalizers_do_not_exhaust_the_heap(sandbox):
    result = run_main(sandbox, """
        for (int i = 0; i < 400; i++) new Program();
        Console.Write("done");""", "--heap-limit", "2M", members="""
        byte[] buffer = new byte[30000];
        static int count;
        ~Program() { if (count++ % 50 == 0) Thread.Sleep(5); GC.KeepAlive(new byte[count]); }""")
    assert (result.stdout, result.stderr) == ("done", "")


def test_missing_internal_call_throws_with_its_name(sandbox):
    result = run_main(sandbox, "try { Absent(1); } catch (MissingMethodException e) { Console.Write(e.Message); }",
                      members="[System.Runtime.CompilerServices.MethodImpl(4096)] static extern void Absent(int n);")
    assert "no internal call Program.Absent (System.Int32)" in result.stdout


def test_a_config_file_maps_a_native_library(sandbox):
    program = shutil.copy(compile_text("program", """class P {
        [System.Runtime.InteropServices.DllImport("Numbers.DLL")] static extern double cbrt(double value);
        static void Main() { System.Console.Write(cbrt(27)); } }"""), sandbox.dir)
    assert "DllNotFoundException" in sandbox.run_managed(program, check=False).stderr
    (sandbox.dir / "program.exe.config").write_text("""\ufeff<?xml version="1.0"?>\r
        <configuration><!-- Only the first is for this system. -->
          <dllmap dll="i:numbers.dll" target="libm.so.6" os="!windows"/>
          <dllmap dll="Numbers.DLL" target="libm.dylib" os="osx,freebsd"/>
        </configuration>""")
    assert sandbox.run_managed(program).stdout == "3"


def test_mcs_writes_the_same_bytes_as_under_mono(sandbox):
    source = workload("phases").with_suffix(".cs")
    for folder in "ours", "mono":
        (sandbox.dir / folder).mkdir()
    sandbox.run_managed(MCS, "-optimize+", "-out:ours/phases.exe", source)
    sandbox.run("mono", MCS, "-optimize+", "-out:mono/phases.exe", source)
    assert (sandbox.dir / "ours/phases.exe").read_bytes() == (sandbox.dir / "mono/phases.exe").read_bytes()


@pytest.mark.parametrize("variable", ["GC_ENABLE_INCREMENTAL", "GC_FIND_LEAK"])
def test_an_unusable_mode_of_libgc_is_refused(sandbox, variable):
    result = sandbox.run_managed(workload("ledger"), env={variable: "1"}, check=False)
    assert result.returncode and f"{variable} selects a mode" in result.stderr


def test_an_explicit_collection_returns_an_emptied_heap(sandbox):
    result = run_main(sandbox, """
        var filler = new Thread(() => { for (int i = 0; i < kept.Length; i++) kept[i] = new byte[100]; });
        filler.Start();
        filler.Join();
        long full = Resident();
        Array.Clear(kept, 0, kept.Length);
        GC.Collect();
        Console.Write((full - Resident()) >> 20);""", members="""
        static object[] kept = new object[500000];
        static long Resident() =>
            long.Parse(System.IO.File.ReadAllText("/proc/self/statm").Split(' ')[1]) * Environment.SystemPageSize;""")
    assert int(result.stdout) > 40, "megabytes returned, of 61"
