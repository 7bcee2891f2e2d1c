// P/Invoke, marshalling and callbacks, against the C library.
using System;
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.Win32.SafeHandles;

static class Program
{
    struct Quotient { public long Whole, Rest; }
    struct Complex { public double Real, Imaginary; }

    [StructLayout(LayoutKind.Sequential)]
    class SystemName
    {
        [MarshalAs(UnmanagedType.ByValTStr, SizeConst = 65)] public string System;
        [MarshalAs(UnmanagedType.ByValArray, SizeConst = 65 * 5)] public byte[] Rest;
    }

    [StructLayout(LayoutKind.Sequential, Pack = 2)]
    struct Record
    {
        public byte Tag;
        public bool Flag;
        [MarshalAs(UnmanagedType.U1)] public bool Small;
        public char Letter;
        public double Number;
        public string Text;
    }

    public class Doubled : ICustomMarshaler
    {
        string separator;
        public static ICustomMarshaler GetInstance(string cookie) { return new Doubled { separator = cookie }; }
        public IntPtr MarshalManagedToNative(object text) { return Marshal.StringToHGlobalAnsi(text + separator + text); }
        public object MarshalNativeToManaged(IntPtr text) { return "<" + Marshal.PtrToStringAnsi(text) + ">"; }
        public void CleanUpNativeData(IntPtr text) { Console.WriteLine("freed"); Marshal.FreeHGlobal(text); }
        public void CleanUpManagedData(object text) { }
        public int GetNativeDataSize() { return -1; }
    }

    [DllImport("libc", EntryPoint = "strdup")]
    [return: MarshalAs(UnmanagedType.CustomMarshaler, MarshalTypeRef = typeof(Doubled))]
    static extern string Custom([MarshalAs(UnmanagedType.CustomMarshaler, MarshalTypeRef = typeof(Doubled), MarshalCookie = "-")] string text);

    delegate int Comparison(ref int left, ref int right);
    delegate IntPtr ThreadMain(string text);
    delegate int Absolute(int value);

    [DllImport("libc")] static extern IntPtr strlen(string text);
    [DllImport("libc")] static extern string strdup(string text);
    [DllImport("libc")] static extern IntPtr strcat(StringBuilder to, string from);
    [DllImport("libc")] static extern bool isalpha(int letter);
    [DllImport("libc")] static extern Quotient lldiv(long dividend, long divisor);
    [DllImport("libc")] static extern int uname([Out] SystemName name);
    [DllImport("libc", SetLastError = true)] static extern int chdir(string path);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparison compare);
    [DllImport("libc")] static extern int pthread_create(out IntPtr thread, IntPtr options, ThreadMain main, string text);
    [DllImport("libc")] static extern int pthread_join(IntPtr thread, out IntPtr result);
    [DllImport("libc")] static extern IntPtr dlsym(IntPtr library, string name);
    [DllImport("libc", EntryPoint = "labs")] static extern SafeFileHandle Same(SafeFileHandle handle);
    [DllImport("libc", EntryPoint = "memcpy")] static extern void Copy([Out] bool[] to, bool[] from, IntPtr size);
    [DllImport("libm.so.6")] static extern float frexpf(float value, out int exponent);
    [DllImport("libm.so.6")] static extern Complex conj(Complex value);
    [DllImport("libc")] static extern void no_such_function();
    [DllImport("no-such-library")] static extern void anything();

    static void Calls()
    {
        Console.WriteLine(strlen("h\u00e9llo") + " " + (strdup("\u00e9\U0001F600") == "\u00e9\U0001F600"));
        var text = new StringBuilder("con", 16);
        strcat(text, "catenated");
        Console.WriteLine(text + " " + isalpha('a') + " " + isalpha('1'));
        Quotient quotient = lldiv(47, 5);
        int exponent;
        Console.WriteLine(quotient.Whole + " " + quotient.Rest + " " + frexpf(12, out exponent) + " " + exponent);
        Console.WriteLine(conj(new Complex { Real = 1, Imaginary = 2 }).Imaginary);
        var name = new SystemName();
        Console.WriteLine(uname(name) + " " + name.System + " " + name.Rest.Length);
        Console.WriteLine(chdir("/no/such/folder") + " " + Marshal.GetLastWin32Error());
        var flags = new bool[3];
        Copy(flags, new[] { true, false, true }, (IntPtr)12);
        Console.WriteLine(string.Join(" ", flags));
        var handle = Same(new SafeFileHandle((IntPtr)900, false));
        Console.WriteLine(handle.DangerousGetHandle());
        handle.SetHandleAsInvalid();
        try { Same(handle); } catch (ObjectDisposedException) { Console.WriteLine("closed"); }
        try { no_such_function(); } catch (EntryPointNotFoundException) { Console.WriteLine("no function"); }
        try { anything(); } catch (DllNotFoundException) { Console.WriteLine("no library"); }
    }

    static void Callbacks()
    {
        int[] items = { 5, -3, 9, 1 };
        qsort(items, (IntPtr)4, (IntPtr)4, (ref int left, ref int right) => { GC.Collect(); return left - right; });
        Console.WriteLine(string.Join(" ", items));
        try { qsort(items, (IntPtr)4, (IntPtr)4, (ref int left, ref int right) => { throw new FormatException("thrown"); }); }
        catch (FormatException e) { Console.WriteLine(e.Message); }

        IntPtr thread, result;
        ThreadMain main = text => (IntPtr)(text == null ? 8 : 0);
        pthread_create(out thread, IntPtr.Zero, main, null);
        pthread_join(thread, out result);
        GC.KeepAlive(main);
        Console.WriteLine(result);

        IntPtr address = dlsym(IntPtr.Zero, "abs");
        var absolute = Marshal.GetDelegateForFunctionPointer<Absolute>(address);
        Console.WriteLine(absolute(-6) + " " + (Marshal.GetFunctionPointerForDelegate(absolute) == address));
    }

    static void Structures()
    {
        int size = Marshal.SizeOf(typeof(Record));
        Console.WriteLine(size - IntPtr.Size + " " + Marshal.OffsetOf(typeof(Record), "Number"));
        IntPtr memory = Marshal.AllocHGlobal(size);
        Marshal.StructureToPtr(new Record { Tag = 1, Flag = true, Letter = 'x', Number = 2.5, Text = "text" }, memory, false);
        var record = Marshal.PtrToStructure<Record>(memory);
        Console.WriteLine("{0} {1} {2} {3} {4} {5}", record.Tag, record.Flag, record.Small, record.Letter, record.Number, record.Text);
        Marshal.DestroyStructure(memory, typeof(Record));
        Marshal.FreeHGlobal(memory);
    }

    static void Main()
    {
        Calls();
        Callbacks();
        Structures();
        Console.WriteLine(Custom("so"));
    }
}
