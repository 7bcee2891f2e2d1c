// The thread pool and what stands on it: tasks, async, timers and parallel loops.
using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

static class Pool
{
    static async Task<int> Slowly(int value)
    {
        await Task.Delay(2);
        await Task.Yield();
        if (value < 0) throw new InvalidOperationException("negative");
        return await Task.Run(() => value * 2);
    }

    static void Main()
    {
        var done = new CountdownEvent(500);
        int onPool = 0;
        for (int i = 0; i < 500; i++)
            ThreadPool.QueueUserWorkItem(_ => {
                if (Thread.CurrentThread.IsThreadPoolThread && Thread.CurrentThread.IsBackground) Interlocked.Increment(ref onPool);
                done.Signal();
            });
        done.Wait();
        Console.WriteLine(onPool);

        Console.WriteLine(Task.WhenAll(Enumerable.Range(1, 20).Select(Slowly)).Result.Sum());
        try { Slowly(-1).Wait(); } catch (AggregateException e) { Console.WriteLine(e.InnerException.Message); }

        // More items than the pool's minimum, none of which can end before all have begun.
        int least, ports;
        ThreadPool.GetMinThreads(out least, out ports);
        var barrier = new Barrier(least + 2);
        Task.WaitAll(Enumerable.Range(0, least + 2).Select(_ => Task.Run(() => barrier.SignalAndWait())).ToArray());
        Console.WriteLine(ThreadPool.SetMinThreads(least + 1, ports) + " " + ThreadPool.SetMaxThreads(0, 0));

        long sum = 0;
        Parallel.For(0, 1000, i => Interlocked.Add(ref sum, i));
        Console.WriteLine(sum);

        var ticks = new SemaphoreSlim(0);
        using (new Timer(_ => ticks.Release(), null, 1, 2))
            for (int i = 0; i < 3; i++) ticks.Wait();
        Console.WriteLine("timer ticked");

        var signal = new AutoResetEvent(false);
        var timedOut = new TaskCompletionSource<bool>();
        ThreadPool.RegisterWaitForSingleObject(signal, (_, late) => timedOut.SetResult(late), null, -1, true);
        signal.Set();
        Console.WriteLine(timedOut.Task.Result);
        Console.WriteLine(new CancellationTokenSource(2).Token.WaitHandle.WaitOne());
    }
}
