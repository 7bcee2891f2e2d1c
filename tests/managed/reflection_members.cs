#pragma warning disable 67, 169, 219, 414, 649
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;

enum Mode : byte { Off, On }

struct Counter
{
    public int Count;
    public long A, B;
    public Counter(int count) { Count = count; A = B = 7; }
    public int Next() => ++Count;
    public override string ToString() => $"Counter {Count} {B}";
}

abstract class Animal
{
    public const Mode Default = Mode.On;
    public const string Greeting = "hello";
    public static int Population = 3;
    [ThreadStatic] public static string Local;
    private int secret;
    protected volatile int age;
    public int? Legs;
    public event Action Woke;
    public virtual string Name { get; private set; }
    public virtual int Weight { get; set; }
    public int this[int index] => index * 2;
    public abstract string Speak();
    public virtual T Echo<T>(T value) => default(T);
    public virtual void Hidden() { }
    private void Private() { }
    internal static void Shared() { }
}

class Dog : Animal
{
    public Counter Steps;
    public unsafe int* Pointer;
    public Dog() { }
    private Dog(string name, params int[] rest) { }
    static Dog() { }
    public override int Weight => 9;
    public new event Action Woke;
    public override string Speak() => "woof";
    public override T Echo<T>(T value) => value;
    public new virtual void Hidden() { }
    public static Counter Swap(ref int a, out string b, ref Counter c, int? d, Mode e = Mode.On, string f = null, decimal g = 1.5m)
    {
        b = "was " + a++ + d + e + f + g;
        c.Count++;
        return c;
    }
    public static void Fail() => throw new FormatException("inner");
    public static int Guarded(int[] values)
    {
        try { return values[0]; }
        catch (NullReferenceException) { return -1; }
        finally { Population++; }
    }
    public static MethodBase Current<T>() => MethodBase.GetCurrentMethod();
    [DllImport("libc", EntryPoint = "strlen", SetLastError = true)]
    public static extern int Length([In, MarshalAs(UnmanagedType.LPArray, SizeConst = 4)] byte[] text);
}

static class Program
{
    const BindingFlags All = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    static void Show(string label, Func<object> value)
    {
        try { Console.WriteLine(label + ": " + (value() ?? "null")); }
        catch (Exception e) { Console.WriteLine(label + ": " + e.GetType().Name + " " + e.InnerException?.Message); }
    }

    static string Join(IEnumerable items) => string.Join("; ", items.Cast<object>());
    static string Names(IEnumerable<MemberInfo> members) => Join(members.Select(m => m.DeclaringType.Name + "." + m.Name));

    static void List(Type type)
    {
        foreach (var flags in new[] { BindingFlags.Public | BindingFlags.Instance, All, All | BindingFlags.DeclaredOnly,
                                      BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.FlattenHierarchy })
            Show(flags.ToString(), () => Names(type.GetMembers(flags).Where(m => m.DeclaringType != typeof(object))));
        Show("array", () => Join(typeof(int[,]).GetMembers(All | BindingFlags.DeclaredOnly)));
        Show("any case", () => type.GetMethod("SPEAK", All | BindingFlags.IgnoreCase));
        Show("identity", () => (type.GetMethod("Speak") == type.GetMethod("Speak")) + " " + (type.GetField("Legs") == typeof(Animal).GetField("Legs")));
        Show("base", () => Names(new[] { "Speak", "Echo", "ToString" }.Select(n => type.GetMethod(n).GetBaseDefinition())));
        Show("setter", () => type.GetProperty("Name").GetSetMethod(true) + "|" + typeof(Animal).GetProperty("Name").GetSetMethod(true));
        Show("event", () => type.GetEvent("Woke").EventHandlerType + " " + type.GetEvent("Woke").GetRemoveMethod());
        Show("modifier", () => Join(type.GetField("age", All).GetRequiredCustomModifiers()));
        foreach (var p in type.GetMethod("Swap").GetParameters())
            Show(p.ToString(), () => $"{p.Position} {p.Attributes} {p.HasDefaultValue} {p.DefaultValue} {p.DefaultValue?.GetType()}");
        Show("import", () => type.GetMethod("Length").GetCustomAttribute<DllImportAttribute>().EntryPoint + " " +
                             type.GetMethod("Length").GetParameters()[0].GetCustomAttribute<MarshalAsAttribute>().SizeConst);
        MethodBody body = type.GetMethod("Guarded").GetMethodBody();
        Show("body", () => body.GetILAsByteArray().Length + " " + Join(body.LocalVariables) + " " + Join(body.ExceptionHandlingClauses));
        Show("current", () => Dog.Current<int>());
        MethodInfo add = typeof(List<>).GetMethod("Add");
        Show("handle", () => MethodBase.GetMethodFromHandle(add.MethodHandle, typeof(List<int>).TypeHandle));
    }

