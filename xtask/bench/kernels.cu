// Kernels that build as both CUDA and HIP. kernels.py has their launch shapes and arguments.
#ifndef __HIP__
#include <cuda_fp16.h>
#define SHUFFLE_XOR(value, mask) __shfl_xor_sync(~0u, value, mask)
#define SHUFFLE_UP(value, by) __shfl_up_sync(~0u, value, by)
#define SHUFFLE_DOWN(value, by) __shfl_down_sync(~0u, value, by)
#define BALLOT(condition) __ballot_sync(~0u, condition)
#define DOT4(a, b, c) __dp4a(a, b, c)
#define ADD_FLOAT atomicAdd
#else
#define SHUFFLE_XOR(value, mask) __shfl_xor(value, mask, 32)
#define SHUFFLE_UP(value, by) __shfl_up(value, by, 32)
#define SHUFFLE_DOWN(value, by) __shfl_down(value, by, 32)
#define BALLOT(condition) (unsigned)(__ballot(condition) >> (__lane_id() & 32))
#ifdef __GFX9__
#define DOT4(a, b, c) __builtin_amdgcn_sdot4(a, b, c, false)
#else
#define DOT4(a, b, c) __builtin_amdgcn_sudot4(true, a, true, b, c, false)
#endif
// HIP's plain atomicAdd is a compare-and-swap loop, which would flatter us.
#define ADD_FLOAT unsafeAtomicAdd
#endif

#define KERNEL extern "C" __global__ void
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

typedef unsigned u32;
typedef unsigned long long u64;

__device__ inline float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += SHUFFLE_XOR(value, step);
  return value;
}

__device__ inline float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) value = fmaxf(value, SHUFFLE_XOR(value, step));
  return value;
}

// Over a block of 256 threads.
__device__ inline float block_sum(float value) {
  __shared__ float partial[8];
  value = warp_sum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < 8 ? partial[threadIdx.x % 32] : 0);
}

KERNEL saxpy(int n, float a, const float *x, float *y) {
  for (int at = ID; at < n; at += gridDim.x * blockDim.x) y[at] += a * x[at];
}

KERNEL triad(IN(float4) a, IN(float4) b, OUT(float4) c, float scale) {
  float4 x = a[ID], y = b[ID];
  c[ID] = make_float4(x.x + scale * y.x, x.y + scale * y.y, x.z + scale * y.z, x.w + scale * y.w);
}

KERNEL gemm_naive(IN(float) a, IN(float) b, OUT(float) c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = ID;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

template <class T> __device__ void tiled(IN(T) a, IN(T) b, OUT(T) c, int n) {
  __shared__ T left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  T sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}
KERNEL gemm_tiled(IN(float) a, IN(float) b, OUT(float) c, int n) { tiled(a, b, c, n); }
KERNEL gemm_f64(IN(double) a, IN(double) b, OUT(double) c, int n) { tiled(a, b, c, n); }

KERNEL __launch_bounds__(256) gemm_blocked(IN(float) a, IN(float) b, OUT(float) c, int n) {
  __shared__ float left[8][64], right[8][64];
  int x = threadIdx.x % 16 * 4, y = threadIdx.x / 16 * 4;
  float sums[4][4] = {};
  for (int tile = 0; tile < n; tile += 8) {
    for (int part = 0; part < 2; part++) {
      int at = part * 256 + threadIdx.x;
      left[at % 8][at / 8] = a[(blockIdx.y * 64 + at / 8) * n + tile + at % 8];
      right[at / 64][at % 64] = b[(tile + at / 64) * n + blockIdx.x * 64 + at % 64];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][y + i] * right[k][x + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(blockIdx.y * 64 + y + i) * n + blockIdx.x * 64 + x + j] = sums[i][j];
}

KERNEL transpose(IN(float) in, OUT(float) out, int n) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, y = threadIdx.y;
  for (int row = 0; row < 32; row += 8) tile[y + row][x] = in[(blockIdx.y * 32 + y + row) * n + blockIdx.x * 32 + x];
  __syncthreads();
  for (int row = 0; row < 32; row += 8) out[(blockIdx.x * 32 + y + row) * n + blockIdx.y * 32 + x] = tile[x][y + row];
}

KERNEL stencil_2d(IN(float) in, OUT(float) out, int n) {
  int x = ID, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[at] = 0.6f * in[at] + 0.1f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
}

KERNEL stencil_3d(IN(double) in, OUT(double) out, int n) {
  int x = ID, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  for (int z = 1; z < n - 1; z++) {
    int at = (z * n + y) * n + x;
    out[at] = in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n] - 6 * in[at];
  }
}

