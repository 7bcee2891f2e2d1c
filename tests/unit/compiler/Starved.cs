// What test_no_memory.c runs while allocations fail. Each method gives the same result in every tier.
using System;
using System.Runtime.CompilerServices;

interface IShape { int Area(); }
struct Square : IShape { public int Side; public int Area() { return Side * Side; } }
class Holder<T> where T : IShape { public T Shape; public virtual int Area() { return Shape.Area(); } }
class Refusal : Exception { }

class Base<T> { public virtual int Value(T[] first, T[,] second) { return 0; } }
class Derived<T> : Base<T>, IVariant<T[]> { public override int Value(T[] first, T[,] second) { return 4; } }
interface IVariant<out T> { }
class Warm { public class Inner { } }
class Cold { public class Inner { } }

static class Constructed
{
    [MethodImpl(MethodImplOptions.NoInlining)] static void Finish() { }
    static Constructed() { Starved.constructions++; Finish(); }
    [MethodImpl(MethodImplOptions.NoInlining)] public static void Use() { }
}

static class Starved
{
    static int total, finals;
    static Holder<Square> made;
    static Holder<Square> holder { get { return made ?? (made = new Holder<Square> { Shape = { Side = 3 } }); } }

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

    public static int constructions;

    public static int Constructs(int count)
    {
        try {
            Constructed.Use();
        } catch (Exception) when (constructions > 0) {
        }
        return 4 * constructions * count;
    }

    // The count chooses the class, so that a first call can compile all this and leave the other unloaded.
    public static int LooksUp(int count)
    {
        Type inner = Type.GetType(count == 1 ? "Warm+Inner" : "Cold+Inner");
        Type derived = typeof(Derived<>).MakeGenericType(inner);
        object instance = System.Runtime.Serialization.FormatterServices.GetUninitializedObject(derived);

        if (!(instance is IVariant<object>) || inner.DeclaringType == null || derived.GetMethods().Length != 5)
            return 0;
        return count * (count == 1 ? ValueOf<Warm.Inner>(instance) : ValueOf<Cold.Inner>(instance));
    }

    static int ValueOf<T>(object instance) { return ((Base<T>)instance).Value(null, null); }

    public static int Spawns(int count)
    {
        System.Diagnostics.Process.Start(new System.Diagnostics.ProcessStartInfo("true") { UseShellExecute = false });
        return 4 * count;
    }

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
