// Code may go on using a read-only static's first value after reflection replaces it, so that value stays whole.
using System;
using System.Runtime.CompilerServices;

static class ReplacedConstant
{
    static readonly int[][] Tables = { new[] { 7 } };

    [MethodImpl(MethodImplOptions.NoInlining)] static int Read() { return Tables[0][0]; }

    static void Main()
    {
        var worker = new System.Threading.Thread(() => {
            Console.WriteLine(Tables.Length + Read());
            typeof(ReplacedConstant).GetField("Tables", (System.Reflection.BindingFlags)~0).SetValue(null, new[] { new[] { 7 } });
        });
        worker.Start();
        worker.Join();
        for (int round = 0; round < 3; round++) {
            GC.Collect();
            for (int i = 0; i < 100000; i++) GC.KeepAlive(new[] { new[] { 9 } });
        }
        Console.WriteLine(Read());
    }
}
