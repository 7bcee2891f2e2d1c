// Value types: copies, boxes, layouts, calls, nullables, and the default Equals and GetHashCode.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

interface ICounter { int Next(); }
enum Small : byte { Low = 1, High = 200 }
struct Empty { }
struct Odd { public byte A, B, C; }
struct Wrapped { public float Value; }
struct Counter : ICounter { public int Count; public int Next() { return ++Count; } }
struct Mixed { public byte Tag; public double Real; public string Name; public Odd Odd; public Small Size; public int? Maybe; }
struct Caseless
{
    public string Text;
    public override bool Equals(object other) { return Text.ToUpper() == ((Caseless)other).Text.ToUpper(); }
    public override int GetHashCode() { return Text.Length; }
}
struct HoldsCaseless { public int Id; public Caseless Inner; }
unsafe struct Large { public fixed long Words[40]; }
[StructLayout(LayoutKind.Explicit)]
struct Union { [FieldOffset(0)] public float Real; [FieldOffset(0)] public uint Bits; [FieldOffset(3)] public sbyte Top; }
[StructLayout(LayoutKind.Sequential, Pack = 1)]
struct Packed { public byte A; public long B; public short C; }
struct Swapper
{
    public int X, Y;
    public Swapper(ref Swapper other) { X = other.Y; Y = other.X; }
    public static Swapper Swap(ref Swapper other) { Swapper result; result.X = other.Y; result.Y = other.X; return result; }
}

static unsafe class Structs
{
    static Swapper shared;

    static Mixed Change(Mixed copy, Odd odd, Wrapped real, Empty nothing, int last)
    {
        copy.Odd = odd;
        copy.Real += real.Value + last;
        return copy;
    }

    static Large Double(Large copy)
    {
        for (int i = 0; i < 40; i++)
            copy.Words[i] *= 2;
        return copy;
    }

    static int Twice<T>(T counter) where T : ICounter { counter.Next(); return counter.Next(); }
    static string Describe<T>(T value) { return (value == null) + "," + (value is int) + "," + default(T) + "," + value; }
    static int Order(Swapper before, int ignored) { return before.X; }
    static string Outcome(Func<object> action) { try { return "" + action(); } catch (Exception e) { return e.GetType().Name; } }

    static void Main()
    {
        var original = new Mixed { Tag = 1, Real = 0.5, Name = "n", Size = Small.High, Maybe = 3 };
        Mixed changed = Change(original, new Odd { A = 1, B = 2, C = 3 }, new Wrapped { Value = 2 }, new Empty(), 4);
        Console.WriteLine("{0} {1} {2} {3} {4}", original.Real, original.Odd.C, changed.Real, changed.Odd.C, changed.Size);
        var large = new Large();
        large.Words[39] = 21;
        Large doubled = Double(large);
        Console.WriteLine("{0} {1}", large.Words[39], doubled.Words[39]);
        Console.WriteLine("{0} {1} {2} {3}", sizeof(Empty), sizeof(Odd), sizeof(Packed), sizeof(Large));
        var union = new Union { Real = -1.5f };
        Console.WriteLine("{0:x} {1} {2}", union.Bits, union.Top, new Packed[] { default(Packed), new Packed { B = -9 } }[1].B);

        var pair = new Swapper { X = 1, Y = 2 };
        pair = Swapper.Swap(ref pair);
        shared = pair;
        shared = new Swapper(ref shared);
        Console.WriteLine("{0}{1} {2}{3} {4}", pair.X, pair.Y, shared.X, shared.Y, Order(pair, pair.X = 9));

        var counter = new Counter();
        ICounter box = counter;
        box.Next();
        object copy = RuntimeHelpers.GetObjectValue(box);
        Func<int> bound = box.Next;
        Console.WriteLine("{0} {1} {2} {3} {4}", Twice(counter), counter.Count, Twice(box), bound(), ((Counter)copy).Count);

        int? none = null, three = 3;
        Console.WriteLine("{0} {1} {2} {3}", (object)none == null, ((object)three).GetType(), (int?)(object)4 + three, (int?)(object)null);
        Console.WriteLine(string.Join(" ", Describe(none), Describe(three), Describe(Small.High), Describe("s"), Describe<Small?>(Small.Low)));
        Console.WriteLine(string.Join(" ", Outcome(() => (long)(object)1), Outcome(() => (byte)(object)Small.High),
            Outcome(() => (Small)(object)(byte)1), Outcome(() => (int)(object)null), Outcome(() => (long?)(object)1),
            Outcome(() => (Odd)(object)counter), Outcome(() => none.Value), Outcome(() => (Small?)(object)(byte)1),
            Outcome(() => (object)"s" as int?)));

        Mixed same = original;
        same.Name = new string('n', 1);
        Console.WriteLine("{0} {1} {2} {3}", original.Equals(same), original.GetHashCode() == same.GetHashCode(),
                          original.Equals(changed), original.Equals(1));
        same.Maybe = null;
        Console.WriteLine("{0} {1} {2}", original.Equals(same), new Empty().Equals(new Empty()),
                          new Wrapped { Value = 0f }.Equals(new Wrapped { Value = -0f }));
        var set = new HashSet<HoldsCaseless>();
        foreach (string text in new[] { "ab", "AB", "cd" })
            set.Add(new HoldsCaseless { Id = 1, Inner = new Caseless { Text = text } });
        Console.WriteLine("{0} {1}", set.Count, new Dictionary<Small, int> { { Small.High, 5 } }[Small.High]);
    }
}
