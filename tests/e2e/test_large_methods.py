"""Generated methods of the shapes that make compilers slow. """

import shutil

import pytest


def each(count, text):
    return " ".join(text.format(i=i, next=i + 1, back=count - 1 - i) for i in range(count))


def locals_(count):
    return f".locals init ({', '.join(f'int32 v{i}' for i in range(count))})"


def switch(count, label="c{i}"):
    return f"switch ({', '.join(label.format(i=i) for i in range(count))})"


def total(count):
    return f"ldc.i4.0 {each(count, 'ldloc v{i} add')} ret"


def repeat(label):
    return f"ldarg.0 ldc.i4.1 sub dup starg.s 0 ldc.i4.0 bgt {label}"


def nested_finally(depth, inside):
    return f"{'.try { ' * depth} {inside} {'} finally { endfinally } ' * depth}"


# For a size, the body of `int32 Large(int32)`. Each gives 12 to 20 KB of IL at its size in SIZES.
SHAPES = {
    "switch_over_locals": lambda n: f"""{locals_(n)} top: ldarg.0 {switch(n)} br join
        {each(n, 'c{i}: ldloc v{i} ldarg.0 add stloc v{i} br join')} join: {repeat('top')} {total(n)}""",
    "switch_into_a_chain": lambda n: f"""{locals_(n)} ldarg.0 {switch(n)}
        {each(n, 'c{i}: ldarg.0 stloc v{i}')} {total(n)}""",
    "switch_to_one_place": lambda n: f"""{locals_(100)} ldarg.0 {switch(n, 'c')}
        {each(100, 'ldarg.0 stloc v{i}')} c: {total(100)}""",
    "state_machine": lambda n: f"""{locals_(1)} top: ldarg.0 {switch(n)} ldloc v0 ret
        {each(n, 'c{i}: ldloc v0 ldarg.0 add stloc v0 ldc.i4 {next} starg.s 0 br top')}""",
    "conditions_over_locals": lambda n: f"""{locals_(n)}
        {each(n, 'ldarg.0 ldc.i4 {i} and brtrue.s s{i} ldarg.0 stloc v{i} s{i}:')} {total(n)}""",
    "early_exits": lambda n: f"""{locals_(n)}
        {each(n, 'ldarg.0 stloc v{i} ldarg.0 ldc.i4 {back} beq end')} end: {total(n)}""",
    "nested_loops": lambda n: f"""{each(n, 'l{i}: ldarg.0 ldc.i4.1 sub starg.s 0')}
        {each(n, 'ldarg.0 ldc.i4.0 bgt l{back}')} ldarg.0 ret""",
    "overlapping_loops": lambda n: f"""{locals_(1)} l0: ldarg.0 stloc v0
        {each(n, 'l{next}: ldarg.0 ldc.i4.1 sub dup starg.s 0 ldloc v0 bgt l{i}')} ldarg.0 ret""",
    "loops_over_locals": lambda n: f"""{locals_(n)}
        {each(n, 'l{i}: ldloc v{i} ldc.i4.1 add dup stloc v{i} ldarg.0 blt.s l{i}')} {total(n)}""",
    "one_long_block": lambda n: f"{locals_(1)} {each(n, 'ldloc v0 ldarg.0 xor ldc.i4.3 mul stloc v0')} ldloc v0 ret",
    "deep_stack": lambda n: f"{each(n, 'ldarg.0 ldc.i4 {i} xor')} {'add ' * (n - 1)} ret",
    "many_catches": lambda n: f"""{locals_(n)} {each(n, '''.try {{ ldarg.0 dup div stloc v{i} leave.s d{i} }}
        catch [mscorlib]System.Object {{ pop leave.s d{i} }} d{i}:''')} {total(n)}""",
    "many_ways_out_of_finally": lambda n: f""".try {{ ldarg.0 {switch(n)} {each(n, 'c{i}: leave d{i}')} }}
        finally {{ ldarg.0 ldc.i4.1 add starg.s 0 endfinally }} {each(n, 'd{i}: ldarg.0 ret')}""",
    "nested_finally": lambda n: f"{nested_finally(n, 'leave end')} end: ldarg.0 ret",
}
SIZES = {"switch_over_locals": 640, "switch_into_a_chain": 1280, "switch_to_one_place": 4000, "state_machine": 720,
         "conditions_over_locals": 960, "early_exits": 900, "nested_loops": 1600, "overlapping_loops": 1200,
         "loops_over_locals": 1000, "one_long_block": 1500, "deep_stack": 2400, "many_catches": 800,
         "many_ways_out_of_finally": 1600, "nested_finally": 2000}
TOO_COMPLEX = {"switch_into_a_chain", "nested_loops", "overlapping_loops"}


def assemble(sandbox, body):
    (sandbox.dir / "large.il").write_text(f""".assembly extern mscorlib {{}} .assembly large {{}}
        .method static int32 Large(int32) noinlining {{ .maxstack 65535 {body} }}
        .method static void Main() {{
          .entrypoint ldc.i4.s 77 call int32 Large(int32) call void [mscorlib]System.Console::WriteLine(int32)
          call string [mscorlib]System.Console::ReadLine() pop ret
        }}""")
    sandbox.run("ilasm", "/quiet", "large.il")
    return sandbox.dir / "large.exe"


def run(sandbox, assembly, tier):
    """What Large() returns, and the tier that compiled it."""
    process = sandbox.start_managed(f"--tier={tier}", assembly)
    process.wait_for_output("\n")
    [body] = [body for body in sandbox.client_json("methods", "-p", process.pid) if "Large" in body["name"]]
    return process.stdout_path.read_text(), body["tier"]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_optimizer_keeps_within_its_allowance_or_leaves_the_method(sandbox, require, shape):
    require(shutil.which("ilasm"), "ilasm")
    assembly = assemble(sandbox, SHAPES[shape](SIZES[shape]))
    expected, _ = run(sandbox, assembly, "baseline")
    assert run(sandbox, assembly, "optimized") == (expected, "baseline" if shape in TOO_COMPLEX else "optimized")


@pytest.mark.parametrize("body", [
    f"{each(3000, 'ldarg.0')} {each(3000, 'br s{i} s{i}:')} {'add ' * 2999} ret",
    nested_finally(1000, f"ldarg.0 {switch(1000)} {each(1000, 'c{i}: leave d{i}')}") + each(1000, "d{i}: ldarg.0 ret"),
], ids=["a_deep_stack_over_many_branches", "many_ways_out_of_deep_finally_handlers"])
def test_what_would_cost_the_square_of_its_size_is_refused(sandbox, require, body):
    require(shutil.which("ilasm"), "ilasm")
    result = sandbox.run_managed(assemble(sandbox, body), check=False)
    assert "InvalidProgramException" in result.stderr and "too complex" in result.stderr
