"""PTX's matrix element types: random values, their bits, and what a product of them should be."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}

random = np.random.default_rng(6)


def bits(kind):
    return np.dtype(FLOATS[kind]).itemsize * 8 if kind in FLOATS else int(kind[1:])


def draw(kind, shape):
    """Random values that the type holds exactly, as f64."""
    if kind not in FLOATS:
        low = -(1 << bits(kind) - 1) if kind[0] == "s" else 0
        values = random.integers(low, low + (1 << bits(kind)), shape)
        # Every fourth accumulator is near the end of its range, so that sums overflow.
        near_end = np.where(values < 0, low + values % 50, -low - 1 - values % 50)
        return np.where((kind == "s32") & (values % 4 == 0), near_end, values).astype(np.float64)
    values = (random.choice([-1, 1], shape) * 2 ** random.uniform(-8, 2, shape)).astype(
        FLOATS[kind]
    )
    if kind == "tf32":
        values.view(np.uint32)[...] &= 0xFFFFE000
    return values.astype(np.float64)


def pack(kind, values):
    """The bytes of each row of values, with the first in the lowest bits."""
    if kind in FLOATS:
        return np.ascontiguousarray(values, FLOATS[kind]).view(np.uint8)
    digits = values.astype(np.int64)[..., None] >> np.arange(bits(kind)) & 1
    rows = digits.reshape(*values.shape[:-1], -1).astype(np.uint8)
    return np.ascontiguousarray(np.packbits(rows, axis=-1, bitorder="little"))


def unpack(kind, data):
    return data.view(FLOATS.get(kind, np.int32)).astype(np.float64)


@dataclass(frozen=True)
class Form:
    """D = A B + C for one shape and set of types."""

    m: int
    n: int
    k: int
    d: str
    a: str
    b: str
    c: str
    layouts: tuple[str, str] = ("row", "col")
    # `satfinite`, or for single bits `xor` or `and`.
    option: str = ""

    @property
    def shape(self):
        return f"m{self.m}n{self.n}k{self.k}"

    @property
    def name(self):
        return "_".join([self.shape, *self.layouts, self.d, self.a, self.b, self.c, self.option])

    def operands(self, count):
        sizes = [(self.a, self.m, self.k), (self.b, self.k, self.n), (self.c, self.m, self.n)]
        return [draw(kind, (count, rows, columns)) for kind, rows, columns in sizes]

    def model(self, a, b, c):
        """The result, and how far off it may be: one rounding for each term that is added."""
        product = a @ (1 - b) + (1 - a) @ b if self.option == "xor" else a @ b
        if self.d in FLOATS:
            epsilon = np.finfo(FLOATS[self.d]).eps
            return product + c, (self.k + 1) * float(epsilon) / 2 * (abs(a) @ abs(b) + abs(c))
        if self.option == "satfinite":
            return np.clip(product + c, -(2**31), 2**31 - 1), 0
        return (product + c + 2**31) % 2**32 - 2**31, 0


def expect(got, wanted, bound=0):
    wrong = np.argwhere(~(abs(got - wanted) <= bound))
    if len(wrong):
        at = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {got.size} wrong; {at} is {got[at]}, not {wanted[at]}"
        )
