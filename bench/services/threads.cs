// Locks, waits, the thread pool and tasks.
using System;
using System.Collections.Concurrent;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

static class Program
{
    static long Together(params ThreadStart[] bodies)
    {
        var threads = bodies.Select(body => new Thread(body)).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        return threads.Count;
    }

    static void Locks()
    {
        object gate = new object();
        var readers = new ReaderWriterLockSlim();
        var slots = new SemaphoreSlim(1);
        var mutex = new Mutex();
        var local = new ThreadLocal<int>();
        Measure.Each("lock", i => { lock (gate) return i; });
        Measure.Each("lock nested", i => { lock (gate) lock (gate) return i; });
        Measure.Sum("lock contended", n => {
            long total = 0;
            ThreadStart add = () => { for (int i = 0; i < n; i++) lock (gate) total++; };
            return Together(add, add, add, add) + total;
        });
        Measure.Sum("wait pulse", n => {
            int turn = 0;
            Func<int, ThreadStart> player = me => () => {
                for (int i = 0; i < n; i++)
                    lock (gate) {
                        while (turn != me)
                            Monitor.Wait(gate);
                        turn = 1 - me;
                        Monitor.Pulse(gate);
                    }
            };
            return Together(player(0), player(1));
        });
        Measure.Sum("event ping pong", n => {
            AutoResetEvent ping = new AutoResetEvent(false), pong = new AutoResetEvent(false);
            return Together(() => { for (int i = 0; i < n; i++) { ping.Set(); pong.WaitOne(); } },
                () => { for (int i = 0; i < n; i++) { ping.WaitOne(); pong.Set(); } });
        });
        Measure.Each("reader lock", i => { readers.EnterReadLock(); readers.ExitReadLock(); return i; });
        Measure.Each("semaphore slim", i => { slots.Wait(); return slots.Release(); });
        Measure.Each("mutex", i => { mutex.WaitOne(); mutex.ReleaseMutex(); return i; });
        Measure.Each("thread local", i => local.Value = i);
        Measure.Each("thread start", i => Together(() => { }));
    }

    static async Task<long> Ready(int i) { return await Task.FromResult(i); }

    static async Task<long> Yielding(int n)
    {
        for (int i = 0; i < n; i++)
            await Task.Yield();
        return n;
    }

    static void Tasks()
    {
        var table = new ConcurrentDictionary<int, int>();
        Measure.Sum("pool queue", n => {
            var left = new CountdownEvent(n);
            for (int i = 0; i < n; i++)
                ThreadPool.QueueUserWorkItem(_ => left.Signal());
            left.Wait();
            return n;
        });
        Measure.Sum("task run", n => Task.WhenAll(Enumerable.Range(0, n).Select(i => Task.Run(() => i & 1))).Result.Sum());
        Measure.Each("task round trip", i => Task.Run(() => i).Result);
        Measure.Each("async ready", i => Ready(i).Result);
        Measure.Sum("async yield", n => Yielding(n).Result);
        Measure.Each("parallel for", i => Parallel.For(0, 1000, j => { }).IsCompleted ? 1 : 0);
        Measure.Each("concurrent dictionary", i => table.AddOrUpdate(i & 1023, 1, (key, old) => 1));
        Measure.Sum("blocking collection", n => {
            var queue = new BlockingCollection<int>(100);
            return Together(() => { for (int i = 0; i < n; i++) queue.Add(i); },
                () => { for (int i = 0; i < n; i++) queue.Take(); });
        });
        Measure.Each("timer", i => { using (new Timer(_ => { }, null, 60000, -1)) return i; });
    }

    static void Main()
    {
        Locks();
        Tasks();
    }
}