__constant__ float taps[25] = {1, 4, 6, 4, 1, 4, 16, 24, 16, 4, 6, 24, 36, 24, 6, 4, 16, 24, 16, 4, 1, 4, 6, 4, 1};
KERNEL convolution(IN(unsigned char) in, OUT(unsigned char) out, int n) {
  int x = ID, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 5; j++)
      sum += taps[i * 5 + j] * in[min(max(y + i - 2, 0), n - 1) * n + min(max(x + j - 2, 0), n - 1)];
  out[y * n + x] = (int)(sum * (1.f / 256));
}

KERNEL reduce_shuffle(IN(float) in, float *total, int n) {
  float sum = 0;
  for (int at = ID; at < n; at += gridDim.x * blockDim.x) sum += in[at];
  for (int step = 16; step > 0; step /= 2) sum += SHUFFLE_DOWN(sum, step);
  if (threadIdx.x % 32 == 0) ADD_FLOAT(total, sum);
}

KERNEL reduce_tree(IN(int) in, OUT(int) out) {
  extern __shared__ int values[];
  values[threadIdx.x] = max(in[2 * ID], in[2 * ID + 1]);
  for (u32 step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) values[threadIdx.x] = max(values[threadIdx.x], values[threadIdx.x + step]);
  }
  if (threadIdx.x == 0) out[blockIdx.x] = values[0];
}

KERNEL scan(IN(u32) in, OUT(u32) out) {
  __shared__ u32 totals[8];
  u32 sum = in[ID], lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (u32 step = 1; step < 32; step *= 2) {
    u32 below = SHUFFLE_UP(sum, step);
    if (lane >= step) sum += below;
  }
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  for (u32 earlier = 0; earlier < warp; earlier++) sum += totals[earlier];
  out[ID] = sum;
}

// Sorts each warp's keys by their low byte, a bit at a time.
KERNEL radix_pass(IN(u32) in, OUT(u32) out) {
  __shared__ u32 keys[256];
  u32 key = in[ID], lane = threadIdx.x % 32, below = (1u << lane) - 1;
  for (int bit = 0; bit < 8; bit++) {
    u32 ones = BALLOT(key >> bit & 1);
    u32 place = key >> bit & 1 ? __popc(~ones) + __popc(ones & below) : __popc(~ones & below);
    keys[threadIdx.x - lane + place] = key;
    __syncthreads();
    key = keys[threadIdx.x];
    __syncthreads();
  }
  out[ID] = key;
}

KERNEL bitonic_sort(u32 *data) {
  __shared__ u32 keys[256];
  u32 own = threadIdx.x;
  keys[own] = data[ID];
  for (u32 size = 2; size <= blockDim.x; size *= 2)
    for (u32 step = size / 2; step > 0; step /= 2) {
      __syncthreads();
      u32 other = own ^ step;
      if (other > own && (keys[own] > keys[other]) == !(own & size)) {
        u32 key = keys[own];
        keys[own] = keys[other];
        keys[other] = key;
      }
    }
  __syncthreads();
  data[ID] = keys[own];
}

