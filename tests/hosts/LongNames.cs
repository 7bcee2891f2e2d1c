// Compiles methods whose names together take megabytes, then reads lines. Where a name is cut, a letter is.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;

static class LongNames
{
    static void Main(string[] args)
    {
        var kept = new List<Action>();
        for (int i = 0; i < int.Parse(args[0]); i++) {
            var method = new DynamicMethod("long" + i + new string('\u00e9', 2000), null, null);
            method.GetILGenerator().Emit(OpCodes.Ret);
            kept.Add((Action)method.CreateDelegate(typeof(Action)));
            kept[i]();
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() != null) {
        }
        GC.KeepAlive(kept);
    }
}
