"""Loaded modules, and the launch of their kernels."""

from __future__ import annotations

import ctypes
import linecache
import math
import re
from functools import cached_property
from pathlib import Path

from . import device, native, settings
from .errors import KernelFault, Unsupported
from .ptx.emit import width
from .ptx.parse import Variable, parse
from .ptx.translate import Translation

Extent = tuple[int, int, int]
SOURCE_MARK = b"\n// CUDA source follows\n"  # compiler.py appends it, for error messages


class Module:
    def __init__(self, image: bytes) -> None:
        if image.startswith(b"\x7fELF"):
            raise Unsupported("machine code cannot be simulated: compile with NVRTC")
        ptx, _, source = image.partition(SOURCE_MARK)
        self.program = parse(ptx.rstrip(b"\0").decode())
        self.source = source.decode()
        self.device = device.current.device
        self.addresses: dict[Variable, int] = {}

    def address_of(self, variable: Variable) -> int:
        """A `__device__` or `__constant__` variable, created on first use."""
        if variable not in self.addresses:
            size = width(variable.type) // 8
            self.addresses[variable] = address = device.allocate(variable.size, self.device)
            if not address:
                raise MemoryError(f"no device memory for {variable.name}")
            data = b"".join(self._constant(v).to_bytes(size, "little") for v in variable.initializer)
            ctypes.memmove(address, data.ljust(variable.size, b"\0"), variable.size)
        return self.addresses[variable]

    def _constant(self, text: str) -> int:
        if pointer := re.fullmatch(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(\d+))?", text):
            return self.address_of(self.program.variables[pointer[1]]) + int(pointer[2] or 0)
        return int(text[2:], 16) if text[:2].lower() in ("0f", "0d") else int(text, 0)

    def source_line(self, file: int, line: int) -> str:
        path = self.program.files.get(file, "")
        if re.search(r"\.cubin\.cu$|(^|/)default_program$", path):  # CuPy's names for a source string
            name, lines = "source", self.source.splitlines()
        else:
            name, lines = Path(path).name, linecache.getlines(path)
        return f"{name}:{line}: {lines[line - 1].strip()}" if 0 < line <= len(lines) else ""


class Kernel:
    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name
        self.function = module.program.functions[name]
        self.code = Translation(module.program, self.function)
        self.max_dynamic_shared = settings.SHARED_DEFAULT - self.code.static_shared_size

    @cached_property
    def _entry(self) -> int | None:
        native.runtime()
        library = ctypes.CDLL(native.build(self.code.source, native.KERNEL_FLAGS))
        return ctypes.cast(library.cudasim_kernel, ctypes.c_void_p).value

    def pack(self, arguments: int) -> bytes:
        """Copy the values out of CUDA's array of pointers to arguments."""
        parameters, packed = self.function.parameters, bytearray(self.code.parameter_size)
        pointers = (ctypes.c_void_p * len(parameters)).from_address(arguments)
        for pointer, parameter, at in zip(pointers, parameters, self.code.parameter_offsets, strict=True):
            packed[at : at + parameter.size] = value = ctypes.string_at(pointer, parameter.size)
            if settings.DEVICES > 1 and parameter.size == 8:
                owner, _ = device.find(int.from_bytes(value, "little"))
                if owner not in (None, device.PINNED, device.current.device):
                    raise KernelFault(f"{self.name}: {parameter.name} points to another device")
        return bytes(packed)

    def check(self, grid: Extent, block: Extent, shared: int) -> None:
        if not (min(grid) > 0 and grid[0] < 2**31 and max(grid[1:]) <= 65535):
            problem = f"grid {grid} is outside (2^31 - 1, 65535, 65535)"
        elif not 0 < math.prod(block) <= self.function.max_threads or block[2] > 64:
            problem = f"block {block} is outside the limit of {self.function.max_threads} threads"
        elif shared > self.max_dynamic_shared:
            problem = f"{self.code.static_shared_size} + {shared} bytes of shared memory need the opt-in"
        elif self.module.device != device.current.device:
            problem = "it was loaded on another device"
        else:
            return
        raise KernelFault(f"{self.name}: invalid launch: {problem}")

    def run(self, grid: Extent, block: Extent, shared: int, arguments: bytes) -> None:
        device.launches[self.name] += 1
        buffer = (ctypes.c_longdouble * (len(arguments) // 16 + 1))()  # aligned for any parameter
        ctypes.memmove(buffer, arguments, len(arguments))
        symbols = [self.module.address_of(variable) for variable in self.code.globals]
        ranges = [native.Range(start, variable.size) for variable, start in self.code.shared.items()]
        ranges += [native.Range(self.code.dynamic_shared_start, shared)] if shared else []
        launch = native.Launch(
            entry=self._entry,
            grid=grid,
            block=block,
            parameters=(ctypes.addressof(buffer), len(arguments)),
            symbols=(ctypes.c_uint64 * len(symbols))(*symbols),
            shared_variables=(native.Range * len(ranges))(*ranges),
            shared_variable_count=len(ranges),
            # Each launch gets its own schedule, so results that depend on one differ between runs.
            seed=settings.SEED and (settings.SEED << 32) + device.launches[self.name],
            max_steps=settings.MAX_STEPS,
            check_shared=not self.name.lstrip("_").startswith("cupy"),
        )
        fault = native.Fault()
        if not native.runtime().cudasim_launch(launch, fault):
            raise self._error(fault)

    def _error(self, fault: native.Fault) -> Exception:
        message = fault.message.decode(errors="replace")
        lines = [f"{self.name}: {message} (block {tuple(fault.block)}, thread {tuple(fault.thread)})"]
        for title, site in ("at", fault.site), ("and at", fault.other_site):
            if site >= 0:
                instruction = self.code.sites[site]
                lines.append(f"  {title} `{instruction.text}`")
                places = (self.module.source_line(*place) for place in instruction.source)
                lines += [f"    {place}" for place in places if place]
        return (Unsupported if message.startswith("unsupported") else KernelFault)("\n".join(lines))
