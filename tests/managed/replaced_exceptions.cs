// A filter runs, then a finally replaces the exception, the callee catches that one, and the call returns.
using System;
using System.Runtime.CompilerServices;

static class ReplacedExceptions
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ThrowsAndReturns()
    {
        try {
            try { throw new InvalidOperationException(); } finally { throw new FormatException(); }
        } catch (FormatException) {
            return 1;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)] static int Same(int value) { return value; }
    [MethodImpl(MethodImplOptions.NoInlining)] static double Same(double value) { return value; }

    static double ValuesAcrossTheCall(int a, double b)
    {
        try {
            return Same(b) * (Same(b + 1) + (Same(a) + Same(a + 1) * ThrowsAndReturns()));
        } catch (Exception) when (Same(-b) * (Same(-7.0) + (Same(-a) + Same(-9) * Same(-3))) != 0) {
            return -1;
        }
    }

    static int FilterWrites(int mark)
    {
        int seen = 10;
        try {
            int before = seen + ThrowsAndReturns();
            return before * 1000 + seen;
        } catch (Exception) when ((seen = mark) != 0) {
            return -1;
        }
    }

    static void Main()
    {
        Console.WriteLine("{0} {1}", ValuesAcrossTheCall(3, 2.5), FilterWrites(77));
    }
}
