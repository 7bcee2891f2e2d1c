"""What C# cannot say, assembled with ilasm: every conversion, the rarer instructions, and invalid IL."""
import math
import shutil
import struct

import pytest

MODES = ["--tier=baseline", "--tier=optimized", "--pitch-stress"]
INVALID = "InvalidProgramException"

PRELUDE = """
.assembly extern mscorlib {}
.assembly cases {}
.class sequential sealed Pair extends [mscorlib]System.ValueType { .field public int32 a .field public int64 b }
.class interface abstract IDefault {
  .method public virtual newslot instance int32 Get() { ldc.i4.7 ret }
}
.class Plain implements IDefault {
  .field public static int32 shared
  .method public specialname rtspecialname instance void .ctor() { ret }
}
.method static int64 Add(int64 a, int64 b) { ldarg.0 ldarg.1 add ret }
.method static int64 Jump(int64 a, int64 b) { jmp int64 Add(int64, int64) }
.method static int32 Narrow(int8 a, uint16 b) { ldarg.0 ldarg.1 add ret }
.method static uint8 Byte(int32 a) { ldarg.0 ret }
.method static int64 Count(int64 left, int64 sum) {
  ldarg.0 brtrue more ldarg.1 ret
  more: ldarg.0 ldc.i8 1 sub ldarg.1 ldarg.0 add tail. call int64 Count(int64, int64) ret
}
"""
THROW = "newobj instance void [mscorlib]System.Exception::.ctor() throw"
CATCH = "catch [mscorlib]System.Object"
NAN = "ldc.r8 (00 00 00 00 00 00 F8 7F)"

# Each is the body of a method that returns an int64, and what it returns or throws.
VALID = {
    "fault_runs_on_exception": (f""".locals init (int64 r) .try {{ .try {{ {THROW} }}
        fault {{ ldc.i8 5 stloc r endfinally }} }} {CATCH} {{ pop leave done }} done: ldloc r ret""", 5),
    "fault_is_skipped_on_leave": (""".locals init (int64 r) .try { leave done }
        fault { ldc.i8 5 stloc r endfinally } done: ldloc r ret""", 0),
    "leave_empties_the_stack": (".try { ldc.i4.1 ldnull leave done } finally { endfinally } done: ldc.i8 1 ret", 1),
    "catch_goes_back_into_its_try": (f""".locals init (int64 r) .try {{ {THROW} again: ldc.i8 4 stloc r leave done }}
        {CATCH} {{ pop leave again }} done: ldloc r ret""", 4),
    "throw_null": ("ldnull throw", "NullReferenceException"),
    "throw_a_string": (""".locals init (int64 r) .try { ldstr "abc" throw } catch [mscorlib]System.String {
        call instance int32 string::get_Length() conv.i8 stloc r leave done } done: ldloc r ret""", 3),
    "nan_to_unsigned": (f"{NAN} conv.u8 ret", 0),
    "readonly_element_of_a_grid": ("""ldc.i4.1 dup newobj instance void string[,]::.ctor(int32, int32) ldc.i4.0 dup
        readonly. call instance object& object[,]::Address(int32, int32) ldind.ref ldnull ceq conv.i8 ret""", 1),
    "jmp": ("ldc.i8 2 ldc.i8 3 call int64 Jump(int64, int64) ret", 5),
    "tail_call": ("ldc.i8 1000 ldc.i8 0 tail. call int64 Count(int64, int64) ret", 500500),
    "calli": ("ldc.i8 2 ldc.i8 3 ldftn int64 Add(int64, int64) calli int64(int64, int64) ret", 5),
    "default_interface_method": ("newobj instance void Plain::.ctor() callvirt instance int32 IDefault::Get()"
                                 " conv.i8 ret", 7),
    "ldvirtftn": ("newobj instance void Plain::.ctor() dup ldvirtftn instance int32 IDefault::Get()"
                  " calli instance int32() conv.i8 ret", 7),
    "blocks": (".locals init (int64 a, int64 b) ldloca a ldc.i4 0x111 ldc.i4.3 initblk"
               " ldloca b ldloca a ldc.i4.2 unaligned. 1 cpblk ldloc b ret", 0x1111),
    "cpobj": (""".locals init (valuetype Pair p, valuetype Pair q) ldloca p ldc.i8 9 stfld int64 Pair::b
        ldloca q ldloca p cpobj Pair ldloc q ldfld int64 Pair::b ret""", 9),
    "ckfinite_passes": ("ldc.r8 2.5 ckfinite conv.i8 ret", 2),
    "ckfinite_throws": (f""".try {{ {NAN} ckfinite pop leave finite }}
        catch [mscorlib]System.ArithmeticException {{ pop leave caught }}
        finite: ldc.i8 0 ret caught: ldc.i8 1 ret""", 1),
    "unordered": (f"{NAN} dup clt.un {NAN} dup cgt.un add {NAN} dup ceq add {NAN} dup clt add conv.i8 ret", 2),
    "typed_reference": (".locals init (int64 a) ldloca a mkrefany int64 refanyval int64 ldc.i8 6 stind.i8"
                        " ldloc a ret", 6),
    "typed_reference_mismatch": (".locals init (int64 a) ldloca a mkrefany int64 refanyval int32 ldind.i4"
                                 " conv.i8 ret", "InvalidCastException"),
    "stack_across_branches": ("ldc.i8 10 ldc.r8 1.5 ldc.i4.m1 switch (a, b) pop ldc.r8 4.0"
                              " a: ldc.r8 2.0 mul b: conv.i8 add ret", 18),
    "stack_around_a_loop": (".locals init (int32 i) ldc.i8 1 top: dup add ldloc i ldc.i4.1 add dup stloc i"
                            " ldc.i4.s 10 blt top ret", 1024),
    "loaded_before_a_store": (".locals init (int64 a) ldloc a ldc.i8 4 stloc a ldloc a sub ret", -4),
    "narrow_arguments": ("ldc.i4 0x1ff ldc.i4.m1 call int32 Narrow(int8, uint16) conv.i8 ret", 65534),
    "narrow_result": ("ldc.i4 0x1ff call uint8 Byte(int32) conv.i8 ret", 255),
    "narrow_local": (".locals init (int16 a) ldc.i4 0x18000 stloc a ldloc a conv.i8 ret", -32768),
    "int32_with_native_int": ("ldc.i4.m1 ldc.i4.3 conv.i add conv.i8 ret", 2),
    "single_local_rounds": (".locals init (float32 a) ldc.r8 16777217.0 stloc a ldloc a conv.i8 ret", 16777216),
    "static_field_through_an_object": ("ldc.i4.8 stsfld int32 Plain::shared newobj instance void Plain::.ctor()"
                                       " ldfld int32 Plain::shared conv.i8 ret", 8),
    "readonly_element": ("ldc.i4.1 newarr string ldc.i4.0 readonly. ldelema object ldind.ref ldnull ceq"
                         " conv.i8 ret", 1),
    "unbox_gives_the_address": ("ldc.i8 1 box int64 dup unbox int64 ldc.i8 3 stind.i8 unbox.any int64 ret", 3),
}

