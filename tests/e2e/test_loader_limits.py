"""Types at each of the loader's limits work, and those past it get an exception that names the limit."""
import shutil

import pytest

from harness import compile_text

PROBE = """using System; using System.Reflection; using System.Threading;
class Probe {
    static void Main(string[] args) {
        var thread = new Thread(() => {
            try {
                Type type = args.Length == 1 ? Type.GetType(args[0], true)
                                             : Assembly.LoadFrom(args[0]).GetType(args[1], true);
                type.GetInterfaces();
                type.GetMembers();
                Array.CreateInstance(type, 0);
                Console.WriteLine(type.AssemblyQualifiedName.Length > 0 ? "fine" : "nameless");
            } catch (Exception problem) {
                Console.WriteLine(problem.Message);
            }
        }, 1 << 20);
        thread.Start();
    }
}"""
STRUCT = ".class public sequential sealed {} extends [mscorlib]System.ValueType {{ {} }}\n"


def chain(count, link):
    return "".join(link(f"T{number}", f"T{number + 1}") for number in range(count))


def ancestors(count):
    return chain(count - 1, ".class public {} extends {} {{}}\n".format) + f".class public T{count - 1} {{}}"


def structs(count):
    return (chain(count - 1, lambda outer, inner: STRUCT.format(outer, f".field public valuetype {inner} f"))
            + STRUCT.format(f"T{count - 1}", ""))


def multiplying_structs(levels):
    def link(outer, inner):
        return STRUCT.format(f"{outer}<X>", f".field valuetype {inner}<!0[]> a .field valuetype {inner}<!0[,]> b")
    return (STRUCT.format("T0", ".field valuetype UT0<int32> f")
            + chain(levels, lambda outer, inner: link("U" + outer, "U" + inner)) + STRUCT.format(f"UT{levels}<X>", ""))


def interfaces(count):
    names = [f"I{number}" for number in range(count)]
    return ("".join(f".class interface abstract {name} {{}}\n" for name in names)
            + f".class public T0 implements {','.join(names)} {{}}")


def signature(depth):
    return f".class public T0 {{ .field public static int32{'[]' * depth} f }}"


def name(length):
    return f".class public T0 {{ .field public int32 {'f' * length} }}"


def nested(depth):
    return ".class public T0 {" + ".class nested public N {" * depth + "}" * (depth + 1)


@pytest.mark.parametrize("make, fine, past, cause", [
    (ancestors, 128, 129, "more than 128 ancestors"),
    (structs, 250, 300, "more than 256 deep"),
    (multiplying_structs, 12, 27, "more than 65536 new generic instances"),
    (interfaces, 4096, 4097, "more than 4096 interfaces"),
    (signature, 128, 129, "nests more than 128 deep"),
    (name, 16384, 16385, "name of more than 16384 bytes"),
    (nested, 128, 129, "more than 128 types"),
], ids=lambda value: getattr(value, "__name__", ""))
def test_a_limit_on_assemblies(sandbox, require, make, fine, past, cause):
    for size, expected in (fine, "fine"), (past, cause):
        (sandbox.dir / "big.il").write_text(".assembly extern mscorlib {} .assembly big {}\n" + make(size))
        sandbox.run(require(shutil.which("ilasm"), "mono-devel"), "/dll", "big.il")
        wanted = "T0" + "+N" * (size if make is nested else 0)
        assert expected in sandbox.run_managed(compile_text("probe", PROBE), "big.dll", wanted).stdout


def lists(depth):
    return "System.Collections.Generic.List`1[" * depth + "System.Int32" + "]" * depth


@pytest.mark.parametrize("text, expected", [
    (lists(128), "fine"), (lists(129), "more than 128 deep"), ("System.Int32" + "*" * 1022, "fine"),
    ("System.Int32" + "[]" * 50000, "more than 1024 types"), ("System.Int32[" + "," * 32 + "]", "not 33"),
], ids=["deep", "too deep", "long", "too long", "rank"])
def test_a_limit_on_type_names(sandbox, text, expected):
    assert expected in sandbox.run_managed(compile_text("probe", PROBE), text).stdout
