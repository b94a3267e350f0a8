"""Scenarios for the emulator as a whole. Runs the function named, with the other arguments."""

import ctypes
import os
import subprocess
import sys
import time
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import hip
import numpy as np

SOURCE = (Path(__file__).parent / "kernels/system.hip").read_text()
POISON = 0x7A7A7A7A


def build(target=os.environ["CARMINE_EMULATE"]):
    return hip.Module(hip.compile_source(SOURCE, target, "-O2"))


def words(count):
    return np.zeros(count, np.int32)


def faults():
    """With a handler, each fault is told and HIP goes on."""
    kinds = []
    handler = ctypes.CFUNCTYPE(None, ctypes.c_uint, ctypes.c_uint, ctypes.c_char_p)(
        lambda device, kind, message: kinds.append(kind)
    )
    ctypes.CDLL(None).carmine_emulator_on_fault(handler)
    module = build()
    module.run("fill", 3, 64, words(150))
    module.run("overrun_lds", 1, 64, words(1), shared=40)
    for kernel in ["overrun_scratch", "misaligned", "unknown", "trap", "wait_for_ever"]:
        module.run(kernel, 2, 128, words(4))
    freed = hip.allocate(4096)
    hip.call("hipFree", freed)
    module.run("fill", 1, 1, freed)
    out = words(64)
    module.run("fill", 1, 64, out)
    assert (out == np.arange(64)).all()
    print(kinds)


def unhandled_fault():
    build().run("fill", 1, 64, c_void_p())


def services():
    module, out = build(), words(6)
    module.run("read_fresh", 1, 1, out, hip.allocate(16 << 20), shared=64)
    assert (out == POISON).all(), out

    out = words(2 * 3 * 4 * 5 * 6 * 7)
    module.run("coordinates", (2, 3, 4), (5, 6, 7), out)
    assert (out.reshape(24, 210) == np.arange(24)[:, None] * 1000 + np.arange(210)).all()

    for sleeps in (0, 1):
        turn = words(1)
        module.run("relay", 24, 1, turn, sleeps)
        assert turn[0] == 24
    turn = words(1)
    module.run("counted_relay", 5, 1, turn, words(5))
    assert turn[0] == 5

    values = np.arange(4 * 128, dtype=np.int32)
    module.run("rotate_grid", 4, 128, values, cooperative=True)
    assert (values == np.roll(np.arange(4 * 128), -300)).all()

    out = words(128)
    module.run("use_heap", 2, 64, out)
    assert (out == np.arange(128) + 9).all()
    module.run("greet", 2, 1)


def tickets():
    order = words(32)
    build().run("take_tickets", 8, 256, words(1), order)
    print(*order)


def reciprocal_errors():
    """Prints the largest errors, in units in the last place."""
    wide = np.linspace(1.01, 1.99, 1024)
    single = wide.astype(np.float32)
    exact = [1 / values.astype(np.longdouble) for values in (single, wide)]
    build().run("reciprocals", 4, 256, single, wide)
    print(*(np.max(abs(got - want) / np.spacing(got)) for got, want in zip((single, wide), exact)))


def fill():
    build().run("fill", 5, 96, words(5 * 96))


def copies():
    """Each of these takes another path through HIP."""
    for size in (5, 70_000, 9 << 20):
        data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
        first, second = hip.upload(data), hip.allocate(size)
        hip.call("hipMemcpyDtoD", second, first, c_size_t(size))
        hip.call("hipMemset", c_void_p(second.value + 1), 9, c_size_t(3))
        data[1:4] = 9
        assert (hip.download(second, np.empty_like(data)) == data).all()
    part, sizes = np.zeros((7, 10), np.uint8), map(c_size_t, (10, second.value, 64, 10, 7))
    hip.call("hipMemcpy2D", part.ctypes, *sizes, 2)
    assert (part == data[: 7 * 64].reshape(7, 64)[:, :10]).all()


def streams():
    """A kernel on one stream waits for a copy on another, which waits for a callback."""
    module, flag, host = build(), hip.upload(words(1)), c_void_p()
    first, second, start, end = (c_void_p() for _ in range(4))
    for stream, event in ((first, start), (second, end)):
        hip.call("hipStreamCreateWithFlags", byref(stream), 1)
        hip.call("hipEventCreate", byref(event))
    hip.call("hipHostMalloc", byref(host), c_size_t(4), 0)

    @ctypes.CFUNCTYPE(None, c_void_p)
    def release(word):
        time.sleep(0.1)
        ctypes.memset(word, 1, 4)

    hip.call("hipEventRecord", start, first)
    module.start("wait_for_ever", 1, 64, [flag], stream=first)
    hip.call("hipEventRecord", end, first)
    hip.call("hipLaunchHostFunc", second, release, host)
    hip.call("hipMemcpyHtoDAsync", flag, host, c_size_t(4), second)
    hip.call("hipEventSynchronize", end)
    milliseconds = c_float()
    hip.call("hipEventElapsedTime", byref(milliseconds), start, end)
    assert milliseconds.value > 0


def two_devices():
    buffers = []
    for device, target in enumerate(os.environ["CARMINE_EMULATE"].split(",")):
        hip.call("hipSetDevice", device)
        buffers.append(hip.upload(words(128)))
        build(target).run("fill", 1, 128 >> device, buffers[-1])
    hip.call("hipMemcpyPeer", c_void_p(buffers[1].value + 256), 1, buffers[0], 0, c_size_t(256))
    assert (hip.download(buffers[1], words(128)) == np.arange(128) % 64).all()


class SharedHandle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


def share_memory():
    pointer, handle = hip.upload(words(100) + 5), SharedHandle()
    hip.call("hipIpcGetMemHandle", byref(handle), pointer)
    subprocess.run([sys.executable, __file__, "use_shared_memory", bytes(handle).hex()], check=True)
    assert (hip.download(pointer, words(100)) == [*range(64), *[5] * 36]).all()


def use_shared_memory(handle):
    pointer, handle = c_void_p(), SharedHandle.from_buffer_copy(bytes.fromhex(handle))
    hip.call("hipIpcOpenMemHandle", byref(pointer), handle, 1)
    assert (hip.download(pointer, words(100)) == 5).all()
    build().run("fill", 1, 64, pointer)
    hip.call("hipIpcCloseMemHandle", pointer)


def exit_while_running():
    build().start("count_slowly", 4, 64, [hip.upload(words(1))])


def initialise():
    hip.call("hipInit", 0)
    hip.allocate(4)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
