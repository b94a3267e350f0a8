"""gfx950's new instructions, against NumPy, ml_dtypes' formats and Triton's scaled products."""

import hip
import listing
import ml_dtypes
import numpy as np
import triton
import triton.language as tl
import triton_checks

RANDOM = np.random.default_rng(5)
FORMATS = {
    "f32": (np.float32, 32),
    "f16": (np.float16, 16),
    "bf16": (ml_dtypes.bfloat16, 16),
    "fp8": (ml_dtypes.float8_e4m3fn, 8),
    "bf8": (ml_dtypes.float8_e5m2, 8),
    "fp6": (ml_dtypes.float6_e2m3fn, 6),
    "bf6": (ml_dtypes.float6_e3m2fn, 6),
    "fp4": (ml_dtypes.float4_e2m1fn, 4),
}
# A case finds its operands in v2 and on, and leaves its results there.
REGISTERS = 60
CASES = []


def case(text, operands, expected):
    """Both map the number of a register to the words of its lanes, or of it and the next ones."""
    CASES.append((text, operands, expected))


def words(count=1):
    return RANDOM.integers(0, 1 << 32, (64, count), np.uint32)


def packed(values, name, into=None, at=0):
    """Each lane's values as a string of bits, from bit `at` of the words `into`."""
    kind, width = FORMATS[name]
    codes = np.ascontiguousarray(values.astype(kind)).view(f"u{np.dtype(kind).itemsize}")
    bits = (codes[..., None] >> np.arange(width, dtype=np.uint8) & 1).reshape(64, -1)
    into = words(-(-(at + bits.shape[1]) // 32)) if into is None else into
    string = np.unpackbits(into.view(np.uint8), axis=1, bitorder="little")
    string[:, at : at + bits.shape[1]] = bits
    return np.packbits(string, axis=1, bitorder="little").view(np.uint32)


def numbers(name, count, largest):
    values = RANDOM.uniform(-largest, largest, (64, count)) * 0.5 ** RANDOM.integers(
        0, 6, (64, count)
    )
    return values.astype(FORMATS[name][0]).astype(np.float64)


def registers(first, operand):
    return f"v[{first}:{first + operand.shape[1] - 1}]"


def integers():
    a, b, c, old = (words() for _ in range(4))
    operands = {2: old, 3: a, 4: b, 5: c}
    case("v_bitop3_b32 v2, v3, v4, v5 bitop3:0xca", operands, {2: a & b | ~a & c})
    low = (a >> 16 ^ b) & ~c & 0xFFFF
    text = "v_bitop3_b16 v2, v3, v4, v5 bitop3:0x14 op_sel:[1,0,0,0]"
    case(text, operands, {2: old & 0xFFFF0000 | low})
    case("v_prng_b32 v2, v3", operands, {2: a << 1 ^ (a >> 31) * 197})
    for sign, least in ("i", -128), ("u", 0):
        x, y = (np.clip(it.view(np.int32) >> (c & 31), least, least + 255) & 255 for it in (a, b))
        case(f"v_ashr_pk_{sign}8_i32 v2, v3, v4, v5", operands, {2: old & 0xFFFF0000 | x | y << 8})
    for step in 16, 32:
        lanes = np.arange(64)
        upper = (lanes & step != 0)[:, None]
        swapped = {3: np.where(upper, b[lanes ^ step], a), 4: np.where(upper, b, a[lanes ^ step])}
        case(f"v_permlane{step}_swap_b32 v3, v4", operands, swapped)


def floats():
    x = numbers("f32", 3, 1000)
    operands = {3: packed(x, "f32")}
    case("v_cvt_pk_f16_f32 v2, v3, v4", operands, {2: packed(x[:, :2], "f16")})
    case("v_cvt_pk_bf16_f32 v2, v3, v4", operands, {2: packed(x[:, :2], "bf16")})
    case("v_maximum3_f32 v2, v3, v4, v5", operands, {2: packed(x.max(1, keepdims=True), "f32")})
    x = numbers("bf16", 4, 8)
    operands = {2: np.zeros((64, 1), np.uint32), 3: packed(x, "bf16")}
    case("v_cvt_f32_bf16 v2, v3", operands, {2: packed(x[:, :1], "f32")})
    total = packed((x[:, :2] * x[:, 2:]).sum(1, keepdims=True), "f32")
    case("v_dot2c_f32_bf16 v2, v3, v4", operands, {2: total})


def conversion(prefix, count, to, source, selection="", read_at=0, write_at=0):
    """A narrow value times the scale is the wide one."""
    narrows = FORMATS[to][1] < FORMATS[source][1]
    largest = float(ml_dtypes.finfo(FORMATS[to if narrows else source][0]).max)
    # Only the exponent of a scale counts.
    scale = 2.0 ** RANDOM.integers(-3, 1, (64, 1))
    values = numbers(source, count, largest * 0.99 * (scale if narrows else 1))
    result = values / scale if narrows else values * scale
    parts = [values[:, 0::2], values[:, 1::2]] if source == "f32" else [values]
    parts = [packed(part, source, at=read_at) for part in parts]
    old = words(-(-count * FORMATS[to][1] // 32))
    places = dict(zip((42 if len(parts) == 2 else 40, 20), parts))
    names = ", ".join(registers(*place) for place in places.items())
    text = f"v_cvt_scalef32_{prefix}{to}_{source} {registers(2, old)}, {names}, v60 {selection}"
    operands = {2: old, **places, 60: packed(scale * 1.5, "f32")}
    case(text, operands, {2: packed(result, to, old, write_at)})


def conversions():
    for narrow in "fp8", "bf8":
        conversion("", 1, "f32", narrow, "op_sel:[1,1,0]", read_at=24)
        conversion("", 1, "f16", narrow, "op_sel:[0,1,1]", read_at=16, write_at=16)
    for wide in "f32", "f16", "bf16":
        last = "op_sel:[0,0,0,1]" if wide == "f32" else "op_sel:[0,0,1]"
        for narrow in "fp8", "bf8":
            conversion("pk_", 2, wide, narrow, "op_sel:[1,0,0]", read_at=16)
            conversion("pk_", 2, narrow, wide, last, write_at=16)
        conversion("pk_", 2, wide, "fp4", "op_sel:[1,0,0]", read_at=8)
        conversion("pk_", 2, "fp4", wide, "op_sel:[0,0,1,0]", write_at=8)
        for narrow in "fp6", "bf6":
            conversion("pk32_", 32, wide, narrow)
            conversion("2xpk16_" if wide == "f32" else "pk32_", 32, narrow, wide)


def six_bit_products():
    """By the manual's layout, lane `i + 16 * n` has row or column `i` for 32 values of k."""
    a, b = numbers("fp6", 32, 7), numbers("bf6", 32, 28)
    product = np.einsum("nik,njk->ij", a.reshape(4, 16, 32), b.reshape(4, 16, 32))
    result = product.reshape(4, 4, 16).transpose(0, 2, 1).reshape(64, 4)
    text = "v_mfma_f32_16x16x128_f8f6f4 v[2:5], v[10:15], v[20:25], 0 cbsz:2 blgp:3"
    case(text, {10: packed(a, "fp6"), 20: packed(b, "bf6")}, {2: packed(result, "f32")})


def loads_into_lds():
    """From the buffer's start, where v2 of every lane is, to the end of 160 KiB."""
    data, start = words(), 160 * 1024 - 256
    text = f"""s_mov_b32 m0, {start}; v_xor_b32 v3, 4, v1; global_load_lds_dword v3, s[8:9];
        s_waitcnt vmcnt(0); v_add_u32 v3, {start}, v1; ds_read_b32 v4, v3; s_waitcnt lgkmcnt(0)"""
    case(text, {2: data}, {4: data[np.arange(64) ^ 1]})


def run_cases():
    def each(text):
        moves = (
            text.format(f"v{2 + at}", f"s[8:9] offset:{at % 16 * 256}") for at in range(REGISTERS)
        )
        steps = ("; v_add_u32 v1, 4096, v1" if at % 16 == 15 else "" for at in range(REGISTERS))
        return "v_lshlrev_b32 v1, 2, v0; " + "; ".join(map(str.__add__, moves, steps))

    load = each("global_load_dword {}, v1, {}") + "; s_waitcnt vmcnt(0); v_lshlrev_b32 v1, 2, v0"
    store = "s_nop 15; s_nop 15; " + each("global_store_dword v1, {}, {}")
    module = listing.assembled("gfx950", [f"{load}; {text}; {store}" for text, _, _ in CASES])
    for index, (text, operands, expected) in enumerate(CASES):
        buffer = np.zeros((REGISTERS, 64), np.uint32)
        for first, values in operands.items():
            buffer[first - 2 :][: values.shape[1]] = values.T
        module.run(f"case{index}", 1, 64, buffer, shared=160 * 1024)
        for first, values in expected.items():
            assert (buffer[first - 2 :][: values.shape[1]] == values.T).all(), text


@triton.jit
def scaled_matmul(a, a_scales, b, b_scales, c):
    """E4M3 times E2M1, two of which are in a byte."""
    rows, columns, blocks = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :], tl.arange(0, 4)
    left = tl.load(a + rows * 128 + tl.arange(0, 128)[None, :]).to(tl.uint8)
    right = tl.load(b + rows + columns * 64).to(tl.uint8)
    left_scales = tl.load(a_scales + rows * 4 + blocks[None, :]).to(tl.uint8)
    right_scales = tl.load(b_scales + rows * 4 + blocks[None, :]).to(tl.uint8)
    total = tl.dot_scaled(left, left_scales, "e4m3", right, right_scales, "e2m1")
    tl.store(c + rows * 64 + columns, total)


def scaled_products():
    def load(compiled):
        assert "v_mfma_scale_f32" in compiled.asm["amdgcn"]
        return hip.Module(compiled.asm["hsaco"])

    a, b, c = numbers("fp8", 128, 16), numbers("fp4", 128, 6), np.zeros((64, 64), np.float32)
    exponents = RANDOM.integers(-2, 3, (2, 64, 4))
    operands = [packed(a, "fp8"), packed(b, "fp4"), *(exponents + 127).astype(np.uint8)]
    arguments = [operands[index].view(np.int8) for index in (0, 2, 1, 3)]
    run = triton_checks.ahead_of_time(triton_checks.GPUTarget("hip", "gfx950", 64), load)
    run(scaled_matmul, (1,), [*arguments, c])
    a, b = np.array([a, b]) * np.repeat(2.0**exponents, 32, axis=2)
    assert (abs(c - a @ b.T) <= 128 * 2**-24 * (abs(a) @ abs(b.T))).all()


if __name__ == "__main__":
    for add_cases in integers, floats, conversions, six_bit_products, loads_into_lds:
        add_cases()
    run_cases()
    scaled_products()
    print(len(CASES))
