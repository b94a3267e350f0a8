// Integer arithmetic in the vector unit and, where operands are the same for a block, the scalar.

template <class T> DEVICE void arithmetic(Thread &t, T a, T b, T c) {
  t.put((T)((u64)a + b), (T)((u64)a - b), (T)((u64)a * b), (T)((u64)a * b + c), (T)((u64)a + b + c));
  t.put(MIN(a, b), MAX(a, b), MIN(MIN(a, b), c), MAX(MIN(a, b), MIN(MAX(a, b), c)), MAX(MIN(a, b), c));
  t.put(a < b, a <= c, a == b, b >= c);
  int by = b & (sizeof(T) * 8 - 1);
  t.put((T)((u64)a << by), (T)(a >> by));
}

template <class T> DEVICE void quotients(Thread &t, T a, T b) {
  b = b >> (a & (sizeof(T) * 8 - 1));
  if (b == 0 || b == (T)-1) b = 3;
  t.put((T)(a / b), (T)(a % b), (T)(a / 7), (T)(a % 10), (T)(a / 16));
}

// The same value in all threads of a block.
template <class T> DEVICE T uniform(Thread &t, int index) {
  return ((const T *)t.in)[blockIdx.x * 37 + index];
}

#define ARITHMETIC(T) arithmetic(t, t.get<T>(0), t.get<T>(1), t.get<T>(2))
KERNEL(arithmetic_8) { ARITHMETIC(u8); ARITHMETIC(i8); }
KERNEL(arithmetic_16) { ARITHMETIC(u16); ARITHMETIC(i16); }
KERNEL(arithmetic_32) { ARITHMETIC(u32); ARITHMETIC(i32); }
KERNEL(arithmetic_64) { ARITHMETIC(u64); ARITHMETIC(i64); }

#define SCALAR(T) arithmetic(t, uniform<T>(t, 0), uniform<T>(t, 1), uniform<T>(t, 2))
KERNEL(scalar_16) { SCALAR(u16); SCALAR(i8); }
KERNEL(scalar_32) { SCALAR(u32); SCALAR(i32); }
KERNEL(scalar_64) { SCALAR(u64); SCALAR(i64); }

#define QUOTIENTS(T) quotients(t, t.get<T>(0), t.get<T>(1))
KERNEL(quotients_narrow) { QUOTIENTS(u8); QUOTIENTS(i8); QUOTIENTS(u16); QUOTIENTS(i16); }
KERNEL(quotients_32) { QUOTIENTS(u32); QUOTIENTS(i32); }
KERNEL(quotients_64) { QUOTIENTS(u64); QUOTIENTS(i64); }
KERNEL(scalar_quotients) {
  quotients(t, uniform<i32>(t, 0), uniform<i32>(t, 1));
  quotients(t, uniform<u64>(t, 2), uniform<u64>(t, 3));
}

DEVICE u32 reversed(u32 a) {
  u32 result = 0;
  for (int bit = 0; bit < 32; bit++) result |= (a >> bit & 1) << (31 - bit);
  return result;
}

DEVICE void bit_tricks(Thread &t, u32 a, u32 b, u32 c, u64 wide) {
  t.put(a & b | c, a ^ b ^ c, a | b | c, ~(a ^ b), a & ~b, a | ~b, (a & b) | (~a & c), (a ^ b) + c);
  t.put(a >> 5 & 0x7ff, (i32)(a << 9) >> 20, a >> (b & 15) & ((1u << (c & 15)) - 1), (a << 3) + b);
  t.put(a << (b & 31) | a >> (-b & 31), (u32)(((u64)a << 32 | b) >> (c & 31)), a & ~(1u << (b & 31)));
  t.put(__builtin_popcount(a), __builtin_popcountll(wide), __builtin_bswap32(a), __builtin_bswap64(wide));
  t.put(a ? __builtin_clz(a) : -1, a ? __builtin_ctz(a) : 32, __builtin_ffs(b));
  t.put(wide ? __builtin_clzll(wide) : 64, wide ? __builtin_ctzll(wide) : 64, wide >> 13 & 0xfffffffff);
  t.put(ON_GPU(__brev(a), reversed(a)), (i64)(wide << 20) >> 31, (a & 0xffff) | b << 16, a >> 16 | b & 0xffff0000);
}
KERNEL(vector_bits) { bit_tricks(t, t.get<u32>(0), t.get<u32>(1), t.get<u32>(2), t.get<u64>(2)); }
KERNEL(scalar_bits) {
  bit_tricks(t, uniform<u32>(t, 0), uniform<u32>(t, 1), uniform<u32>(t, 2), uniform<u64>(t, 2));
}

KERNEL(wide_products) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1);
  u64 c = t.get<u64>(1), d = t.get<u64>(2);
  t.put((u64)a * b >> 32, (i64)(i32)a * (i32)b >> 32, (u64)a * b + c, (i64)(i32)a * (i32)b + c);
  t.put((u64)((unsigned __int128)c * d >> 64), (u64)((__int128)(i64)c * (i64)d >> 64), (c << 3) + d);
}