BROKEN = {
    "stack_underflow": "add ret",
    "pop_of_nothing": "pop ldc.i8 0 ret",
    "nothing_to_return": "ret",
    "too_much_to_return": "ldc.i8 0 ldc.i8 0 ret",
    "falls_off_the_end": "ldc.i8 0",
    "no_such_argument": "ldarg.3 ret",
    "no_such_local": "ldloc.2 ret",
    "unknown_opcode": ".emitbyte 0xa6 ldc.i8 0 ret",
    "cut_operand": "ldc.i8 0 .emitbyte 0x21",
    "branch_out_of_the_method": ".emitbyte 0x2b .emitbyte 0x70 ldc.i8 0 ret",
    "branch_into_an_instruction": ".emitbyte 0x2b .emitbyte 0x01 ldc.i8 -1 ret",
    "stack_depths_differ": "ldc.i8 0 call int32 [mscorlib]System.Environment::get_TickCount() brtrue a ldc.i8 1 a: ret",
    "integer_plus_real": "ldc.i8 0 ldc.r8 1.0 add ret",
    "bits_of_a_real": "ldc.r8 1.0 dup and conv.i8 ret",
    "struct_as_a_number": ".locals init (valuetype Pair p) ldloc p ldc.i8 1 add ret",
    "struct_returned_as_a_number": ".locals init (valuetype Pair p) ldloc p ret",
    "too_few_arguments": "ldc.i8 0 call int64 Add(int64, int64) ret",
    "endfinally_outside_a_handler": "endfinally",
    "rethrow_outside_a_handler": "rethrow",
    "endfilter_outside_a_filter": "ldc.i4.0 endfilter",
    "return_inside_try": ".try { ldc.i8 0 ret } finally { endfinally }",
    "branch_out_of_try": ".try { br done } finally { endfinally } done: ldc.i8 0 ret",
    "branch_into_a_try": "br inside .try { nop inside: leave done } finally { endfinally } done: ldc.i8 0 ret",
    "branch_out_of_catch": f".try {{ {THROW} }} {CATCH} {{ pop br done }} done: ldc.i8 0 ret",
    "running_out_of_catch": f".try {{ {THROW} }} {CATCH} {{ pop }} ldc.i8 0 ret",
    "return_inside_catch": f".try {{ {THROW} }} {CATCH} {{ pop ldc.i8 0 ret }}",
    "return_inside_filter": f".try {{ {THROW} }} filter {{ pop ldc.i8 0 ret }} {{ pop leave done }} done: ldc.i8 0 ret",
    "localloc_inside_filter": f"""
        .try {{ {THROW} }} filter {{ localloc pop ldc.i4.1 endfilter }} {{ pop leave done }} done: ldc.i8 0 ret""",
    "leave_out_of_finally": ".try { leave done } finally { leave done } done: ldc.i8 0 ret",
    "clauses_that_overlap": """a: nop b: leave done c: leave done d: endfinally e: endfinally done: ldc.i8 0 ret
        .try a to c finally handler d to e .try b to d finally handler e to done""",
    "branch_into_a_handler": "br inside .try { leave done } finally { inside: endfinally } done: ldc.i8 0 ret",
}


