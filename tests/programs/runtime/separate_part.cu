// The other half of separate.cu.
__device__ int calls = 1000;

__device__ int triple(int value) {
    atomicAdd(&calls, 1);
    return 3 * value;
}

static __global__ void second(int *values) { values[threadIdx.x] = triple(values[threadIdx.x]); }

void launch_other(int *values) { second<<<1, 50>>>(values); }
