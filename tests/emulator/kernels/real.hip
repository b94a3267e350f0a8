// Floating-point operations whose results IEEE 754 fixes to the bit.

template <class T> DEVICE void basics(Thread &t, T a, T b, T c) {
  t.put((T)(a + b), (T)(a - c), (T)(a * b), (T)(-a * c), (T)(a * (T)0.5), (T)((T)4 - b), (T)(b + (T)2.75));
  t.put(a < b, a <= b, a == c, a != b, !(a > c), !(b >= c), a < b || a > b, a != a || c != c);
  t.put(a < c ? b : (T)-a);
}

KERNEL(half_basics) { basics(t, t.get<f16>(0), t.get<f16>(1), t.get<f16>(2)); }
KERNEL(single_basics) { basics(t, t.get<float>(0), t.get<float>(1), t.get<float>(2)); }
KERNEL(double_basics) { basics(t, t.get<double>(0), t.get<double>(1), t.get<double>(2)); }
KERNEL(scalar_floats) {
  float a = uniform<float>(t, 0), b = uniform<float>(t, 1), c = uniform<i16>(t, 5) / 8.f;
  basics(t, a, b, c);
  basics(t, uniform<f16>(t, 0), uniform<f16>(t, 1), (f16)c);
  t.put(__builtin_fmaf(a, b, c), (i32)c, __builtin_floorf(c), (float)uniform<u32>(t, 3));
}

