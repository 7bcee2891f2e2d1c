// A pointer to a variable stays good when a long loop changes tier, whoever made it and wherever it is kept.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

unsafe struct Counter
{
    public static Counter* Registered;
    public long Count;
    public void Register() { fixed (Counter* self = &this) Registered = self; }
}

static unsafe class KeptAddresses
{
    const int Turns = 60000;
    static int* kept;
    static long keptNumber;

    static void Keep(ref int variable) { fixed (int* address = &variable) kept = address; }
    [MethodImpl(MethodImplOptions.NoInlining)] static void KeepUnseen(ref int variable) { Keep(ref variable); }
    static long NumberOf(ref int variable) { fixed (int* address = &variable) return (long)address; }
    static void Double(ref int variable) { variable *= 2; }

    static int Local()
    {
        int total = 0;
        Keep(ref total);
        for (int i = 0; i < Turns; i++) { *kept += 2; total--; }
        return total;
    }

    static int Argument(int total)
    {
        KeepUnseen(ref total);
        for (int i = 0; i < Turns; i++) { *kept += 2; total--; }
        return total;
    }

    static long Struct()
    {
        var counter = new Counter();
        counter.Register();
        for (int i = 0; i < Turns; i++) { Counter.Registered->Count += 2; counter.Count--; }
        return counter.Count;
    }

    // Each loop is new to the code made for the one before, so the frame is handed on several times.
    static long BesideOnesThatMove()
    {
        int stays = 0, moves = 1;
        long sum = 0;
        keptNumber = NumberOf(ref stays);
        Double(ref moves);
        for (int i = 0; i < Turns; i++) { ++*(int*)keptNumber; moves++; }
        foreach (int item in new List<int>(new int[Turns])) { sum += stays + item; ++*(int*)keptNumber; }
        Double(ref moves);
        for (int i = 0; i < Turns; i++) { stays++; moves += *(int*)keptNumber & 1; }
        return sum + stays + moves;
    }

    static void Main()
    {
        for (int round = 0; round < 2; round++)
            Console.WriteLine("{0} {1} {2} {3}", Local(), Argument(5), Struct(), BesideOnesThatMove());
    }
}
