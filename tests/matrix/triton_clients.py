"""Triton's kernels against NumPy. `native GFX` runs its AMD builds through HIP, which checks the
emulator's matrix units with no PTX involved. `cuda` has Triton compile and launch them as it does
on an NVIDIA GPU."""

import sys

import numpy as np
import triton_checks as kernels
from triton_tensor import Tensor


def launch(kernel, grid, arguments):
    values = [Tensor(each) if isinstance(each, np.ndarray) else each for each in arguments]
    assert "mma.sync" in kernel[grid](*values).asm["ptx"]
    for argument, value in zip(arguments, values):
        if isinstance(value, Tensor):
            argument[...] = value.numpy()


if __name__ == "__main__":
    run = kernels.natively(sys.argv[2]) if sys.argv[1] == "native" else launch
    for kind in kernels.TYPES:
        kernels.check_matmul(kind, run)
    kernels.check_attention(run)
