// What the embedding benchmarks call.
using System;
using System.Runtime.CompilerServices;

public class Embedded
{
    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern int Twice(int value);

    public static int Add(int a, int b) => a + b;
    public static double Sum(double a, double b, double c, double d, long e, long f, long g, long h) =>
        a + b + c + d + e + f + g + h;
    public static string Text(string text) => text;
    public static byte[] Bytes(byte[] bytes) => bytes;
    public static void Throw() => throw new InvalidOperationException("on purpose");
    public virtual int Virtual() => 1;

    public static int CallBack(int times)
    {
        int sum = 0;
        for (int i = 0; i < times; i++)
            sum += Twice(i);
        return sum;
    }

    static int Main(string[] args) => args.Length;
}