KERNEL(products_24) {
  u32 a = t.get<u32>(0) & 0xffffff, b = t.get<u32>(1) & 0xffffff, c = t.get<u32>(2);
  i32 x = t.get<i32>(3) >> 8, y = t.get<i32>(4) >> 8;
  t.put(a * b, a * (b >> 1) + c, (u64)a * b, (u32)x * y, (u32)x * (y >> 1) + c, (i64)x * y);
}

KERNEL(carries) {
  unsigned __int128 a = (unsigned __int128)t.get<u64>(0) << 64 | t.get<u64>(1);
  unsigned __int128 b = (unsigned __int128)t.get<u64>(2) << 64 | t.get<u64>(3);
  t.put((u64)((a + b) >> 64), (u64)((a - b) >> 64), (u64)(a * b >> 64), a < b, (u64)(a >> (b & 127)));
  i32 sum;
  t.put(__builtin_add_overflow(t.get<i32>(0), t.get<i32>(1), &sum));
  t.put(__builtin_mul_overflow(sum, t.get<i32>(2), &sum));
}

template <class T> DEVICE void saturated(Thread &t, i64 low, i64 high) {
  i64 a = t.get<T>(0), b = t.get<T>(1);
  t.put((T)MAX(MIN(a + b, high), low), (T)MAX(MIN(a - b, high), low), (T)(a > b ? a - b : b - a));
}
KERNEL(saturation) {
  saturated<u16>(t, 0, 0xffff);
  saturated<i16>(t, -0x8000, 0x7fff);
  saturated<u32>(t, 0, 0xffffffff);
  saturated<i32>(t, -0x80000000ll, 0x7fffffff);
}

typedef u16 u16x2 __attribute__((vector_size(4)));
typedef i16 i16x2 __attribute__((vector_size(4)));
typedef u8 u8x4 __attribute__((vector_size(4)));

KERNEL(packed_integers) {
  u16x2 a = t.get<u16x2>(0), b = t.get<u16x2>(1), c = t.get<u16x2>(2), swapped = {b[1], b[0]};
  i16x2 x = (i16x2)a, y = (i16x2)b;
  t.put(bits<u32>(a + swapped), bits<u32>(a - b), bits<u32>(a * b), bits<u32>(a * b + c), bits<u32>(a + 5));
  t.put(bits<u32>(a << (b & 15)), bits<u32>(a >> (b & 15)), bits<u32>(x >> (y & 15)), bits<u32>(a - 3));
  t.put(bits<u32>(a < b ? a : b), bits<u32>(x > y ? x : y));
}

KERNEL(bytes_of_words) {
  u8x4 a = t.get<u8x4>(0), b = t.get<u8x4>(1), mixed = {a[2], b[0], a[1], b[3]};
  t.put(bits<u32>(a + b), bits<u32>(a * b), bits<u32>(mixed), a[1] * b[2], (i8)a[3] + (i8)b[1], a[2] == b[1]);
  t.put((float)a[0], (float)a[1], (float)a[2], (float)a[3]);
}

DEVICE u32 permuted(u32 high, u32 low, u32 selectors) {
  u64 both = (u64)high << 32 | low;
  u32 result = 0;
  for (int at = 0; at < 32; at += 8) {
    u32 selector = selectors >> at & 0xff, byte = selector == 12 ? 0 : 0xff;
    if (selector < 8) byte = both >> selector * 8 & 0xff;
    if (selector >= 8 && selector < 12) byte *= both >> ((selector - 8) * 16 + 15) & 1;
    result |= byte << at;
  }
  return result;
}

KERNEL(byte_instructions) {
  u32 a = t.get<u32>(0), b = t.get<u32>(1), c = t.get<u32>(2), selectors = c & 0x0f0f0f0f;
  u32 distance = c, unsigned_dot = c, signed_dot = c;
  for (int at = 0; at < 32; at += 8) {
    u8 x = a >> at, y = b >> at;
    distance += x > y ? x - y : y - x;
    unsigned_dot += x * y;
    signed_dot += (i8)x * (i8)y;
  }
  t.put(ON_GPU(__builtin_amdgcn_perm(a, b, selectors), permuted(a, b, selectors)));
  t.put(ON_GPU(__builtin_amdgcn_sad_u8(a, b, c), distance));
  t.put(ON_GPU(__builtin_amdgcn_alignbyte(a, b, c), (u32)(((u64)a << 32 | b) >> c % 4 * 8)));
  t.put(ON_GPU(__builtin_amdgcn_udot4(a, b, c, false), unsigned_dot));
#if defined(__GFX11__) || defined(__GFX12__)
  t.put((u32)__builtin_amdgcn_sudot4(true, a, true, b, c, false));
#else
  t.put((u32)ON_GPU(__builtin_amdgcn_sdot4(a, b, c, false), signed_dot));
#endif
}

KERNEL(hashing) {
  u64 state = t.get<u64>(0);
  u32 crc = ~0u;
  for (int round = 0; round < 8; round++) {
    state = (state ^ state >> 31) * 0x9e3779b97f4a7c15ull + (state << 17 | state >> 47);
    for (int bit = 0; bit < 4; bit++) crc = crc >> 1 ^ ((crc ^ state >> bit) & 1 ? 0xedb88320 : 0);
  }
  t.put(state, crc);
}
