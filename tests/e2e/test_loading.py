"""Programs that nobody here wrote, and how assemblies are found or refused."""
import shutil
from pathlib import Path

import pytest

from harness import compile_text

LIBRARY = Path("/usr/lib/mono/4.5")

GREETER = 'public class Greeter { public static string Greet() => "hello"; }'
USES_GREETER = """
using System;
using System.Reflection;
using System.Runtime.CompilerServices;
class Program {
    [MethodImpl(MethodImplOptions.NoInlining)] static void Greet() { Console.WriteLine(Greeter.Greet()); }
    static void Main(string[] args) {
        AppDomain.CurrentDomain.AssemblyResolve += (sender, e) => args.Length > 0 ? Assembly.LoadFrom(args[0]) : null;
        Greet();
    }
}"""


@pytest.mark.parametrize("flags", [[], ["--pitch-stress"]], ids=["default", "stress"])
@pytest.mark.parametrize("command", [
    ["ikdasm.exe", LIBRARY / "resgen.exe"],
    ["monop.exe", "System.Collections.Generic.Dictionary`2"],
    ["monop.exe", "--private", f"-r:{LIBRARY}/System.Core.dll", "System.Linq.Lookup`2"],
    ["mono-api-info.exe", LIBRARY / "System.Json.dll"],  # Needs one of two versions of Mono.Cecil.
], ids=["ikdasm", "monop", "monop-private", "api-info"])
def test_debian_tool_prints_what_it_prints_under_mono(sandbox, require, command, flags):
    tool, *arguments = command
    require((LIBRARY / tool).exists(), "mono-devel")
    expected = sandbox.run("mono", LIBRARY / tool, *arguments).stdout
    assert len(expected) > 500
    assert sandbox.run_managed(*flags, LIBRARY / tool, *arguments).stdout == expected


@pytest.fixture
def greeter():
    return compile_text("greeter", GREETER, ["-target:library"])


@pytest.fixture
def user(sandbox, greeter):
    """A program that needs greeter.dll, alone in its folder."""
    return shutil.copy(compile_text("user", USES_GREETER, [f"-r:{greeter}"]), sandbox.dir)


def test_finds_a_dependency_beside_the_program(sandbox, greeter, user):
    shutil.copy(greeter, sandbox.dir)
    assert sandbox.run_managed(user, cwd="/").stdout == "hello\n"


def test_asks_the_program_for_a_missing_dependency(sandbox, greeter, user):
    assert sandbox.run_managed(user, greeter).stdout == "hello\n"


def test_names_a_missing_dependency(sandbox, user):
    result = sandbox.run_managed(user, check=False)
    assert result.returncode > 0
    assert "FileNotFoundException" in result.stderr and "'greeter'" in result.stderr


def test_damaged_dependency_is_a_bad_image(sandbox, greeter, user):
    (sandbox.dir / "greeter.dll").write_bytes(greeter.read_bytes().replace(b"BSJB", b"BSJb"))
    result = sandbox.run_managed(user, check=False)
    assert result.returncode > 0
    assert "BadImageFormatException" in result.stderr and "greeter.dll has damaged metadata" in result.stderr


def test_damaged_method_is_a_bad_image_when_it_is_called(sandbox, greeter, user):
    load_first_string = b"\x72\x01\x00\x00\x70"
    (sandbox.dir / "greeter.dll").write_bytes(greeter.read_bytes().replace(load_first_string, b"\x72\xff\xff\x00\x70"))
    result = sandbox.run_managed(user, check=False)
    assert result.returncode > 0
    assert "BadImageFormatException" in result.stderr and "bad string token" in result.stderr


# What mcs cannot write: a reference to netstandard, a module initializer and rarer kinds of override.
OVERRIDES = """
.assembly extern netstandard { .ver 2:0:0:0 }
.assembly overrides {}
.field static string ready
.method private static specialname rtspecialname void .cctor() { ldstr "initialized" stsfld string ready ret }
.class interface abstract IShape { %s }
.class interface abstract IRound implements IShape { %s }
.class Plain extends [netstandard]System.Object implements IShape { %s }
.class Ball extends Plain implements IRound { %s }
.class Base extends [netstandard]System.Object implements IShape { %s }
.class Renamed extends Base { %s }
.class Further extends Renamed { %s }
.class Hiding extends Base { %s }
.class Again extends Hiding implements IShape { %s }
.method static void Main() {
  .entrypoint
  ldsfld string ready call void [netstandard]System.Console::WriteLine(string)
  %s
  ret
}"""


def test_overrides_and_module_initializer_through_netstandard(sandbox, require):
    def method(flags, name, text, overrides=None):
        clause = f".override {overrides}" if overrides else ""
        return f'.method public virtual {flags} instance string {name}() {{ {clause} ldstr "{text}" ret }}'

    new = ".method public specialname rtspecialname instance void .ctor() { ret }"
    expected = {"Plain": "default", "Ball": "round", "Base": "base", "Renamed": "renamed", "Further": "further",
                "Hiding": "base", "Again": "hiding"}
    calls = "".join(f"""newobj instance void {name}::.ctor() callvirt instance string IShape::Name()
                        call void [netstandard]System.Console::WriteLine(string)\n""" for name in expected)
    (sandbox.dir / "overrides.il").write_text(OVERRIDES % (
        method("newslot", "Name", "default"), method("final", "Round", "round", "IShape::Name"), new, new,
        new + method("newslot", "Name", "base"), new + method("newslot", "Other", "renamed", "Base::Name"),
        new + method("", "Other", "further"), new + method("newslot", "Name", "hiding"), new, calls))
    sandbox.run(require(shutil.which("ilasm"), "mono-devel"), "overrides.il")
    assert sandbox.run_managed("overrides.exe").stdout.split() == ["initialized", *expected.values()]
