#!/usr/bin/python3
"""Prints a random C# program for a seed. Its output is fixed by ECMA-335, so all runtimes must agree on it."""
import argparse
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

WIDE = ["int", "uint", "long", "ulong"]
NARROW = ["sbyte", "byte", "short", "ushort", "char"]
REAL = ["float", "double"]
NUMBERS = WIDE + NARROW + REAL
COMMON = ["int"] * 4 + ["long"] * 2 + ["double"] + NUMBERS
SUFFIXES = {"int": "", "uint": "U", "long": "L", "ulong": "UL"}
COMPARISONS = ["< +", "<=", ">", ">=", "==", "!="]  # Without the sign, mcs may take "<" for a generic bracket.
ARRAY_LENGTH = 8
RECEIVERS = 3
ROUNDS = 400  # Calls of each case's last function: enough to tier up.
BUDGET = 600  # Roughly the statements that one call may run.


@dataclass
class Function:
    name: str
    result: str
    parameters: list[str]  # Types; "ref T" for one passed by reference.
    cost: int = 0


@dataclass
class Scope:
    """What the function being written can name, and how often the current statement runs in one call."""
    result: str
    places: dict[str, list[str]] = field(default_factory=dict)
    counters: list[str] = field(default_factory=list)
    repeats: int = 1
    cost: int = 0
    may_throw: bool = False
    may_break: bool = False
    may_return: bool = True


