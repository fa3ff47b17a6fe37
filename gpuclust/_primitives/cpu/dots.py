"""The register tile of the filter: exact dot products of int16 rows.

A word is an int32 that holds two neighbouring features. x86 multiplies and adds a register of words
in one or two instructions, at up to twice the rate of float32.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .vectors import FEATURES, I32, LANES, REGISTER_BITS, address, broadcast, call, shuffle

COLUMNS = 8 if REGISTER_BITS == 512 else 4

_WORDS = REGISTER_BITS // 32
_REGISTER, _HALVES = ir.VectorType(I32, _WORDS), ir.VectorType(ir.IntType(16), 2 * _WORDS)
_FUSED = REGISTER_BITS == 512 and "+avx512vnni" in FEATURES
_PAIRWISE = {512: "llvm.x86.avx512.pmaddw.d.512", 256: "llvm.x86.avx2.pmadd.wd"}.get(REGISTER_BITS)
# Elsewhere (Arm's smlal), products are widened and each half of a word keeps its own sum until the end.
_SUMS = _REGISTER if _PAIRWISE else ir.VectorType(I32, 2 * _WORDS)


def _multiply_add(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    if _FUSED:
        # As assembly, since LLVM splits the intrinsic in two for some processors, and its signature varies.
        binding.initialize_native_asmparser()
        shape = ir.FunctionType(_REGISTER, [_REGISTER] * 3)
        return builder.asm(shape, "vpdpwssd $3, $2, $0", "=v,0,v,v", [sums, a, b], side_effect=False)
    a, b = builder.bitcast(a, _HALVES), builder.bitcast(b, _HALVES)
    if _PAIRWISE:
        return builder.add(sums, call(builder, _PAIRWISE, _REGISTER, a, b))
    return builder.add(sums, builder.mul(builder.sext(a, _SUMS), builder.sext(b, _SUMS)))


@intrinsic
def dot_tile(_typing: Any, panel: Any, rows: Any, halves: Any, first: Any, out: Any, place: Any) -> Any:
    """`out[place + c, lane] = panel[:, lane] . rows[first + c] - halves[first + c]`, for COLUMNS values of c."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def at(argument: int, offset: Any) -> Any:
            return address(context, builder, signature.args[argument], values[argument], offset)

        def register(pointer: Any, index: int) -> Any:
            return builder.gep(builder.bitcast(pointer, _REGISTER.as_pointer()), [I32(index)])

        start, number = values[3], values[3].type
        words = builder.extract_value(context.make_array(rows)(context, builder, values[1]).shape, 1)
        columns = [builder.add(start, number(c)) for c in range(COLUMNS)]
        sums = [[cgutils.alloca_once_value(builder, ir.Constant(_SUMS, None)) for _ in range(2)] for _ in columns]
        with cgutils.for_range(builder, words) as loop:
            line = at(0, builder.mul(loop.index, number(LANES)))
            lanes = [builder.load(register(line, r), align=4) for r in range(2)]
            for column, pair in zip(columns, sums, strict=True):
                word = builder.load(at(1, builder.add(builder.mul(column, words), loop.index)))
                word = broadcast(builder, word, _WORDS)
                for total, a in zip(pair, lanes, strict=True):
                    builder.store(_multiply_add(builder, builder.load(total), a, word), total)
        target = at(4, builder.mul(values[5], number(LANES)))
        for c, pair in enumerate(sums):
            half = broadcast(builder, builder.load(at(2, columns[c])), _WORDS)
            for r, total in enumerate(pair):
                dots = builder.load(total)
                if not _PAIRWISE:
                    dots = builder.add(*(shuffle(builder, dots, range(odd, 2 * _WORDS, 2)) for odd in (0, 1)))
                builder.store(builder.sub(dots, half), register(target, 2 * c + r), align=4)

    return types.void(panel, rows, halves, types.intp, out, types.intp), emit
