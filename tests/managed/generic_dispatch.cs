// Generics and dispatch: variance, generic virtual methods, statics per instantiation, hiding and casts.
using System;
using System.Collections;
using System.Collections.Generic;

class Animal { public virtual string Name() { return "animal"; } public virtual string Visit<T>(T x) { return "animal " + x; } }
class Cat : Animal { public override string Name() { return "cat"; } public override string Visit<T>(T x) { return typeof(T).Name + base.Visit(x); } }
class Hidden : Cat { public new virtual string Name() { return "hidden"; } }
class Deeper : Hidden { public override string Name() { return "deeper"; } }
interface ISource<out T> { T Take(); }
interface ISink<in T> { string Put(T item); }
interface IMapper { TOut Map<TIn, TOut>(TIn item, Func<TIn, TOut> how); }
class Both : ISource<Cat>, ISource<int>, ISink<Animal>
{
    Cat ISource<Cat>.Take() { return new Cat(); }
    int ISource<int>.Take() { return 7; }
    public virtual string Put(Animal item) { return "put " + item.Name(); }
}
class Again : Both, ISink<Animal> { string ISink<Animal>.Put(Animal item) { return "again"; } }
struct Mapper : IMapper { public int Uses; public TOut Map<TIn, TOut>(TIn item, Func<TIn, TOut> how) { Uses++; return how(item); } }
class PerType<T> { public static int Count; public static readonly string Label; static PerType() { Label = typeof(T).Name; } }
class Failure<T> : Exception { }
struct Nest<T> { public T Inner; public byte Mark; }
class Level1 { } class Level2 : Level1 { } class Level3 : Level2 { } class Level4 : Level3 { } class Level5 : Level4 { }
class Level6 : Level5 { } class Level7 : Level6 { } class Level8 : Level7 { } class Level9 : Level8 { } class Level10 : Level9 { }

static class GenericDispatch
{
    static int Depth<T>(int left, T value) { return left == 0 ? typeof(T).ToString().Length : Depth(left - 1, new Nest<T> { Inner = value }); }
    static T Make<T>() where T : new() { return new T(); }
    static T Largest<T>(params T[] items) where T : IComparable<T>
    {
        T best = items[0];
        foreach (T item in items)
            if (item.CompareTo(best) > 0)
                best = item;
        return best;
    }

    static string Catch<T>(Exception thrown)
    {
        try { throw thrown; }
        catch (Failure<T>) { return "matched"; }
        catch (Exception) { return "other"; }
    }

    static string Is<T>(params object[] objects) { return string.Concat(Array.ConvertAll(objects, o => o is T ? "y" : "n")); }

    static void Main()
    {
        var deeper = new Deeper();
        Console.WriteLine("{0} {1} {2} {3}", ((Animal)deeper).Name(), ((Hidden)deeper).Name(), deeper.Visit(1.5), new Animal().Visit("s"));
        Func<long, string> visit = ((Animal)deeper).Visit;
        Console.WriteLine(visit(3));

        var both = new Both();
        Console.WriteLine("{0} {1}", ((ISource<Animal>)both).Take().Name(), ((ISource<int>)both).Take());
        Console.WriteLine("{0} {1} {2}", ((ISink<Cat>)both).Put(deeper), ((ISink<Cat>)new Again()).Put(deeper), new Again().Put(deeper));
        Func<Cat, object> varied = (Func<Animal, string>)(a => a.Name());
        IMapper mapper = new Mapper();
        Console.WriteLine("{0} {1} {2} {3}", varied(deeper), mapper.Map(2, x => x * 0.25), mapper.Map("s", x => x + x), ((Mapper)mapper).Uses);

        object[] samples = { both, new List<string>(), new List<int>(), new string[0], new int[0], new uint[0], new int[0, 0],
                             new Cat[0][], "text", varied, new Level10(), new Level8(), DayOfWeek.Monday, new DayOfWeek[0], null };
        Console.WriteLine(string.Join("\n", Is<ISource<object>>(samples), Is<ISink<object>>(samples),
            Is<IEnumerable<object>>(samples), Is<IList<int>>(samples), Is<IList<IComparable>>(samples), Is<IEnumerable>(samples),
            Is<object[]>(samples), Is<int[]>(samples), Is<Animal[][]>(samples), Is<Array>(samples), Is<Func<Hidden, string>>(samples),
            Is<Level9>(samples), Is<Level7>(samples), Is<Enum>(samples), Is<IReadOnlyList<IEnumerable<Animal>>>(samples)));

        PerType<int>.Count += 1;
        PerType<string>.Count += 2;
        PerType<object>.Count += 3;
        Console.WriteLine("{0} {1} {2} {3}", PerType<int>.Count, PerType<string>.Count, PerType<object>.Count, PerType<Cat>.Label);
        Console.WriteLine("{0} {1} {2}", Depth(12, 'c'), Make<Cat>().Name(), Make<Mapper>().Uses);
        Console.WriteLine("{0} {1} {2}", Largest(1, 9, 4), Largest(0.5, -1), Largest(TimeSpan.Zero, TimeSpan.FromHours(1)));
        Console.WriteLine("{0} {1}", Catch<int>(new Failure<int>()), Catch<string>(new Failure<object>()));
    }
}
