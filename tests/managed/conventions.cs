// Where CPUs differ: argument registers and their gaps, large frames, unaligned floats and 64-bit atomics.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static unsafe class Conventions
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    [DllImport("libm.so.6")] static extern float fmaf(float a, float b, float c);
    [DllImport("libc.so.6")] static extern long lseek64(int file, long offset, int whence);

    [StructLayout(LayoutKind.Sequential, Pack = 1)]
    struct Packed { public byte Tag; public double Real; public float Single; public long Whole; }
    struct Large { public fixed long Words[1500]; }
    class Counters { public byte Before; public long Count; public int Between; public double Real; }
    struct Inner { public int Before; public long Count; }
    static int before = 1;
    static long count;

    static void Show(params object[] values) { Console.WriteLine(string.Join(" ", values)); }

    [MethodImpl(Apart)]
    public static long Pairs(int a, long b, int c, long d, int e, int f, long g)
    {
        Show(a, b, c, d, e, f, g);
        return b - d + g;
    }

    [MethodImpl(Apart)]
    public static void Gap(int a, int b, int c, long d, int e) { Show(a, b, c, d, e); }

    [MethodImpl(Apart)]
    public static float Singles(float a, double b, float c, float d, double e, long f, float g)
    {
        Show(a, b, c, d, e, f, g);
        return c - g;
    }

    [MethodImpl(Apart)]
    public static void Spilled(float a, double b, double c, double d, double e, double f, double g, double h,
                               double i, float j, long k, long l, int m, double n)
    {
        Show(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
    }

    [MethodImpl(Apart)]
    static float Rotate(float a, float b, double c, float d, int left)
    {
        return left == 0 ? a + 10 * b + 100 * (float)c + 1000 * d : Rotate(b, (float)c, d, a, left - 1);
    }

    [MethodImpl(Apart)]
    static long Swapped(long a, long b, int left) { return left == 0 ? a - b : Swapped(b, a << 32 | a >> 32, left - 1); }

    [MethodImpl(Apart)]
    static double LargeFrame(long a, double b, int size)
    {
        Large first = default(Large), second;
        long* extra = stackalloc long[size];
        first.Words[1499] = a;
        second = first;
        extra[size - 1] = Interlocked.Add(ref size, 0);
        try { return checked(second.Words[1499] * a); }
        catch (OverflowException) when (b > 0) { return b + extra[size - 1] + second.Words[1499]; }
    }

    static long Unchanged(long a)
    {
        try { a = checked(a + 0x100000001); } catch (OverflowException) { }
        return a;
    }

    static void Unaligned()
    {
        var array = new Packed[4];
        for (int i = 0; i < array.Length; i++) {
            array[i].Real = i + 0.5;
            array[i].Single = i + 0.25f;
            array[i].Whole = (long)i << 40;
        }
        foreach (Packed copy in array)
            Show(copy.Real, copy.Single, copy.Whole);
        byte* bytes = stackalloc byte[24];
        for (int i = 0; i < 4; i++) {
            *(double*)(bytes + i) = i - 1.5;
            *(float*)(bytes + i + 9) = (float)*(double*)(bytes + i);
            Show(*(float*)(bytes + i + 9));
        }
    }

    static bool IsAtomic(ref long place)
    {
        Volatile.Write(ref place, uint.MaxValue);
        fixed (long* address = &place)
            return (long)address % 8 == 0 && Interlocked.Increment(ref place) == 1L << 32 && Volatile.Read(ref place) == 1L << 32;
    }

    static void Main()
    {
        const long Big = 0x1200000034;
        Show(Pairs(1, Big, 3, -Big, 5, 6, 7L << 33));
        Gap(1, 2, 3, Big, 5);
        Show(Singles(1, 2, 3, 4, 5, Big, 7));
        Spilled(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, Big, -Big, 13, 14);
        Type type = typeof(Conventions);
        Show(type.GetMethod("Pairs").Invoke(null, new object[] { 1, Big, 3, -Big, 5, 6, 7L << 33 }));
        type.GetMethod("Gap").Invoke(null, new object[] { 1, 2, 3, Big, 5 });
        Show(type.GetMethod("Singles").Invoke(null, new object[] { 1f, 2d, 3f, 4f, 5d, Big, 7f }));
        type.GetMethod("Spilled").Invoke(null, new object[] { 1f, 2d, 3d, 4d, 5d, 6d, 7d, 8d, 9d, 10f, Big, -Big, 13, 14d });
        Show(Rotate(1, 2, 3, 4, 3), Swapped(Big, 5, 3), fmaf(2, 3, 4));
        using (var file = System.IO.File.Create(System.IO.Path.GetTempFileName(), 1, System.IO.FileOptions.DeleteOnClose))
            Show(lseek64((int)file.SafeFileHandle.DangerousGetHandle(), Big, 0));
        Show(LargeFrame(3, 0.5, 3), LargeFrame(Big, 0.5, 700), Unchanged(1), Unchanged(long.MaxValue));
        Unaligned();
        var inner = new Inner { Before = before };
        Show(IsAtomic(ref count), IsAtomic(ref new Counters().Count), IsAtomic(ref inner.Count),
             IsAtomic(ref (new long[3])[1]), IsAtomic(ref (new Inner[3])[1].Count));
    }
}
