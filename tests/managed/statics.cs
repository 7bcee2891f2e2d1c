// Class constructors under races, cycles and failure; thread statics; synchronised methods.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

static class Slow
{
    public static int Runs, Value;
    static Slow() { Runs++; Thread.Sleep(20); Value = 7; }
}

// Each constructor needs the other's class, while both are running on different threads.
static class Left
{
    public static int Value;
    static Left() { Program.Meet.SignalAndWait(); Value = 1; GC.KeepAlive(Right.Value); }
}
static class Right
{
    public static int Value;
    static Right() { Program.Meet.SignalAndWait(); Value = 2; GC.KeepAlive(Left.Value); }
}

static class Broken
{
    public static int Value = 1;
    static Broken() { Console.WriteLine("constructing"); throw new FormatException("broken"); }
}

static class PerType<T>
{
    public static string Name = typeof(T).Name;
    [ThreadStatic] public static T Local;
}

class Program
{
    public static readonly Barrier Meet = new Barrier(2);
    static int total;

    static void OnThreads(params ThreadStart[] jobs)
    {
        var threads = jobs.Select(job => new Thread(job)).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    [MethodImpl(MethodImplOptions.Synchronized)]
    static bool HoldsType() { return Monitor.IsEntered(typeof(Program)); }

    [MethodImpl(MethodImplOptions.Synchronized)]
    void FailLocked() { throw new Exception(Monitor.IsEntered(this).ToString()); }

    static void Main()
    {
        ThreadStart read = () => Interlocked.Add(ref total, Slow.Value);
        OnThreads(read, read, read, read);
        Console.WriteLine(total + " " + Slow.Runs);

        OnThreads(() => GC.KeepAlive(Left.Value), () => GC.KeepAlive(Right.Value));
        Console.WriteLine(Left.Value + Right.Value);

        for (int i = 0; i < 2; i++) {
            try { Console.WriteLine(Broken.Value); }
            catch (TypeInitializationException e) { Console.WriteLine(e.TypeName + " " + e.InnerException.Message); }
        }

        PerType<string>.Local = new string('m', 4);
        PerType<decimal>.Local = 1.5m;
        OnThreads(() => { Console.WriteLine(PerType<string>.Local ?? "unset"); PerType<string>.Local = "other"; });
        GC.Collect();
        Console.WriteLine(PerType<string>.Name + " " + PerType<string>.Local + " " + PerType<decimal>.Name + " " + PerType<decimal>.Local);

        var program = new Program();
        try { program.FailLocked(); } catch (Exception e) { Console.WriteLine(e.Message + " " + Monitor.IsEntered(program)); }
        Console.WriteLine(HoldsType() + " " + Monitor.IsEntered(typeof(Program)));
    }
}
