// Does what each line of its input says, and answers with a line.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Puppet
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Once(int value) => value * 3;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() => throw new InvalidOperationException("on purpose");

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Recurse(int depth) => Recurse(depth + 1) + Recurse(depth + 2);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long First(long n) { for (long i = 0; i < 30000000; i++) n += i ^ n; return n; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Second(long n) { for (long i = 0; i < 30000000; i++) n -= i ^ n; return n; }

    static int Main(string[] args)
    {
        Console.WriteLine("ready [" + string.Join("|", args) + "]");
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done " + line)) {
            if (line == "once")
                Once(1);
            else if (line == "first")
                First(1);
            else if (line == "second")
                Second(1);
            else if (line == "collect")
                GC.Collect();
            else if (line == "return")
                return 3;
            else if (line == "exit")
                Environment.Exit(4);
            else if (line == "throw")
                Fail();
            else if (line == "overflow")
                Recurse(0);
            else if (line == "thread") {
                new Thread(Fail).Start();
                Thread.Sleep(Timeout.Infinite);
            }
        }
        return 0;
    }
}
