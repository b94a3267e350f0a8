"""`wmma.load`, `wmma.mma` and `wmma.store`. Their fragments are opaque, so memory is compared."""

from dataclasses import dataclass
from itertools import cycle, product

import numpy as np
import ptx
from elements import Form, bits, expect, pack, unpack

WARPS = 3
# Bytes from one row to the next, more than any matrix needs, and from one warp's matrix to the next.
STRIDE = 160
SIZE = 32 * STRIDE


def forms():
    layouts = cycle(product(("row", "col"), repeat=2))
    for m, n in ((16, 16), (32, 8), (8, 32)):
        for d, c in product(("f16", "f32"), repeat=2):
            yield Form(m, n, 16, d, "f16", "f16", c, next(layouts))
        yield Form(m, n, 16, "f32", "bf16", "bf16", "f32", next(layouts))
        for kind, option in product(("s8", "u8"), ("", "satfinite")):
            yield Form(m, n, 16, "s32", kind, kind, "s32", next(layouts), option)
    for _ in range(4):
        yield Form(16, 16, 8, "f32", "tf32", "tf32", "f32", next(layouts))
    for _ in range(4):
        yield Form(8, 8, 4, "f64", "f64", "f64", "f64", next(layouts))
    for kind, option in product(("s4", "u4"), ("", "satfinite")):
        yield Form(8, 8, 32, "s32", kind, kind, "s32", option=option)
    for option in ("xor", "and"):
        yield Form(8, 8, 128, "s32", "b1", "b1", "s32", option=option)


@dataclass(frozen=True)
class Case:
    form: Form

    @property
    def name(self):
        return f"wmma_{self.form.name}"

    def operands(self):
        """The name, type, layout in memory and number of elements of each."""
        form = self.form
        layouts = [*form.layouts, form.layouts[1], form.layouts[0]]
        sizes = [form.m * form.k, form.k * form.n, form.m * form.n, form.m * form.n]
        return list(zip("abcd", (form.a, form.b, form.c, form.d), layouts, sizes))

    def text(self):
        form, body, fragments = self.form, [], {}
        for name, kind, order, size in self.operands():
            # An f16 input is eight registers in any shape.
            count = 8 if kind == "f16" and name in "ab" else size * min(bits(kind), 32) // 1024
            fragments[name] = ptx.registers(name, count)
            body += ptx.declare(name, kind, count)
            opcode, stride = (
                f"{name}.sync.aligned.{order}.{form.shape}.{kind}",
                STRIDE * 8 // bits(kind),
            )
            if name == "d":
                operands = ", ".join(fragments[each] for each in "dabc")
                body += [f"{self.opcode()} {operands};"]
                body += [f"wmma.store.{opcode} [%pd], {fragments[name]}, {stride};"]
            else:
                body += [f"wmma.load.{opcode} {fragments[name]}, [%p{name}], {stride};"]
        return ptx.kernel(self.name, "%warp", [SIZE] * 4, body)

    def opcode(self):
        form = self.form
        operation = f".{form.option}.popc" if form.a == "b1" else ""
        types = [form.d, form.c] if form.a == "f16" else [form.d, form.a, form.b, form.c]
        saturate = ["satfinite"] if form.option == "satfinite" else []
        return ".".join(
            [f"wmma.mma{operation}.sync.aligned", *form.layouts, form.shape, *types, *saturate]
        )

    def check(self, module):
        matrices = self.form.operands(WARPS)
        wanted, bound = self.form.model(*matrices)
        buffers = [np.zeros((WARPS, 32, STRIDE), np.uint8) for _ in range(4)]
        for (_, kind, order, _), matrix, buffer in zip(self.operands(), matrices, buffers):
            data = pack(kind, matrix if order == "row" else matrix.mT)
            buffer[:, : data.shape[1], : data.shape[2]] = data
        module.run(self.name, 1, 32 * WARPS, *buffers)
        stored = unpack(self.form.d, buffers[3])
        stored = stored if self.operands()[3][2] == "row" else stored.mT
        expect(stored[:, : self.form.m, : self.form.n], wanted, bound)
        stored[:, : self.form.m, : self.form.n] = 0
        assert not stored.any(), "it wrote outside the matrix"


def cases():
    return map(Case, forms())
