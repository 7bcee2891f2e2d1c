// P/Invoke, marshalling and files.
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

static class Program
{
    struct Time { public long Seconds, Nanoseconds; }
    [StructLayout(LayoutKind.Sequential)]
    struct Record { public int Number; public bool Flag; public double Real; }
    delegate int Comparison(IntPtr left, IntPtr right);

    [DllImport("libc")] static extern int abs(int value);
    [DllImport("libc", EntryPoint = "abs", SetLastError = true)] static extern int AbsWithErrno(int value);
    [DllImport("libm.so.6")] static extern double ldexp(double value, int exponent);
    [DllImport("libc")] static extern IntPtr strlen(string text);
    [DllImport("libc")] static extern IntPtr strncpy(StringBuilder to, string from, IntPtr size);
    [DllImport("libc")] static extern int memcmp(byte[] left, byte[] right, IntPtr size);
    [DllImport("libc")] static extern int clock_gettime(int clock, out Time time);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparison compare);

    const string Sentence = "The quick brown fox jumps over the lazy dog, and then does so once more";

    static void Native()
    {
        byte[] left = new byte[64], right = new byte[64];
        var builder = new StringBuilder(100);
        IntPtr memory = Marshal.AllocHGlobal(64);
        Comparison compare = (a, b) => Marshal.ReadInt32(a) - Marshal.ReadInt32(b);
        Measure.Each("pinvoke int", i => abs(i));
        Measure.Each("pinvoke errno", i => AbsWithErrno(i));
        Measure.Each("pinvoke double", i => (long)ldexp(i, 1));
        Measure.Each("pinvoke array", i => memcmp(left, right, (IntPtr)64));
        Measure.Each("pinvoke out struct", i => { Time time; return clock_gettime(6, out time); });
        Measure.Each("pinvoke string", i => (long)strlen(Sentence));
        Measure.Each("pinvoke builder", i => { strncpy(builder, Sentence, (IntPtr)100); return builder.Length; });
        Measure.Each("qsort of 100 with a callback", i => {
            int[] items = Enumerable.Range(0, 100).Select(j => j * 37 % 100).ToArray();
            qsort(items, (IntPtr)items.Length, (IntPtr)4, compare);
            return items[50];
        });
        Measure.Each("marshal struct", i => {
            Marshal.StructureToPtr(new Record { Number = i }, memory, false);
            return Marshal.PtrToStructure<Record>(memory).Number + Marshal.SizeOf(typeof(Record));
        });
        Measure.Each("marshal alloc", i => { Marshal.FreeHGlobal(Marshal.AllocHGlobal(100)); return i; });
    }

    static void Files()
    {
        string path = Path.GetTempFileName();
        byte[] block = new byte[4096];
        Measure.Each("file small", i => { File.AppendAllText(path, "x"); return File.ReadAllText(path).Length > 0 ? 1 : 0; });
        Measure.Each("file exists", i => File.Exists(path) ? 1 : 0);
        Measure.Sum("file lines", n => {
            File.WriteAllLines(path, Enumerable.Repeat(Sentence, n));
            return File.ReadLines(path).Count();
        });
        using (var stream = File.Open(path, FileMode.Create))
            Measure.Each("file blocks", i => {
                stream.Position = 0;
                stream.Write(block, 0, block.Length);
                stream.Position = 0;
                return stream.Read(block, 0, block.Length);
            });
        Measure.Each("file list", i => Directory.GetFiles("/usr/lib/mono/4.5").Length);
        File.Delete(path);
    }

    static void Main()
    {
        Native();
        Files();
    }
}
