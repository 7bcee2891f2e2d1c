// Code that looks as if a check, a load or a call could be dropped or moved, and where it cannot.
using System;
using System.Runtime.InteropServices;

class Box { public int Value; public int[] Items; }
[StructLayout(LayoutKind.Explicit)] struct Overlay { [FieldOffset(0)] public long Whole; [FieldOffset(4)] public int High; [FieldOffset(0)] public double Real; }
[StructLayout(LayoutKind.Explicit)] class Shared { [FieldOffset(0)] public long Whole; [FieldOffset(4)] public int High; }
interface IShape { int Corners(); }
class Square : IShape { public virtual int Corners() { return 4; } }
class Cube : Square { public override int Corners() { return 8; } }
struct Counter : IShape { int calls; public int Corners() { return ++calls; } }

static class OptimizerTraps
{
    static int steps, shared;

    static int WrappingIndex(int[] a, int step) { int s = 0; for (int i = 1; i < a.Length; i += int.MaxValue) { steps++; s += a[i]; } return s; }
    static int OnePast(int[] a, int _) { int s = 0; for (int i = 0; i <= a.Length; i++) { steps++; s += a[i]; } return s; }
    static int Downwards(int[] a, int stop) { int s = 0; for (int i = a.Length - 1; i >= stop; i--) { steps++; s += a[i]; } return s; }
    static int FromAnywhere(int[] a, int start) { int s = 0; for (int i = start; i < a.Length; i++) { steps++; s += a[i]; } return s; }
    static int SwappedArray(int[] a, int _) { int s = 0; for (int i = 0; i < a.Length; i++) { if (i == 2) a = new int[1]; steps++; s += a[i]; } return s; }
    static int Remainder(int[] a, int i) { return a[i % a.Length]; }
    static int Before(int[] a, int i) { return i < a.Length ? a[i - 1] : 0; }
    static int NeverRun(int[] a, int n) { int s = 0; for (int i = 0; i < n; i++) { steps++; s += a.Length + 100 / n; } return s; }
    static int GuardedDivision(int[] a, int d) { int s = 0; for (int i = 0; i < 4; i++) if (d != 0) s += 100 / d; return s; }

    static int ThroughReference(Box box, ref int other) { int first = box.Value; other++; return first + box.Value; }
    static int TwoNames(Box a, Box b) { int s = 0; for (int i = 0; i < 3; i++) { s += a.Value; b.Value = i; } return s; }
    static int Elements(int[] a, int[] b, ref int c) { int s = a[0]; b[0]++; s += a[0]; c++; return s + a[0] + shared; }
    static long Overlaid(Shared s) { var o = new Overlay { Real = 1 }; o.High++; s.Whole = 1; s.High = 2; return o.Whole + s.Whole; }
    static int Corners(IShape shape) { return shape.Corners() + shape.Corners(); }

    static int SeenByHandler(int[] a, int n)
    {
        int progress = 0;
        try { for (int i = 0; ; i++) { progress = i; progress = checked(a[i] * n); } }
        catch (SystemException) { return progress; }
    }

    // Only a pointer past its end is left of the array, which `fixed` must keep alive all the same.
    static unsafe int Pinned(bool collect)
    {
        fixed (long* start = new long[] { 7 }) {
            long* end = start + 1 + shared;
            if (collect) { GC.Collect(); for (int i = 0; i < 100000; i++) GC.KeepAlive(new long[] { 9 }); }
            return (int)end[-1 - shared];
        }
    }

    static string Outcome(Func<int[], int, int> run, int[] array, int number)
    {
        steps = 0;
        try { return run(array, number) + "/" + steps; }
        catch (SystemException e) { return e.GetType().Name.Substring(0, 5) + "/" + steps; }
    }

    static void Main()
    {
        int[] four = { 1, 2, 3, 4 };
        foreach (var run in new Func<int[], int, int>[] { WrappingIndex, OnePast, Downwards, FromAnywhere, SwappedArray,
                                                           Remainder, Before, NeverRun, GuardedDivision, SeenByHandler }) {
            foreach (int[] array in new[] { four, new int[0], null })
                foreach (int number in new[] { 0, 2, -1, int.MinValue })
                    Console.Write(Outcome(run, array, number) + " ");
            Console.WriteLine(run.Method.Name);
        }
        var box = new Box { Value = 5, Items = four };
        Console.WriteLine("{0} {1} {2} {3} {4}", ThroughReference(box, ref box.Value), TwoNames(box, box),
                          Elements(four, four, ref four[0]), Overlaid(new Shared()), Pinned(true));

        // The profile sees only squares, so the other classes meet the guard.
        long corners = 0;
        for (int i = 0; i < 300000; i++) corners += Corners(new Square());
        Console.WriteLine("{0} {1} {2} {3}", corners, Corners(new Cube()), Corners(new Counter()), Outcome((a, n) => Corners(null), null, 0));
    }
}
