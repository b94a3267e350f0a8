"""Triton's kernels against NumPy. `native GFX` runs its AMD builds through HIP, which checks the
emulator's matrix units with no PTX involved. `translated` runs its PTX through the driver API."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p

import hip
import numpy as np
import triton_checks as kernels


def cuda(function, *arguments):
    status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    assert status == 0, f"{function} gave {status}"


def run_ptx(compiled, grid, arguments):
    module, function, facts = c_void_p(), c_void_p(), compiled.metadata
    cuda("cuModuleLoadData", byref(module), compiled.asm["ptx"].encode())
    cuda("cuModuleGetFunction", byref(function), module, facts.name.encode())
    values = [
        c_void_p() if isinstance(each, np.ndarray) else hip.by_value(each) for each in arguments
    ]
    arrays = [pair for pair in zip(arguments, values) if isinstance(pair[0], np.ndarray)]
    for array, pointer in arrays:
        cuda("cuMemAlloc_v2", byref(pointer), c_size_t(array.nbytes))
        cuda("cuMemcpyHtoD_v2", pointer, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    values += [c_void_p()] * 2
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    shape = (*hip.three(grid), *hip.three(32 * facts.num_warps))
    cuda("cuLaunchKernel", function, *shape, facts.shared, None, pointers, None)
    for array, pointer in arrays:
        cuda("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), pointer, c_size_t(array.nbytes))


if __name__ == "__main__":
    if sys.argv[1] == "native":
        target, run = kernels.amd(sys.argv[2]), kernels.run_natively
    else:
        target, run = kernels.NVIDIA, run_ptx
        cuda("cuInit", 0)
        cuda("cuCtxCreate_v2", byref(c_void_p()), 0, 0)
    for kind in kernels.TYPES:
        kernels.check_matmul(kind, target, run)
    kernels.check_attention(target, run)
