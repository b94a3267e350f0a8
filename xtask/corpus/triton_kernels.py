"""Writes the PTX of typical Triton kernels into the folder named. Needs no GPU."""

import sys
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gelu(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < n).to(tl.float32)
    tl.store(out + at, 0.5 * value * (1 + tl.erf(value * 0.70710678)), mask=at < n)


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, mask=column < n, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), mask=column < n)


@triton.jit
def layer_norm(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, mask=column < n, other=0.0).to(tl.float32)
    centred = tl.where(column < n, row - tl.sum(row) / n, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + at, centred * scale, mask=column < n)


@triton.jit
def dropout(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.where(tl.rand(n, at) > 0.1, tl.load(x + at, mask=at < n), 0.0)
    tl.store(out + at, kept + tl.randn(n, at), mask=at < n)


@triton.jit
def sort_and_scan(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    row = tl.load(x + at, mask=at < n, other=0)
    tl.store(out + at, tl.cumsum(tl.sort(row)) + tl.argmax(row, 0), mask=at < n)


@triton.jit
def histogram(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    counts = tl.histogram(tl.load(x + at, mask=at < n, other=0), 64)
    tl.atomic_add(out + tl.arange(0, 64), counts)


@triton.jit
def locked_sum(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.device_assert(n > 0, "empty")
    while tl.atomic_cas(out + n, 0, 1) == 1:
        pass
    tl.store(out + at, tl.load(out + at) + tl.load(x + at))
    tl.debug_barrier()
    tl.atomic_xchg(out + n, 0)
    tl.device_print("done", n)


@triton.jit
def scatter_add(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + at % n, tl.load(x + at))


@triton.jit
def square(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, n, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(x + rows * n + inner[None, :])
        total += tl.dot(left, tl.load(x + inner[:, None] * n + columns))
    tl.store(out + rows * n + columns, total)


KERNELS: list[tuple[Any, list[str]]] = [
    (gelu, ["fp32", "fp16", "bf16"]),
    (softmax, ["fp32", "fp16"]),
    (layer_norm, ["fp32", "bf16"]),
    (dropout, ["fp32"]),
    (sort_and_scan, ["i32", "fp64"]),
    (histogram, ["i32"]),
    (locked_sum, ["i32"]),
    (scatter_add, ["fp32", "fp16"]),
    (square, ["fp16", "bf16", "fp32", "i8"]),
]


def main() -> None:
    for kernel, elements in KERNELS:
        for element in elements:
            pointer = f"*{element}"
            signature = {"x": pointer, "out": pointer, "n": "i32", "BLOCK": "constexpr"}
            aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
            source = ASTSource(kernel, signature, {"BLOCK": 512}, aligned)
            compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
            path = Path(sys.argv[1], f"{kernel.__name__}_{element}.ptx")
            path.write_text(compiled.asm["ptx"])


if __name__ == "__main__":
    main()
