"""Builds kernels with hiprtc, runs them on the emulator, and compares with the CPU.

`reference FOLDER` runs the kernels on the CPU; `kernels FOLDER LEVEL` and `math LEVEL` check.
The level `llvm22` has LLVM 22 generate the code from hiprtc's IR.
"""

import ctypes
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import hip
import listing
import numpy as np

KERNELS = Path(__file__).parent / "kernels"
BLOCKS, BLOCK, RESULTS = 6, 128, 64
SHAPE = [f"-DBLOCKS={BLOCKS}", f"-DBLOCK={BLOCK}", f"-DRESULTS={RESULTS}", "-ffp-contract=off"]
OPTIONS = [*SHAPE, "-fno-strict-aliasing", "-w"]
ON_GPU = "#define ON_GPU(gpu, cpu) (gpu)\n"
FILES = ["prelude.h", "integer.hip", "real.hip", "flow.hip", "lanes.hip"]
SOURCE = "".join((KERNELS / name).read_text() for name in FILES)
NAMES = re.findall(r"^KERNEL\((\w+)\)", SOURCE, re.MULTILINE)


def specials(kind):
    limits = np.finfo(kind)
    positive = [0, 0.5, 1, 2, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal]
    return np.array(positive + [-value for value in positive], kind)


def inputs():
    """Random bits, with the special values of each width sprinkled in."""
    random = np.random.default_rng(1)
    words = random.integers(0, 1 << 32, BLOCKS * BLOCK * 32, np.uint32)
    for kind in (np.float64, np.float32, np.float16, np.int64, np.int32):
        view = words.view(kind)
        values = specials(kind) if view.dtype.kind == "f" else [-1, 1, np.iinfo(kind).max]
        view[random.integers(0, view.size, view.size // 16)] = random.choice(
            values, view.size // 16
        )
    return words


def outputs():
    return np.zeros((BLOCKS * BLOCK + BLOCK // RESULTS, RESULTS), np.uint64)


def reference(folder):
    library = Path(folder, "cpu.so")
    compiler = ["g++", "-xc++", "-", "-O1", "-w", "-shared", "-fPIC", "-fno-strict-aliasing"]
    options = [*SHAPE, "-frounding-math", "-include", KERNELS / "cpu.h", "-o", library]
    subprocess.run(compiler + options, input=SOURCE.encode(), check=True)
    cpu, words, results = ctypes.CDLL(library), inputs(), {name: outputs() for name in NAMES}
    for name, result in results.items():
        cpu.launch(getattr(cpu, name), words.ctypes, result.ctypes)
        assert result.any(), name
    np.savez(Path(folder, "expected.npz"), **results)


def build(source, level, *options):
    target = os.environ["CARMINE_EMULATE"]
    if level == "llvm22":
        return listing.load(target, listing.ir(target, source, *options))
    return hip.Module(hip.compile_source(source, target, level, *options))


def kernels(folder, level):
    module = build(ON_GPU + SOURCE, level, *OPTIONS)
    hip.call("hipDeviceSetLimit", 0, ctypes.c_size_t(4096))
    words, all_expected, failures = inputs(), np.load(Path(folder, "expected.npz")), []
    for name in NAMES:
        result, expected = outputs(), all_expected[name]
        module.run(name, BLOCKS, BLOCK, words, result)
        for slot in np.flatnonzero((result != expected).any(axis=0)):
            thread = np.argmax(result[:, slot] != expected[:, slot])
            got, wanted = result[thread, slot], expected[thread, slot]
            failures.append(
                f"{name}: result {slot} of thread {thread} is {got:#x}, not {wanted:#x}"
            )
    assert not failures, "\n".join(failures)
    print(len(NAMES))


# The reference in extended precision, and OpenCL's bound in units in the last place.
FUNCTIONS = {
    "sin": (np.sin, 4),
    "cos": (np.cos, 4),
    "tan": (np.tan, 5),
    "asin": (np.arcsin, 4),
    "acos": (np.arccos, 4),
    "atan": (np.arctan, 5),
    "sinh": (np.sinh, 4),
    "cosh": (np.cosh, 4),
    "tanh": (np.tanh, 5),
    "asinh": (np.arcsinh, 4),
    "exp": (np.exp, 3),
    "exp2": (np.exp2, 3),
    "expm1": (np.expm1, 3),
    "log": (np.log, 3),
    "log2": (np.log2, 3),
    "log10": (np.log10, 3),
    "log1p": (np.log1p, 2),
    "cbrt": (np.cbrt, 2),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "erf": (np.vectorize(math.erf), 16),
    "pow": (np.power, 16),
    "atan2": (np.arctan2, 6),
    "hypot": (np.hypot, 4),
}


def any_bits(random, kind, count):
    """Random bit patterns, of which one in 16 is subnormal."""
    values = random.integers(0, 256, count * kind().itemsize, np.uint8).view(kind)
    codes = values.view(f"u{values.itemsize}")
    codes[random.integers(0, count, count // 16)] &= ~np.array(np.inf, kind).view(codes.dtype)
    return values


def expect_close(module, name, operands, exact, bound):
    kind, result = operands[0].dtype, operands[0].copy()
    module.run(f"{name}_{kind}", result.size // 256, 256, result, operands[-1])
    rounded = exact.astype(kind)
    same = (result == rounded) & (np.signbit(result) == np.signbit(rounded))
    same |= np.isnan(result) & np.isnan(rounded)
    if bound:
        same |= np.abs(result - exact) <= bound * np.spacing(np.abs(rounded))
    at = np.argmin(same)
    arguments = [operand[at] for operand in operands]
    assert same.all(), f"{name}{arguments} is {result[at]!r}, not {rounded[at]!r}"


def math_library(level):
    np.seterr(all="ignore")
    module, random = build((KERNELS / "math.hip").read_text(), level), np.random.default_rng(2)
    for kind in (np.float32, np.float64):
        pairs = np.meshgrid(specials(kind), specials(kind))
        x, y = (
            np.concatenate([pair.ravel(), any_bits(random, kind, 1 << 20)])[: 1 << 20]
            for pair in pairs
        )
        expect_close(module, "divide", [x, y], x / y, 0)
        expect_close(module, "sqrt", [x], np.sqrt(x), 0)
        moderate = random.normal(size=(2, 2048)) * 10 ** random.uniform(-2, 2, (2, 2048))
        x, y = np.concatenate([[x[:2048], y[:2048]], moderate], axis=1).astype(kind)
        for name, (function, bound) in FUNCTIONS.items():
            operands = [x, y][: getattr(function, "nin", 1)]
            exact = function(*(operand.astype(np.longdouble) for operand in operands))
            expect_close(module, name, operands, exact, bound)


if __name__ == "__main__":
    {"reference": reference, "kernels": kernels, "math": math_library}[sys.argv[1]](*sys.argv[2:])
