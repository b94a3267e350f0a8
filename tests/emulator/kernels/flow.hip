// Divergence, calls and stacks, and each kind of memory.

KERNEL(collatz) {
  u32 steps = 0;
  for (u64 n = t.get<u8>(0) + 1; n != 1 && steps < 40; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
  t.put(steps);
}

KERNEL(nested_loops) {
  u32 sum = 0;
  for (int outer = t.get<u8>(0) % 6; outer > 0; outer--)
    for (int inner = 0;; inner++) {
      if (inner == outer) continue;
      if (inner > t.get<u8>(outer) % 7) break;
      if ((sum += inner * outer) == 21) return t.put(-1);
    }
  t.put(sum);
}

KERNEL(cases) {
  u32 value = t.get<u32>(1);
  switch (t.get<u8>(0) % 9) {
  case 0: value *= 3; [[fallthrough]];
  case 1: value ^= t.get<u32>(2); break;
  case 2: return;
  case 5: value = -value; break;
  case 6: t.put(6); [[fallthrough]];
  default: value >>= 3;
  }
  t.put(value);
}

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + 3 * fibonacci(n - 2); }
KERNEL(recursion) { t.put(fibonacci(t.get<u8>(0) % 7)); }

CALLED u32 doubled(u32 a) { return 2 * a; }
CALLED u32 squared(u32 a) { return a * a; }
CALLED u32 inverted(u32 a) { return ~a; }
__device__ u32 (*functions[])(u32) = {doubled, squared, inverted};
KERNEL(function_pointers) { t.put(functions[t.get<u8>(0) % 3](t.get<u32>(1))); }

struct Large { u32 words[40]; };
CALLED Large rotated(Large in, int by) {
  Large out;
  for (int at = 0; at < 40; at++) out.words[at] = in.words[(at + by) % 40];
  return out;
}
KERNEL(stack_arguments) {
  Large large;
  for (int at = 0; at < 40; at++) large.words[at] = t.get<u32>(at % 8) + at;
  t.put(rotated(large, t.get<u8>(0)).words[t.id % 40]);
}

KERNEL(private_array) {
  i8 bytes[200];
  u16 shorts[50];
  for (int at = 0; at < 200; at++) bytes[at] = shorts[at / 4] = t.id * at;
  bytes[t.get<u8>(0) % 200] = -5;
  t.put(bytes[t.get<u8>(1) % 200], shorts[t.get<u8>(2) % 50]);
}

typedef u32 u32x16 __attribute__((vector_size(64)));
KERNEL(indexed_registers) {
  u32x16 words;
  for (int at = 0; at < 16; at++) words[at] = t.get<u32>(at % 8) * at;
  words[uniform<u8>(t, 0) % 16] = t.id;
  t.put(words[uniform<u8>(t, 1) % 16], words[uniform<u8>(t, 0) % 16], words[t.get<u8>(0) % 16]);
}

KERNEL(register_pressure) {
  constexpr int count = 280;
  const volatile u32 *in = t.in + t.id;
  u32 live[count], sum = 0;
#pragma unroll
  for (int at = 0; at < count; at++) live[at] = in[at];
#pragma unroll
  for (int at = count - 1; at >= 0; at--) sum = (sum ^ sum >> 3) + live[at];
  t.put(sum);
}

__constant__ const u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41};
__device__ double weights[] = {0.5, -1.25, 1e300};
KERNEL(module_data) {
  t.put(primes[t.get<u8>(0) % 13], primes[blockIdx.x % 13], weights[t.id % 3], "carmine"[t.id % 7]);
}

struct Three { u32 x, y, z; };
struct alignas(16) Four { u32 x, y, z, w; };
KERNEL(wide_and_unaligned) {
  Three three = t.get<Three>(0) ;
  Four four = ((const Four *)t.in)[t.id];
  u64 unaligned;
  __builtin_memcpy(&unaligned, (const u8 *)t.in + t.id * 3, 8);
  t.put(three.x + three.y * three.z, four.x ^ four.y + four.z * four.w, unaligned);
  *(Three *)t.out = three;
  ((u8 *)t.out)[13] = four.x >> 16;
  ((u16 *)t.out)[7] = four.y >> 16;
}

CALLED u32 bump(u32 *anywhere, u32 by) { return *anywhere += by; }
KERNEL(flat_pointers) {
  __shared__ u32 shared[BLOCK];
  u32 own = 1, *places[] = {&own, &shared[threadIdx.x], (u32 *)(t.out + 9)};
  shared[threadIdx.x] = 2;
  u32 bumped = bump(places[t.get<u8>(0) % 3], t.get<u32>(1));
  t.put(bumped, own, shared[threadIdx.x]);
}

