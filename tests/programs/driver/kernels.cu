// The kernels of the driver-API programs.
#include <assert.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL saxpy(int n, float a, const float *x, float *y) {
    int i = INDEX;
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL matmul(int n, const float *a, const float *b, float *c) {
    __shared__ float tile_a[16][16], tile_b[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int k = 0; k < n; k += 16) {
        tile_a[y][x] = row < n && k + x < n ? a[row * n + k + x] : 0;
        tile_b[y][x] = column < n && k + y < n ? b[(k + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 16; i++) sum += tile_a[y][i] * tile_b[i][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

KERNEL reduce(int n, const int *values, int *total) {
    int sum = 0;
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += values[i];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

KERNEL histogram(int n, const unsigned char *bytes, unsigned *bins) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL gravity(int n, const float4 *bodies, float4 *pulls) {
    int i = INDEX;
    if (i >= n) return;
    float4 own = bodies[i], pull = {};
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
        float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
        float strength = other.w * inverse * inverse * inverse;
        pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
    }
    pulls[i] = pull;
}

KERNEL damped_wave(int n, double *x) {
    int i = INDEX;
    if (i < n) x[i] = sin(x[i]) * exp(-fabs(x[i]) / 1e6);
}

__device__ int counter = 40;
__device__ int *counter_address = &counter;
__constant__ int increment;
__managed__ int shared_with_host = 7;

KERNEL count() { *counter_address += increment, shared_with_host++; }
KERNEL read_counter(int *out) { *out = counter; }
KERNEL add(int *values, int amount) { values[INDEX] += amount; }
KERNEL scale(int *values, int factor) { values[INDEX] *= factor; }
KERNEL nothing() {}
KERNEL give_up() { __trap(); }
KERNEL insist(int value) { assert(value == 1); }

KERNEL spin(volatile int *flag) {
    while (!*flag) {}
}

KERNEL __launch_bounds__(64) bounded(int *out) {
    __shared__ int fixed[256];
    extern __shared__ int dynamic[];
    fixed[threadIdx.x] = dynamic[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = fixed[63 - threadIdx.x] + dynamic[1];
}

// Keeps 80 values alive around a loop.
template <typename F> __device__ void stir(unsigned *values, int rounds, F next) {
    unsigned own[80];
#pragma unroll
    for (int i = 0; i < 80; i++) own[i] = values[i * 64 + threadIdx.x];
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 80; i++) own[i] = (i ? own[i] : next(own[i])) ^ own[(i + 1) % 80] >> 1;
#pragma unroll
    for (int i = 0; i < 80; i++) values[i * 64 + threadIdx.x] = own[i];
}

__device__ __noinline__ unsigned count_down(unsigned n) { return n % 4 ? count_down(n - 1) * 3 ^ n : n; }

KERNEL crowded(unsigned *values, int rounds) {
    stir(values, rounds, [](unsigned n) { return n; });
}

KERNEL crowded_caller(unsigned *values, int rounds) { stir(values, rounds, count_down); }
