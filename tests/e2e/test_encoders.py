"""What the targets emit for single IR instructions, as LLVM's disassembler reads it."""
import random
import re
import subprocess

import pytest
from harness import program

I32, I64, F32, F64 = 1, 2, 3, 4
I8, U8, I16, U16, WORD, LONG, FLOAT, DOUBLE = range(1, 9)
EQ, NE, LT, GE, LE, GT, ULT, UGE, ULE, UGT = range(10)
VOLATILE, FRAME, V0 = 2, -1, 32
TRIPLES = {"x64": ["-triple=x86_64", "-output-asm-variant=1"], "arm64": ["-triple=aarch64"]}
SEPARATORS = {"x64": ("0xf4", "hlt"), "arm64": ("0x5f 0x20 0x03 0xd5", "wfe")}


def ins(op, type, result, *operands, variant=0, flags=0, constant=0, offset=0, scale=0):
    """A place is a register, which then has the instruction's type, or a pair of type and register."""
    places = [(0, 0) if place is None else place if isinstance(place, tuple) else (type, place)
              for place in [result, *operands, None, None, None][:4]]
    return " ".join(map(str, [op, type, variant, flags, constant, offset, scale, *sum(places, ())]))


def disassemble(target, instructions):
    separator, mnemonic = SEPARATORS[target]
    code = subprocess.check_output([program(f"lower-{target}")], input="\n".join(instructions) + "\n", text=True)
    listing = subprocess.run(["llvm-mc", "--disassemble", *TRIPLES[target]], input=code.replace("\n", separator + "\n"),
                             text=True, capture_output=True, check=True)
    assert listing.stderr == ""
    lines = [" ".join(re.sub(r"(//|# ).*", "", line).split()) for line in listing.stdout.splitlines()[1:]]
    return [part.strip("; ") for part in "; ".join(filter(None, lines)).split(mnemonic)[:-1]]


ARM64 = {
    ins("ADD", I32, 0, 1, 2): "add w0, w1, w2",
    ins("ADD", I64, 0, 1, constant=-4096): "sub x0, x1, #1, lsl #12",
    ins("SUB", I32, FRAME, FRAME, constant=4097):
        "ldur w15, [x29, #-16]; mov w16, #4097; sub w15, w15, w16; stur w15, [x29, #-8]",
    ins("MUL", F64, V0, V0 + 1, V0 + 20): "fmul d0, d1, d20",
    ins("DIV", F32, V0, V0 + 1, V0 + 2): "fdiv s0, s1, s2",
    ins("UREM", I64, 0, 1, 2): "udiv x17, x1, x2; msub x0, x17, x2, x1",
    ins("REM", I32, 0, 1, constant=7): "mov w16, #7; sdiv w17, w1, w16; msub w0, w17, w16, w1",
    ins("UMUL_HIGH", I64, 0, 1, 2): "umulh x0, x1, x2",
    ins("SHL", I32, 0, 1, constant=35): "lsl w0, w1, #3",
    ins("SAR", I64, 0, 1, constant=40): "asr x0, x1, #40",
    ins("SHR", I32, 0, 1, 2): "lsr w0, w1, w2",
    ins("UADD_CHECKED", I32, 0, 1, 2): "adds w0, w1, w2; b.hs #-4",
    ins("SUB_CHECKED", I64, 0, 1, constant=3): "subs x0, x1, #3; b.vs #-4",
    ins("MUL_CHECKED", I32, 0, 1, 2): "smull x17, w1, w2; cmp x17, w17, sxtw; mov w0, w17; b.ne #-12",
    ins("UMUL_CHECKED", I64, 0, 1, 2): "umulh x17, x1, x2; mul x0, x1, x2; cmp x17, xzr, asr #63; b.ne #-12",
    ins("NEG", F64, V0, V0 + 1): "fneg d0, d1",
    ins("NOT", I32, 0, 1): "mvn w0, w1",
    ins("NARROW", I32, 0, 1, variant=I16): "sxth w0, w1",
    ins("SIGN_EXTEND", I64, 0, (I32, 1)): "sxtw x0, w1",
    ins("INT_TO_FLOAT", F32, V0, (I64, 1)): "scvtf s0, x1",
    ins("FLOAT_TO_INT", I32, 0, (F64, V0)): "fcvtzs w0, d0",
    ins("FLOAT_TO_FLOAT", F32, V0, (F64, V0 + 1)): "fcvt s0, d1",
    ins("COMPARE", F64, (I32, 0), V0, V0 + 1, variant=LT): "fcmp d0, d1; cset w0, mi",
    ins("CHECK", I32, None, 0, 1, variant=UGE): "cmp w0, w1; b.hs #-4",
    ins("CHECK", I64, None, 3, variant=EQ): "cbz x3, #0",
    ins("LOAD", I32, 0, (I64, 1), (I32, 2), variant=I16, offset=24, scale=1):
        "add x16, x1, w2, uxtw #1; ldrsh w0, [x16, #24]",
    ins("LOAD", F64, V0, (I64, 1), variant=DOUBLE, offset=-8): "ldur d0, [x1, #-8]",
    ins("LOAD", I64, 0, 1, variant=LONG, offset=40000): "mov x17, #40000; ldr x0, [x1, x17]",
    ins("STORE", I32, None, variant=U8, offset=0x12345678, constant=5):
        "mov x16, #22016; movk x16, #4660, lsl #16; mov w15, #5; strb w15, [x16, #120]",
    ins("THREAD", I64, 0): "mrs x0, TPIDR_EL0; ldr x0, [x0, #16]",
    ins("LOAD", I32, 0, (I64, 1), variant=WORD, flags=VOLATILE): "ldr w0, [x1]; dmb ishld",
    ins("STORE", I64, None, 1, None, 2, variant=LONG, flags=VOLATILE): "dmb ish; str x2, [x1]",
    ins("FENCE", 0, None): "dmb ish",
    ins("FETCH_ADD", I32, 0, (I64, 1), 2):
        "ldaxr w17, [x1]; add w30, w17, w2; stlxr w14, w30, [x1]; cbnz w14, #-12; dmb ish; mov w0, w17",
    ins("COMPARE_EXCHANGE", I64, 0, 1, 2, 3):
        "dmb ish; ldaxr x17, [x1]; cmp x17, x3; b.ne #12; stlxr w14, x2, [x1]; cbnz w14, #-16; dmb ish; mov x0, x17",
}

