"""Runs PTX on NumPy arrays through the CUDA driver, as `hip.Module` runs a code object."""

import ctypes
from functools import cache


@cache
def library():
    return ctypes.CDLL("libcuda.so.1")


def call(function, *arguments):
    wide = [ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments]
    status = getattr(library(), function)(*wide)
    assert status == 0, f"{function} gave error {status}"


def make(function, *arguments):
    result = ctypes.c_uint64()
    call(function, ctypes.byref(result), *arguments)
    return result


class Module:
    def __init__(self, text):
        call("cuInit", 0)
        make("cuCtxCreate_v2", 0, 0)
        self.handle = make("cuModuleLoadData", text)

    def run(self, kernel, blocks, threads, *arrays):
        buffers = [make("cuMemAlloc_v2", array.nbytes) for array in arrays]
        for buffer, array in zip(buffers, arrays):
            call("cuMemcpyHtoD_v2", buffer, array.ctypes.data, array.nbytes)
        function = make("cuModuleGetFunction", self.handle, kernel.encode())
        pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, None, pointers, None)
        for buffer, array in zip(buffers, arrays):
            call("cuMemcpyDtoH_v2", array.ctypes.data, buffer, array.nbytes)
            call("cuMemFree_v2", buffer)
