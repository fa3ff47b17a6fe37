"""What every instruction's translation needs: its modifiers, and its operands as C++."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..errors import Unsupported
from .parse import Instruction, split_operands

HALVES = ("f16", "bf16", "f16x2", "bf16x2")
C_TYPES = {
    **{f"{kind}{n}": f"{'s' if kind == 's' else 'u'}{n}" for kind in "sub" for n in (8, 16, 32, 64)},
    "f16": "u16",
    "bf16": "u16",
    "f16x2": "u32",
    "bf16x2": "u32",
    "tf32": "u32",
    "f32": "f32",
    "f64": "f64",
    "pred": "bool",
    "b128": "u128",
}
_SPECIAL = {
    **{
        f"%{name}.{axis}": f"at.{name}[{i}]"
        for name in ("tid", "ntid", "ctaid", "nctaid")
        for i, axis in enumerate("xyz")
    },
    "%laneid": "at.laneid",
    "%warpid": "at.warpid",
    "WARP_SZ": "32",
    "%lanemask_eq": "(1u << at.laneid)",
    "%lanemask_lt": "((1u << at.laneid) - 1)",
    "%lanemask_le": "((2u << at.laneid) - 1)",
    "%lanemask_gt": "(~1u << at.laneid)",
    "%lanemask_ge": "(~0u << at.laneid)",
    **dict.fromkeys(("%clock", "%clock64", "%globaltimer"), "clock_ticks()"),
}


def width(kind: str) -> int:
    return int(C_TYPES[kind][1:])


@dataclass
class Value:
    """A C++ expression, and its C++ type."""

    code: str
    ctype: str

    def to(self, ctype: str) -> str:
        """The same bits as `ctype`; integers are cut or extended."""
        code = self.code
        if self.ctype == ctype:
            return code
        if self.ctype[0] == "f":
            code = f"{self.ctype.upper()}_BITS({code})"
        return f"AS_{ctype.upper()}({code})" if ctype[0] == "f" else f"({ctype})({code})"


class Names(Protocol):
    """The names in scope. A variable's value is its address."""

    def value(self, name: str) -> Value: ...
    def jump(self, label: str, site: int) -> str: ...
    def jump_table(self, label: str) -> list[str]: ...
    def function(self, name: str) -> str | None: ...


class Step:
    """One instruction being translated. A modifier that nothing takes makes it unsupported."""

    def __init__(self, instruction: Instruction, names: Names, site: int) -> None:
        self.opcode, self.operands = instruction.opcode, instruction.operands
        self.types = [m for m in instruction.modifiers if m in C_TYPES]
        self.modifiers = [m for m in instruction.modifiers if m not in C_TYPES]
        self.type = self.types[0] if self.types else ""
        self.ctype = C_TYPES.get(self.type, "")
        self.names, self.site = names, site

    def take(self, *options: str) -> str:
        """Remove and return the first modifier that is among `options`, or else ""."""
        found = next((m for m in self.modifiers if m in options), "")
        if found:
            self.modifiers.remove(found)
        return found

    def ignore(self, pattern: str) -> None:
        self.modifiers = [m for m in self.modifiers if not re.fullmatch(pattern, m)]

    def value(self, operand: str, kind: str = "") -> Value:
        if operand[0] == "!":
            return Value(f"!{self.value(operand[1:]).code}", "bool")
        if operand in _SPECIAL:
            return Value(_SPECIAL[operand], "special")
        if literal := re.fullmatch(r"0([fFdD])([0-9a-fA-F]+)", operand):
            own = "f32" if literal[1] in "fF" else "f64"
            ctype = kind if kind in ("f32", "f64") else own
            return Value(f"({ctype})AS_{own.upper()}(0x{literal[2]}ull)", ctype)
        if re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", operand) and kind in ("f32", "f64"):
            return Value(f"({kind})({operand})", kind)
        if literal := re.fullmatch(r"(-?(?:0[xX][0-9a-fA-F]+|\d+))U?", operand):
            return Value(f"{literal[1]}ull", "literal")
        name, plus, offset = operand.partition("+")
        if plus:
            base = self.value(name)
            return Value(f"({base.ctype})({base.code} + {offset})", base.ctype)
        return self.names.value(name)

    def read(self, operand: int | str, kind: str = "") -> str:
        kind = kind or self.type
        text = self.operands[operand] if isinstance(operand, int) else operand
        return self.value(text, kind).to(C_TYPES[kind])

    def sources(self) -> list[str]:
        return [self.read(operand) for operand in self.operands[1:]]

    def write(self, code: str, kind: str = "", operand: int | str = 0) -> str:
        text = self.operands[operand] if isinstance(operand, int) else operand
        if text in ("_", ""):
            return ""
        register, ctype = self.names.value(text), C_TYPES[kind or self.type]
        return f"{register.code} = {Value(f'({ctype})({code})', ctype).to(register.ctype)};"

    def vector(self, index: int) -> list[str]:
        return split_operands(self.operands[index].strip("{}()"))

    def address(self, index: int) -> str:
        if "," in self.operands[index]:
            raise Unsupported("textures")
        return self.read(self.operands[index].strip("[]"), "u64")


Translator = Callable[[Step], str]
TRANSLATORS: dict[str, Translator] = {}


def translates(*opcodes: str) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        TRANSLATORS.update(dict.fromkeys(opcodes, translator))
        return translator

    return register
