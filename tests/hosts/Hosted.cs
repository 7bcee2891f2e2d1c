// mcs: -target:library
// The managed side of embedding.c.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

public class Tally
{
    long total;
    public Tally(long start) { total = start; }
    public virtual long Add(int amount) => total += amount;
}

public static unsafe class Hosted
{
    [DllImport("__Internal", EntryPoint = "host_twice")]
    static extern int Twice(int value);

    // Four bytes of IL each: two loads, the operation and ret.
    public static int Add(int a, int b) => a + b;
    public static int Multiply(int a, int b) => a * b;

    public static double Halve(double value) => value / 2;
    public static string Echo(string text) => text == null ? null : text + text.Length;
    public static void Store(out long place) => place = long.MinValue;
    public static int ThroughHost(int value) => Twice(value) + 1;

    public static byte[] Reverse(byte[] bytes)
    {
        for (int i = 0, j = bytes.Length - 1; i < j; i++, j--) {
            byte first = bytes[i];
            bytes[i] = bytes[j];
            bytes[j] = first;
        }
        return bytes;
    }

    public static void Throw() => throw new InvalidOperationException("on purpose");
    public static int Length(string text) => text.Length;
    public static object RecurseAllocating(int depth) => new[] { new object(), RecurseAllocating(depth + 1) };
    public static object RecurseReflecting() => typeof(Hosted).GetMethod("RecurseReflecting").Invoke(null, null);
    public static void Exit() => Environment.Exit(7);
    public static void Collect() => GC.Collect();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Recurse(int depth) => Recurse(depth + 1) + Recurse(depth + 2);

    public static void ThrowOnThread()
    {
        var thread = new Thread(Throw);
        thread.Start();
        thread.Join();
    }

    public static int Hoard(int megabytes)
    {
        var held = new byte[megabytes][];
        for (int i = 0; i < megabytes; i++)
            held[i] = new byte[1 << 20];
        return held.Length;
    }
}
