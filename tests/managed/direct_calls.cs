// P/Invokes that compiled code makes itself, beside their neighbours that need marshalling.
using System;
using System.Runtime.InteropServices;

static class Program
{
    enum Small : byte { Big = 200 }
    struct Inner { public int Low; }
    struct Outer { public Inner First; public int Second; }
    struct Flagged { public bool First; public int Second; }
    delegate int Comparison(ref int left, ref int right);
    delegate void Plain(int first);

    [DllImport("libc", EntryPoint = "abs")] static extern sbyte AsSByte(int value);
    [DllImport("libc", EntryPoint = "abs")] static extern ushort AsUShort(int value);
    [DllImport("libc", EntryPoint = "abs")] static extern int OfSByte(sbyte value);
    [DllImport("libc", EntryPoint = "abs")] static extern Small OfEnum(Small value);
    [DllImport("libm.so.6")] static extern double fma(double left, double right, double addend);
    [DllImport("libm.so.6")] static extern float modff(float value, out float whole);
    [DllImport("libc")] static extern int snprintf(byte[] text, IntPtr size, byte[] format, double value);
    [DllImport("libc", SetLastError = true)] static extern int close(int descriptor);
    [DllImport("libc", EntryPoint = "close")] static extern int CloseQuietly(int descriptor);
    [DllImport("libc", SetLastError = true)] static extern int getpid();
    [DllImport("libc")] static extern IntPtr memcpy(out Outer to, int[] from, IntPtr size);
    [DllImport("libc")] static extern IntPtr memcpy(out Flagged to, Outer[] from, IntPtr size);
    [DllImport("libc", EntryPoint = "labs")] static extern IntPtr AddressOf(int[] items);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, IntPtr compare);
    [DllImport("libc")] static extern int pthread_sigmask(int how, long[] signals, long[] before);
    [DllImport("libc", SetLastError = true)] static extern int sigprocmask(int how, long[] signals, long[] before);

    public static void Variadic(int first, __arglist) { }

    static WeakReference sorted;

    static int[] Unsorted()
    {
        var items = new[] { 3, 1, 2 };
        sorted = new WeakReference(items);
        return items;
    }

    static void BlockEverything(Func<int, long[], long[], int> mask)
    {
        long[] all = { -1 }, before = new long[16], during = new long[16];
        int[] none = null;
        mask(0, all, before);
        try { Console.WriteLine(none.Length); } catch (NullReferenceException) { Console.Write("caught "); }
        bool collected = false;
        new System.Threading.Thread(() => { GC.Collect(); System.Threading.Volatile.Write(ref collected, true); }).Start();
        while (!System.Threading.Volatile.Read(ref collected)) { }
        mask(2, before, during);
        Console.WriteLine("SIGHUP blocked: {0}, bad call: {1}", during[0] & 1, mask(99, all, null));
    }

    static void Main()
    {
        Console.WriteLine("{0} {1} {2} {3}", AsSByte(0x12f0) + 0, AsUShort(0x12ffff) + 0, OfSByte(-5), OfEnum(Small.Big));
        float whole;
        Console.WriteLine("{0} {1} {2}", fma(2, 3, 0.5), modff(2.25f, out whole), whole);
        var text = new byte[16];
        // On 32-bit ARM a variadic function takes a double in other registers.
        int length = IntPtr.Size == 8 ? snprintf(text, (IntPtr)16, new byte[] { 37, 103, 0 }, 1.5) : 0;
        Console.WriteLine(IntPtr.Size == 4 || System.Text.Encoding.ASCII.GetString(text, 0, length) == "1.5");

        close(-1);
        int first = Marshal.GetLastWin32Error();
        getpid();
        CloseQuietly(-1);
        int second = Marshal.GetLastWin32Error();
        Console.WriteLine("{0} {1}", first, second);

        Outer outer;
        Flagged flagged;
        memcpy(out outer, new[] { 256, 7 }, (IntPtr)8);
        memcpy(out flagged, new[] { outer }, (IntPtr)8);
        Console.WriteLine("{0} {1} {2} {3}", outer.First.Low, outer.Second, flagged.First, flagged.Second);
        Console.WriteLine("{0} {1}", AddressOf(null), AddressOf(new int[0]) != IntPtr.Zero);

        bool stayed = true;
        Comparison compare = (ref int left, ref int right) => { GC.Collect(); stayed &= sorted.IsAlive; return left - right; };
        qsort(Unsorted(), (IntPtr)3, (IntPtr)4, Marshal.GetFunctionPointerForDelegate(compare));
        GC.KeepAlive(compare);
        Console.WriteLine(stayed);

        BlockEverything(pthread_sigmask);
        BlockEverything(sigprocmask);
        try {
            Delegate.CreateDelegate(typeof(Plain), typeof(Program).GetMethod("Variadic"));
        } catch (NotSupportedException refusal) {
            Console.WriteLine(refusal.Message);
        }
    }
}
