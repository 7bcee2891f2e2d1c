// IL's `call` passes a null `this` unchecked. It faults where it is used, under that place's handlers.
using System;

public class NullThis
{
    public int field = 1;
    public long wide;
    static int steps;

    int Step() { return ++steps; }
    static void Take(ref int unused) { }

    public string InsideTry() { try { return "read " + field; } catch (NullReferenceException) { return "caught"; } }

    public string BeforeTry()
    {
        steps = field;
        try { return "" + Step(); } catch (NullReferenceException) { return "wrong handler"; }
    }

    public string BetweenTries()
    {
        try { Console.Write(""); } finally { steps = 5; }
        try { wide = 1; } finally { steps++; }
        return "stored";
    }

    public string NeverUsed()
    {
        int sum = 0;
        for (int i = 0; i < 30000; i++) sum += (object)this == null ? 1 : field;
        for (int i = 0; i < 30000; i++) if (steps < 0) sum += field;
        return "sum " + sum;
    }

    public string OnlyItsAddress() { Take(ref field); return "passed"; }

    static void Main()
    {
        foreach (string name in new[] { "InsideTry", "BeforeTry", "BetweenTries", "NeverUsed", "OnlyItsAddress" }) {
            var call = (Func<string>)Delegate.CreateDelegate(typeof(Func<string>), null, typeof(NullThis).GetMethod(name));
            string result;
            try { result = call(); } catch (NullReferenceException) { result = "threw"; }
            Console.WriteLine("{0}: {1}, {2}", name, result, steps);
        }
    }
}
