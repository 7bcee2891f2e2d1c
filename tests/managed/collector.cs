// What keeps objects alive, finalizers, weak references, and arrays of several dimensions.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.ConstrainedExecution;
using System.Runtime.InteropServices;
using System.Threading;

class Handle : CriticalFinalizerObject
{
    public bool IsClosed;
    ~Handle() { IsClosed = true; }
}

class Writer
{
    public static int Finalized, FoundClosed;
    readonly Handle handle = new Handle();
    ~Writer() { Finalized++; FoundClosed += handle.IsClosed ? 1 : 0; }
}

static class Program
{
    const int Many = 1000;

    // The collector is conservative, so garbage is made on a thread whose stack is then gone.
    static void OnOtherThread(ThreadStart job)
    {
        var thread = new Thread(job);
        thread.Start();
        thread.Join();
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    static void Churn()
    {
        for (int i = 0; i < 200000; i++)
            GC.KeepAlive(i % 2 == 0 ? (object)new int[i % 50] : new object[i % 50]);
    }

    static void Finalizers()
    {
        OnOtherThread(() => { for (int i = 0; i < Many; i++) GC.SuppressFinalize(new Writer()); });
        Console.WriteLine("suppressed: " + Writer.Finalized);
        OnOtherThread(() => { for (int i = 0; i < Many; i++) new Writer(); });
        Console.WriteLine("most finalized: {0}, after their handles: {1}", Writer.Finalized > Many * 9 / 10, Writer.FoundClosed);
    }

    static void Handles()
    {
        var weak = new List<WeakReference>();
        var kept = new object();
        var strong = default(GCHandle);
        OnOtherThread(() => {
            for (int i = 0; i < Many; i++)
                weak.Add(new WeakReference(new object(), i % 2 == 0));
            strong = GCHandle.Alloc(new[] { 4, 5 }, GCHandleType.Pinned);
        });
        var toKept = new WeakReference(kept);
        var toLiteral = new WeakReference("literal");
        Churn();
        Console.WriteLine("most cleared: " + (weak.Count(reference => reference.IsAlive) < Many / 10));
        Console.WriteLine((toKept.Target == kept) + " " + toLiteral.Target + " " + Marshal.ReadInt32(strong.AddrOfPinnedObject(), 4));
        strong.Free();
    }

    // Each value refers to its own key, and is the key of the next pair.
    static void Ephemerons()
    {
        var table = new ConditionalWeakTable<object, object[]>();
        var dropped = new List<WeakReference>();
        var first = new object();
        OnOtherThread(() => {
            object key = first;
            for (int i = 0; i < 100; i++)
                key = table.GetValue(key, own => new[] { own, "pair " + i });
            for (int i = 0; i < Many; i++)
                dropped.Add(new WeakReference(table.GetValue(new object(), own => new[] { own })));
        });
        Churn();
        object[] last = { null, "none" };
        for (object key = first; table.TryGetValue(key, out var value); key = value)
            last = value;
        Console.WriteLine(last[1] + ", most dropped: " + (dropped.Count(value => value.IsAlive) < Many / 10));
    }

    static void Keep(ref int inside)
    {
        inside = 11;
        Churn();
        GC.Collect();
        Churn();
        Console.WriteLine("interior: " + inside);
    }

    static void Arrays()
    {
        var grid = new string[2, 3];
        grid[1, 2] = "corner";
        var shifted = (long[,])Array.CreateInstance(typeof(long), new[] { 2, 2 }, new[] { -1, 5 });
        shifted[-1, 6] += 1L << 40;
        var copy = (long[,])shifted.Clone();
        shifted = null;
        Churn();
        Console.WriteLine(grid[1, 2] + " " + grid.Length + " " + copy[-1, 6] + " " + copy.GetLowerBound(1));
        try { copy[1, 5] = 0; } catch (IndexOutOfRangeException) { Console.WriteLine("out of range"); }
        try { ((object[,])grid)[0, 0] = 1; } catch (ArrayTypeMismatchException) { Console.WriteLine("mismatch"); }
    }

    static void Main()
    {
        Finalizers();
        Handles();
        Ephemerons();
        Keep(ref (new int[Many])[Many - 1]);
        Arrays();
        var built = new string('z', 3);
        Console.WriteLine((string.IsInterned(built) == null) + " " + ReferenceEquals(string.Intern(built), string.Intern(new string('z', 3))));
    }
}
