// Frames that change tier in the middle of a loop keep their variables, their handlers and their stack traces.
using System;
using System.Diagnostics;

struct Pair { public long A; public double B; public void Bump() { A++; B += 0.5; } }

static class LongLoops
{
    const int Turns = 60000;

    static Pair EveryKindOfVariable(byte small, Pair pair, float single, string text, int a, int b, int c, long d)
    {
        sbyte wraps = 0;
        for (int i = 0; i < Turns; i++) {
            pair.Bump();
            small += 3; wraps--; single += 0.25f; a ^= b + i; b += c; d += a;
        }
        pair.A += small + wraps + (long)single + text.Length + a + b + d;
        return pair;
    }

    static int ReferenceToLocal()
    {
        int total = 0;
        ref int alias = ref total;
        for (int i = 0; i < Turns; i++) { alias += 2; total--; }
        return total;
    }

    static unsafe long PointersToStack()
    {
        long total = 0;
        long address = (long)&total;
        int* counts = stackalloc int[8];
        for (int i = 0; i < Turns; i++) { counts[i & 7]++; *(long*)address += counts[3]; total++; }
        return total;
    }

    static string InsideHandlers()
    {
        string log = "";
        int i = 0;
        try {
            try {
                for (;; i++) if (i == Turns) throw new InvalidOperationException();
            } finally {
                log += "finally once at " + i;
            }
        } catch (InvalidOperationException) when (i == Turns) {
            int spins = 0;
            for (int j = 0; j < Turns; j++) spins++;
            log += ", caught, " + spins;
        }
        return log;
    }

    static long OneLoopAfterAnother()
    {
        long total = 0;
        for (int outer = 0; outer < 4; outer++) {
            for (int i = 0; i < Turns; i++) total += i % 7;
            for (int i = 0; outer > 0 && i < Turns; i++) total ^= i * 31L;
            for (int i = 0; outer > 1 && i < Turns; i++) total -= i / 3;
        }
        return total;
    }

    static int FramesOfMine()
    {
        int total = 0, frames = 0;
        for (int i = 0; i < Turns; i++) total += i;
        foreach (StackFrame frame in new StackTrace().GetFrames())
            if (frame.GetMethod().Name == "FramesOfMine") frames++;
        return total == 0 ? -1 : frames;
    }

    static void Main()
    {
        for (int round = 0; round < 3; round++) {
            Pair pair = EveryKindOfVariable(200, new Pair { A = 5 }, 1, "four", 1, 2, 3, round);
            Console.WriteLine("{0} {1} {2} {3}", pair.A, pair.B, ReferenceToLocal(), PointersToStack());
            Console.WriteLine("{0}; {1} {2}", InsideHandlers(), OneLoopAfterAnother(), FramesOfMine());
        }
    }
}
