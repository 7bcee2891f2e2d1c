// Integer arithmetic at the edges: overflow, division, shifts and comparisons. Each row folds one operation
// over every pair of edge values into a checksum, and counts the pairs that throw.
using System;

static class Integers
{
    static readonly long[] edges = { 0, 1, -1, 2, -2, 3, 7, 10, 31, 32, 33, 63, 64, 127, 128, -128, -129, 255, 256,
        32767, 32768, -32768, -32769, 65535, 65536, 46341, int.MaxValue, int.MinValue, int.MaxValue + 1L,
        int.MinValue - 1L, uint.MaxValue, uint.MaxValue + 1L, 3037000500, long.MaxValue, long.MinValue };

    static void Row(string name, Func<long, long, long> operation)
    {
        long sum = 0;
        int overflows = 0, byZero = 0;
        foreach (long a in edges)
            foreach (long b in edges)
                try { sum = sum * 1000003 + operation(a, b); }
                catch (DivideByZeroException) { byZero++; }
                catch (ArithmeticException) { overflows++; }
        Console.WriteLine(name + " " + sum.ToString("x") + " " + overflows + " " + byZero);
    }

    static int Bits(bool less, bool notMore, bool more, bool notLess, bool equal)
    {
        return (less ? 1 : 0) | (notMore ? 2 : 0) | (more ? 4 : 0) | (notLess ? 8 : 0) | (equal ? 16 : 0);
    }

    static void Main()
    {
        Row("int +", (a, b) => { int x = (int)a, y = (int)b; return checked(x + y); });
        Row("int -", (a, b) => { int x = (int)a, y = (int)b; return checked(x - y); });
        Row("int *", (a, b) => { int x = (int)a, y = (int)b; return checked(x * y); });
        Row("uint +", (a, b) => { uint x = (uint)a, y = (uint)b; return checked(x + y); });
        Row("uint -", (a, b) => { uint x = (uint)a, y = (uint)b; return checked(x - y); });
        Row("uint *", (a, b) => { uint x = (uint)a, y = (uint)b; return checked(x * y); });
        Row("long +", (a, b) => checked(a + b));
        Row("long -", (a, b) => checked(a - b));
        Row("long *", (a, b) => checked(a * b));
        Row("ulong +", (a, b) => { ulong x = (ulong)a, y = (ulong)b, z = checked(x + y); return (long)z; });
        Row("ulong -", (a, b) => { ulong x = (ulong)a, y = (ulong)b, z = checked(x - y); return (long)z; });
        Row("ulong *", (a, b) => { ulong x = (ulong)a, y = (ulong)b, z = checked(x * y); return (long)z; });
        Row("wrapping", (a, b) => (int)a * (int)b - (int)a + (a * b ^ -a) + (~(int)b & (int)a | 5));
        Row("int /", (a, b) => (int)a / (int)b);
        Row("int %", (a, b) => (int)a % (int)b);
        Row("uint /", (a, b) => (uint)a / (uint)b);
        Row("uint %", (a, b) => (uint)a % (uint)b);
        Row("long /", (a, b) => a / b);
        Row("long %", (a, b) => a % b);
        Row("ulong /", (a, b) => (long)((ulong)a / (ulong)b));
        Row("ulong %", (a, b) => (long)((ulong)a % (ulong)b));
        Row("int by constants", (a, b) => { int x = (int)(a + b); return x / 2 + x / 7 * 3L + x / -8 * 5L + x % 16 * 7L
            + x % 10 * 11L + x % -3 * 13L + x / int.MinValue * 17L + x / 1 + x / int.MaxValue; });
        Row("uint by constants", (a, b) => { uint x = (uint)(a + b); return x / 2 + x / 7 * 3L + x % 16 * 5L
            + x % 10 * 7L + x / 0x80000001 * 11L + x % uint.MaxValue; });
        Row("long by constants", (a, b) => { long x = a + b; return x / 2 + x / 7 * 3 + x / -8 * 5 + x % 4294967296 * 7
            + x % 1000000007 * 11 + x / long.MinValue + (long)((ulong)x / 7 + (ulong)x % 10); });
        Row("by minus one", (a, b) => (int)a / -1 + b / -1);
        Row("int shifts", (a, b) => ((int)a << (int)b) + ((int)a >> (int)b) * 3L + ((uint)a >> (int)b) * 5L);
        Row("long shifts", (a, b) => (a << (int)b) + (a >> (int)b) * 3 + (long)((ulong)a >> (int)b) * 5);
        Row("int order", (a, b) => { int x = (int)a, y = (int)b; return Bits(x < y, x <= y, x > y, x >= y, x == y); });
        Row("uint order", (a, b) => { uint x = (uint)a, y = (uint)b; return Bits(x < y, x <= y, x > y, x >= y, x == y); });
        Row("long order", (x, y) => Bits(x < y, x <= y, x > y, x >= y, x == y));
        Row("ulong order", (a, b) => { ulong x = (ulong)a, y = (ulong)b; return Bits(x < y, x <= y, x > y, x >= y, x == y); });
    }
}
