// Two-pass exception handling, the exceptions that the runtime raises, and stack traces.
using System;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;

static class Program
{
    class Node { public int Value = 1; public virtual int Get() { return Value; } }
    struct Wide { public long A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, R, S, T; }

    static bool Say(string text, bool result) { Console.WriteLine(text); return result; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool Fail(string message) { throw new InvalidOperationException(message); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static T Hide<T>(T value) { return value; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Guarded()
    {
        try {
            try { Fail("inner"); } finally { Console.WriteLine("inner finally"); }
        } catch (ArgumentException) {
            Console.WriteLine("wrong handler");
        } finally {
            Console.WriteLine("outer finally");
        }
    }

    static void FiltersRunBeforeFinallyBlocks()
    {
        try { Guarded(); }
        catch (Exception) when (Say("first filter", false)) { Console.WriteLine("wrong handler"); }
        catch (Exception) when (Fail("in a filter")) { Console.WriteLine("wrong handler"); }
        catch (Exception e) when (Say("last filter", true)) { Console.WriteLine("caught " + e.Message); }
    }

    static void FinallyBlocksMayThrow()
    {
        try {
            try { Fail("first"); } finally {
                try { Fail("handled within"); } catch (Exception e) { Console.WriteLine(e.Message); }
            }
        } catch (Exception e) { Console.WriteLine(e.Message); }
        try {
            try { Fail("replaced"); } finally { Fail("replacement"); }
        } catch (Exception e) { Console.WriteLine(e.Message); }
    }

    static void Expect(Action action)
    {
        try { action(); Console.WriteLine("nothing"); } catch (Exception e) { Console.WriteLine(e.GetType()); }
    }

    static unsafe void RuntimeExceptions()
    {
        Expect(() => Hide(Hide<Node>(null).Value));
        Expect(() => Hide<Node>(null).Get());
        Expect(() => Hide<IDisposable>(null).Dispose());
        Expect(() => Hide<Action>(null)());
        Expect(() => Hide(*(Wide*)Hide(IntPtr.Zero)));
        Expect(() => Hide((int)Hide<object>(null)));
        Expect(() => { throw null; });
        Expect(() => Hide((int)Hide<object>(1L)));
        Expect(() => Hide((string)Hide<object>(1)));
        Expect(() => Hide<object[]>(new string[1])[0] = 1);
        Expect(() => Hide(new int[2])[2] = 0);
        Expect(() => Hide(new int[Hide(-1)]));
        Expect(() => Hide(1 / Hide(0)));
        Expect(() => Hide(checked(int.MaxValue + Hide(1))));
        Expect(() => Hide(new Wide[Hide(int.MaxValue), Hide(2)]));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Descend(int depth) { return depth == 0 ? (Fail("deep") ? 1 : 0) : Descend(depth - 1) + Hide(1); }

    static void StackTraces()
    {
        try { Descend(100); } catch (Exception e) {
            var trace = new StackTrace(e);
            Console.WriteLine("{0} frames from {1}", trace.FrameCount, e.TargetSite.Name);
            Console.WriteLine(e.StackTrace.Contains("Program.Descend"));
            try { ExceptionDispatchInfo.Capture(e).Throw(); } catch (Exception again) {
                Console.WriteLine(again.StackTrace.Contains("Program.Fail"));
            }
        }
        try {
            typeof(Program).GetMethod("Guarded", BindingFlags.NonPublic | BindingFlags.Static).Invoke(null, null);
        } catch (TargetInvocationException e) { Console.WriteLine(e.InnerException.TargetSite.Name); }
        Console.WriteLine(new StackTrace().GetFrame(0).GetMethod().Name + " " + new StackFrame(1).GetMethod().Name);
    }

    static void Main()
    {
        FiltersRunBeforeFinallyBlocks();
        FinallyBlocksMayThrow();
        RuntimeExceptions();
        Hide<Action>(StackTraces)();
    }
}
