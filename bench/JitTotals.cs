// Runs a program under stock .NET, and then prints the IL bytes and the 100 ns ticks that its compilations took.
using System;
using System.Reflection;

static class JitTotals
{
    static object Total(string name)
    {
        return Type.GetType("System.Runtime.JitInfo").GetMethod(name).Invoke(null, new object[] { false });
    }

    static void Main(string[] args)
    {
        MethodInfo main = Assembly.LoadFrom(args[0]).EntryPoint;
        var rest = new string[args.Length - 1];
        Array.Copy(args, 1, rest, 0, rest.Length);
        AppDomain.CurrentDomain.ProcessExit += delegate {
            Console.Error.WriteLine(Total("GetCompiledILBytes") + " " + ((TimeSpan)Total("GetCompilationTime")).Ticks);
        };
        main.Invoke(null, new object[] { rest });
    }
}
