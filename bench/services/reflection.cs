// The common calls of reflection.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;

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

static class Program
{
    static void Case(string name, Func<object> call) => Measure.Case(name, turns => {
        while (turns-- > 0)
            GC.KeepAlive(call() ?? throw new Exception(name + " gave nothing"));
    });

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

    static void Main()
    {
        Type type = typeof(Subject);
        var subject = new Subject { Name = "name" };
        MethodInfo add = type.GetMethod("Add");
        PropertyInfo name = type.GetProperty("Name");
        FieldInfo count = type.GetField("Count");
        object[] pair = { 1, 2 };
        Case("GetMethod", () => type.GetMethod("Add"));
        Case("GetMethod on String", () => typeof(string).GetMethod("PadLeft", new[] { typeof(int) }));
        Case("GetMethods", () => typeof(List<int>).GetMethods());
        Case("GetProperty", () => type.GetProperty("Age"));
        Case("GetProperties", () => typeof(DateTime).GetProperties());
        Case("GetField", () => type.GetField("Count"));
        Case("Invoke", () => add.Invoke(subject, pair));
        Case("PropertyInfo.GetValue", () => name.GetValue(subject));
        Case("PropertyInfo.SetValue", () => { name.SetValue(subject, "name"); return name; });
        Case("FieldInfo.GetValue", () => count.GetValue(subject));
        Case("Activator.CreateInstance", () => Activator.CreateInstance(type));
        Case("Activator.CreateInstance<T>", () => Activator.CreateInstance<Subject>());
        Case("Activator.CreateInstance(1)", () => Activator.CreateInstance(type, pair[0]));
        Case("GetCustomAttributes", () => type.GetCustomAttributes(true));
        Case("GetCustomAttribute<T>", () => name.GetCustomAttribute<NoteAttribute>());
        Case("IsDefined", () => type.IsDefined(typeof(NoteAttribute), false) ? type : null);
        Case("Enum.ToString", () => Color.Indigo.ToString());
        Case("Enum.ToString of flags", () => (Access.Read | Access.Run).ToString());
        Case("Enum.Parse", () => Enum.Parse(typeof(Color), "Blue"));
        Case("Type.GetType", () => Type.GetType("System.Text.StringBuilder"));
        Case("Type.GetType, qualified", () => Type.GetType("System.Collections.Generic.List`1[[Subject, reflection]]"));
        Case("Type.Name", () => type.Name);
        Case("MakeGenericType", () => typeof(List<>).MakeGenericType(type));
        Case("DynamicMethod", MakeAndCall);
    }
}
