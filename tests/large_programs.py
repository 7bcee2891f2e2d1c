"""Programs that are large in one way each, for tests and benchmarks. Each prints its size if all is well."""
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import compile_text

BATCH = 500  # Statements in a method, so that no method is large too.


def each(count: int, text: str) -> str:
    """The text once for each number, which stands for every #."""
    return "\n".join(text.replace("#", str(number)) for number in range(count))


def build(name: str, library: str, main: str, statements: Iterable[str] = ()) -> Path:
    """The statements run first, from another assembly than the library, and add to `n`."""
    lines = list(statements)
    batches = ["".join(lines[first:first + BATCH]) for first in range(0, len(lines), BATCH)]
    methods = "\n".join(f"static void Batch{number}() {{ {batch} }}" for number, batch in enumerate(batches))
    dll = compile_text(f"{name}_library", library + "public class Marker {}", ["-target:library", "-warn:0"])
    exe = compile_text(name, f"""using System; using System.Linq; using System.Reflection; using System.Reflection.Emit;
        class Program {{
            static int n;
            static Marker it;
            {methods}
            static void Main() {{ Assembly library = typeof(Marker).Assembly; {main} Console.WriteLine(n); }}
            static void Run(Marker target) {{ it = target; {each(len(batches), "Batch#();")} }}
        }}""", [f"-r:{dll}", "-warn:0"])
    shutil.copy(dll, exe.parent)
    return exe


def types(size: int) -> Path:
    """Half of them share one name, and the other half are nested in those."""
    return build("types", each(size // 2, "namespace N# { public class Item { public class Part {} } }"), """
        foreach (Type type in library.GetTypes().Where(type => type.Namespace != null))
            if (library.GetType(type.FullName) == type && library.GetType(type.FullName.ToUpper(), true, true) == type
                && type.GetNestedTypes().Length == (type.IsNested ? 0 : 1) && Activator.CreateInstance(type) != null)
                n++;""")


def virtual_methods(size: int) -> Path:
    return build("virtual_methods",
                 f"""public class Base : Marker {{ {each(size, "public virtual int M#() => 0;")} }}
                     public class Derived : Base {{ {each(size, "public override int M#() => 1;")} }}""",
                 "Run(new Derived());", (f"n += ((Base)it).M{number}();" for number in range(size)))


def methods_by_name(size: int) -> Path:
    return build("methods_by_name",
                 f"""public class Base {{ {each(size // 2, "public virtual int M#() => 0;")} }}
                     public class Derived : Base {{ {each(size // 2, "public override int M#() => 2;")} }}""", """
        var target = new Derived();
        foreach (MethodInfo method in typeof(Derived).GetMethods().Where(method => method.Name[0] == 'M'))
            n += (int)typeof(Derived).GetMethod(method.Name).Invoke(target, null);""")


def fields(size: int) -> Path:
    return build("fields", f"""public class Wide : Marker {{ {each(size, "public int F#;")} }}""", """
        var target = new Wide();
        foreach (FieldInfo field in typeof(Wide).GetFields())
            typeof(Wide).GetField(field.Name).SetValue(target, 1);
        Run(target);""", (f"n += ((Wide)it).F{number};" for number in range(size)))


def properties(size: int) -> Path:
    return build("properties",
                 f"""public class Base {{ {each(size // 2, "public int A# => 1;")} }}
                     public class Derived : Base {{ {each(size // 2, "public int B# => 1;")} }}""", """
        foreach (PropertyInfo property in typeof(Derived).GetProperties())
            n += typeof(Derived).GetProperty(property.Name).Name == property.Name ? 1 : 0;""")


def explicit_implementations(size: int) -> Path:
    return build("explicit_implementations",
                 f"""public interface IWide {{ {each(size, "int M#();")} }}
                     public class Wide : Marker, IWide {{ {each(size, "int IWide.M#() => 1;")} }}""",
                 "Run(new Wide());", (f"n += ((IWide)it).M{number}();" for number in range(size)))


def interfaces(size: int) -> Path:
    """Each is called on a class that is 20 levels below the one that implements them."""
    return build("interfaces",
                 each(size, "public interface I# { int M#(); }")
                 + f"public class C0 : Marker {each(size, ', I#')} {{ {each(size, 'public int M#() => 1;')} }}"
                 + "".join(f"public class C{level + 1} : C{level} {{}}" for level in range(20)),
                 "Run(new C20());", (f"n += ((I{number})it).M{number}();" for number in range(size)))


def ancestors(size: int) -> Path:
    """Every level overrides 50 methods, and is asked for all of its own."""
    levels = "".join(f"""public class C{level + 1} : C{level} {{ {each(50, "public override int M#() => 1;")} }}"""
                     for level in range(size))
    return build("ancestors", f"""public class C0 {{ {each(50, "public virtual int M#() => 0;")} }}""" + levels, """
        foreach (Type type in library.GetTypes().Where(type => type.IsSubclassOf(typeof(C0)))) {
            object target = Activator.CreateInstance(type);
            n += type.GetMethods().Where(m => m.Name[0] == 'M').Sum(m => (int)m.Invoke(target, null)) / 50;
        }""")


def enum_members(size: int) -> Path:
    return build("enum_members", f"public enum Huge {{ {each(size, 'V#,')} }}", """
        foreach (Huge value in Enum.GetValues(typeof(Huge)))
            n += value.ToString() == "V" + (int)value && Enum.IsDefined(typeof(Huge), value) ? 1 : 0;""")


def overloads(size: int) -> Path:
    return build("overloads", each(size, "public class Node# {}")
                 + f"""public class Visitor : Marker {{ {each(size, "public int Visit(Node# node) => 1;")} }}""",
                 "Run(new Visitor());", (f"n += ((Visitor)it).Visit((Node{number})null);" for number in range(size)))


def emitted_methods(size: int) -> Path:
    """A TypeBuilder gets that many, and one more that calls them all."""
    return build("emitted_methods", "", f"""
        var name = new AssemblyName("made");
        var type = AssemblyBuilder.DefineDynamicAssembly(name, AssemblyBuilderAccess.Run)
            .DefineDynamicModule("made").DefineType("Made");
        var flags = MethodAttributes.Public | MethodAttributes.Static;
        ILGenerator sum = type.DefineMethod("Sum", flags, typeof(int), null).GetILGenerator();
        sum.Emit(OpCodes.Ldc_I4_0);
        for (int i = 0; i < {size}; i++) {{
            MethodBuilder one = type.DefineMethod("M" + i, flags, typeof(int), null);
            one.GetILGenerator().Emit(OpCodes.Ldc_I4_1);
            one.GetILGenerator().Emit(OpCodes.Ret);
            sum.Emit(OpCodes.Call, one);
            sum.Emit(OpCodes.Add);
        }}
        sum.Emit(OpCodes.Ret);
        n = (int)type.CreateType().GetMethod("Sum").Invoke(null, null);""")


PROGRAMS: dict[Callable[[int], Path], int] = {
    types: 50000, virtual_methods: 50000, methods_by_name: 50000, fields: 50000, properties: 20000,
    explicit_implementations: 10000, interfaces: 900, ancestors: 120, enum_members: 50000, overloads: 2000,
    emitted_methods: 20000}
