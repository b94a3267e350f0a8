"""A cuda.core program: compile with NVRTC, allocate from a pool, launch, and replay as a graph."""

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

SOURCE = """
template <typename T> __global__ void step(T *x, T a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = a * x[i] + 1;
}
"""


def main() -> None:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    program = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    kernel = program.compile("ptx", name_expressions=["step<float>"]).get_kernel("step<float>")

    n = 1000
    pinned = LegacyPinnedMemoryResource().allocate(4 * n)
    values = np.from_dlpack(pinned).view(np.float32)
    values[:] = np.arange(n)
    buffer = device.allocate(4 * n, stream=stream)
    buffer.copy_from(pinned, stream=stream)
    arguments = (LaunchConfig(grid=8, block=128), kernel, buffer, np.float32(2), np.int32(n))
    launch(stream, *arguments)
    builder = device.create_graph_builder().begin_building()
    launch(builder, *arguments)
    builder.end_building().complete().launch(stream)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    np.testing.assert_array_equal(values, 4 * np.arange(n) + 3)
    print(f"cuda.core ran a kernel and a graph on {device.name}")


if __name__ == "__main__":
    main()
