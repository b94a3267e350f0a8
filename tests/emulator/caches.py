"""A missing fence, scope or coherence bit gives a stale value, by LLVM's memory model."""

import os
from pathlib import Path

import faults
import hip
import numpy as np

TARGET = os.environ["CARMINE_EMULATE"]
SOURCE = (Path(__file__).parent / "kernels/caches.hip").read_text()
MODULE = hip.Module(hip.compile_source(SOURCE, TARGET, "-O2"))
FRESH, STALE = 42, 0


def seen(kernel, grid=2, block=1):
    words = np.zeros(256, np.int32)
    MODULE.run(kernel, grid, block, words)
    return words[192]


def fresh_if(condition):
    return FRESH if condition else STALE


rdna = not TARGET.startswith("gfx9")
for kernel, expected in {
    "fenced": FRESH,
    "coherent_read": FRESH,
    "relaxed_flag": FRESH,
    "no_release": STALE,
    "no_acquire": STALE,
    "scalar_read": STALE,
    # RDNA waits for its stores at either scope. RDNA 4 has no cache between L0 and L2.
    "narrow_release": fresh_if(rdna),
    "narrow_acquire": fresh_if(TARGET.startswith("gfx12")),
}.items():
    assert (seen(kernel), faults.take()) == (expected, (0, "")), kernel
assert seen("waves_fenced", 1, 128) == FRESH
assert seen("waves_no_acquire", 1, 128) == fresh_if(not rdna)
seen("plain_poll")
kind, message = faults.take()
assert kind == 5 and "a fence or a scope may be missing" in message, message
