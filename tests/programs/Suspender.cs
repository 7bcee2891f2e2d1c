// Collects garbage on request, beside two threads that run managed code.
//
//   Suspender [spinning|starved|blocked DELAY-MS]    with arguments, one thread is late each time
//
// Each line of input is a number of collections, answered by "done". Between requests the threads sleep.
using System;
using System.Runtime.InteropServices;
using System.Threading;

static class Suspender
{
    [DllImport("straggler")] static extern int straggler_prepare(int manner, int delayMs);
    [DllImport("straggler")] static extern int straggler_volunteer();
    [DllImport("straggler")] static extern void straggler_plant();

    static volatile bool busy;
    static volatile int stragglerId, stragglerLaps, bystanderLaps;

    static void Dawdle()
    {
        while (busy) stragglerLaps++;
    }

    static void StandBy()
    {
        while (busy) bystanderLaps++;
    }

    static void Start(Action prepare, Action work)
    {
        var thread = new Thread(() => {
            prepare();
            for (;;) { work(); Thread.Sleep(5); }
        });
        thread.IsBackground = true;
        thread.Start();
    }

    static int Main(string[] args)
    {
        bool plants = args.Length > 0;
        if (plants && straggler_prepare(args[0] == "spinning" ? 0 : args[0] == "starved" ? 1 : 2, int.Parse(args[1])) == 0) {
            Console.WriteLine("ready unable");
            return 1;
        }
        Start(() => stragglerId = plants ? straggler_volunteer() : -1, Dawdle);
        Start(() => { }, StandBy);
        while (stragglerId == 0) Thread.Sleep(1);
        Console.WriteLine("ready " + stragglerId);

        for (string line; (line = Console.ReadLine()) != null;) {
            busy = true;
            for (int left = int.Parse(line); left > 0; left--) {
                if (plants) {
                    for (int seen = stragglerLaps; stragglerLaps == seen;) Thread.Sleep(1);
                    straggler_plant();
                }
                GC.Collect(0);
            }
            busy = false;
            Console.WriteLine("done");
        }
        return 0;
    }
}
