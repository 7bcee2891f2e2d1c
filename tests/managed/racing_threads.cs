// What the runtime keeps without locks, or shares among threads, while collections stop them anywhere.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    const int Threads = 4, Rounds = 20000;
    static int finalized, wrong;
    [ThreadStatic] static long turns;

    static void Require(bool condition) { if (!condition) Interlocked.Increment(ref wrong); }

    class Mortal
    {
        public int[] Payload = { 42 };
        public int Lives = 1;

        ~Mortal()
        {
            Require(Payload[0] == 42 && Lives-- > 0);
            Interlocked.Increment(ref finalized);
            if (Lives > 0) GC.ReRegisterForFinalize(this);
        }
    }

    class Listed<T> { public T First = default(T), Second = default(T); public T Third { get; set; } }

    static void Scribble(Array members, int count)
    {
        Require(members.Length == count && members.Cast<object>().All(member => member != null));
        Array.Clear(members, 0, members.Length);
    }

    static void Work()
    {
        var table = new ConditionalWeakTable<object, int[]>();
        Type argument = typeof(int);

        for (int round = 0; round < Rounds; round++) {
            var mortal = new Mortal { Lives = round % 4 == 3 ? 2 : 1 };
            if (round % 4 < 2) GC.SuppressFinalize(mortal);
            if (round % 4 == 1) GC.ReRegisterForFinalize(mortal);
            var handle = GCHandle.Alloc(mortal, (GCHandleType)(round % 3));
            if (round % 16 == 0) table.Add(mortal, new[] { round });

            object items = round % 2 == 0 ? (object)new List<string>() : new string[100];
            Require(items is IEnumerable<object> && !(items is IComparable) && turns++ == round);
            if (round % 1000 == 0) {
                Type listed = typeof(Listed<>).MakeGenericType(argument = argument.MakeArrayType());
                for (int again = 0; again < 2; again++) {
                    Scribble(listed.GetFields(), 2);
                    Scribble(listed.GetMethods(), 6);
                    Scribble(listed.GetProperties(), 1);
                    Scribble(listed.GetConstructors(), 1);
                    Scribble(listed.GetMember("first", BindingFlags.IgnoreCase | BindingFlags.Public | BindingFlags.Instance), 1);
                }
                GC.Collect();
            }

            int[] value;
            Require(handle.Target == mortal && (round % 16 != 0 || table.TryGetValue(mortal, out value) && value[0] == round));
            handle.Free();
            GC.KeepAlive(mortal);
        }
    }

    static void Main()
    {
        var threads = Enumerable.Range(0, Threads).Select(_ => new Thread(Work)).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        for (int i = 0; i < 4; i++) {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        // A conservative collector may keep a few.
        int missing = Threads * Rounds - finalized;
        Console.WriteLine("wrong: {0}, finalized: {1}", wrong, missing >= 0 && missing < 100 ? "all" : finalized.ToString());
    }
}
