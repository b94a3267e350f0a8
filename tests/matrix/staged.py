"""Two products that share A, whose operands come from shared memory through `ldmatrix`."""

from dataclasses import dataclass
from itertools import product

import mma
import numpy as np
import ptx
from elements import Form, expect, pack, random, unpack

WARPS = 2
THREADS = 32 * WARPS


@dataclass(frozen=True)
class Case:
    form: Form
    # Whether A, and whether B, is loaded with `.trans`.
    transposed: tuple[bool, bool]

    @property
    def name(self):
        return f"staged_{self.form.name}_{self.transposed[0]}_{self.transposed[1]}"

    def text(self):
        """Each thread stores a 16-byte row of `a` and one of `b`, at the place that the last word
        of its `c` gives, and names that place to `ldmatrix`."""
        form = self.form
        body = [f".shared .align 16 .b8 rows[{32 * THREADS}];", ".reg .u32 %row, %place;"]
        body += ["ld.u32 %place, [%pc+32];", "mov.u32 %row, rows;"]
        body += ["mad.lo.u32 %row, %place, 32, %row;"]
        loads = []
        for name, offset, transposed in zip("ab", (0, 16), self.transposed):
            four, place = ptx.registers(name, 4), f"[%row+{offset}]"
            body += ptx.declare(name, "b32", 4) + ptx.load(name, "b32", 4, name)
            body += [f"st.shared.v4.b32 {place}, {four};"]
            modifiers = f"sync.aligned.m8n8.x4{'.trans' * transposed}.shared.b16"
            loads += [f"ldmatrix.{modifiers} {four}, {place};"]
        body += ptx.declare("c", form.c, 8) + ptx.load("c", form.c, 8, "c")
        body += ["bar.sync 0;", *loads]
        for half in (0, 1):
            sums = ", ".join(f"%c{4 * half + at}" for at in range(4))
            body += [
                f"mma.sync.aligned.{form.shape}.row.col.{form.d}.{form.a}.{form.b}.{form.c}",
                f"{{{sums}}}, {ptx.registers('a', 4)}, {{%b{2 * half}, %b{2 * half + 1}}}, {{{sums}}};",
            ]
        body += ptx.store("c", form.d, 8)
        return ptx.kernel(self.name, "%thread", [16, 16, 36, 32], body, f".reqntid {THREADS}")

    def check(self, module):
        form = self.form
        (a, *first), (_, *second) = form.operands(WARPS), form.operands(WARPS)
        b, c = zip(first, second)
        results = [form.model(a, *pair) for pair in zip(b, c)]
        wanted = mma.fragments(form, "d", [total for total, _ in results], WARPS)
        bounds = mma.fragments(form, "d", [0 * total + bound for total, bound in results], WARPS)
        rows = [
            as_rows(pack(form.a, mma.fragments(form, name, matrices, WARPS)), transposed)
            for name, matrices, transposed in zip("ab", ([a], b), self.transposed)
        ]
        places = random.permutation(THREADS).astype(np.uint32).reshape(WARPS, 32, 1).view(np.uint8)
        addends = np.concatenate([pack(form.c, mma.fragments(form, "c", c, WARPS)), places], -1)
        output = np.zeros_like(pack(form.d, wanted))
        module.run(self.name, 1, THREADS, *rows, np.ascontiguousarray(addends), output)
        expect(unpack(form.d, output), wanted, bounds)


def as_rows(registers, transposed):
    """The rows that lanes must name for `ldmatrix.x4` to give them these registers."""
    by_lane = registers.view(np.uint16).reshape(WARPS, 8, 4, 4, 2)
    tiles = by_lane.transpose(0, 3, 1, 2, 4).reshape(WARPS, 4, 8, 8)
    return np.ascontiguousarray(tiles.mT if transposed else tiles)


def cases():
    kinds = [(16, "f32", "f16"), (16, "f32", "bf16"), (8, "f32", "tf32"), (32, "s32", "s8")]
    for (k, total, factor), transposed in product(kinds, product((False, True), repeat=2)):
        yield Case(Form(16, 8, k, total, factor, factor, total), transposed)
