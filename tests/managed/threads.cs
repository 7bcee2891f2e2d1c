// Starting, joining, naming and interrupting threads, and the atomic operations.
using System;
using System.Threading;

static class Threads
{
    [ThreadStatic] static int own;
    static int count;
    static long wide;

    static void Throws(string what, Action action)
    {
        try { action(); Console.WriteLine(what + ": no exception"); }
        catch (Exception e) { Console.WriteLine(what + ": " + e.GetType().Name); }
    }

    static void AwaitState(Thread thread, ThreadState state)
    {
        while ((thread.ThreadState & state) == 0) Thread.Sleep(1);
    }

    static void Lifecycle()
    {
        var go = new ManualResetEvent(false);
        Thread seen = null;
        var thread = new Thread(argument => {
            seen = Thread.CurrentThread;
            own = 5;
            Console.WriteLine(argument + " on " + Thread.CurrentThread.Name);
            go.WaitOne();
        }, 300000);
        thread.Name = "worker";
        thread.Priority = ThreadPriority.Lowest;
        Console.WriteLine(thread.ThreadState + " " + thread.IsAlive + " " + thread.Priority);
        Throws("join unstarted", () => thread.Join());
        Throws("rename", () => thread.Name = "other");
        thread.Start("argument");
        AwaitState(thread, ThreadState.WaitSleepJoin);
        Console.WriteLine(thread.IsAlive + " " + thread.Join(1) + " " + thread.IsBackground + " " + thread.IsThreadPoolThread);
        Throws("start twice", () => thread.Start(null));
        go.Set();
        thread.Join();
        Console.WriteLine(thread.ThreadState + " " + (seen == thread) + " " + own + " " + Thread.CurrentThread.ManagedThreadId + " " + (thread.ManagedThreadId > 1));
    }

    static void Interrupt(string what, Action wait)
    {
        var thread = new Thread(() => Throws(what, wait));
        thread.Start();
        AwaitState(thread, ThreadState.WaitSleepJoin);
        thread.Interrupt();
        thread.Join();
    }

    static void Interrupts()
    {
        object held = new object(), waited = new object();
        Thread main = Thread.CurrentThread;
        Interrupt("sleep", () => Thread.Sleep(-1));
        Interrupt("join", () => main.Join());
        Interrupt("event", () => new AutoResetEvent(false).WaitOne());
        Interrupt("wait", () => { lock (waited) Monitor.Wait(waited); });
        lock (held) Interrupt("enter", () => { lock (held) { } });
        main.Interrupt();
        Throws("pending", () => Thread.Sleep(60000));
        Throws("used up", () => Thread.Sleep(1));
    }

    static void Atomics()
    {
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++) {
            threads[i] = new Thread(() => {
                for (int n = 0; n < 20000; n++) { Interlocked.Increment(ref count); Interlocked.Add(ref wide, 1L << 32); }
            });
            threads[i].Start();
        }
        foreach (Thread thread in threads) thread.Join();
        Console.WriteLine(Interlocked.Decrement(ref count) + " " + Interlocked.Read(ref wide) + " " + Volatile.Read(ref wide));

        double real = double.NaN; float single = 1; string text = "a"; IntPtr word = IntPtr.Zero; sbyte small = 0; ushort half = 0;
        Interlocked.CompareExchange(ref real, 2.5, double.NaN);
        Console.WriteLine(real + " " + Interlocked.Exchange(ref single, 3) + " " + single);
        Console.WriteLine(Interlocked.CompareExchange(ref text, "b", null) + Interlocked.Exchange(ref text, "c") + text);
        Interlocked.CompareExchange(ref word, (IntPtr)7, IntPtr.Zero);
        Thread.VolatileWrite(ref small, -3);
        Thread.VolatileWrite(ref half, 65535);
        Thread.MemoryBarrier();
        Console.WriteLine(Thread.VolatileRead(ref word) + " " + Thread.VolatileRead(ref small) + " " + Thread.VolatileRead(ref half));
    }

    static void Main()
    {
        Lifecycle();
        Interrupts();
        Atomics();
        var mainIsDone = new ManualResetEvent(false);
        new Thread(() => Thread.Sleep(-1)) { IsBackground = true }.Start();
        new Thread(() => { mainIsDone.WaitOne(); Thread.Sleep(30); Console.WriteLine("foreground outlives Main"); }).Start();
        Console.WriteLine("Main ends");
        mainIsDone.Set();
    }
}