template <class T> DEVICE T mirrored(Thread &t, T value) {
  __shared__ T shared[BLOCK];
  shared[threadIdx.x] = value;
  __syncthreads();
  return shared[BLOCK - 1 - threadIdx.x];
}
KERNEL(shared_widths) {
  t.put(mirrored(t, t.get<i8>(0)));
  t.put(mirrored(t, t.get<i16>(1)));
  t.put(mirrored(t, t.get<u64>(1)));
  Three three = mirrored(t, t.get<Three>(0));
  Four four = mirrored(t, ((const Four *)t.in)[t.id]);
  t.put(three.x, three.y, three.z, four.x, four.y, four.z, four.w);
}

KERNEL(shared_pairs) {
  __shared__ u32 words[4 * BLOCK];
  __shared__ u64 longs[2 * BLOCK];
  for (int row = 0; row < 4; row++) words[row * BLOCK + threadIdx.x] = t.get<u32>(row);
  for (int row = 0; row < 2; row++) longs[row * BLOCK + threadIdx.x] = t.get<u64>(row);
  __syncthreads();
  int at = t.get<u8>(0) % 100;
  t.put(words[at], words[at + 3], words[at + 128], words[at + 384], longs[at], longs[at + 128]);
}

KERNEL(tiled_product) {
  __shared__ float left[8][16], right[16][16];
  int row = threadIdx.x / 16, column = threadIdx.x % 16;
  float sum = 0;
  for (int tile = 0; tile < 2; tile++) {
    left[row][column] = t.tame(tile);
    right[row][column] = t.tame(tile + 2);
    right[row + 8][column] = t.tame(tile + 4);
    __syncthreads();
    for (int k = 0; k < 16; k++) sum = __builtin_fmaf(left[row][k], right[k][column], sum);
    __syncthreads();
  }
  t.put(sum);
}

KERNEL(bitonic_sort) {
  __shared__ i32 keys[BLOCK];
  int own = threadIdx.x;
  keys[own] = t.get<i32>(0);
  for (int size = 2; size <= BLOCK; size *= 2)
    for (int step = size / 2; step > 0; step /= 2) {
      __syncthreads();
      i32 a = keys[own], b = keys[own ^ step];
      __syncthreads();
      keys[own] = !(own & size) == !(own & step) ? MIN(a, b) : MAX(a, b);
    }
  t.put(keys[own]);
}

KERNEL(barrier_after_exit) {
  __shared__ u32 words[64];
  if (threadIdx.x >= 64) return;
  words[threadIdx.x] = t.get<u32>(0);
  __syncthreads();
  t.put(words[63 - threadIdx.x]);
}

KERNEL(histogram) {
  __shared__ u32 bins[BLOCK];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[t.get<u8>(0) % 9], 1u);
  __syncthreads();
  t.put(bins[threadIdx.x]);
}

// Each of these comes to the same in any order.
DEVICE __attribute__((always_inline)) void commuting(Thread &t, u64 *at) {
  u32 word = t.get<u32>(0);
  u64 wide = t.get<u64>(1);
  atomicAdd((u32 *)at, word), atomicSub((u32 *)(at + 1), word), atomicXor((u32 *)(at + 2), word);
  atomicMin((i32 *)(at + 3), (i32)word), atomicMax((i32 *)(at + 4), (i32)word >> 3), atomicMax((u32 *)(at + 5), word / 5);
  atomicOr((u32 *)(at + 6), word & 0x1234), atomicAdd(at + 7, wide), atomicMax(at + 8, wide / 3), atomicXor(at + 9, wide);
  atomicInc((u32 *)(at + 10), 76u), atomicDec((u32 *)(at + 11), 76u);
  atomicAdd((float *)(at + 12), (float)(word % 64)), atomicAdd((double *)(at + 13), (double)word);
  unsafeAtomicAdd((float *)(at + 14), (float)(word % 64)), unsafeAtomicAdd((double *)(at + 15), (double)word);
  for (u64 seen = 0, old; (old = atomicCAS(at + 16, seen, seen + word)) != seen;) seen = old;
}

KERNEL(global_atomics) { commuting(t, t.shared_out + t.id % 4 * 17); }

KERNEL(shared_atomics) {
  __shared__ u64 cells[BLOCK];
  cells[threadIdx.x] = 0;
  __syncthreads();
  commuting(t, cells + t.id % 4 * 17);
  __syncthreads();
  t.put(cells[threadIdx.x]);
}

CALLED void exchange(Thread &t, u32 *at) {
  t.put(atomicExch(at, t.get<u32>(0)));
  t.put(atomicAnd(at, t.get<u32>(1)));
  t.put(atomicCAS(at, t.get<u32>(0) & t.get<u32>(t.id & 1), 7u));
  t.put(atomicMin(at, t.get<u32>(2)));
}
KERNEL(flat_atomics) {
  __shared__ u32 cells[BLOCK];
  cells[threadIdx.x] = 9;
  exchange(t, t.id % 3 ? &cells[threadIdx.x] : (u32 *)(t.out + 9));
}