    static void Call(Type type, Dog dog)
    {
        object[] arguments = { 1, null, new Counter(4), 8, Type.Missing, "f", Type.Missing };
        Show("byref", () => type.GetMethod("Swap").Invoke(null, arguments) + " " + Join(arguments));
        Show("virtual", () => typeof(Animal).GetMethod("Speak").Invoke(dog, null));
        Show("generic", () => typeof(Animal).GetMethod("Echo").MakeGenericMethod(typeof(Counter)).Invoke(dog, new object[] { new Counter(2) }));
        Show("widened", () => typeof(Math).GetMethod("Sqrt").Invoke(null, new object[] { 16 }));
        Show("throws", () => type.GetMethod("Fail").Invoke(null, null));
        Show("wrong target", () => type.GetMethod("Speak").Invoke("cat", null));
        Show("abstract", () => typeof(Animal).GetConstructors(All)[0].Invoke(null));
        object box = new Counter(1);
        Show("in a box", () => typeof(Counter).GetMethod("Next").Invoke(box, null) + " " + box);
        Show("interface", () => typeof(IComparable).GetMethod("CompareTo").Invoke(3, new object[] { 4 }));
        Show("nullable", () => typeof(int?).GetProperty("Value").GetValue(5) + " " + Activator.CreateInstance(typeof(int?), 6));
        Show("string", () => Activator.CreateInstance(typeof(string), 'x', 3));
        Show("struct", () => Activator.CreateInstance(typeof(Counter), 5));
        Show("array", () => ((Array)Activator.CreateInstance(typeof(int[,]), 2, 3)).Length);
        Show("indexer", () => type.GetProperty("Item").GetValue(dog, new object[] { 21 }) + " " + type.GetProperty("Weight").GetValue(dog));
        var speak = (Func<Animal, string>)Delegate.CreateDelegate(typeof(Func<Animal, string>), typeof(Animal).GetMethod("Speak"));
        Show("delegate", () => speak(dog) + " " + Names(new[] { new Func<string>(((Animal)dog).Speak).Method }));
    }

    static void Store(Type type, Dog dog)
    {
        foreach (var pair in new Dictionary<string, object> { ["Population"] = 5, ["Local"] = "mine", ["Legs"] = 4, ["Steps"] = new Counter(3) }) {
            FieldInfo field = type.GetField(pair.Key, All | BindingFlags.FlattenHierarchy);
            field.SetValue(dog, pair.Value);
            Show(field.Name, () => field.GetValue(dog));
        }
        Show("seen", () => $"{Animal.Population} {Animal.Local} {dog.Legs} {dog.Steps}");
        type.GetField("Legs").SetValue(dog, null);
        Show("cleared", () => dog.Legs.HasValue + " " + type.GetField("Pointer").GetValue(dog).GetType());
        FieldInfo constant = typeof(Animal).GetField("Default");
        Show("constants", () => constant.GetValue(null) + " " + typeof(Animal).GetField("Greeting").GetRawConstantValue());
        var counter = new Counter(1);
        typeof(Counter).GetField("Count").SetValueDirect(__makeref(counter), 12);
        Console.WriteLine(typeof(Counter).GetField("Count").GetValueDirect(__makeref(counter)));
    }

    static void Main()
    {
        System.Globalization.CultureInfo.CurrentCulture = System.Globalization.CultureInfo.InvariantCulture;
        List(typeof(Dog));
        Call(typeof(Dog), new Dog());
        Store(typeof(Dog), new Dog());
    }
}
