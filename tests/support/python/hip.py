"""Just enough of the pinned HIP and hiprtc to build kernels and run them on NumPy arrays."""

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

LIBRARIES = Path(__file__).resolve().parents[3] / ".toolchain/rocm/lib"

Size = int | tuple[int, ...]


@cache
def library(name: str) -> ctypes.CDLL:
    """A library of the pinned ROCm, but the HIP in CARMINE_HIP if that is set."""
    if name.startswith("libamdhip64") and "CARMINE_HIP" in os.environ:
        return ctypes.CDLL(os.environ["CARMINE_HIP"])
    return ctypes.CDLL(str(LIBRARIES / name))


def call(function: str, *arguments: Any) -> None:
    """Calls a function of HIP, and raises its error if it returns one."""
    runtime = library("libamdhip64.so.6")
    status = getattr(runtime, function)(*arguments)
    if status != 0:
        runtime.hipGetErrorName.restype = ctypes.c_char_p
        raise RuntimeError(f"{function}: {runtime.hipGetErrorName(status).decode()}")


def compile_source(source: str, target: str, *options: str) -> bytes:
    """The code object of HIP source, or its bitcode with `-fgpu-rdc`."""
    hiprtc, program, size = library("libhiprtc.so.6"), ctypes.c_void_p(), ctypes.c_size_t()
    hiprtc.hiprtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels", 0, None, None)
    flags = [flag.encode() for flag in (f"--offload-arch={target}", "-std=c++17", *options)]
    failed = hiprtc.hiprtcCompileProgram(
        program, len(flags), (ctypes.c_char_p * len(flags))(*flags)
    )
    product = "ProgramLog" if failed else "Bitcode" if "-fgpu-rdc" in options else "Code"
    getattr(hiprtc, f"hiprtcGet{product}Size")(program, ctypes.byref(size))
    output = ctypes.create_string_buffer(size.value)
    getattr(hiprtc, f"hiprtcGet{product}")(program, output)
    hiprtc.hiprtcDestroyProgram(ctypes.byref(program))
    if failed:
        raise RuntimeError(output.raw.decode())
    return output.raw


def allocate(size: int) -> ctypes.c_void_p:
    pointer = ctypes.c_void_p()
    call("hipMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
    return pointer


def upload(array: np.ndarray) -> ctypes.c_void_p:
    assert array.flags.c_contiguous
    pointer = allocate(array.nbytes)
    call(
        "hipMemcpyHtoD", pointer, ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
    )
    return pointer


def download(pointer: ctypes.c_void_p, array: np.ndarray) -> np.ndarray:
    call(
        "hipMemcpyDtoH", ctypes.c_void_p(array.ctypes.data), pointer, ctypes.c_size_t(array.nbytes)
    )
    return array


def by_value(argument: Any) -> Any:
    """Python's numbers are passed as 32 bits, and ctypes' values as they are."""
    if isinstance(argument, int):
        return ctypes.c_int(argument)
    return ctypes.c_float(argument) if isinstance(argument, float) else argument


def three(size: Size) -> tuple[int, ...]:
    return (size, 1, 1) if isinstance(size, int) else (*size, 1, 1)[:3]


class Module:
    """A code object, loaded on the current device."""

    def __init__(self, code: bytes) -> None:
        self.code, self.handle = code, ctypes.c_void_p()
        call("hipModuleLoadData", ctypes.byref(self.handle), code)

    def start(
        self,
        kernel: str,
        grid: Size,
        block: Size,
        arguments: Sequence[Any],
        shared: int = 0,
        stream: ctypes.c_void_p | None = None,
        cooperative: bool = False,
    ) -> None:
        """Launches a kernel and does not wait for it."""
        function = ctypes.c_void_p()
        call("hipModuleGetFunction", ctypes.byref(function), self.handle, kernel.encode())
        values = [by_value(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        launch = "hipModuleLaunchCooperativeKernel" if cooperative else "hipModuleLaunchKernel"
        call(launch, function, *three(grid), *three(block), shared, stream, pointers, None)

    def run(self, kernel: str, grid: Size, block: Size, *arguments: Any, **options: Any) -> None:
        """Runs a kernel to its end. Arrays among the arguments go to the device and come back."""
        values = [upload(each) if isinstance(each, np.ndarray) else each for each in arguments]
        self.start(kernel, grid, block, values, **options)
        call("hipDeviceSynchronize")
        for argument, value in zip(arguments, values):
            if isinstance(argument, np.ndarray):
                download(value, argument)
                call("hipFree", value)
