// Makes code come and go on command. Each line of input is answered with one line:
//   make SHORT LONG   runs SHORT dynamic methods once each, and among them makes LONG that are kept
//   call              calls every method that is kept
//   spin N            starts N threads that compute for ever
//   deafen            starts a thread that blocks all signals and computes until "hear"; prints its id
//   collect N         N collections of generation 0; on .NET, prints each one's pause in microseconds
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;

static class Churn
{
    [DllImport("libc")] static extern int sighold(int signal); // The runtime would see through sigprocmask.
    [DllImport("libc")] static extern int gettid();

    static readonly List<Func<int, int>> kept = new List<Func<int, int>>();
    static volatile bool mayHear;
    static volatile int deafThread, sink;

    static Func<int, int> Make(int seed)
    {
        var method = new DynamicMethod("Made", typeof(int), new[] { typeof(int) });
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i <= seed % 16; i++) {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4, seed + i);
            il.Emit(OpCodes.Mul);
            il.Emit(OpCodes.Xor);
        }
        il.Emit(OpCodes.Ret);
        var made = (Func<int, int>)method.CreateDelegate(typeof(Func<int, int>));
        sink = made(seed);
        return made;
    }

    static void MakeMany(int brief, int lasting)
    {
        for (long i = 0, total = brief + lasting; i < total; i++) {
            Func<int, int> made = Make((int)(i % 1009));
            if ((i + 1) * lasting / total > i * lasting / total) kept.Add(made);
        }
        Collect(2);
        GC.WaitForPendingFinalizers();
    }

    static int CallKept()
    {
        int sum = 0;
        foreach (Func<int, int> method in kept) sum = sum * 31 + method(3);
        return sum;
    }

    static void Spin()
    {
        for (int value = 1; ; value = value * 31 + 7)
            if (value == 0) sink++;
    }

    static void BeDeaf()
    {
        int id = gettid();
        for (int signal = 1; signal <= 64; signal++) sighold(signal);
        deafThread = id;
        while (!mayHear) { }
    }

    static string Collect(int count)
    {
        var total = typeof(GC).GetMethod("GetTotalPauseDuration");
        Func<double> paused = () => total == null ? 0 : ((TimeSpan)total.Invoke(null, null)).Ticks / 10.0;
        var pauses = new string[count];
        for (int i = 0; i < count; i++) {
            double before = paused();
            GC.Collect(0);
            pauses[i] = ((long)(paused() - before)).ToString();
        }
        return string.Join(" ", pauses);
    }

    static void Start(ThreadStart body)
    {
        new Thread(body) { IsBackground = true }.Start();
    }

    static object Obey(string[] words)
    {
        switch (words[0]) {
        case "make": MakeMany(int.Parse(words[1]), int.Parse(words[2])); return kept.Count;
        case "call": return CallKept();
        case "spin": for (int i = int.Parse(words[1]); i > 0; i--) Start(Spin); return "spinning";
        case "deafen": Start(BeDeaf); while (deafThread == 0) Thread.Sleep(1); return deafThread;
        case "hear": return mayHear = true;
        case "collect": return Collect(int.Parse(words[1]));
        default: throw new ArgumentException(words[0]);
        }
    }

    static void Main()
    {
        for (string line; (line = Console.ReadLine()) != null;) Console.WriteLine(Obey(line.Split(' ')));
    }
}
