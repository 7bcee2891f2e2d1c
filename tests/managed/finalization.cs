// The order in which a collection settles finalizers, weak references and weak tables, also while threads race it.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Mortal
{
    public Action<Mortal> OnFinalize;
    public WeakReference Plain, Tracking;
    public Mortal Partner;
    public int Lives;
    ~Mortal() { Lives++; OnFinalize(this); }
}

// It holds no references, and its size is no multiple of a word.
class Counted
{
    public static int Finalized, Damaged;
    readonly byte mark = 0xa5;
    public Counted Copy() => (Counted)MemberwiseClone();
    ~Counted() { Finalized++; Damaged += mark == 0xa5 ? 0 : 1; }
}

static class Program
{
    const int Many = 1000, Most = Many * 9 / 10;

    static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    // The collector is conservative, so garbage is made on a thread whose stack is then gone.
    static void Abandon(Action make)
    {
        var thread = new Thread(() => { for (int i = 0; i < Many; i++) make(); });
        thread.Start();
        thread.Join();
        Collect();
    }

    static void Resurrection()
    {
        var table = new ConditionalWeakTable<Mortal, string>();
        var risen = new List<Mortal>();
        var references = new List<WeakReference>();
        Abandon(() => {
            var mortal = new Mortal { OnFinalize = risen.Add };
            references.Add(mortal.Plain = new WeakReference(mortal));
            references.Add(mortal.Tracking = new WeakReference(mortal, true));
            table.Add(mortal, new string('v', 3));
        });
        Collect();
        Console.WriteLine("risen: {0}, once: {1}", risen.Count > Most, risen.All(mortal => mortal.Lives == 1));
        Console.WriteLine("plain: {0}, tracking: {1}, in the table: {2}", risen.Any(mortal => mortal.Plain.IsAlive),
                          risen.All(mortal => mortal.Tracking.Target == mortal),
                          risen.All(mortal => table.TryGetValue(mortal, out var value) && value == "vvv"));
        GC.KeepAlive(references);
    }

    // Each value is the next key. Followed a few links at a time, this would take minutes.
    static void LongChain()
    {
        var table = new ConditionalWeakTable<object, object>();
        var loose = new List<WeakReference>();
        object first = new object(), link = first;
        for (int i = 0; i < 100 * Many; i++)
            link = table.GetValue(link, _ => new object());
        Abandon(() => loose.Add(new WeakReference(table.GetValue(new object(), _ => new object()))));
        int links = 0;
        for (link = first; table.TryGetValue(link, out link);)
            links++;
        Console.WriteLine("links: {0}, others gone: {1}", links, loose.Count(value => !value.IsAlive) > Most);
    }

    static void SecondLife()
    {
        int ended = 0;
        Abandon(() => new Mortal { OnFinalize = mortal => { if (mortal.Lives == 1) GC.ReRegisterForFinalize(mortal); else ended++; } });
        Collect();
        Collect();
        Console.WriteLine("finalized again: " + (ended > Most && ended <= Many));

        int revoked = 0;
        Abandon(() => {
            var mortal = new Mortal { OnFinalize = _ => revoked++ };
            GC.SuppressFinalize(mortal);
            if (revoked == 0)
                GC.Collect(0, GCCollectionMode.Optimized);
            GC.ReRegisterForFinalize(mortal);
        });
        Console.WriteLine("suppression revoked: " + (revoked > Most && revoked <= Many));
    }

    // Both of a pair are due at once, and whichever comes first spares the other.
    static void SuppressedWhileDue()
    {
        int finalized = 0;
        Action<Mortal> spare = mortal => { finalized++; GC.SuppressFinalize(mortal.Partner); };
        Abandon(() => {
            var one = new Mortal { OnFinalize = spare };
            one.Partner = new Mortal { OnFinalize = spare, Partner = one };
        });
        Console.WriteLine("one of each pair: " + (finalized > Most && finalized <= Many));
    }

    static void Race()
    {
        const int Rounds = 30000;
        int lost = 0;
        var threads = Enumerable.Range(0, 3).Select(_ => new Thread(() => {
            var recent = new object[64];
            var weak = new WeakReference[recent.Length];
            for (int i = 0; i < Rounds; i++) {
                int at = i % recent.Length;
                if (i >= recent.Length && weak[at].Target != recent[at])
                    Interlocked.Increment(ref lost);
                var counted = new Counted();
                GC.SuppressFinalize(counted.Copy());
                weak[at] = new WeakReference(recent[at] = counted);
            }
        })).ToList();
        threads.ForEach(thread => thread.Start());
        while (threads.Any(thread => !thread.Join(1)))
            GC.Collect();
        Collect();
        Console.WriteLine("lost: {0}, damaged: {1}, each once: {2}", lost, Counted.Damaged,
                          Counted.Finalized > 3 * Rounds - Many && Counted.Finalized <= 3 * Rounds);
    }

    static void Main()
    {
        Resurrection();
        LongChain();
        SecondLife();
        SuppressedWhileDue();
        Race();
        try { GCHandle.Alloc("text", (GCHandleType)7); } catch (ArgumentOutOfRangeException) { Console.WriteLine("no such kind"); }
    }
}
