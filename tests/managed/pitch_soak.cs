// Every kind of method on many threads, with thread churn, exceptions in flight, collections and callbacks
// from C. With an argument it goes on for that many seconds.
using System;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;

interface IShape { int Area(int scale); }
struct Square : IShape { public int Side; public int Area(int scale) { return Side * Side * scale; } }
class Animal { public virtual int Legs<T>(T extra) { return 4; } public virtual int Eyes() { return 2; } }
class Spider : Animal { public override int Legs<T>(T extra) { return 8 + extra.GetHashCode(); } public override int Eyes() { return 8; } }

static class Soak
{
    delegate int Comparer(IntPtr left, IntPtr right);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparer compare);

    static readonly Comparer compare = (left, right) => Marshal.ReadInt32(left) - Marshal.ReadInt32(right);
    static int wrong;
    static int[] missing = null;

    static void Expect(int expected, int actual)
    {
        if (expected != actual) Interlocked.Increment(ref wrong);
    }

    static int Unwind(int depth, int[] finallies)
    {
        try { return depth == 0 ? missing.Length : Unwind(depth - 1, finallies); }
        finally { finallies[0]++; }
    }

    static Func<int, int> Adder(int addend)
    {
        var method = new DynamicMethod("Add", typeof(int), new[] { typeof(int) });
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, addend);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
        return (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
    }

    static void Round(int n, Func<int, int> lasting)
    {
        Animal animal = n % 2 == 0 ? new Animal() : new Spider();
        Expect(n % 2 == 0 ? 6 : 16 + n, animal.Legs(n) + animal.Eyes());
        Expect(9 * n, ((IShape)new Square { Side = 3 }).Area(n));
        Expect(2 * n + 7, Adder(n)(lasting(n)));

        int[] finallies = { 0 };
        try { Unwind(5, finallies); }
        catch (NullReferenceException) when (finallies[0] == 0) { Expect(6, finallies[0]); finallies = null; }
        Expect(1, finallies == null ? 1 : 0);

        int[] items = { n + 3, n, n + 2, n + 1 };
        qsort(items, (IntPtr)4, (IntPtr)4, compare);
        for (int i = 0; i < 4; i++) Expect(n + i, items[i]);
        Expect(n, int.Parse(new string(' ', n) + n));
    }

    static void Main(string[] args)
    {
        int end = Environment.TickCount + (args.Length > 0 ? 1000 * int.Parse(args[0]) : 0);
        Func<int, int> lasting = Adder(7);
        var threads = new Thread[16];
        for (int started = 0; started < 32 || Environment.TickCount - end < 0; started++) {
            int slot = started % threads.Length;
            if (threads[slot] != null) threads[slot].Join();
            threads[slot] = new Thread(() => { for (int n = 0; n < 40; n++) Round(n, lasting); });
            threads[slot].Start();
            if (slot == 0) GC.Collect();
        }
        foreach (Thread thread in threads) thread.Join();
        Console.WriteLine("wrong results: " + wrong);
    }
}
