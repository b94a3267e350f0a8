// Built with -G, so every call is real and every variable is in memory.
#include "../check.h"

struct Range { int low, high; };

__device__ Range widen(Range range, const int *value) { return {min(range.low, *value), max(range.high, *value)}; }

__global__ void spread(const int *values, int *out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    int own = tile[threadIdx.x];
    Range range = widen(widen({own, own}, &tile[63 - threadIdx.x]), &own);
    out[threadIdx.x] = __shfl_xor_sync(~0u, range.high - range.low, 1) + sqrtf(16.0f * (own >= 0));
}

int main() {
    int *values = managed<int>(64), *out = managed<int>(64);
    EACH(i, 64) values[i] = i * i;
    spread<<<1, 64>>>(values, out);
    FINISH();
    EACH(i, 64) EQUAL(out[i], abs(values[i ^ 1] - values[63 - (i ^ 1)]) + 4);
}