KERNEL histogram(IN(u32) in, u32 *bins, int n) {
  __shared__ u32 own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int at = ID; at < n; at += gridDim.x * blockDim.x)
    for (int byte = 0; byte < 4; byte++) atomicAdd(&own[in[at] >> 8 * byte & 255], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL spmv(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y) {
  float sum = 0;
  for (int at = starts[ID]; at < starts[ID + 1]; at++) sum += values[at] * x[columns[at]];
  y[ID] = sum;
}

KERNEL binary_search(IN(int) sorted, int n, IN(int) keys, OUT(int) places) {
  int low = 0, high = n, key = keys[ID];
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  places[ID] = low;
}

KERNEL softmax(IN(float) in, OUT(float) out, int n) {
  int lane = threadIdx.x % 32;
  in += ID / 32 * n, out += ID / 32 * n;
  float peak = -1e30f, sum = 0;
  for (int at = lane; at < n; at += 32) peak = fmaxf(peak, in[at]);
  peak = warp_max(peak);
  for (int at = lane; at < n; at += 32) sum += expf(in[at] - peak);
  float scale = 1 / warp_sum(sum);
  for (int at = lane; at < n; at += 32) out[at] = expf(in[at] - peak) * scale;
}

KERNEL layer_norm(IN(float) in, IN(float) gain, OUT(float) out, int n) {
  in += blockIdx.x * n, out += blockIdx.x * n;
  float sum = 0, squares = 0;
  for (int at = threadIdx.x; at < n; at += 256) sum += in[at], squares += in[at] * in[at];
  float mean = block_sum(sum) / n, scale = rsqrtf(block_sum(squares) / n - mean * mean + 1e-5f);
  for (int at = threadIdx.x; at < n; at += 256) out[at] = (in[at] - mean) * scale * gain[at];
}

KERNEL __launch_bounds__(64) attention(IN(float) q, IN(float) k, IN(float) v, OUT(float) out, int n) {
  __shared__ float keys[64][16], values[64][16];
  float query[16], total[16] = {}, peak = -1e30f, weight = 0;
  for (int at = 0; at < 16; at++) query[at] = q[ID * 16 + at];
  for (int start = 0; start < n; start += 64) {
    __syncthreads();
    for (int at = 0; at < 16; at++) {
      keys[threadIdx.x][at] = k[(start + threadIdx.x) * 16 + at];
      values[threadIdx.x][at] = v[(start + threadIdx.x) * 16 + at];
    }
    __syncthreads();
    for (int key = 0; key < 64; key++) {
      float score = 0;
      for (int at = 0; at < 16; at++) score += query[at] * keys[key][at];
      float higher = fmaxf(peak, score), decay = __expf(peak - higher), share = __expf(score - higher);
      for (int at = 0; at < 16; at++) total[at] = total[at] * decay + share * values[key][at];
      weight = weight * decay + share, peak = higher;
    }
  }
  for (int at = 0; at < 16; at++) out[ID * 16 + at] = total[at] / weight;
}

KERNEL gelu(IN(float) in, OUT(float) out) {
  float x = in[ID];
  out[ID] = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

// Rows of 4-bit weights in blocks of eight, against 8-bit activations.
KERNEL quantised_dot(IN(int) weights, IN(__half) scales, IN(int2) x, OUT(float) y, int blocks) {
  int row = ID / 32;
  float sum = 0;
  for (int at = threadIdx.x % 32; at < blocks; at += 32) {
    int packed = weights[row * blocks + at];
    int2 values = x[at];
    int dot = DOT4(packed >> 4 & 0x0f0f0f0f, values.y, DOT4(packed & 0x0f0f0f0f, values.x, 0));
    sum += __half2float(scales[row * blocks + at]) * dot;
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) y[row] = sum;
}

KERNEL gemv_f16(IN(__half2) a, IN(__half2) x, OUT(__half) y, int pairs) {
  __half2 sum = __float2half2_rn(0);
  for (int at = threadIdx.x % 32; at < pairs; at += 32) sum = __hfma2(a[ID / 32 * pairs + at], x[at], sum);
  float total = warp_sum(__low2float(sum) + __high2float(sum));
  if (threadIdx.x % 32 == 0) y[ID / 32] = __float2half(total);
}

// 512 points for each block of 256 threads.
KERNEL fft(float2 *data, IN(float2) twiddles) {
  __shared__ float2 points[512];
  data += blockIdx.x * 512;
  for (u32 at = threadIdx.x; at < 512; at += 256) points[__brev(at) >> 23] = data[at];
  for (int stage = 0; stage < 9; stage++) {
    __syncthreads();
    int low = threadIdx.x & ((1 << stage) - 1), at = 2 * threadIdx.x - low;
    float2 w = twiddles[low << (8 - stage)], a = points[at], b = points[at + (1 << stage)];
    float real = w.x * b.x - w.y * b.y, imaginary = w.x * b.y + w.y * b.x;
    points[at] = make_float2(a.x + real, a.y + imaginary);
    points[at + (1 << stage)] = make_float2(a.x - real, a.y - imaginary);
  }
  __syncthreads();
  for (u32 at = threadIdx.x; at < 512; at += 256) data[at] = points[at];
}

KERNEL n_body(IN(float4) bodies, OUT(float4) forces, int n) {
  float4 own = bodies[ID];
  float x = 0, y = 0, z = 0;
  for (int at = 0; at < n; at++) {
    float4 other = bodies[at];
    float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = other.w * inverse * inverse * inverse;
    x += dx * pull, y += dy * pull, z += dz * pull;
  }
  forces[ID] = make_float4(x, y, z, 0);
}

__device__ inline u32 rotate(u32 word, int by) { return word << by | word >> (32 - by); }

KERNEL sha1_block(IN(u32) messages, OUT(u32) digests) {
  u32 words[16], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
  for (int at = 0; at < 16; at++) words[at] = messages[ID * 16 + at];
#pragma unroll
  for (int round = 0; round < 80; round++) {
    u32 &word = words[round % 16];
    if (round >= 16) word = rotate(word ^ words[(round + 2) % 16] ^ words[(round + 8) % 16] ^ words[(round + 13) % 16], 1);
    u32 mixed = round < 20   ? (b & c | ~b & d) + 0x5a827999
                : round < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                : round < 60 ? (b & c | b & d | c & d) + 0x8f1bbcdc
                             : (b ^ c ^ d) + 0xca62c1d6;
    u32 next = rotate(a, 5) + mixed + e + word;
    e = d, d = c, c = rotate(b, 30), b = a, a = next;
  }
  digests[ID] = a ^ b ^ c ^ d ^ e;
}

KERNEL hash_64(u64 *keys, int rounds, u64 buckets) {
  u64 key = keys[ID];
  for (int round = 0; round < rounds; round++) {
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9;
    key = (key ^ key >> 27) * 0x94d049bb133111eb + round;
  }
  keys[ID] = key % buckets;
}

KERNEL ray_march(OUT(float) depths, int n) {
  int column = ID, row = blockIdx.y * blockDim.y + threadIdx.y;
  float u = 2.f * column / n - 1, v = 2.f * row / n - 1, scale = rsqrtf(u * u + v * v + 1), depth = 0;
  for (int step = 0; step < 48 && depth < 20; step++) {
    float x = u * scale * depth, y = v * scale * depth, z = scale * depth - 4;
    float ring = sqrtf(x * x + z * z) - 1.5f;
    depth += fminf(sqrtf(ring * ring + y * y) - 0.5f, y + 2);
  }
  depths[row * n + column] = fminf(depth, 20);
}

KERNEL black_scholes(IN(double) prices, IN(double) years, OUT(double) calls) {
  double price = prices[ID] + 2, time = years[ID] + 1.5, spread = 0.3 * sqrt(time);
  double d = (log(price / 2) + 0.065 * time) / spread;
  calls[ID] = price * 0.5 * (1 + erf(d * 0.7071067811865476)) -
              exp(-0.02 * time) * (1 + erf((d - spread) * 0.7071067811865476));
}

KERNEL rotary(float2 *pairs, int width) {
  float angle = ID / width * exp2f(-13.f * (ID % width) / width), sine = sinf(angle), cosine = cosf(angle);
  float2 pair = pairs[ID];
  pairs[ID] = make_float2(pair.x * cosine - pair.y * sine, pair.x * sine + pair.y * cosine);
}