// Adding zero hides which of two zeros a minimum is, which C leaves open. Multiplying by one
// would not survive the compiler, so signalling NaNs are quieted by hand.
#define EXACT_LIBRARY(T, f, quiet)                                                              \
  T a = t.get<T>(0), b = t.get<T>(1), c = t.get<T>(2), x = t.tame(3, 50);                       \
  if (a != a) a = quiet;                                                                        \
  if (b != b) b = quiet;                                                                        \
  int exponent = 0;                                                                             \
  t.put(__builtin_fma##f(a, b, c), __builtin_fma##f(x, x, -(x * x)), __builtin_copysign##f(a, b)); \
  t.put(__builtin_fmin##f(a, b) + 0, __builtin_fmax##f(a, -__builtin_fabs##f(b)) + 0);          \
  t.put(__builtin_fmin##f(__builtin_fmax##f(x + 1, 0), 1), __builtin_fmin##f(__builtin_fmax##f(x, -2), 4)); \
  t.put(__builtin_floor##f(x), __builtin_ceil##f(x), __builtin_trunc##f(a), __builtin_rint##f(x)); \
  t.put(__builtin_round##f(x), __builtin_rint##f((int)x + (T)0.5), __builtin_floor##f(a));      \
  t.put(__builtin_ldexp##f(a, t.get<i16>(1) >> (b > 0 ? 4 : 7)), __builtin_frexp##f(a, &exponent)); \
  t.put(__builtin_isfinite(a) ? exponent : 0, !!__builtin_isinf(a), __builtin_isnormal(a), !!__builtin_signbit(c));

KERNEL(single_library) { EXACT_LIBRARY(float, f, __builtin_nanf("")) }
KERNEL(double_library) { EXACT_LIBRARY(double, , __builtin_nan("")) }

KERNEL(remainders) { t.put(fmodf(t.tame(0, 1e6), t.tame(1)), fmod((double)t.tame(2, 1e18), (double)t.tame(3))); }

KERNEL(between_floats) {
  float tiny = t.tame(3, 1e-4);
  t.put((float)t.get<f16>(0), (f16)t.get<float>(1), (double)t.get<float>(2), (float)t.get<double>(2));
  t.put((f16)tiny, (f16)t.tame(4, 7e4), (float)(tiny * 1e-36), (double)t.get<f16>(1));
}

KERNEL(from_integers) {
  t.put((float)t.get<i32>(0), (float)t.get<u32>(1), (float)t.get<i64>(1), (float)t.get<u64>(2));
  t.put((double)t.get<i32>(0), (double)t.get<u32>(1), (double)t.get<i64>(1), (double)t.get<u64>(2));
  t.put((f16)t.get<i16>(0), (f16)t.get<u16>(1), (f16)t.get<i8>(0));
}

KERNEL(to_integers) {
  float a = t.tame(0, 2e9), b = t.tame(1, 9e18), positive = __builtin_fabsf(a) * 2;
  t.put((i32)a, (u32)positive, (i64)b, (u64)(__builtin_fabsf(b) * 2), (i32)__builtin_floorf(t.tame(2)));
  t.put((i32)(a * 0.7), (u32)(positive * 0.7), (i64)(b * 0.7), (i16)(f16)t.tame(3, 3e4));
}

KERNEL(half_fused) {
  f16 a = t.get<f16>(0), b = t.get<f16>(1), c = t.get<f16>(2);
  t.put((f16)ON_GPU(__builtin_fmaf16(a, b, c), (long double)a * b + c));
  t.put(__builtin_fmaf(a, b, t.tame(3)), __builtin_fmaf(-(float)a, t.tame(2), __builtin_fabsf(c)));
  t.put((f16)__builtin_fmaf(a, t.tame(2), c), (f16)__builtin_floorf(a));
}

typedef f16 f16x2 __attribute__((vector_size(4)));
typedef float f32x2 __attribute__((vector_size(8)));

template <class Pair> DEVICE void packed(Thread &t) {
  Pair a = t.get<Pair>(0), b = t.get<Pair>(1), swapped = {b[1], b[0]}, low = {a[0], a[0]}, two = {2, 2};
  Pair results[] = {a + b, a * swapped, low - b, -a * two, swapped};
  for (Pair result : results) t.put(result[0], result[1]);
}
KERNEL(packed_halves) { packed<f16x2>(t); }
KERNEL(packed_singles) { packed<f32x2>(t); }

// Small integers, so that no rounding inside the instruction matters.
KERNEL(half_dot) {
  f16x2 a = {(f16)t.get<i8>(0), (f16)t.get<i8>(1)}, b = {(f16)t.get<i8>(2), (f16)t.get<i8>(3)};
  float c = t.get<i16>(3);
  t.put(ON_GPU(__builtin_amdgcn_fdot2(a, b, c, false), (float)a[0] * b[0] + (float)a[1] * b[1] + c));
}

KERNEL(polynomials) {
  float x = t.tame(0, 1), even = 1, odd = 2, third = 3;
  for (int term = 0; term < 6; term++) {
    even = __builtin_fmaf(even, x, 0.3f);
    odd = __builtin_fmaf(odd, 0.7f, even);
    third = __builtin_fmaf(x, odd, third);
  }
  t.put(even, odd, third);
}

// One operation in a MODE that is switched just for it: 4 bits of rounding and 4 of subnormals.
#define IN_MODE(mode, instruction, result, ...)                                             \
  asm volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), %1\n s_nop 2\n" instruction   \
               "\n s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0xf0\n s_nop 2"             \
               : "=&v"(result) : "n"(mode), __VA_ARGS__)

#ifdef __HIP_DEVICE_COMPILE__
#define DIRECTED(T, instruction, expression, a, b, c)                     \
  {                                                                       \
    T result;                                                             \
    IN_MODE(0xf0 + 5 * direction, instruction, result, "v"(a), "v"(b), "v"(c)); \
    t.put(result);                                                        \
  }
#else
#include <cfenv>
#define DIRECTED(T, instruction, expression, a, b, c)                                 \
  {                                                                                   \
    volatile auto x = a;                                                              \
    volatile auto y = b, z = c;                                                       \
    fesetround(direction == 1 ? FE_UPWARD : direction == 2 ? FE_DOWNWARD : FE_TOWARDZERO); \
    volatile T result = expression;                                                   \
    fesetround(FE_TONEAREST);                                                         \
    t.put((T)result);                                                                 \
  }
#endif

// Half of the threads get operands of like size, where sums cancel.
#define ROUNDED(T, suffix, Wide, fused)                                         \
  T a = t.get<T>(0), b = t.id & 1 ? t.get<T>(1) : (T)t.tame(1), c = t.id & 2 ? t.get<T>(2) : (T)-a; \
  DIRECTED(T, "v_add_" suffix " %0, %2, %4", (Wide)x + z, a, b, c)              \
  DIRECTED(T, "v_mul_" suffix " %0, %2, %3", (Wide)x * y, a, b, c)              \
  DIRECTED(T, "v_fma_" suffix " %0, %2, %3, %4", fused, a, b, c)

template <int direction> DEVICE void directed(Thread &t) {
  { ROUNDED(float, "f32", float, fmaf(x, y, z)) }
  { ROUNDED(double, "f64", double, fma(x, y, z)) }
  { ROUNDED(f16, "f16", double, (double)x * y + z) }
  double wide = t.id & 1 ? t.get<double>(0) : t.get<float>(0) * 1.1;
  float single = t.id & 1 ? t.get<float>(0) : (float)t.get<f16>(0) * 1.1f;
  DIRECTED(float, "v_cvt_f32_f64 %0, %2", x, wide, 0, 0)
  DIRECTED(f16, "v_cvt_f16_f32 %0, %2", x, single, 0, 0)
  DIRECTED(float, "v_cvt_f32_i32 %0, %2", x, t.get<i32>(0), 0, 0)
  DIRECTED(f16, "v_cvt_f16_u16 %0, %2", x, t.get<u16>(0), 0, 0)
}
KERNEL(round_up) { directed<1>(t); }
KERNEL(round_down) { directed<2>(t); }
KERNEL(round_toward_zero) { directed<3>(t); }

DEVICE float flushed(float a) { return __builtin_fabsf(a) < 0x1p-126f ? __builtin_copysignf(0, a) : a; }

KERNEL(flush_subnormals) {
  float a = bits<float>(t.get<u32>(0) & 0x80ffffff), b = bits<float>(t.get<u32>(1) & 0x80ffffff);
  float both = flushed(flushed(a) + flushed(b)), outputs = flushed(a + b), inputs = flushed(a) + flushed(b);
#ifdef __HIP_DEVICE_COMPILE__
  IN_MODE(0xc0, "v_add_f32 %0, %2, %3", both, "v"(a), "v"(b));
  IN_MODE(0xd0, "v_add_f32 %0, %2, %3", outputs, "v"(a), "v"(b));
  IN_MODE(0xe0, "v_add_f32 %0, %2, %3", inputs, "v"(a), "v"(b));
#endif
  t.put(both, outputs, inputs);
}
