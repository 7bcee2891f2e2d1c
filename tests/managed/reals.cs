// Floating point: NaN in comparisons and branches, signed zeroes, single precision, Math and formatting.
using System;
using System.Globalization;

static class Reals
{
    static readonly double[] edges = { 0, -0.0, 1, -2.5, 0.1, double.Epsilon, double.MaxValue, double.NaN,
                                       double.PositiveInfinity, double.NegativeInfinity };

    static string Show(double x) { return x == 0 && 1 / x < 0 ? "-0" : x.ToString("R", CultureInfo.InvariantCulture); }

    static int Values(double a, double b)
    {
        bool[] results = { a < b, a <= b, a > b, a >= b, a == b, a != b };
        int bits = 0;
        foreach (bool result in results)
            bits = bits * 2 + (result ? 1 : 0);
        return bits;
    }

    static int Branches(float a, float b)
    {
        int bits = 0;
        if (a < b) bits |= 1;
        if (a <= b) bits |= 2;
        if (a > b) bits |= 4;
        if (a >= b) bits |= 8;
        if (a == b) bits |= 16;
        if (!(a < b)) bits |= 32;
        if (!(a >= b)) bits |= 64;
        if (a != b) bits |= 128;
        return bits;
    }

    static void Row(string name, Func<double, double> function)
    {
        Console.WriteLine(name + " " + string.Join(" ", Array.ConvertAll(edges, x => Show(function(x)))));
    }

    static double Many(double a, float b, int c, double d, float e, long f, double g, double h, double i, double j,
                       float k, double l, int m)
    {
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m;
    }

    static void Main()
    {
        foreach (double a in edges)
            Console.WriteLine(string.Join(" ", Array.ConvertAll(edges, b => Values(a, b) + "/" + Branches((float)a, (float)b))));
        Row("negate", x => -x);
        Row("add zero", x => x + 0.0);
        Row("times zero", x => x * 0.0);
        Row("minus itself", x => x - x);
        Row("reciprocal", x => 1 / x);
        Row("remainder", x => x % 2);
        Row("divisor", x => -5 % x);
        Row("single", x => (float)((float)x * 3f) + 0.1f);
        Row("single remainder", x => (float)x % 0.75f);
        Row("abs", Math.Abs);
        Row("sqrt", Math.Sqrt);
        Row("floor", x => Math.Floor(x));
        Row("ceiling", x => Math.Ceiling(x));
        Row("round", x => Math.Round(x));
        Row("truncate", x => Math.Truncate(x));
        Row("min", x => Math.Min(x, 0.5));
        Row("max", x => Math.Max(0.5, x));
        Console.WriteLine(Many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13));

        double half = edges[2] / 2;
        foreach (double x in new[] { Math.Sin(half), Math.Cos(half), Math.Tan(half), Math.Asin(half), Math.Acos(half),
                     Math.Atan(half), Math.Atan2(half, -1), Math.Sinh(half), Math.Cosh(half), Math.Tanh(half),
                     Math.Asinh(half), Math.Acosh(1 + half), Math.Atanh(half), Math.Exp(half), Math.Log(half),
                     Math.Log10(half), Math.Pow(half, 1.5), Math.Cbrt(half), Math.IEEERemainder(7, 2),
                     Math.Round(2.345, 2, MidpointRounding.AwayFromZero), MathF.Sin(0.5f), MathF.Pow(2, 0.5f),
                     MathF.Atan2(1, 2), MathF.Round(2.5f), MathF.Truncate(-1.5f), Math.Abs(-0.25f) })
            Console.Write(x.ToString("F5") + " ");
        Console.WriteLine();
        Console.WriteLine("{0} {1:E3} {2:N2} {3} {4:G17} {5}", 1e21, 12345.678, 1234567.891, 1f / 3, 0.1, double.Parse("2.5e-3"));
        Console.WriteLine("{0} {1} {2} {3}", 1m / 3, decimal.Round(2.675m, 2), (double)1.25m, (decimal)half * decimal.Parse("1.10"));
    }
}
