// Events, semaphores and mutexes, alone and together.
using System;
using System.Threading;

static class WaitHandles
{
    static void Throws(string what, Action action)
    {
        try { action(); Console.WriteLine(what + ": no exception"); }
        catch (Exception e) { Console.WriteLine(what + ": " + e.GetType().Name); }
    }

    static Thread Start(ThreadStart body)
    {
        var thread = new Thread(body);
        thread.Start();
        return thread;
    }

    static void Main()
    {
        var manual = new ManualResetEvent(true);
        var auto = new AutoResetEvent(true);
        Console.WriteLine(manual.WaitOne(0) + " " + manual.WaitOne(0) + " " + auto.WaitOne(0) + " " + auto.WaitOne(2));
        manual.Reset();
        auto.Set();
        WaitHandle[] both = { manual, auto };
        Console.WriteLine(WaitHandle.WaitAll(both, 2) + " " + WaitHandle.WaitAny(both) + " " + WaitHandle.WaitAny(both, 2));
        Start(() => { auto.Set(); Thread.Sleep(5); manual.Set(); });
        Console.WriteLine(WaitHandle.WaitAll(both) + " " + auto.WaitOne(0));

        var semaphore = new Semaphore(1, 3);
        Console.WriteLine(semaphore.Release(2) + " " + semaphore.WaitOne(0));
        Throws("overfill", () => semaphore.Release(2));
        var ping = new Semaphore(0, 1);
        Thread echo = Start(() => { for (int i = 0; i < 200; i++) { ping.WaitOne(); auto.Set(); } });
        for (int i = 0; i < 200; i++) WaitHandle.SignalAndWait(ping, auto);
        echo.Join();

        var mutex = new Mutex(true);
        mutex.WaitOne();
        mutex.ReleaseMutex();
        Start(() => { Console.WriteLine("held elsewhere: " + !mutex.WaitOne(2)); Throws("release", mutex.ReleaseMutex); }).Join();
        Thread heir = Start(() => mutex.WaitOne());
        mutex.ReleaseMutex();
        heir.Join();
        Throws("abandoned", () => mutex.WaitOne());
        Throws("owned now", mutex.ReleaseMutex);

        bool isNew;
        using (var first = new EventWaitHandle(false, EventResetMode.ManualReset, "name", out isNew)) {
            Console.WriteLine(isNew);
            using (var second = EventWaitHandle.OpenExisting("name")) second.Set();
            Console.WriteLine(first.WaitOne(0));
        }
        Throws("closed name", () => EventWaitHandle.OpenExisting("name"));
        using (new Mutex(false, "lock", out isNew))
        using (new Mutex(true, "lock", out isNew)) Console.WriteLine(isNew);
        manual.Dispose();
        Throws("disposed", () => manual.WaitOne());
    }
}
