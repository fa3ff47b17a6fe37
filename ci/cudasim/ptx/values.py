"""Moves, conversions, comparisons and selection."""

from __future__ import annotations

from .emit import C_TYPES, HALVES, Step, translates, width
from .floats import ROUNDING, clamp, finish, is_float, lanes

_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_COMPARISONS = {
    "eq": "{0} == {1}",
    "ne": "{0} < {1} || {0} > {1}",
    **dict.fromkeys(("lt", "lo"), "{0} < {1}"),
    **dict.fromkeys(("le", "ls"), "{0} <= {1}"),
    **dict.fromkeys(("gt", "hi"), "{0} > {1}"),
    **dict.fromkeys(("ge", "hs"), "{0} >= {1}"),
    "equ": "!({0} < {1} || {0} > {1})",
    "neu": "{0} != {1}",
    "ltu": "!({0} >= {1})",
    "leu": "!({0} > {1})",
    "gtu": "!({0} <= {1})",
    "geu": "!({0} < {1})",
    "num": "!__builtin_isunordered({0}, {1})",
    "nan": "__builtin_isunordered({0}, {1})",
}
_LOGIC = {"and": "&", "or": "|", "xor": "^"}


@translates("mov")
def move(step: Step) -> str:
    target, source = step.operands
    if "{" not in target + source:
        return step.write(step.read(1))
    parts = step.vector(0 if "{" in target else 1)
    bits = width(step.type) // len(parts)
    if "{" in source:
        shifted = (f"({step.ctype}){step.read(p, f'b{bits}')} << {i * bits}" for i, p in enumerate(parts))
        return step.write(" | ".join(shifted))
    writes = (step.write(f"t >> {i * bits}", f"b{bits}", p) for i, p in enumerate(parts))
    return f"auto t = {step.read(1)}; {' '.join(writes)}"


@translates("cvt")
def convert(step: Step) -> str:
    target, source = step.types
    rounding, whole = step.take(*ROUNDING) or "rn", step.take(*_TO_WHOLE)
    ftz = bool(step.take("ftz"))
    # Packing two values puts the first one in the upper half.
    values = [
        lanes(step.read(operand, source), source, ftz and source == "f32")[0] for operand in reversed(step.operands[1:])
    ]
    if whole:
        values = [f"__builtin_{_TO_WHOLE[whole]}({v})" for v in values]
    if not is_float(target) and target != "tf32":
        saturate, value = step.take("sat"), values[0]
        if is_float(source):
            return step.write(f"float_to_int<{step.ctype}>({value}, {int(source == 'f64')})")
        return step.write(f"clamp_to<{step.ctype}>({value})" if saturate else value)
    if target in ("f32", "f64"):
        directed = f"directed_to_{target}(Round::{ROUNDING[rounding]}, {values[0]})"
        values = [f"({target}){values[0]}" if rounding == "rn" else directed]
    return step.write(finish(clamp(step, values), target, ftz and target == "f32", rounding))


def _compare(step: Step, kind: str) -> list[str]:
    formula, ftz = _COMPARISONS[step.take(*_COMPARISONS)], bool(step.take("ftz"))
    left, right = (lanes(step.read(i, kind), kind, ftz) for i in (1, 2))
    return [f"({formula.format(a, b)})" for a, b in zip(left, right, strict=True)]


def _combine(step: Step, tests: list[str]) -> list[str]:
    logic = step.take(*_LOGIC)
    return [f"({t} {_LOGIC[logic]} {step.read(3, 'pred')})" for t in tests] if logic else tests


@translates("setp")
def set_predicate(step: Step) -> str:
    tests = _compare(step, step.type)
    first, second = _combine(step, tests if len(tests) == 2 else [tests[0], f"!{tests[0]}"])
    p, _, q = step.operands[0].partition("|")
    if not q:
        return step.write(first, "pred")
    return f"bool t = {second}; {step.write(first, 'pred', p)} {step.write('t', 'pred', q)}"


@translates("set")
def set_value(step: Step) -> str:
    target, source = step.types
    tests = _combine(step, _compare(step, source))
    if target in HALVES:
        return step.write(finish(tests, target, ftz=False))
    if target == "f32":
        return step.write(tests[0])
    if len(tests) == 2:
        return step.write(f"{tests[0]} * 0xffffu | {tests[1]} * 0xffff0000u")
    return step.write(f"-({C_TYPES[target]}){tests[0]}")


@translates("selp")
def select(step: Step) -> str:
    return step.write(f"{step.read(3, 'pred')} ? {step.read(1)} : {step.read(2)}")
