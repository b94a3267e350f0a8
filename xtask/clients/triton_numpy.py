"""Triton's add, softmax and layer norm against NumPy, with no framework around them."""

import numpy as np
import triton
import triton.language as tl
from triton_tensor import Tensor


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.int32, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, n: tl.int32, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), column < n)


@triton.jit
def layer_norm(
    x: tl.tensor, gain: tl.tensor, out: tl.tensor, n: tl.int32, BLOCK: tl.constexpr
) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, other=0.0)
    centred = tl.where(column < n, row - tl.sum(row, 0) / n, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, 0) / n + 1e-5)
    tl.store(out + at, centred * scale * tl.load(gain + column, column < n), column < n)


def main() -> None:
    rows, n = 13, 781
    random = np.random.default_rng(1)
    x, y, out = (Tensor(random.normal(size=(rows, n)).astype(np.float32)) for _ in range(3))
    exact = x.host.astype(np.float64)

    add[(triton.cdiv(rows * n, 1024),)](x, y, out, rows * n, 1024)
    np.testing.assert_array_equal(out.numpy(), x.host + y.host)

    softmax[(rows,)](x, out, n, 1024)
    np.testing.assert_allclose(
        out.numpy(), np.exp(exact) / np.exp(exact).sum(1, keepdims=True), 1e-5
    )

    layer_norm[(rows,)](x, y, out, n, 1024)
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(out.numpy(), normal * y.host[0], 1e-5, 1e-6)
    print("add, softmax and layer norm match NumPy")


if __name__ == "__main__":
    main()
