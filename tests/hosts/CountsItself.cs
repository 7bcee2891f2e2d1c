// System.Runtime.JitInfo, as a DynamicMethod of 5 IL bytes moves it.
using System;
using System.Reflection.Emit;
using System.Runtime;
using System.Threading;

static class CountsItself
{
    static volatile int step;

    static Func<int, int> Square()
    {
        var method = new DynamicMethod("Square", typeof(int), new[] { typeof(int) });
        ILGenerator il = method.GetILGenerator();
        foreach (OpCode code in new[] { OpCodes.Ldarg_0, OpCodes.Conv_I4, OpCodes.Dup, OpCodes.Mul, OpCodes.Ret }) il.Emit(code);
        return (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
    }

    static long[] Read(bool currentThread)
    {
        return new[] { JitInfo.GetCompiledMethodCount(currentThread), JitInfo.GetCompiledILBytes(currentThread),
                       JitInfo.GetCompilationTime(currentThread).Ticks };
    }

    static void Print(string whose, long[] before, long[] after)
    {
        Console.WriteLine("{0} {1} {2} {3}", whose, after[0] - before[0], after[1] - before[1], after[2] > before[2]);
    }

    static void Main()
    {
        Square()(1); // Compiles all that making and calling one needs.
        long[] otherBefore = null, otherAfter = null;
        var other = new Thread(() => {
            Read(true);
            otherBefore = Read(true);
            step = 1;
            while (step != 2) { }
            otherAfter = Read(true);
        });
        other.Start();
        while (step != 1) Thread.Sleep(1);

        long[] process = Read(false), own = Read(true);
        int result = Square()(7);
        long[] processAfter = Read(false), ownAfter = Read(true);
        step = 2;
        other.Join();
        Console.WriteLine(result);
        Print("process", process, processAfter);
        Print("own", own, ownAfter);
        Print("other", otherBefore, otherAfter);
    }
}