def assemble(sandbox, bodies):
    """A program that prints, on one line for each body, its result or the name of its exception."""
    methods = "".join(f".method static int64 Case{index}() noinlining {{ .maxstack 8\n{body}\n}}\n"
                      for index, body in enumerate(bodies))
    calls = "".join(f"ldftn int64 Case{index}() call void Show(native int)\n" for index in range(len(bodies)))
    (sandbox.dir / "cases.il").write_text(f"""{PRELUDE}{methods}
        .method static void Show(native int code) {{
          .try {{ ldarg.0 calli int64() call void [mscorlib]System.Console::WriteLine(int64) leave done }}
          {CATCH} {{
            callvirt instance class [mscorlib]System.Type object::GetType()
            callvirt instance string [mscorlib]System.Reflection.MemberInfo::get_Name()
            call void [mscorlib]System.Console::WriteLine(string) leave done
          }}
          done: ret
        }}
        .method static void Main() {{ .entrypoint {calls} ret }}""")
    sandbox.run("ilasm", "/quiet", "cases.il")
    return sandbox.dir / "cases.exe"


def check(sandbox, require, cases):
    require(shutil.which("ilasm"), "ilasm")
    assembly = assemble(sandbox, [body for body, _ in cases.values()])
    for mode in MODES:
        results = dict(zip(cases, sandbox.run_managed(mode, assembly).stdout.splitlines()))
        wrong = {name: (results.get(name), wanted) for name, (_, wanted) in cases.items()
                 if results.get(name) != str(wanted)}
        assert not wrong, f"{mode}: {wrong}"


def wrap(value, bits, is_signed):
    value %= 1 << bits
    return value - (1 << bits) if is_signed and value >> (bits - 1) else value


def converted(value, source_bits, target, is_checked, is_source_unsigned):
    """What the conversion leaves, extended to an int64; None where ECMA-335 does not say."""
    bits, is_signed = 8 * int(target[1]), target[0] == "i"
    if isinstance(value, float):
        value = math.trunc(value) if math.isfinite(value) else 1 << 70
        if not is_checked and wrap(value, bits, is_signed) != value:
            return None
    elif is_source_unsigned or (not is_checked and target == "u8"):
        value %= 1 << source_bits
    if is_checked and wrap(value, bits, is_signed) != value:
        return "OverflowException"
    return wrap(wrap(value, bits, is_signed), max(bits, 32), True)


def conversion_cases(is_constant):
    edges = {edge + step for bits in (7, 8, 15, 16, 31, 32, 63) for edge in (1 << bits, -1 << bits) for step in (-1, 0)}
    tie = 1024 - (1 << 63)  # Unsigned, it lies half way between two doubles.
    integers = sorted(edges | {0, -1, tie, tie + 1})
    reals = [*map(float, integers), -0.9, 255.9, 2147483647.9, -2147483648.9, 2.0 ** 64, 2.0 ** 64 - 2048, math.inf,
             math.nan]
    sources = [("int32", 32, f"ldc.i4 {n}", n) for n in integers if wrap(n, 32, True) == n]
    sources += [("int64", 64, f"ldc.i8 0x{n % (1 << 64):x}", n) for n in integers if wrap(n, 64, True) == n]
    sources += [("float64", 0, f"ldc.r8 ({struct.pack('<d', x).hex(' ')})", x) for x in reals]
    for kind, bits, load, value in sources:
        operand = load if is_constant else f".locals init ({kind} a) {load} stloc a ldloca a volatile. ldobj {kind}"
        for target in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"):
            for opcode in (f"conv.{target}", f"conv.ovf.{target}", f"conv.ovf.{target}.un"):
                wanted = converted(value, bits, target, "ovf" in opcode, opcode.endswith(".un"))
                if wanted is not None:
                    yield f"{opcode} of {kind} {value}", (f"{operand} {opcode} conv.i8 ret", wanted)
        if bits:
            as_bits = "conv.r8 call int64 [mscorlib]System.BitConverter::DoubleToInt64Bits(float64) ret"
            for opcode, real in (("conv.r8", float(value)), ("conv.r.un", float(value % (1 << bits)))):
                wanted, = struct.unpack("<q", struct.pack("<d", real))
                yield f"{opcode} of {kind} {value}", (f"{operand} {opcode} {as_bits}", wanted)


@pytest.mark.parametrize("is_constant", [False, True], ids=["variable", "constant"])
def test_conversions_at_every_edge(sandbox, require, is_constant):
    check(sandbox, require, dict(conversion_cases(is_constant)))


def test_instructions_that_csharp_does_not_use(sandbox, require):
    check(sandbox, require, VALID)


def test_invalid_il_throws_when_it_is_called(sandbox, require):
    check(sandbox, require, {name: (body, INVALID) for name, body in BROKEN.items()})
