// A division by a constant gives what the same division by a variable gives.
using System;
using System.Runtime.CompilerServices;

static class ConstantDivision
{
    static int checks;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Check(int x, int d, int q, int r) { checks++; if (x / d != q || x % d != r) Console.WriteLine(x + " / " + d); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Check(uint x, uint d, uint q, uint r) { checks++; if (x / d != q || x % d != r) Console.WriteLine(x + " / " + d); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Check(long x, long d, long q, long r) { checks++; if (x / d != q || x % d != r) Console.WriteLine(x + " / " + d); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Check(ulong x, ulong d, ulong q, ulong r) { checks++; if (x / d != q || x % d != r) Console.WriteLine(x + " / " + d); }

    static void Divide(int x)
    {
        Check(x, 2, x / 2, x % 2);
        Check(x, 3, x / 3, x % 3);
        Check(x, 4, x / 4, x % 4);
        Check(x, 5, x / 5, x % 5);
        Check(x, 6, x / 6, x % 6);
        Check(x, 7, x / 7, x % 7);
        Check(x, 10, x / 10, x % 10);
        Check(x, 16, x / 16, x % 16);
        Check(x, 25, x / 25, x % 25);
        Check(x, 641, x / 641, x % 641);
        Check(x, 1000, x / 1000, x % 1000);
        Check(x, 1009, x / 1009, x % 1009);
        Check(x, 65535, x / 65535, x % 65535);
        Check(x, 65536, x / 65536, x % 65536);
        Check(x, 1000000007, x / 1000000007, x % 1000000007);
        Check(x, 1073741824, x / 1073741824, x % 1073741824);
        Check(x, 2147483647, x / 2147483647, x % 2147483647);
    }

    static void Divide(uint x)
    {
        Check(x, 2, x / 2, x % 2);
        Check(x, 3, x / 3, x % 3);
        Check(x, 4, x / 4, x % 4);
        Check(x, 5, x / 5, x % 5);
        Check(x, 6, x / 6, x % 6);
        Check(x, 7, x / 7, x % 7);
        Check(x, 10, x / 10, x % 10);
        Check(x, 16, x / 16, x % 16);
        Check(x, 25, x / 25, x % 25);
        Check(x, 641, x / 641, x % 641);
        Check(x, 1000, x / 1000, x % 1000);
        Check(x, 1009, x / 1009, x % 1009);
        Check(x, 65535, x / 65535, x % 65535);
        Check(x, 65536, x / 65536, x % 65536);
        Check(x, 1000000007, x / 1000000007, x % 1000000007);
        Check(x, 1073741824, x / 1073741824, x % 1073741824);
        Check(x, 2147483647, x / 2147483647, x % 2147483647);
    }

    static void Divide(long x)
    {
        Check(x, 2, x / 2, x % 2);
        Check(x, 3, x / 3, x % 3);
        Check(x, 4, x / 4, x % 4);
        Check(x, 5, x / 5, x % 5);
        Check(x, 6, x / 6, x % 6);
        Check(x, 7, x / 7, x % 7);
        Check(x, 10, x / 10, x % 10);
        Check(x, 16, x / 16, x % 16);
        Check(x, 25, x / 25, x % 25);
        Check(x, 641, x / 641, x % 641);
        Check(x, 1000, x / 1000, x % 1000);
        Check(x, 1009, x / 1009, x % 1009);
        Check(x, 65535, x / 65535, x % 65535);
        Check(x, 65536, x / 65536, x % 65536);
        Check(x, 1000000007, x / 1000000007, x % 1000000007);
        Check(x, 1073741824, x / 1073741824, x % 1073741824);
        Check(x, 2147483647, x / 2147483647, x % 2147483647);
        Check(x, 4294967296, x / 4294967296, x % 4294967296);
        Check(x, 4294967297, x / 4294967297, x % 4294967297);
        Check(x, 1000000000000000000, x / 1000000000000000000, x % 1000000000000000000);
        Check(x, 4611686018427387904, x / 4611686018427387904, x % 4611686018427387904);
        Check(x, 9223372036854775807, x / 9223372036854775807, x % 9223372036854775807);
    }

    static void Divide(ulong x)
    {
        Check(x, 2, x / 2, x % 2);
        Check(x, 3, x / 3, x % 3);
        Check(x, 4, x / 4, x % 4);
        Check(x, 5, x / 5, x % 5);
        Check(x, 6, x / 6, x % 6);
        Check(x, 7, x / 7, x % 7);
        Check(x, 10, x / 10, x % 10);
        Check(x, 16, x / 16, x % 16);
        Check(x, 25, x / 25, x % 25);
        Check(x, 641, x / 641, x % 641);
        Check(x, 1000, x / 1000, x % 1000);
        Check(x, 1009, x / 1009, x % 1009);
        Check(x, 65535, x / 65535, x % 65535);
        Check(x, 65536, x / 65536, x % 65536);
        Check(x, 1000000007, x / 1000000007, x % 1000000007);
        Check(x, 1073741824, x / 1073741824, x % 1073741824);
        Check(x, 2147483647, x / 2147483647, x % 2147483647);
        Check(x, 4294967296, x / 4294967296, x % 4294967296);
        Check(x, 4294967297, x / 4294967297, x % 4294967297);
        Check(x, 1000000000000000000, x / 1000000000000000000, x % 1000000000000000000);
        Check(x, 4611686018427387904, x / 4611686018427387904, x % 4611686018427387904);
        Check(x, 9223372036854775807, x / 9223372036854775807, x % 9223372036854775807);
    }

    static void Main()
    {
        ulong seed = 1;
        for (int i = 0; i < 3000; i++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            ulong near = (1UL << i % 64) + (ulong)(i / 64 % 9 - 4);
            foreach (ulong x in new[] { seed, seed >> i % 64, near, 0 - near }) {
                Divide((int)x); Divide((uint)x); Divide((long)x); Divide(x);
            }
        }
        Console.WriteLine(checks);
    }
}
