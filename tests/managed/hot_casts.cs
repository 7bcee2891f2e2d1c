// Casts, types, array stores and thread statics give the same answers when they are hot as when they are first met.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

class Shape : IComparable { public int CompareTo(object other) => 0; }
class Square : Shape, IDisposable { public void Dispose() { } }

static class PerThread<T>
{
    [ThreadStatic] public static long Total;
}

static class Program
{
    static readonly object[] objects = {
        null, "text", 5, new Shape(), new Square(), new string[1], new int[1], new List<string>(), new Func<string>(() => ""),
    };
    [ThreadStatic] static string name;

    static string Test<T>(object value) where T : class => value is T ? "1" : "0";

    static string Tests(object value) =>
        Test<IComparable>(value) + Test<IDisposable>(value) + Test<IEnumerable>(value) + Test<IEnumerable<object>>(value) +
        Test<IList<int>>(value) + Test<IList<string>>(value) + Test<IList>(value) + Test<IConvertible>(value) +
        Test<ICloneable>(value) + Test<object[]>(value) + Test<string[]>(value) + Test<Func<object>>(value);

    static string Cast(object value)
    {
        try { return (IComparable)value == value ? "same" : "other"; } catch (InvalidCastException) { return "refused"; }
    }

    static string Store(object[] array, object value)
    {
        try { array[0] = value; } catch (ArrayTypeMismatchException) { return "mismatch"; }
        return array[0] == value ? "stored" : "lost";
    }

    static string TypeName(object value)
    {
        try { return value.GetType().Name; } catch (NullReferenceException) { return "null"; }
    }

    static string Describe(object value) =>
        string.Join(" ", TypeName(value), Tests(value), Cast(value), Store(new Shape[1], value), Store(new IEnumerable[1], value));

    static long Add(int amount)
    {
        name = name ?? "thread " + amount;
        return (PerThread<int>.Total += amount) + (PerThread<string>.Total -= 2 * amount);
    }

    static void AddMany(int amount)
    {
        long last = 0;
        for (int i = 0; i < 5000; i++)
            last = Add(amount);
        Console.WriteLine(name + ": " + last);
    }

    static void Main()
    {
        var first = objects.Select(Describe).ToList();
        first.ForEach(Console.WriteLine);
        Console.WriteLine("still so: " + Enumerable.Range(0, 300).All(_ => objects.Select(Describe).SequenceEqual(first)));
        Console.WriteLine("met when hot: " + TypeName(new Square[0, 0]));
        AddMany(1);
        var thread = new Thread(() => AddMany(3));
        thread.Start();
        thread.Join();
        AddMany(2);
    }
}
