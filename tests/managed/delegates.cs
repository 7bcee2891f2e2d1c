// Every way to bind a delegate, and calls that return structs through each.
using System;
using System.Threading;

struct Triple
{
    public long A, B, C;
    public Triple Plus(int n) { return new Triple { A = A + n, B = B, C = C }; }
    public override string ToString() { return A + "," + B + "," + C; }
}

interface IShape { string Name(); }
class Shape : IShape
{
    public virtual string Name() { return "shape"; }
    public virtual string Pair<T>(T value) { return "shape " + value; }
    public bool IsNull() { return this == null; }
}
class Circle : Shape
{
    public override string Name() { return "circle"; }
    public override string Pair<T>(T value) { return "circle " + value; }
}

static class Program
{
    delegate Triple OnTriple(ref Triple self, int n);
    delegate int Parse(string text, ref int calls, out string note);

    public static Triple Measure(this string text, int n) { return new Triple { A = text.Length, B = n, C = 3 }; }
    public static string OrDefault(string text) { return text ?? "default"; }

    static T Bind<T>(object target, Type type, string name)
    {
        return (T)(object)Delegate.CreateDelegate(typeof(T), target, type.GetMethod(name));
    }

    static void Main()
    {
        Shape shape = new Circle();
        var triple = new Triple { A = 1, B = 2, C = 3 };

        Console.WriteLine(new Func<string, int, Triple>(Measure)("static", 1));
        Console.WriteLine(new Func<int, Triple>("closed".Measure)(2));
        Console.WriteLine(new Func<int, Triple>(triple.Plus)(10));
        Console.WriteLine(new Func<int, Triple>(triple.Plus).Method.DeclaringType);
        Console.WriteLine(new Func<string>(shape.Name)() + " " + new Func<string>(((IShape)shape).Name).Method.DeclaringType);
        Console.WriteLine(new Func<int, string>(shape.Pair)(7));
        Console.WriteLine(Bind<Func<Shape, string>>(null, typeof(Shape), "Name")(shape));
        Console.WriteLine(Bind<Func<string>>(shape, typeof(IShape), "Name")());
        Console.WriteLine(Bind<OnTriple>(null, typeof(Triple), "Plus")(ref triple, 5));
        Console.WriteLine(Bind<Func<string>>(null, typeof(Program), "OrDefault")());
        Console.WriteLine(Bind<Func<bool>>(null, typeof(Shape), "IsNull")());
        try { Bind<Func<Shape, string>>(null, typeof(Shape), "Name")(null); }
        catch (NullReferenceException) { Console.WriteLine("no receiver"); }

        Func<int, Triple> first = n => { Console.WriteLine("first"); return triple; }, all = first;
        all += "second".Measure;
        Console.WriteLine(all(4) + " of " + all.GetInvocationList().Length);
        Console.WriteLine((all - first).Equals(new Func<int, Triple>("second".Measure)));
        Console.WriteLine(new Func<int, Triple>(all)(5));
        Console.WriteLine(all.DynamicInvoke(6));

        Parse parse = (string text, ref int count, out string note) => { count++; note = "parsed"; return int.Parse(text); };
        int calls = 1;
        string said;
        var done = new ManualResetEvent(false);
        var pending = parse.BeginInvoke("42", ref calls, out said, r => ((ManualResetEvent)r.AsyncState).Set(), done);
        Console.WriteLine(parse.EndInvoke(ref calls, out said, pending) + " " + calls + " " + said + " " + done.WaitOne());
        try { parse.EndInvoke(ref calls, out said, parse.BeginInvoke("x", ref calls, out said, null, null)); }
        catch (FormatException) { Console.WriteLine("thrown by EndInvoke"); }
    }
}
