// Raw addresses stay good when a frame changes tier, and are read no further than the program reads them.
using System;
using System.Runtime.InteropServices;

struct Pair { public int A, B; }
struct Colour { public byte Red, Green, Blue; }

static unsafe class Addresses
{
    const int Turns = 60000, Page = 65536;
    static int* kept;

    [DllImport("libc")] static extern byte* mmap(byte* at, IntPtr size, int access, int flags, int file, IntPtr offset);
    [DllImport("libc")] static extern int mprotect(byte* at, IntPtr size, int access);

    static void Bump(ref int value) { value++; }

    static int TwoLoopsWhilePinned(int[] numbers)
    {
        int total = 0;
        fixed (int* first = numbers) {
            for (int i = 0; i < Turns; i++) Bump(ref total);
            for (int i = 0; i < Turns; i++) total += first[0];
        }
        return total;
    }

    static int FieldKeptElsewhere()
    {
        var pair = new Pair();
        kept = &pair.B;
        for (int i = 0; i < Turns; i++) *kept += 1;
        return pair.B;
    }

    static int Blue(Colour* place) { Colour colour = *place; return colour.Blue; }

    static int StructAtTheEndOfAMapping()
    {
        const int ReadWrite = 3, PrivateAnonymous = 0x22;
        byte* end = mmap(null, (IntPtr)(2 * Page), ReadWrite, PrivateAnonymous, -1, IntPtr.Zero) + Page;
        mprotect(end, (IntPtr)Page, 0);
        end[-1] = 9;
        return Blue((Colour*)end - 1);
    }

    static void Main()
    {
        Console.WriteLine(TwoLoopsWhilePinned(new[] { 2 }));
        Console.WriteLine(FieldKeptElsewhere());
        Console.WriteLine(StructAtTheEndOfAMapping());
    }
}
