// Monitor: exclusion, recursion, timeouts, and waiting for pulses.
using System;
using System.Collections.Generic;
using System.Threading;

static class Monitors
{
    static readonly object gate = new object();

    static void Throws(string what, Action action)
    {
        try { action(); Console.WriteLine(what + ": no exception"); }
        catch (Exception e) { Console.WriteLine(what + ": " + e.GetType().Name); }
    }

    static void OnThreads(int count, Action<int> body)
    {
        var threads = new List<Thread>();
        for (int i = 0; i < count; i++) { int id = i; threads.Add(new Thread(() => body(id))); }
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static bool IsFree(int milliseconds)
    {
        bool free = false;
        OnThreads(1, _ => { if (free = Monitor.TryEnter(gate, milliseconds)) Monitor.Exit(gate); });
        return free;
    }

    static void Main()
    {
        int sum = 0;
        OnThreads(6, id => {
            for (int i = 0; i < 10000; i++) {
                if (id % 2 == 0) Monitor.Enter(gate);
                else while (!Monitor.TryEnter(gate, i % 2)) Thread.Yield();
                sum++;
                if (i % 2500 == 0) Thread.Sleep(1);
                Monitor.Exit(gate);
            }
        });
        Console.WriteLine(sum);

        for (int i = 0; i < 70000; i++) Monitor.Enter(gate);
        Console.WriteLine("timed out: " + !Monitor.Wait(gate, 1));
        for (int i = 1; i < 70000; i++) Monitor.Exit(gate);
        Console.WriteLine(Monitor.IsEntered(gate) + " " + IsFree(0) + " " + IsFree(5));
        Monitor.Exit(gate);
        Console.WriteLine(Monitor.IsEntered(gate) + " " + IsFree(0));

        Throws("exit", () => Monitor.Exit(gate));
        Throws("pulse", () => Monitor.Pulse(gate));
        Throws("wait", () => Monitor.Wait(gate));
        Throws("null", () => Monitor.Enter(null));

        int turn = 0;
        string order = "";
        OnThreads(4, id => {
            for (int round = 0; round < 50; round++)
                lock (gate) lock (gate) {
                    while (turn % 4 != id) Monitor.Wait(gate);
                    if (turn++ < 12) order += id;
                    Monitor.PulseAll(gate);
                }
        });
        Console.WriteLine(order + " " + turn);

        var queue = new Queue<int>();
        long taken = 0;
        OnThreads(4, id => {
            for (int i = 0; i < 2000; i++)
                lock (queue) {
                    if (id < 2) { queue.Enqueue(i); Monitor.Pulse(queue); continue; }
                    while (queue.Count == 0) Monitor.Wait(queue);
                    taken += queue.Dequeue();
                }
        });
        Console.WriteLine(taken);
    }
}
