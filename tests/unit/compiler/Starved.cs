// What test_no_memory.c runs while allocations fail. Each method gives the same result in every tier.
using System;
using System.Runtime.CompilerServices;

interface IShape { int Area(); }
struct Square : IShape { public int Side; public int Area() { return Side * Side; } }
class Holder<T> where T : IShape { public T Shape; public virtual int Area() { return Shape.Area(); } }
class Refusal : Exception { }

static class Starved
{
    static int total, finals;
    static Holder<Square> holder = new Holder<Square> { Shape = { Side = 3 } };

    static int Catches<T>(T shape) where T : IShape
    {
        try {
            if (((IShape)shape).Area() > 0) throw new Refusal();
        } catch (Refusal) {
            return typeof(T[]) == typeof(string) ? 0 : new T["four".Length].Length;
        }
        return 0;
    }

    public static int First(int count) { return Catches(new Square { Side = holder.Area() }) * count; }

    [MethodImpl(MethodImplOptions.NoInlining)] public static int Hot() { return holder.Area() - 5; }

    // Without a loop, so that only Hot() climbs.
    static int Ten() { return Hot() + Hot() + Hot() + Hot() + Hot() + Hot() + Hot() + Hot() + Hot() + Hot(); }
    public static int Calls(int count) { return count == 0 ? 0 : count == 1 ? Hot() : Ten() + Calls(count - 10); }

    public static int Loop(int count)
    {
        var square = new Square { Side = 2 };
        total = finals = 0;
        try {
            for (int i = 0; i < count; i++) total += square.Area();
        } finally {
            finals++;
        }
        return total * finals;
    }
}