class Case:
    """A class with its own structs, statics and functions. A function calls only earlier ones, so all end."""

    def __init__(self, name: str, seed: str) -> None:
        self.name, self.random = name, random.Random(seed)
        self.structs: dict[str, list[str]] = {}
        self.statics: list[tuple[str, str]] = []
        self.functions: list[Function] = []
        self.scope = Scope("int")
        self.lines: list[str] = []
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def any_type(self) -> str:
        return self.random.choice(list(self.structs) if self.structs and self.chance(0.2) else COMMON)

    @contextmanager
    def block(self, head: str, **changes: object) -> Iterator[None]:
        before = {name: getattr(self.scope, name) for name in changes}
        vars(self.scope).update(changes)
        self.lines.append(head + " {")
        yield
        self.lines.append("}")
        vars(self.scope).update(before)

    def declare(self, kind: str, place: str) -> None:
        self.scope.places.setdefault(kind, []).append(place)
        for index, member in enumerate(self.structs.get(kind, [])):
            self.declare(member, f"{place}.f{index}")

    # Expressions. None is a constant, so the C# compiler neither folds nor rejects it.

    def literal(self, kind: str) -> str:
        if kind in REAL:
            value = self.random.choice([0.5, 1.0, 2.0, -1.0, 0.1, 3.0, 1e10, 1e-10, self.random.uniform(-999, 999)])
            return f"({value!r}{kind[0]})"
        if kind in NARROW:
            return f"(({kind}){self.random.randrange(1, 128)})"
        bits = 64 if "long" in kind else 32
        power = 1 << self.random.randrange(bits)
        number = self.random.choice([self.random.randrange(1, 13), power, power - 1, power + 1, -power, -1,
                                     self.random.randrange(1, 1000), self.random.getrandbits(bits)])
        number = number % (1 << bits) or 1
        if not kind.startswith("u") and number >> (bits - 1):
            number -= 1 << bits
        return f"({number}{SUFFIXES[kind]})"

    def index(self, depth: int) -> str:
        if self.scope.counters and self.chance(0.5):
            return f"{self.random.choice(self.scope.counters)} % {ARRAY_LENGTH}"
        if self.scope.may_throw and self.chance(0.15):
            return f"{self.value('int', depth - 1)} % {ARRAY_LENGTH + 1}"
        return f"{self.value('int', depth - 1)} & {ARRAY_LENGTH - 1}"

    def place(self, kind: str, depth: int = 1) -> str:
        if depth > 0 and self.chance(0.15):
            return f"{kind}s[{self.index(depth)}]"
        if depth > 0 and kind == "long" and self.chance(0.05):
            return f"grid[{self.index(depth)}, {self.index(depth)}]"
        if self.chance(0.06):
            return f"holder.{kind}Field"
        return self.random.choice(self.scope.places[kind])

    def operand(self, kind: str, depth: int) -> str:
        return self.literal(kind) if self.chance(0.35) else self.value(kind, depth)

    def conversion(self, kind: str, depth: int) -> str:
        source = self.random.choice(COMMON)
        value = self.value(source, depth)
        if kind in REAL:
            # Runtimes differ on whether a 64-bit integer is rounded once or twice on its way to a float.
            return f"(float)Support.Opaque({value})" if kind == "float" and "long" in source else f"({kind}){value}"
        if self.scope.may_throw and self.chance(0.3):
            return f"checked(({kind}){value})"
        # An unchecked conversion of a real that is out of range has no defined result.
        return f"({kind})(long)Support.Clamp({value})" if source in REAL else f"({kind}){value}"

    def arithmetic(self, kind: str, depth: int) -> str:
        left, right = self.value(kind, depth), self.operand(kind, depth)
        if kind in REAL:
            return f"({kind})({left} {self.random.choice('+-*/+-*%')} {right})"
        operator = self.random.choice(["+", "-", "*", "+", "-", "*", "&", "|", "^", "^", "<<", ">>", "/", "%"])
        if operator in ("<<", ">>"):
            right = str(self.random.randrange(70)) if self.chance(0.6) else self.value("int", depth)
        elif operator in "/%":
            right = self.divisor(kind, depth)
        elif self.chance(0.2):
            left, right = right, left
        text = f"({kind})({left} {operator} {right})"
        return f"checked({text})" if self.scope.may_throw and self.chance(0.15) else text

    def divisor(self, kind: str, depth: int) -> str:
        if self.chance(0.5):
            return self.literal(kind).replace("(-1)", "(-3)").replace("(-1L)", "(-3L)")
        value = self.value(kind, depth)
        return value if self.scope.may_throw and self.chance(0.5) else f"({kind})(({value} & 0x3fff) + 1)"

    def unary(self, kind: str, depth: int) -> str:
        value = self.value(kind, depth)
        if kind in REAL:
            function = self.random.choice(["-", "Math.Abs", "Math.Sqrt", "Math.Floor", "Math.Ceiling"])
            return f"({kind})({function}({value}))"
        return f"({kind})({'~' if kind == 'ulong' else self.random.choice('~-')}{value})"

    def condition(self, depth: int) -> str:
        if depth > 0 and self.chance(0.25):
            sign, operator = self.random.choice(["", "!"]), self.random.choice(["&&", "||", "&", "^"])
            return f"{sign}({self.condition(depth - 1)} {operator} {self.condition(depth - 1)})"
        if self.chance(0.2):
            return f"(({self.value('int', depth)} & {1 << self.random.randrange(6)}) == 0)"
        kind = self.random.choice(COMMON)
        return f"({self.value(kind, depth)} {self.random.choice(COMPARISONS)} {self.operand(kind, depth)})"

    def arguments(self, function: Function, depth: int) -> str:
        return ", ".join(f"ref {self.place(kind[4:], depth)}" if kind.startswith("ref ") else self.value(kind, depth)
                         for kind in function.parameters)

    def call(self, kind: str, depth: int) -> str:
        affordable = [function for function in self.functions if function.result == kind
                      and self.scope.cost + function.cost * self.scope.repeats <= BUDGET]
        if not affordable:
            return self.place(kind)
        function = self.random.choice(affordable)
        self.scope.cost += function.cost * self.scope.repeats
        # Some sites see mostly one class, as a profile-guided compiler hopes.
        receiver = f"(uint){self.value('int', 0)} % {self.random.choice([str(RECEIVERS), '17 / 15'])}"
        return f"{function.name.replace('?', receiver)}({self.arguments(function, min(depth, 1))})"

    def indirection(self, kind: str, depth: int) -> str:
        value = self.value(kind, depth)
        return self.random.choice([f"({kind})(object){value}", f"Support.Same<{kind}>({value})",
                                   f"new Cell<{kind}>({value}).Value", f"new Nullable<{kind}>({value}).Value"])

    def choice(self, kind: str, depth: int) -> str:
        return f"{self.condition(depth - 1)} ? {self.value(kind, depth)} : {self.value(kind, depth)}"

    def side_effect(self, kind: str, depth: int) -> str:
        if kind in WIDE + NARROW and self.chance(0.5):
            return self.random.choice(["{}++", "--{}"]).format(self.place(kind, depth))
        return f"{self.place(kind, depth)} = {self.value(kind, depth)}"

    def value(self, kind: str, depth: int) -> str:
        if depth <= 0 or self.chance(0.15):
            if kind == "int" and self.scope.counters and self.chance(0.3):
                return self.random.choice(self.scope.counters)
            return self.place(kind, depth)
        makers: list[Callable[[str, int], str]] = [self.choice, self.indirection, self.side_effect, *[self.call] * 3]
        if kind in NUMBERS:
            makers += [self.arithmetic] * 12 + [self.conversion] * 5 + [self.unary] * 2
        return f"({self.random.choice(makers)(kind, depth - 1)})"

    # Statements.

    def assignment(self, _: int) -> None:
        kind = self.any_type()
        operator = self.random.choice(["=", "+=", "-=", "^="] if kind in WIDE else ["="])
        self.lines.append(f"{self.place(kind, 2)} {operator} {self.value(kind, 3)};")

    def observation(self, _: int) -> None:
        self.lines.append(f"Support.Mix({self.value(self.random.choice(COMMON), 2)});")

    def branch(self, depth: int) -> None:
        with self.block(f"if ({self.condition(2)})"):
            self.statements(depth)
            self.leave()
        if self.chance(0.5):
            with self.block("else"):
                self.statements(depth)

    def leave(self) -> None:
        if self.scope.may_break and self.chance(0.25):
            self.lines.append(self.random.choice(["break;", "continue;"]))
        elif self.scope.may_throw and self.chance(0.15):
            self.lines.append(f"throw new Failure({self.value('int', 1)});")
        elif self.scope.may_return and self.chance(0.08):
            self.lines.append(f"return {self.value(self.scope.result, 2)};")

    def switch(self, depth: int) -> None:
        with self.block(f"switch ({self.value('int', 2)} & 7)"):
            for label in [f"case {number}" for number in self.random.sample(range(8), 4)] + ["default"]:
                self.lines.append(f"{label}:")
                self.statement(depth - 1)
                self.lines.append("break;")

    def loop(self, depth: int) -> None:
        count, counter = self.random.choice([2, 3, ARRAY_LENGTH, ARRAY_LENGTH, 30]), self.fresh("i")
        if self.scope.repeats * count * 4 > BUDGET - self.scope.cost:
            return self.assignment(depth)
        limit = "ints.Length" if count == ARRAY_LENGTH else str(count)
        head = self.random.choice([f"for (int {counter} = 0; {counter} < {limit}; {counter}++)",
                                   f"for (int {counter} = {limit} - 1; {counter} >= 0; {counter}--)"])
        with self.block(head, counters=[*self.scope.counters, counter], repeats=self.scope.repeats * count,
                        may_break=True):
            self.statements(depth)

    def protected(self, depth: int) -> None:
        if self.scope.repeats > 3:  # Throwing is slow.
            return self.assignment(depth)
        catches = self.chance(0.8)
        with self.block("try", may_throw=catches or self.scope.may_throw):
            self.statements(depth)
        if catches and self.chance(0.4):
            with self.block(f"catch (Failure) when ({self.condition(0)})"):
                self.statements(depth - 1)
        if catches:
            name = self.fresh("e")
            with self.block(f"catch ({self.random.choice(['Exception'] * 4 + ['ArithmeticException'])} {name})"):
                self.lines.append(f"Support.Mix({name});")
                self.statements(depth - 1)
        if not catches or self.chance(0.3):
            with self.block("finally", may_break=False, may_return=False, may_throw=False):
                self.statements(depth - 1)

    def statement(self, depth: int) -> None:
        self.scope.cost += self.scope.repeats
        makers: list[Callable[[int], None]] = [self.observation, *[self.assignment] * 7]
        if depth > 0:
            makers += [self.branch, self.branch, self.loop, self.loop, self.switch, self.protected]
        self.random.choice(makers)(depth - 1)

    def statements(self, depth: int) -> None:
        for _ in range(self.random.randint(1, 3)):
            self.statement(depth)

    # Declarations.

    def initial(self, kind: str) -> str:
        if kind not in self.structs:
            return f"({kind})Support.Next{'Real' if kind in REAL else ''}()"
        members = ", ".join(f"f{index} = {self.initial(member)}" for index, member in enumerate(self.structs[kind]))
        return f"new {kind} {{ {members} }}"

    def mix(self, kind: str, place: str) -> str:
        if kind not in self.structs:
            return f"Support.Mix({place});"
        return " ".join(self.mix(member, f"{place}.f{index}") for index, member in enumerate(self.structs[kind]))

    def enter_scope(self, result: str) -> None:
        self.scope = Scope(result)
        for kind, name in self.statics:
            self.declare(kind, name)

    def method(self, modifiers: str, name: str, function: Function, is_small: bool) -> None:
        self.enter_scope(function.result)
        with self.block(f"{modifiers} {function.result} {name}({parameter_list(function)})"):
            variables = [(kind.removeprefix("ref "), f"p{index}") for index, kind in enumerate(function.parameters)]
            for kind, variable in variables * 2:  # Twice, so that they are chosen more often than statics.
                self.declare(kind, variable)
            if not is_small:
                for _ in range(self.random.choice([2, 5, 9, 24])):
                    kind, variable = self.any_type(), self.fresh("v")
                    self.lines.append(f"{kind} {variable} = {self.value(kind, 1)};")
                    variables.append((kind, variable))
                    self.declare(kind, variable)
                    self.declare(kind, variable)
                for _ in range(self.random.randint(2, 6)):
                    self.statement(3)
                self.lines += [self.mix(kind, variable) for kind, variable in variables if self.chance(0.8)]
            self.lines.append(f"return {self.value(function.result, 2)};")
        function.cost = max(function.cost, self.scope.cost + 1)

    def new_function(self, name: str) -> Function:
        parameters = [("ref " if self.chance(0.12) else "") + self.any_type()
                      for _ in range(self.random.choice([0, 1, 2, 2, 3, 4, 7, 12]))]
        return Function(name, self.any_type(), parameters)

    def static_function(self, is_small: bool) -> None:
        function = self.new_function(self.fresh("F"))
        self.method("static", function.name, function, is_small)
        self.functions.append(function)

    def virtual_function(self) -> None:
        base = self.fresh("Base")
        function = self.new_function(f"all{base}[?].Run")
        declaration = f"{function.result} Run({parameter_list(function)});"
        is_interface = self.chance(0.5)
        self.lines.append(f"interface {base} {{ {declaration} }}" if is_interface
                          else f"abstract class {base} {{ public abstract {declaration} }}")
        for number in range(RECEIVERS):
            with self.block(f"{'struct' if is_interface and number == 1 else 'class'} {base}_{number} : {base}"):
                self.method("public" if is_interface else "public override", "Run", function, self.chance(0.75))
        receivers = ", ".join(f"new {base}_{number}()" for number in range(RECEIVERS))
        self.lines.append(f"static {base}[] all{base} = {{ {receivers} }};")
        self.functions.append(function)

    def data(self) -> None:
        for _ in range(3):
            members = [self.any_type() for _ in range(self.random.choice([1, 2, 2, 3, 5]))]
            name = self.fresh("S")
            self.structs[name] = members
            fields = " ".join(f"public {member} f{index};" for index, member in enumerate(members))
            self.lines.append(f"struct {name} {{ {fields} }}")
        kinds = NUMBERS + list(self.structs)
        self.statics = [(kind, f"{kind}Static") for kind in kinds]
        self.lines += [f"static {kind} {kind}Static; static {kind}[] {kind}s = new {kind}[{ARRAY_LENGTH}];"
                       for kind in kinds]
        self.lines.append(f"class Holder {{ {' '.join(f'public {kind} {kind}Field;' for kind in kinds)} }}")
        self.lines.append("static Holder holder = new Holder();")
        self.lines.append(f"static long[,] grid = new long[{ARRAY_LENGTH}, {ARRAY_LENGTH}];")
        with self.block("static void Refill(int slot)"):
            for kind in kinds:
                for place in (f"{kind}Static", f"holder.{kind}Field", f"{kind}s[slot]"):
                    self.lines.append(f"{self.mix(kind, place)} {place} = {self.initial(kind)};")

    def driver(self) -> None:
        self.enter_scope("int")
        with self.block("public static void Run()"):
            with self.block(f"for (int round = 0; round < {ROUNDS}; round++)"):
                self.lines.append(f"Refill(round % {ARRAY_LENGTH});")
                for function in self.functions[-2:]:
                    call = f"var result = {function.name}({self.arguments(function, 0)});"
                    self.lines.append(f"try {{ {call} {self.mix(function.result, 'result')} }}")
                    self.lines.append("catch (Exception e) { Support.Mix(e); }")
            self.lines.append(f'Support.Report("{self.name}");')

    def text(self) -> str:
        with self.block(f"static class {self.name}"):
            self.data()
            for _ in range(4):
                self.static_function(is_small=True)
            for _ in range(2):
                self.virtual_function()
                self.static_function(is_small=False)
            self.static_function(is_small=False)
            self.driver()
        return "\n".join(self.lines)


def parameter_list(function: Function) -> str:
    return ", ".join(f"{kind} p{index}" for index, kind in enumerate(function.parameters))


def program(seeds: range) -> str:
    """One line of output for each seed, which depends on that seed alone."""
    cases = [Case(f"Seed{seed}", str(seed)).text() for seed in seeds]
    calls = " ".join(f"Seed{seed}.Run();" for seed in seeds)
    support = Path(__file__).with_name("Support.cs").read_text()
    return "\n".join([support, *cases, f"static class Program {{ static void Main() {{ {calls} }} }}\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    first = parser.parse_args().seed
    print(program(range(first, first + 1)), end="")
