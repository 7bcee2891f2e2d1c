using System;

struct Wide { public long A, B; public override string ToString() => A + ":" + B; }

class Log
{
    public static void Write(int first, __arglist) { Console.WriteLine(first + Program.Join(new ArgIterator(__arglist))); }
    public virtual Wide Count(__arglist) => new Wide { A = new ArgIterator(__arglist).GetRemainingCount() };
}

class Sum : Log
{
    public override Wide Count(__arglist)
    {
        Wide result = base.Count(__arglist(1, 2));
        for (var rest = new ArgIterator(__arglist); rest.GetRemainingCount() > 0;)
            result.B += __refvalue(rest.GetNextArg(), int);
        return result;
    }
}

static class Program
{
    public static string Join(ArgIterator rest)
    {
        string text = "";
        while (rest.GetRemainingCount() > 0)
            text += " " + Type.GetTypeFromHandle(rest.GetNextArgType()).Name + "=" + TypedReference.ToObject(rest.GetNextArg());
        return text;
    }

    static void Main()
    {
        Log.Write(1, __arglist((byte)2, "three", 4.0, new Wide { A = 5, B = 6 }, 7L, '8', 9f, true));
        Log sum = new Sum();
        Console.WriteLine(sum.Count(__arglist(10, 20, 30)) + " " + sum.Count(__arglist()));
        Console.WriteLine("{0} {1} {2} {3} {4} {5}", 1, 2, 3, 4, __arglist(5, "six"));
    }
}
