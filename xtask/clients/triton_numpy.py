"""Triton's add, softmax and layer norm against NumPy, with no framework around them."""

import ctypes

import numpy as np
import triton
import triton.language as tl

driver = ctypes.CDLL("libcuda.so.1")


class Tensor:
    """What Triton needs of a tensor: an address and an element type."""

    dtype = tl.float32

    def __init__(self, values: np.ndarray) -> None:
        self.host = np.ascontiguousarray(values, dtype=np.float32)
        self.size, self.address = ctypes.c_size_t(self.host.nbytes), ctypes.c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(self.address), self.size) == 0
        assert driver.cuMemcpyHtoD_v2(self.address, self.host.ctypes, self.size) == 0

    def data_ptr(self) -> int | None:
        return self.address.value

    def numpy(self) -> np.ndarray:
        values = np.empty_like(self.host)
        assert driver.cuMemcpyDtoH_v2(values.ctypes, self.address, self.size) == 0
        return values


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
    # This makes the context, as a framework would.
    triton.runtime.driver.active.get_current_stream(0)
    rows, n = 13, 781
    random = np.random.default_rng(1)
    x, y, out = (Tensor(random.normal(size=(rows, n))) for _ in range(3))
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