X64 = {
    ins("ADD", I32, 1, 12, 13): "lea ecx, [r12 + r13]",
    ins("SUB", I64, 1, 2, 1): "mov rax, rdx; sub rax, rcx; mov rcx, rax",
    ins("XOR", I64, FRAME, 6, constant=1 << 40):
        "movabs r11, 1099511627776; mov rax, rsi; xor rax, r11; mov qword ptr [rbp - 8], rax",
    ins("MUL", I32, 8, FRAME, constant=1000): "imul r8d, dword ptr [rbp - 16], 1000",
    ins("REM", I32, 1, 6, 2): "mov eax, esi; mov r11, rdx; cdq; idiv r11d; mov ecx, edx; mov rdx, r11",
    ins("SHL", I64, 6, 6, (I32, 7)):
        "mov rax, rsi; mov r11, rcx; mov ecx, edi; shl rax, cl; mov rcx, r11; mov rsi, rax",
    ins("DIV", F32, V0 + 9, V0, V0 + 1): "movaps xmm9, xmm0; divss xmm9, xmm1",
    ins("NARROW", I32, 1, 7, variant=I8): "movsx ecx, dil",
    ins("INT_TO_FLOAT", F64, V0, (I64, 9)): "xorps xmm0, xmm0; cvtsi2sd xmm0, r9",
    ins("COMPARE", F64, (I32, 1), V0, V0 + 8, variant=EQ):
        "ucomisd xmm0, xmm8; jnp 3; test rsp, rsp; sete al; movzx ecx, al",
    ins("LOAD", I32, 1, (I64, 12), (I32, 13), variant=U16, offset=200, scale=1):
        "movzx ecx, word ptr [r12 + 2*r13 + 200]",
    ins("LOAD", F32, V0, (I64, 13), variant=FLOAT): "movss xmm0, dword ptr [r13]",
    ins("STORE", I32, None, (I64, 1), None, 6, variant=U8): "mov byte ptr [rcx], sil",
    ins("STORE", I32, None, variant=I16, offset=0x1000, constant=-2): "mov word ptr [4096], 65534",
    ins("COMPARE_EXCHANGE", I64, 1, 7, 6, 2): "mov rax, rdx; lock; cmpxchg qword ptr [rdi], rsi; mov rcx, rax",
    ins("THREAD", I64, 1): "mov rcx, qword ptr fs:[16]",
}


@pytest.mark.parametrize("target, cases", [("arm64", ARM64), ("x64", X64)], ids=["arm64", "x64"])
def test_instructions_and_their_barriers(target, cases):
    assert dict(zip(cases, disassemble(target, cases), strict=True)) == cases


def test_every_arm64_logical_constant_is_one_instruction():
    constants = [sum((((1 << ones) - 1) << turn) % ((1 << size) - 1) << at for at in range(0, 64, size))
                 for size in (2, 4, 8, 16, 32, 64) for ones in range(1, size) for turn in range(size)]
    lines = [ins("AND", I64, 0, 1, constant=constant - (constant >> 63 << 64)) for constant in constants]
    assert disassemble("arm64", lines) == [f"and x0, x1, #{constant:#x}" for constant in constants]


def test_arm64_constants_are_built_exactly():
    generator = random.Random(1)
    constants = [sum(generator.choice([0, 0xffff, generator.getrandbits(16)]) << at for at in range(0, 64, 16))
                 for _ in range(500)]
    lines = [ins("CONSTANT", I64, 0, constant=constant - (constant >> 63 << 64)) for constant in constants]
    for constant, text in zip(constants, disassemble("arm64", lines), strict=True):
        value = 0
        for mnemonic, number, shift in re.findall(r"(\w+) x0, #(-?\d+)(?:, lsl #(\d+))?", text):
            part, mask = int(number) << int(shift or 0), 0xffff << int(shift or 0)
            value = {"mov": part, "movz": part, "movn": ~part, "movk": value & ~mask | part}[mnemonic]
        assert value % 2**64 == constant, text
