"""How each kernel of kernels.cu is launched."""

import ctypes
from pathlib import Path
from typing import Any, NamedTuple

import hip
import numpy as np

SOURCE = Path(__file__).with_suffix(".cu")


class Launch(NamedTuple):
    grid: hip.Size
    block: hip.Size
    arguments: list[Any]
    shared: int = 0


def launches() -> dict[str, Launch]:
    """The same values on every call."""
    random = np.random.default_rng(8)

    def reals(count: int, kind: type = np.float32) -> np.ndarray:
        return random.uniform(-1, 1, count).astype(kind)

    def whole(count: int, limit: int = 1 << 31, kind: type = np.int32) -> np.ndarray:
        return random.integers(0, limit, count).astype(kind)

    def square(kind: type = np.float32) -> list[Any]:
        return [*(reals(128 * 128, kind) for _ in range(3)), 128]

    n, starts = 1 << 14, np.cumsum(whole(1025, 32), dtype=np.int32)
    halves = [reals(64 * 256, np.float16), whole(512), reals(64)]
    return {
        "saxpy": Launch(8, 256, [n, 2.5, reals(n), reals(n)]),
        "triad": Launch(16, 256, [reals(n), reals(n), reals(n), 3.0]),
        "gemm_naive": Launch((8, 8), (16, 16), square()),
        "gemm_tiled": Launch((8, 8), (16, 16), square()),
        "gemm_f64": Launch((8, 8), (16, 16), square(np.float64)),
        "gemm_blocked": Launch((2, 2), 256, square()),
        "transpose": Launch((4, 4), (32, 8), square()[1:]),
        "stencil_2d": Launch((4, 16), (32, 8), square()[1:]),
        "stencil_3d": Launch((1, 4), (32, 8), [*reals(2 << 15, np.float64).reshape(2, -1), 32]),
        "convolution": Launch((4, 16), (32, 8), [*whole(2 * n, 256, np.uint8).reshape(2, -1), 128]),
        "reduce_shuffle": Launch(8, 256, [reals(n), reals(1), n]),
        "reduce_tree": Launch(32, 256, [whole(n), whole(32)], shared=1024),
        "scan": Launch(64, 256, [whole(n), whole(n)]),
        "radix_pass": Launch(64, 256, [whole(n), whole(n)]),
        "bitonic_sort": Launch(16, 256, [whole(n)]),
        "histogram": Launch(8, 256, [whole(n), whole(256, 1), n]),
        "spmv": Launch(
            4, 256, [starts, whole(2 * n, 1024), reals(2 * n), reals(1024), reals(1024)]
        ),
        "binary_search": Launch(16, 256, [np.sort(whole(n)), n, whole(4096), whole(4096)]),
        "softmax": Launch(4, 256, [reals(n), reals(n), 512]),
        "layer_norm": Launch(8, 256, [reals(n), reals(2048), reals(n), 2048]),
        "attention": Launch(2, 64, [*(reals(128 * 16) for _ in range(4)), 128]),
        "gelu": Launch(64, 256, [3 * reals(n), reals(n)]),
        "quantised_dot": Launch(8, 256, [whole(64 * 256), *halves, 256]),
        "gemv_f16": Launch(4, 256, [*(reals(size, np.float16) for size in (n, 512, 32)), 256]),
        "fft": Launch(16, 256, [reals(n), np.exp(np.arange(256) * -np.pi / 256 * 1j).astype("c8")]),
        "n_body": Launch(2, 256, [reals(2048), reals(2048), 512]),
        "sha1_block": Launch(4, 256, [whole(n), whole(1024)]),
        "hash_64": Launch(8, 256, [whole(2048, kind=np.int64), 16, ctypes.c_uint64(1_000_003)]),
        "ray_march": Launch((2, 8), (32, 8), [reals(4096), 64]),
        "black_scholes": Launch(16, 256, [reals(4096, np.float64) for _ in range(3)]),
        "rotary": Launch(32, 256, [reals(n), 64]),
    }
