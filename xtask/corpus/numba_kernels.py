"""Writes the PTX of Numba kernels into the folder named."""

import cmath
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import complex128, cuda, float32, float64, int8, int32, int64, uint16, uint64
from numba.cuda.types import float16

Array = Any


def arithmetic(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    if i + 1 < x.size:
        a, b = x[i], x[i + 1]
        out[i] = a // b + a % b + a**b + abs(a - b) + min(a, b) * max(a, b) + a / b


def elementary(x: Array, out: Array) -> None:
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        a = x[i]
        out[i] = math.sin(a) * math.tan(a) + math.exp(a) + math.log1p(a) + math.atan2(a, 2)
        out[i] += math.erfc(a) + math.lgamma(a) + math.tanh(a) + math.hypot(a, 3)
        out[i] += math.fmod(a, 7) + math.floor(a) + round(a, 2) + math.acosh(a)


def complex_numbers(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    out[i] = cmath.sqrt(x[i]) / cmath.exp(x[i]) + x[i] ** 2 + cmath.asin(x[i])


def bits(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    out[i] = cuda.popc(x[i]) + cuda.clz(x[i]) + cuda.ffs(x[i]) ^ cuda.brev(x[i]) >> i


def atomics(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    cuda.atomic.add(out, 0, x[i])
    cuda.atomic.sub(out, 1, x[i])
    cuda.atomic.max(out, 2, x[i])
    cuda.atomic.nanmin(out, 3, x[i])


def lock(x: Array, out: Array) -> None:
    while cuda.atomic.cas(x, 0, 0, 1) != 0:
        cuda.nanosleep(32)
    out[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(x, 0, 0)


def warps(x: Array, out: Array) -> None:
    value = x[cuda.grid(1)]
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
    peers = cuda.match_any_sync(cuda.activemask(), value)
    votes = cuda.ballot_sync(peers, value > 0) & cuda.lanemask_lt()
    cuda.syncwarp()
    out[cuda.laneid] = value + votes + cuda.syncthreads_count(int32(value > 1))


def shared_and_local(x: Array, out: Array) -> None:
    tile = cuda.shared.array((16, 17), float32)
    spill = cuda.shared.array(0, float32)
    recent = cuda.local.array(8, float32)
    row, column = cuda.threadIdx.y, cuda.threadIdx.x
    tile[row, column] = x[cuda.grid(1)]
    cuda.syncthreads()
    for k in range(8):
        recent[k] = tile[column, k] + spill[k]
    out[cuda.grid(1)] = recent[int(x[0]) % 8]


def halves(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    a = cuda.fp16.hadd(float16(x[i]), float16(1.5))
    out[i] = cuda.fp16.hfma(a, cuda.fp16.hsqrt(a), cuda.fp16.hmax(a, cuda.fp16.hneg(a)))


@cuda.jit("int64(int64)", device=True)
def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def recursion(x: Array, out: Array) -> None:
    out[cuda.grid(1)] = fibonacci(x[cuda.grid(1)])


def printing(x: Array, out: Array) -> None:
    print("thread", cuda.grid(1), x[0], out[0])
    if x[0] < 0:
        raise ValueError("negative")


def grid_sync(x: Array, out: Array) -> None:
    i = cuda.grid(1)
    x[i] += 1
    cuda.cg.this_grid().sync()
    out[i] = x[x.size - 1 - i]


KERNELS: list[tuple[Callable[[Array, Array], None], list[Any]]] = [
    (arithmetic, [int8, uint16, int32, uint64, float32, float64]),
    (elementary, [float32, float64]),
    (complex_numbers, [complex128]),
    (bits, [int32, uint64]),
    (atomics, [int32, uint64, float32, float64]),
    (lock, [int32, int64]),
    (warps, [int32, int64]),
    (shared_and_local, [float32]),
    (halves, [float32]),
    (recursion, [int64]),
    (printing, [int32, float64]),
    (grid_sync, [float32]),
]
MODES: dict[str, dict[str, bool]] = {
    "plain": {},
    "fast": {"fastmath": True, "lineinfo": True},
    "debug": {"debug": True, "opt": False},
}


def main() -> None:
    for kernel, elements in KERNELS:
        for element in elements:
            for mode, options in MODES.items():
                signature = (element[::1], element[:])
                parts, _ = cuda.compile_all(
                    kernel, signature, device=False, abi="numba", output="ptx", cc=(8, 6), **options
                )
                # Files that share a name up to its first dot are linked together.
                for index, ptx in enumerate(parts):
                    name = f"{kernel.__name__}_{element}_{mode}.{index}.ptx"
                    text = ptx if isinstance(ptx, str) else ptx.code.decode().rstrip("\0")
                    Path(sys.argv[1], name).write_text(text)


if __name__ == "__main__":
    main()
