// What every generated program starts with.
using System;
using System.Runtime.CompilerServices;

class Failure : Exception
{
    public readonly int Code;
    public Failure(int code) { Code = code; }
}

class Cell<T>
{
    public readonly T Value;
    public Cell(T value) { Value = value; }
}

static class Support
{
    static readonly long[] edges = { 0, 1, -1, 127, 128, 255, 32767, 65535, int.MaxValue, int.MinValue,
                                     uint.MaxValue, long.MaxValue, long.MinValue };
    static readonly double[] realEdges = { 0.0, -0.0, double.NaN, double.PositiveInfinity, double.NegativeInfinity,
                                           2147483647.5, -2147483648.5, 4294967296.0, 9223372036854775808.0, -0.5 };
    static ulong hash, state;

    static ulong Step()
    {
        state = state * 6364136223846793005UL + 1442695040888963407UL;
        return state ^ (state >> 29);
    }

    public static long Next()
    {
        ulong bits = Step();
        return bits % 8 == 0 ? edges[Step() % (ulong)edges.Length] : (long)Step() >> (int)(bits >> 58);
    }

    public static double NextReal()
    {
        return Step() % 16 == 0 ? realEdges[Step() % (ulong)realEdges.Length] : Next() / 64.0;
    }

    public static void Mix(long value) { Mix((ulong)value); }
    public static void Mix(int value) { Mix((ulong)value); }
    public static void Mix(uint value) { Mix((ulong)value); }
    public static void Mix(ulong value) { hash = ((hash << 5 | hash >> 59) ^ value) * 1099511628211UL; }

    // The sign and payload of a NaN are not defined.
    public static void Mix(double value) { Mix(value != value ? 7 : BitConverter.DoubleToInt64Bits(value)); }

    public static void Mix(Exception e)
    {
        Mix(e is Failure ? ((Failure)e).Code : e is DivideByZeroException ? 1 : e is ArithmeticException ? 2
            : e is IndexOutOfRangeException ? 3 : 4);
    }

    public static double Clamp(double value) { return value > -9e18 && value < 9e18 ? value : 42; }
    public static T Same<T>(T value) { return value; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static double Opaque(double value) { return value; }

    public static void Report(string name)
    {
        Console.WriteLine(name + " " + hash.ToString("x16"));
        hash = state = 0;
    }
}
