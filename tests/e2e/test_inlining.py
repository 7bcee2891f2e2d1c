"""Calls that would behave differently if they were inlined."""
LIBRARY = """
class Hidden {}
public static class Library { public static object Find() { return System.Type.GetType("Hidden"); } }
"""
PROGRAM = """
static class Program {
    static int Sum(int count, int step) { int s = 0; while (count-- > 0) { s += step; s ^= s * 2 & s * 4; } return s; }
    static int Huge(int a) { %s return a * 7 + Sum(a + 1, a + 2); }
    static void Main() { System.Console.WriteLine("{0} {1}", Huge(3), Library.Find()); }
}
""" % ("a ^= 0x12345678;" * 3000)


def test_huge_callers_and_callees_that_look_at_their_assembly(sandbox):
    (sandbox.dir / "library.cs").write_text(LIBRARY)
    (sandbox.dir / "program.cs").write_text(PROGRAM)
    sandbox.run("mcs", "-optimize+", "-target:library", "library.cs")
    sandbox.run("mcs", "-optimize+", "-r:library.dll", "program.cs")
    assert sandbox.run_managed("--tier=optimized", sandbox.dir / "program.exe").stdout == "77 Hidden\n"
