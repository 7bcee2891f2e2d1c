#pragma warning disable 67, 649
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;

[assembly: AssemblyVersion("1.2.3.4")]
[assembly: Note("assembly")]
[module: Note("module")]

enum Level : short { Low, High = -2 }

[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
class NoteAttribute : Attribute
{
    readonly string text;
    public object Extra;
    public Level[] Levels { get; set; }
    public NoteAttribute(string text) { this.text = text; }
    public NoteAttribute(Type type, double number, object[] rest) { text = type + " " + number + " " + Program.Join(rest); }
    public override string ToString() => $"{text}/{Extra}/{Program.Join(Levels ?? new Level[0])}";
}

[Note("base", Extra = Level.High)]
[Note(typeof(List<Level[]>), 25, new object[] { 'c', null, "s", typeof(Uri), new[] { 1L }, DayOfWeek.Friday }, Levels = new[] { Level.High })]
class Base
{
    [Note("method")] [return: Note("result")] public virtual void Run<[Note("generic")] T>([Note("parameter")] int value) { }
}

[Note(null), Serializable]
class Derived : Base
{
    [Note("field")] public int Field;
    [Note("property")] public int Property { get; set; }
    [Note("event")] public event Action Event;
    [Note("constructor")] public Derived() { }
    public override void Run<T>(int value) { }
}

static class Program
{
    public static string Join(IEnumerable items) => string.Join("; ", items.Cast<object>());

    static void Show(string label, Func<object> value)
    {
        try { Console.WriteLine(label + ": " + (value() ?? "null")); }
        catch (Exception e) { Console.WriteLine(label + ": " + e.GetType().Name); }
    }

    static void Attributes(Assembly own)
    {
        Type type = typeof(Derived);
        MethodInfo run = typeof(Base).GetMethod("Run");
        foreach (var provider in new ICustomAttributeProvider[] {
                     own, own.ManifestModule, type, run, run.ReturnParameter, run.GetParameters()[0], run.GetGenericArguments()[0],
                     type.GetMethod("Run"), type.GetField("Field"), type.GetProperty("Property"), type.GetEvent("Event"),
                     type.GetConstructors()[0], typeof(Derived[]) })
            Show(provider.IsDefined(typeof(NoteAttribute), false).ToString(), () => Join(provider.GetCustomAttributes(typeof(NoteAttribute), true)));
        Show("all", () => Join(type.GetCustomAttributes(false)));
        foreach (var data in CustomAttributeData.GetCustomAttributes(typeof(Base)))
            Show("data", () => data + " " + Join(data.NamedArguments.Select(a => a.TypedValue.ArgumentType)));
    }

    static void Assemblies(Assembly own)
    {
        Assembly corlib = typeof(int).Assembly;
        Show("names", () => own.FullName + " | " + corlib.GetName() + " | " + corlib.GetName().GetPublicKey().Length);
        Show("same", () => own == Assembly.GetEntryAssembly() && own == Assembly.LoadFrom(own.Location) && corlib == Assembly.Load("mscorlib"));
        Show("place", () => (AppDomain.CurrentDomain.BaseDirectory + AppDomain.CurrentDomain.FriendlyName == own.Location) + " " + own.CodeBase.StartsWith("file:///"));
        Show("parts", () => own.EntryPoint + " " + own.ImageRuntimeVersion + " " + own.ManifestModule.ScopeName);
        Show("references", () => Join(own.GetReferencedAssemblies()));
        Show("types", () => Join(own.GetTypes().Where(t => !t.IsNested)) + " | " + own.GetExportedTypes().Length);
        Show("in a file", () => AssemblyName.GetAssemblyName(own.Location));
        foreach (string name in new[] { " A , Version=1.2.3.4, Culture=neutral, PublicKeyToken=0123456789ABCDEF", "A, PublicKeyToken=null", "A, Version=x", "A," })
            Show(name, () => new AssemblyName(name).FullName);
        Show("resource", () => corlib.GetManifestResourceStream(corlib.GetManifestResourceNames()[0]).Length > 0 && own.GetManifestResourceStream("none") == null);

        Module module = own.ManifestModule;
        Show("tokens", () => module.ResolveType(typeof(Base).MetadataToken) + " " + module.ResolveMember(own.EntryPoint.MetadataToken) + " " + module.ResolveString(0x70000001));
        Show("wrong table", () => module.ResolveField(typeof(Base).MetadataToken));
        Show("no such row", () => module.ResolveType(0x02000fff));

        Show("missing", () => Assembly.Load("Absent"));
        Show("not CIL", () => Assembly.Load(new byte[100]));
        AppDomain.CurrentDomain.AssemblyLoad += (sender, e) => Console.WriteLine("loaded " + e.LoadedAssembly.GetName().Name);
        AppDomain.CurrentDomain.AssemblyResolve += (sender, e) => e.Name == "Absent" ? Assembly.Load(File.ReadAllBytes(own.Location)) : null;
        Assembly copy = Assembly.Load("Absent");
        Show("copy", () => (copy.GetType("Base") == typeof(Base)) + " '" + copy.Location + "' " + AppDomain.CurrentDomain.GetAssemblies().Contains(copy));
        AppDomain.CurrentDomain.SetData("key", 5);
        Show("data", () => AppDomain.CurrentDomain.GetData("key") + " " + AppDomain.CurrentDomain.GetData("other"));
    }

    static void Main()
    {
        Attributes(Assembly.GetExecutingAssembly());
        Assemblies(Assembly.GetExecutingAssembly());
    }
}
