// The common calls of reflection. Prints each one's name and the nanoseconds of CPU time that it takes.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;

enum Color { Red, Orange, Yellow, Green, Blue, Indigo, Violet }

[Flags]
enum Access { Read = 1, Write = 2, Run = 4 }

class NoteAttribute : Attribute
{
    public NoteAttribute(string text) { Text = text; }
    public string Text { get; }
    public int Order { get; set; }
}

[Note("a subject", Order = 3)]
class Subject
{
    public int Count;
    public Subject() { }
    public Subject(int count) { Count = count; }
    [Note("its name")] public string Name { get; set; }
    public int Age { get; set; }
    public int Add(int left, int right) => left + right + Count;
    public override string ToString() => Name;
}

static class Reflection
{
    const int ProcessClock = 2;
    const long Nanoseconds = 60000000;

    [DllImport("libc")] static extern int clock_gettime(int clock, [Out] IntPtr[] time);

    static long Now()
    {
        var time = new IntPtr[2];
        clock_gettime(ProcessClock, time);
        return (long)time[0] * 1000000000 + (long)time[1];
    }

    static double Measure(Func<object> call)
    {
        long began = Now(), calls = 0;
        for (; Now() - began < Nanoseconds; calls += 500)
            for (int i = 0; i < 500; i++)
                GC.KeepAlive(call() ?? throw new Exception("no result"));
        return (double)(Now() - began) / calls;
    }

    static object MakeAndCall()
    {
        var method = new DynamicMethod("Twice", typeof(int), new[] { typeof(int) });
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
        return ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(21);
    }

    static void Main(string[] names)
    {
        Type type = typeof(Subject);
        var subject = new Subject { Name = "name" };
        MethodInfo add = type.GetMethod("Add");
        PropertyInfo name = type.GetProperty("Name");
        FieldInfo count = type.GetField("Count");
        object[] pair = { 1, 2 };
        var calls = new Dictionary<string, Func<object>> {
            ["GetMethod"] = () => type.GetMethod("Add"),
            ["GetMethod on String"] = () => typeof(string).GetMethod("PadLeft", new[] { typeof(int) }),
            ["GetMethods"] = () => typeof(List<int>).GetMethods(),
            ["GetProperty"] = () => type.GetProperty("Age"),
            ["GetProperties"] = () => typeof(DateTime).GetProperties(),
            ["GetField"] = () => type.GetField("Count"),
            ["Invoke"] = () => add.Invoke(subject, pair),
            ["PropertyInfo.GetValue"] = () => name.GetValue(subject),
            ["PropertyInfo.SetValue"] = () => { name.SetValue(subject, "name"); return name; },
            ["FieldInfo.GetValue"] = () => count.GetValue(subject),
            ["Activator.CreateInstance"] = () => Activator.CreateInstance(type),
            ["Activator.CreateInstance<T>"] = () => Activator.CreateInstance<Subject>(),
            ["Activator.CreateInstance with an argument"] = () => Activator.CreateInstance(type, pair[0]),
            ["GetCustomAttributes"] = () => type.GetCustomAttributes(true),
            ["GetCustomAttribute<T>"] = () => name.GetCustomAttribute<NoteAttribute>(),
            ["IsDefined"] = () => type.IsDefined(typeof(NoteAttribute), false) ? type : null,
            ["Enum.ToString"] = () => Color.Indigo.ToString(),
            ["Enum.ToString of flags"] = () => (Access.Read | Access.Run).ToString(),
            ["Enum.Parse"] = () => Enum.Parse(typeof(Color), "Blue"),
            ["Type.GetType"] = () => Type.GetType("System.Text.StringBuilder"),
            ["Type.GetType, qualified"] = () => Type.GetType("System.Collections.Generic.List`1[[Subject, Reflection]]"),
            ["Type.Name"] = () => type.Name,
            ["MakeGenericType"] = () => typeof(List<>).MakeGenericType(type),
            ["DynamicMethod"] = MakeAndCall,
        };
        foreach (var call in calls) {
            if (names.Length > 0 && Array.IndexOf(names, call.Key) < 0)
                continue;
            Measure(call.Value);
            Console.WriteLine($"{call.Key}\t{Measure(call.Value):F1}");
        }
    }
}
