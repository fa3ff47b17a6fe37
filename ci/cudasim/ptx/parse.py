"""PTX text to a tree. Operands stay as text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..errors import Unsupported

SourceLine = tuple[int, int]  # file number, line number


@dataclass(eq=False)
class Variable:
    space: str
    name: str
    type: str
    align: int
    size: int  # 0 for `extern __shared__`, whose size comes with the launch
    initializer: list[str]


@dataclass
class Registers:
    type: str
    names: list[str]  # "%r<9>" declares %r0 to %r8


@dataclass
class Label:
    name: str
    targets: list[str] = field(default_factory=list)  # for a jump table


@dataclass
class Instruction:
    guard: str
    opcode: str
    modifiers: list[str]
    operands: list[str]
    text: str
    source: list[SourceLine]  # innermost first, then where it was inlined


@dataclass
class Block:
    items: list[Variable | Registers | Label | Instruction | Block] = field(default_factory=list)


@dataclass(eq=False)
class Function:
    name: str
    results: list[Variable]
    parameters: list[Variable]
    max_threads: int
    body: Block


@dataclass
class Program:
    files: dict[int, str]
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)


_NOISE = re.compile(
    r"//[^\n]*|/\*.*?\*/|^\s*\.(?:version|target|address_size|file)\b[^\n]*|\.section\s[^}]*\}",
    re.S | re.M,
)
_HEADER = re.compile(
    r"\s*(?:\.(?:visible|weak|extern)\s+)*\.(?:entry|func)\s*(?:\(([^)]*)\))?"
    r"\s*([\w$]+)\s*(?:\(([^)]*)\))?([^{;]*)([{;])"
)
_TOKEN = re.compile(r"\s*(?:([{}])|\.loc\s([^\n]*)|([\w$%]+)\s*:|([^;]+);)")
_VARIABLE = re.compile(r"\.(global|const|shared|local|param)\b([^=]*?)([\w$%]+)\s*((?:\[\d*\])*)\s*(?:=(.*))?$", re.S)
_INSTRUCTION = re.compile(r"(?:@(!?[\w$%]+)\s+)?([\w.:]+)(.*)", re.S)
_OPERAND = re.compile(r"\([^)]*\)|\{[^}]*\}|\[[^\]]*\]|[^,\s]+")


def split_operands(text: str) -> list[str]:
    return _OPERAND.findall(re.sub(r"\s+", "", text))


def _variable(text: str) -> Variable:
    match = _VARIABLE.search(text.strip())
    kind = match and re.search(r"\.([subf](\d+))\b", match[2])
    if not match or not kind:
        raise Unsupported(f"PTX declaration: {text.strip()}")
    space, qualifiers, name, dimensions, values = match.groups()
    size = element = int(kind[2]) // 8
    for extent in re.findall(r"\[(\d*)\]", dimensions):
        size *= int(extent or 0)
    # After .ptr, an alignment describes what the pointer points to.
    align = re.search(r"\.align\s+(\d+)", qualifiers.partition(".ptr")[0])
    initializer = re.findall(r"[^\s{},]+", values or "")
    return Variable(space, name, kind[1], int(align[1]) if align else element, size, initializer)


def _variables(text: str | None) -> list[Variable]:
    return [_variable(part) for part in (text or "").split(",") if part.strip()]


def _add_statement(block: Block, text: str, source: list[SourceLine]) -> None:
    if registers := re.match(r"\.reg\s*\.(\w+)\s+(.*)", text, re.S):
        block.items.append(Registers(registers[1], split_operands(registers[2])))
    elif text.startswith(".branchtargets") and isinstance(block.items[-1], Label):
        block.items[-1].targets = split_operands(text.removeprefix(".branchtargets"))
    elif text.startswith((".pragma", ".callprototype")):
        pass
    elif text.startswith("."):
        block.items.append(_variable(text))
    elif match := _INSTRUCTION.match(text):
        opcode, *modifiers = match[2].split(".")
        operands, tidy = split_operands(match[3]), " ".join(text.split())
        block.items.append(Instruction(match[1] or "", opcode, modifiers, operands, tidy, source))
    else:
        raise Unsupported(f"PTX statement: {text}")


def _body(text: str, at: int) -> tuple[Block, int]:
    """Read from just after a function's opening brace to just after its closing one."""
    stack, source = [Block()], []
    inlined_at: dict[str, list[SourceLine]] = {}
    while token := _TOKEN.match(text, at):
        at = token.end()
        brace, location, label, statement = token.groups()
        if brace == "{":
            stack.append(Block())
        elif brace == "}":
            finished = stack.pop()
            if not stack:
                return finished, at
            stack[-1].items.append(finished)
        elif location:
            here, *caller = re.findall(r"\b\d+ \d+ \d+", location)
            file, line, _ = map(int, here.split())
            source = [(file, line), *(inlined_at.get(caller[0], []) if caller else [])]
            inlined_at[here] = source
        elif label:
            stack[-1].items.append(Label(label))
        else:
            _add_statement(stack[-1], statement.strip().lstrip("; \t\n"), source)
    raise Unsupported("PTX function with no closing brace")


def parse(text: str) -> Program:
    program = Program({int(n): path for n, path in re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', text)})
    text, at = _NOISE.sub("", text).rstrip(), 0
    while at < len(text):
        if header := _HEADER.match(text, at):
            results, name, parameters, directives, opener = header.groups()
            at = header.end()
            if opener == "{":
                bound = re.search(r"\.(?:max|req)ntid\s+(\d+)(?:,\s*(\d+))?(?:,\s*(\d+))?", directives)
                x, y, z = map(int, bound.groups("1")) if bound else (1024, 1, 1)
                body, at = _body(text, at)
                program.functions[name] = Function(name, _variables(results), _variables(parameters), x * y * z, body)
        else:
            end = text.index(";", at)
            variable, at = _variable(text[at:end]), end + 1
            program.variables[variable.name] = variable
    return program
